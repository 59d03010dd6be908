import { targetOf } from "../arguments.ts";
import { charged } from "../budget/charge.ts";
import { CALL_TOOL } from "../control-tools.ts";
import type { AnswerSchema } from "../conversation/answer.ts";
import type { ReplyContext } from "../conversation/context.ts";
import type { CallForm, ResponsePart, RoundStop, RunError } from "../journal/conversation-records.ts";
import type { ModelCall, RoundState } from "../journal/rounds.ts";
import { isObject, type JsonObject } from "../json.ts";
import type { ModelEvent, RefusedContent, TokenUsage } from "../model.ts";
import type { Arrival, Channel, ScanEvent, Scanner } from "../scanning.ts";
import { weighTokens } from "../tokens.ts";
import { unquoted } from "../unquoting.ts";
import { foreignCall, nearMiss, syntaxProblems, untaughtTag } from "../wording/syntax.ts";
import { tagExample } from "../wording/tag-example.ts";
import { concealCall, concealSaid, redactedFields } from "./concealment.ts";
import { type ForeignCall, foreignCallIn, foreignCallInReasoning, withoutAnswer } from "./foreign-calls.ts";
import type { Lane, OpenCall } from "./lane.ts";
import { NativeArguments } from "./native-arguments.ts";
import { tagCheckFor } from "./tag-check.ts";
import { RUN_COMMAND, splitThenRun } from "./then-run.ts";

const PROGRESS_EVERY_MS = 200;
const MOST_NEAR_MISSES_TOLD = 5;

type OutputEvent = Extract<ModelEvent, { type: "text" | "opaque" | `reasoning${string}` | `call.${string}` }>;

export interface Stop {
  stop: RoundStop;
  raw?: string;
  error?: RunError;
  refused?: RefusedContent;
}

interface Arriving {
  item: OpenCall;
  openedAt: number;
  /** Where its text begins among the words that are not yet journalled. */
  saidFrom: number;
  characters: number;
  reportedAt: number;
  native?: { id: string; json: NativeArguments };
}

/** Turns what the model writes into the lane's calls and prose, and journals each call with the words that led to it. */
export class ResponseReader {
  private prose = "";
  /** No prose has come since the last call. */
  private endsOnCall = false;
  private said: ResponsePart[] = [];
  private scanning?: { kind: "text" | "reasoning"; scanner: Scanner };
  private arriving?: Arriving;
  private firstChannel: Channel;
  /** How much of the prose has been searched for calls in other markup. */
  private proseSearched = 0;
  private reasoning = "";
  private readonly missesInReasoning: string[] = [];

  constructor(
    private readonly run: ReplyContext,
    private readonly round: RoundState,
    private readonly lane: Lane,
  ) {
    const presumed = run.model?.startsInReasoning || run.conversation.startsInReasoning;
    this.firstChannel = presumed ? "presumed-reasoning" : "answer";
  }

  take(event: OutputEvent): void {
    switch (event.type) {
      case "text":
      case "reasoning":
        if (event.text !== "") this.scan(event.type, event.text);
        return;
      case "reasoning.end":
      case "opaque":
        this.flushScanner(true);
        this.said.push(event);
        return;
      case "call.start":
        this.flushScanner(true);
        this.open(event.name, "native", { id: event.id, json: new NativeArguments() });
        return;
      case "call.delta":
        this.readArguments(event.text);
        return;
      case "call.end":
        this.endNativeCall(event);
        return;
      default:
        event satisfies never;
    }
  }

  /** Records how the response ended and what it cost, and closes the lane. */
  end({ stop, raw, error, refused }: Stop, usage: TokenUsage): void {
    const said = this.finish(stop === "end");
    const { charge, ledger } = charged(this.run, usage, this.round.price);
    this.run.journal.record({
      type: "round.ended",
      ledger,
      actor: "model",
      facts: { round: this.round.number, stop, raw, ...charge, endsOnCall: this.endsOnCall, refused },
      content: { said, prose: this.run.redactor.mask(this.prose), error },
    });
    this.lane.close();
  }

  /** Ends whatever is open, and gives the words that no call's record holds. */
  private finish(normally: boolean): ResponsePart[] {
    this.flushScanner(normally);
    this.searchProse(this.run.answerSchema);
    // Models draft in their reasoning, so a tag there is a near miss only if nothing else was called.
    if (this.round.calls.length === 0) {
      for (const tag of this.missesInReasoning) this.tellNearMiss(nearMiss(tag, "reasoning"));
      // A reply with no prose is corrected anyway, as an empty one.
      if (this.prose.trim() !== "") this.tellForeignCall(foreignCallInReasoning(this.reasoning, this.run.tools));
    }
    return concealSaid(this.run.redactor, this.said);
  }

