import { CALL_TOOL, CANCEL_JOB, CONTINUE, FINISH, REDO, WITHDRAW } from "../core/control-tools.ts";
import type { RunEvent } from "../core/journal/events.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { type ChatCall, type ChatError, type ChatMessage, type ChatText, chatError } from "./messages.ts";

const WITHOUT_CARDS = [FINISH, WITHDRAW, CANCEL_JOB];

type EventOf<Type extends RunEvent["type"]> = Extract<RunEvent, { type: Type }>;

/** One change to a message. `end` is the length of the part's text with the `delta`. */
export type Update = { message: ChatMessage } & (
  | { kind: "message" }
  | { kind: "text"; index: number; part: ChatText; delta: string; end: number }
  | { kind: "call"; index: number; part: ChatCall }
);

export interface ViewOptions {
  /** With `false`, a card says that its call succeeded, and not what it returned. */
  outputs?: boolean;
}

interface Card {
  message: ChatMessage;
  index: number;
  part: ChatCall;
}

/** The updates that build a message from nothing. */
export function updatesOf(message: ChatMessage): Update[] {
  const parts = message.parts.map(
    (part, index): Update =>
      part.type === "call"
        ? { message, kind: "call", index, part }
        : { message, kind: "text", index, part, delta: part.text, end: part.text.length },
  );
  return [{ message, kind: "message" }, ...parts];
}

/** Folds events into messages. Streams and transcripts both come from here, so they cannot disagree. */
export class Thread {
  readonly messages: ChatMessage[] = [];
  private updates: Update[] = [];
  private readonly cards = new Map<string, Card>();
  private readonly hidden = new Set<string>();
  private run = 0;
  private steers = 0;
  /** A steer is answered from the next round on, so until then the reply is to the words before it. */
  private steersAnswered = 0;
  private reply?: ChatMessage;
  /** White space is passed on only once text follows it, since stored and live prose differ in where theirs ends. */
  private gap = "";
  private startsPart = false;
  private wasCutShort = false;

  constructor(private readonly options: ViewOptions) {}

  /** Goes on from these messages, of which it makes no updates. */
  restore(messages: ChatMessage[]): void {
    for (const message of structuredClone(messages)) {
      const isSameRun = message.run === this.run;
      if (!isSameRun) this.startRun(message.run);
      if (message.role === "user" && isSameRun) this.steersAnswered = ++this.steers;
      this.reply = message.role === "assistant" ? message : undefined;
      this.messages.push(message);
      for (const [index, part] of message.parts.entries())
        if (part.type === "call") this.cards.set(part.call, { message, index, part });
    }
    this.startsPart = true;
  }

  /** Why the latest run failed, if it did. */
  get error(): ChatError | undefined {
    return this.reply?.error;
  }

  /** What has changed since the last time. */
  drain(): Update[] {
    return this.updates.splice(0);
  }

  /** False for a call that came before the events did. */
  knows(call: string): boolean {
    return this.cards.has(call) || this.hidden.has(call);
  }

  take(event: RunEvent): void {
    switch (event.type) {
      case "run.started":
        if (event.run !== this.run) this.startRun(event.run);
        if (this.reply) this.end({ status: "running", error: undefined });
        return;
      case "run.steered":
        this.steer({ text: event.text, user: event.by });
        return;
      case "round.started":
        this.answerSteers();
        this.startsPart ||= !this.wasCutShort;
        return;
      case "round.ended":
        this.wasCutShort = event.stop !== "end" && event.stop !== "cut";
        return;
      case "text":
      case "reasoning":
        this.write(event.type, event.text);
        return;
      case "call.received":
        this.receive(event);
        return;
      case "approval.requested":
        this.ask(event, false);
        return;
      case "approval.answered":
        this.answer(event);
        return;
      case "job.started": {
        const { call, deadline, message } = event;
        const job = { deadline, ...(message && this.options.outputs !== false && { message }) };
        this.change(call, { status: "running", question: undefined, job });
        return;
      }
      case "call.settled":
        this.settle(event);
        return;
      case "run.parked":
        this.park();
        return;
      case "run.ended":
        this.endRun(event);
        return;
    }
  }

  /** The run's prompt, which no event carries. */
  prompt(words: UserWords): void {
    this.addUser(`run-${this.run}.user`, words);
  }

  steer(words: UserWords): void {
    this.addUser(`run-${this.run}.${++this.steers}.user`, words);
  }

  ask(
    { call, tool, question: id, reason, findings, expiresAt }: EventOf<"approval.requested">,
    mayAnswer: boolean,
  ): void {
    // Findings quote what tools have returned.
    const quoted = findings && this.options.outputs !== false && { findings };
    const question = mayAnswer ? { id, reason, ...quoted, ...(expiresAt && { expiresAt }) } : undefined;
    this.change(call, { tool, status: "waiting", question });
  }

  /** A value of `undefined` removes the field. Nothing happens for a call that has no card. */
  change(call: string, fields: Partial<ChatCall>): void {
    const card = this.cards.get(call);
    if (!card) return;
    assign(card.part, fields);
    this.updates.push({ message: card.message, kind: "call", index: card.index, part: card.part });
  }