  private scan(kind: "text" | "reasoning", text: string): void {
    if (this.scanning?.kind !== kind) {
      this.flushScanner(true);
      const channel = kind === "text" ? this.firstChannel : "reasoning";
      // The scanner is in inline/scanner.ts.
      this.scanning = { kind, scanner: this.run.createScanner(channel, tagCheckFor(this.run, this.round)) };
      this.firstChannel = "answer";
    }
    for (const event of this.scanning.scanner.push(text)) this.found(event, kind);
    this.reportProgress(text.length);
  }

  private flushScanner(normally: boolean): void {
    const { scanning } = this;
    this.scanning = undefined;
    if (scanning) for (const event of scanning.scanner.end(normally)) this.found(event, scanning.kind);
    const { item, native } = this.arriving ?? {};
    if (!item || !native) return;
    const body = this.run.tools.get(item.tool)?.body;
    this.receive("partial", native.json.draft(body?.length === 1 ? body[0] : undefined));
  }

  private found(event: ScanEvent, kind: "text" | "reasoning"): void {
    const lastCall = this.run.calls.all.size;
    switch (event.type) {
      case "raw": {
        this.lane.ahead.count(weighTokens(event.text));
        const last = this.said.at(-1);
        if (last?.type === kind && this.said.length !== this.arriving?.saidFrom) last.text += event.text;
        else this.said.push({ type: kind, text: event.text });
        return;
      }
      case "prose":
        this.prose += event.text;
        this.endsOnCall &&= event.text.trim() === "";
        this.lane.addProse(event.text, lastCall, false);
        return;
      case "thought":
        if (this.round.calls.length === 0) this.reasoning += event.text;
        this.run.emit({ type: "reasoning", text: event.text });
        if (this.round.calls.length > 0) this.lane.addProse(event.text, lastCall, true);
        return;
      case "open":
        this.open(event.tool, event.inReasoning ? "reasoning" : "inline");
        return;
      case "target":
        this.setTarget(event.args);
        return;
      case "close":
        this.receive(event.arrival, event.args, event);
        return;
      case "near-miss":
        if (event.place !== "reasoning" && this.isOnlyAFunction(event.tool))
          this.tellNearMiss(untaughtTag(event.tool, true));
        else if (event.place === "misspelt")
          this.tellNearMiss(nearMiss(event.tag, event.place, this.formOf(event.tool)));
        else if (event.place !== "reasoning") this.tellNearMiss(nearMiss(event.tag, event.place));
        else if (this.missesInReasoning.length < MOST_NEAR_MISSES_TOLD) this.missesInReasoning.push(event.tag);
        return;
      case "refused":
        this.tellNearMiss(event.notice);
        return;
      case "stray-closer": {
        const short = this.cutShort(event.tool);
        this.lane.cut("stray-closer", short?.number ?? lastCall + 1, { call: short?.id, tool: event.tool });
        return;
      }
      case "orphan-think":
        this.prose = "";
        this.proseSearched = 0;
        if (this.round.calls[0]) this.lane.cut("orphan-think", this.round.calls[0].number);
        return;
      default:
        event satisfies never;
    }
  }

  /** The call whose body most likely held a closing tag. Any later one may be only an example from that body. */
  private cutShort(tool: string): ModelCall | undefined {
    const body = this.run.tools.get(tool)?.body ?? [];
    const candidates = this.round.calls.filter(
      (call) => body.length > 0 && call.tool === tool && call.form !== "native",
    );
    const last = candidates.at(-1);
    const quotesSyntax = ({ args }: ModelCall) =>
      body.some((name) => String(args[name]).includes("act:") || String(args[name]).split("```").length % 2 === 0);
    // If no text follows the last call, it was probably an example inside the previous call's body.
    const leftNothing = this.endsOnCall && last === this.round.calls.at(-1);
    return candidates.slice(0, -1).findLast(quotesSyntax) ?? (leftNothing ? candidates.at(-2) : undefined) ?? last;
  }

  private searchProse(answer?: AnswerSchema): void {
    const prose = this.prose.slice(this.proseSearched);
    this.proseSearched = this.prose.length;
    this.tellForeignCall(foreignCallIn(answer ? withoutAnswer(prose, answer.schema) : prose, this.run.tools));
  }

  private tellForeignCall(found: ForeignCall | undefined): void {
    const offersTools = this.run.toolSpecs.length > 0 || this.run.tags !== "none";
    if (!found || !offersTools) return;
    this.tellNearMiss(foreignCall(found.tool, this.teachesAsTag(found.tool), this.formOf(found.tool)));
  }

  private teachesAsTag(tool = ""): boolean {
    const { flow, taught } = this.run;
    return (flow === "inline" || flow === "text") && taught.length > 0 && !this.isOnlyAFunction(tool);
  }

  private isOnlyAFunction(tool: string): boolean {
    return !this.run.taught.includes(tool) && this.run.toolSpecs.some(({ name }) => name === tool);
  }