  private startRun(run: number): void {
    Object.assign(this, { run, steers: 0, steersAnswered: 0, reply: undefined });
  }

  private addUser(ownId: string, { id = ownId, text, user, attachments }: UserWords): void {
    const message: ChatMessage = { id, role: "user", run: this.run, parts: [{ type: "text", text }] };
    assign(message, { user, attachments: attachments || undefined });
    this.messages.push(message);
    this.updates.push(...updatesOf(message));
  }

  private answerSteers(): void {
    if (this.steersAnswered === this.steers) return;
    if (this.reply) this.end({ status: "done" });
    Object.assign(this, { steersAnswered: this.steers, reply: undefined });
  }

  /** A reply begins with its first part, so that a follow-up with nothing to say leaves no empty message. */
  private currentReply(): ChatMessage {
    if (this.reply) return this.reply;
    const id = this.steersAnswered > 0 ? `run-${this.run}.${this.steersAnswered}` : `run-${this.run}`;
    this.reply = { id, role: "assistant", run: this.run, parts: [], status: "running" };
    this.messages.splice(this.messages.length - (this.steers - this.steersAnswered), 0, this.reply);
    this.updates.push({ message: this.reply, kind: "message" });
    return this.reply;
  }

  private write(type: ChatText["type"], text: string): void {
    const words = text.trimEnd();
    if (words === "") {
      this.gap += text;
      return;
    }
    const message = this.currentReply();
    const last = message.parts.at(-1);
    const part: ChatText = last?.type === type && !this.startsPart ? last : { type, text: "" };
    const delta = part === last ? this.gap + words : words.trimStart();
    if (part !== last) message.parts.push(part);
    part.text += delta;
    Object.assign(this, { gap: text.slice(words.length), startsPart: false });
    this.updates.push({ message, kind: "text", index: message.parts.length - 1, part, delta, end: part.text.length });
  }

  private receive({ call, tool, args, origin }: Pick<EventOf<"call.received">, "call" | "tool" | "args" | "origin">) {
    const { call: earlier, ...changes } = args;
    const isRepair = tool === REDO || tool === CONTINUE;
    // The loop's own tools mean nothing to a user, and a repair that names no call can do nothing.
    if (origin !== "model" || WITHOUT_CARDS.includes(tool) || (isRepair && !/^c\d+$/.test(String(earlier)))) {
      this.hidden.add(call);
      this.startsPart = true;
      return;
    }
    const named = tool === CALL_TOOL &&
      isObject(args.arguments) && { tool: String(args.name), args: args.arguments as JsonObject };
    const first = isRepair ? this.cards.get(String(earlier))?.part : undefined;
    const repaired = first && { tool: first.tool, args: { ...first.args, ...(tool === REDO && changes) } };
    const message = this.currentReply();
    const part: ChatCall = { type: "call", call, tool, args, status: "running", ...named, ...repaired };
    this.cards.set(call, { message, index: message.parts.push(part) - 1, part });
    this.change(call, {});
  }

  private answer({ call, decision, withdrawn, args }: EventOf<"approval.answered">): void {
    const card = this.cards.get(call);
    if (card?.part.status !== "waiting") return;
    if (args) this.change(call, { args: { ...card.part.args, ...args } });
    if (decision === "deny") this.change(call, { status: withdrawn ? "withdrawn" : "denied", question: undefined });
  }

  private settle({ call, tool, outcome, output, truncated }: EventOf<"call.settled">): void {
    if (!this.knows(call)) this.receive({ call, tool, args: {}, origin: "model" });
    const isWithdrawn = outcome !== "ok" && this.cards.get(call)?.part.status === "withdrawn";
    const result = outcome === "ok" && this.options.outputs !== false ? { output, truncated } : {};
    const status = isWithdrawn ? "withdrawn" : outcome;
    this.change(call, { tool, status, question: undefined, job: undefined, ...result });
  }

  /** What has no outcome by now stands behind a question, or is a sub-agent that has asked one. */
  private park(): void {
    for (const part of this.reply?.parts ?? [])
      if (part.type === "call" && part.status === "running" && !part.job) this.change(part.call, { status: "waiting" });
    if (this.reply) this.end({ status: "done" });
  }

  private endRun({ status, error, output }: EventOf<"run.ended">): void {
    const hasHadItsSay = status === "done" || status === "needs-approval";
    const isUnanswered = this.messages.at(-1)?.role === "user";
    this.answerSteers();
    if (status === "cancelled") this.end({ status });
    else if (!hasHadItsSay) this.end({ status: "failed", error: chatError(error?.code ?? status) });
    else if (this.reply || isUnanswered) this.end({ status: "done", output });
  }

  private end(fields: Partial<ChatMessage>): void {
    const message = this.currentReply();
    assign(message, fields);
    this.updates.push({ message, kind: "message" });
  }
}

interface UserWords {
  id?: string;
  text: string;
  user?: string;
  attachments?: number;
}

function assign<Target extends object>(target: Target, fields: Partial<Target>): void {
  for (const [name, value] of Object.entries(fields)) {
    if (value === undefined) Reflect.deleteProperty(target, name);
    else Reflect.set(target, name, value);
  }
}