  /** A small model follows an example where it cannot follow a rule. */
  private formOf(name = ""): string | undefined {
    const tool = this.run.tools.get(name);
    return tool && this.teachesAsTag(name) ? tagExample(tool) : undefined;
  }

  private tellNearMiss(text: string): void {
    const { nearMisses } = this.round;
    if (nearMisses.length >= MOST_NEAR_MISSES_TOLD || nearMisses.includes(text)) return;
    this.run.journal.record({ type: "notice", facts: { kind: "near-miss" }, content: { text } });
  }

  private open(tool: string, form: CallForm, native?: Arriving["native"]): void {
    this.searchProse();
    const item: OpenCall = { kind: "call", number: this.run.calls.all.size + 1, tool, form };
    const now = this.run.clock.now();
    this.arriving = { item, openedAt: now, saidFrom: this.said.length, characters: 0, reportedAt: now, native };
    this.endsOnCall = true;
    this.run.emit({ type: "call.opened", call: `c${item.number}`, tool });
    this.lane.add(item);
  }

  private setTarget(args: JsonObject): void {
    if (!this.arriving) return;
    this.arriving.item.target = args;
    this.lane.update(this.arriving.item);
  }

  private readArguments(text: string): void {
    const json = this.arriving?.native?.json;
    if (!json) return;
    this.lane.ahead.count(weighTokens(text));
    const { maxBodyBytes } = this.run.limits;
    if (json.push(text) && !this.arriving?.item.target) this.setTarget(json.closed());
    this.reportProgress(text.length);
    if (json.bytes > maxBodyBytes) this.receive("malformed", {}, { problem: syntaxProblems.tooLarge(maxBodyBytes) });
  }

  private endNativeCall({ data }: Extract<ModelEvent, { type: "call.end" }>): void {
    const { item, native } = this.arriving ?? {};
    if (!item || !native) return;
    const { args, problem } = native.json.parse();
    if (!problem) {
      const text = native.json.text.trim() === "" ? "{}" : native.json.text;
      this.said.push({ type: "call", id: native.id || `call_c${item.number}`, name: item.tool, arguments: text, data });
    }
    this.receive(problem ? "malformed" : "whole", args, { problem });
  }

  private receive(
    arrival: Arrival,
    given: JsonObject,
    { awaits, problem, parent }: { awaits?: boolean; problem?: string; parent?: string } = {},
  ) {
    if (!this.arriving) return;
    const { item, openedAt, saidFrom } = this.arriving;
    const call = `c${item.number}`;
    const { args, command } = splitThenRun(item.tool, given, this.run.tools);
    const behindNearMiss = this.round.nearMisses.length > 0 || undefined;
    const written = { said: this.said, args: this.typed(item.tool, args), problem };
    // The edit's own text holds the command too, so what policy redacts of that must be known first.
    const next = command && this.run.redactor.conceal(call, command, redactedFields(this.run, RUN_COMMAND, command));
    const content = concealCall(this.run, call, item.tool, written, saidFrom);
    const concealed = (content !== written && JSON.stringify(content) !== JSON.stringify(written)) || undefined;
    this.run.journal.record({
      type: "call.received",
      actor: "model",
      facts: {
        call,
        tool: item.tool,
        form: item.form,
        arrival,
        parent,
        openedAt,
        proseBefore: this.prose.length,
        awaits: awaits || undefined,
        behindNearMiss,
        concealed,
      },
      content,
    });
    this.said = [];
    this.arriving = undefined;
    item.received = this.run.conversation.call(call);
    this.lane.update(item);
    if (!next || arrival !== "whole") return;
    this.open(RUN_COMMAND, item.form);
    this.receive("whole", next, { parent: call });
  }

  /** Done before the call is stored, so that redaction, policy and the tool all see the same values. */
  private typed(tool: string, written: JsonObject): JsonObject {
    const args = unquoted(written, this.run.tools.get(tool)?.schema ?? {});
    if (tool !== CALL_TOOL || !isObject(args.arguments)) return args;
    const named = this.run.tools.get(String(args.name));
    return named ? { ...args, arguments: unquoted(args.arguments as JsonObject, named.schema) } : args;
  }

  private reportProgress(characters: number): void {
    const { arriving } = this;
    if (!arriving) return;
    arriving.characters += characters;
    const now = this.run.clock.now();
    if (now - arriving.reportedAt < PROGRESS_EVERY_MS) return;
    arriving.reportedAt = now;
    const { number, tool, target = {} } = arriving.item;
    const progress = {
      call: `c${number}`,
      tool,
      target: redactedFields(this.run, tool, target).length > 0 ? "" : targetOf(target),
      characters: arriving.characters,
    };
    this.run.emit({ type: "call.progress", ...progress });
  }
}
