import { randomUUID } from "node:crypto";
import type { SessionUpdate, ToolCall, ToolCallContent } from "@agentclientprotocol/sdk";
import { FINISH } from "../core/control-tools.ts";
import { outcomeText, shownOutcome } from "../core/ending.ts";
import { messageOf } from "../core/errors.ts";
import type { RunEvent } from "../core/journal/events.ts";
import { DEFAULT_TENANT } from "../core/session/hold.ts";
import type { Store } from "../core/store.ts";
import { TODO } from "../core/todos.ts";
import { describeCall, kindOf, titleOf, toolCallId } from "./calls.ts";
import { changesContent, codeContent, textContent } from "./content.ts";
import type { Editor } from "./editor.ts";
import type { Folder } from "./folder.ts";

const MOST_LOCATIONS = 100;

/** An event of a stored session comes with the number of its record. */
export type ShownEvent = RunEvent & { seq?: number };
type Settled = Extract<ShownEvent, { type: "call.settled" }>;
type CallFields = Partial<Omit<ToolCall, "toolCallId">>;

/** Turns a session's events into the editor's updates, in order. Live runs and replayed ones both come through here. */
export class SessionView {
  /** The titles of the calls that the editor has been told of, and that have no outcome yet. */
  private readonly open = new Map<string, string | undefined>();
  private queue: Promise<void> = Promise.resolve();
  /** Editors join adjacent chunks into one message, so a new round or a notice must bring its own blank line. */
  private prose: "none" | "flowing" | "ended" = "none";

  constructor(
    private readonly editor: Editor,
    private readonly store: Store,
    private readonly folder: Folder,
  ) {}

  show(event: ShownEvent): void {
    this.inOrder(() => this.render(event, this.editor.sessionId));
  }

  post(update: SessionUpdate): void {
    this.inOrder(() => this.send(update));
  }

  notice(message: string): void {
    this.inOrder(() => this.sendNotice(message));
  }

  /** Ends the calls that will never have an outcome, so that none is left spinning. Those `waiting` for approval stay. */
  endCalls(waiting: string[] = []): void {
    const kept = waiting.map((call) => toolCallId(this.editor.sessionId, call));
    this.inOrder(async () => {
      for (const id of [...this.open.keys()]) if (!kept.includes(id)) await this.sendCall(id, { status: "failed" });
    });
  }

  /** The user has spoken, so the next words start a message of their own. */
  startTurn(): void {
    this.inOrder(async () => {
      this.prose = "none";
    });
  }

  /** Resolves once the editor has been sent everything so far. */
  flushed(): Promise<void> {
    return this.queue;
  }

  private inOrder(step: () => Promise<void>): void {
    this.queue = this.queue.then(step).catch((error) => this.sendNotice(messageOf(error)));
  }

  private async render(event: ShownEvent, session: string): Promise<void> {
    if (event.type === "task.event") return this.render(event.event, event.session);
    if ("call" in event && event.call !== undefined) return this.renderCall(event, session, event.call);
    // A sub-agent speaks to its parent, and its answer is the result of the `task` call.
    if (session !== this.editor.sessionId) return;
    switch (event.type) {
      case "text":
        return this.sendProse(event.text);
      case "reasoning":
        return this.send({ sessionUpdate: "agent_thought_chunk", content: { type: "text", text: event.text } });
      case "note":
        return this.sendParagraph(event.text);
      case "round.started":
        if (this.prose === "flowing") this.prose = "ended";
        return;
      case "provider.called": {
        const fields = { title: titleOf(event.tool, event.target), kind: kindOf(event.tool) };
        return this.sendCall(toolCallId(session, randomUUID()), { ...fields, status: "completed" });
      }
      case "context.compacted":
        return this.sendNotice("The earlier conversation was summarised, to fit the model's window.");
      case "notice":
        return event.kind === "resumed" ? undefined : this.sendNotice(event.message);
      default:
    }
  }

  private async renderCall(event: ShownEvent, session: string, call: string): Promise<void> {
    const id = toolCallId(session, call);
    if (event.type === "call.settled") return this.renderSettled(event, session);
    if ("tool" in event && isBookkeeping(event.tool)) return;
    const ifOpen = async (fields: CallFields) => (this.open.has(id) ? this.sendCall(id, fields) : undefined);
    switch (event.type) {
      case "call.opened":
        return this.sendCall(id, { title: event.tool, name: event.tool, kind: kindOf(event.tool), status: "pending" });
      case "call.progress": {
        const title = titleOf(event.tool, event.target);
        return title === this.open.get(id) ? undefined : ifOpen({ title });
      }
      case "call.received":
        return this.sendCall(id, { ...describeCall(event.tool, event.args, this.folder), status: "in_progress" });
      case "approval.requested":
        return ifOpen({ status: "pending" });
      case "approval.answered":
        return event.decision === "allow" ? ifOpen({ status: "in_progress" }) : undefined;
      case "call.running":
        return ifOpen({ content: [codeContent(event.message)] });
      case "call.output":
        return ifOpen({ content: [codeContent(event.tail)] });
      default:
    }
  }

  private async renderSettled(event: Settled, session: string): Promise<void> {
    const { call, tool, target, todos, changed } = event;
    if (todos && session === this.editor.sessionId) {
      const entries = todos.map(({ text, status }) => ({ content: text, status, priority: "medium" as const }));
      await this.send({ sessionUpdate: "plan", entries });
    }
    if (isBookkeeping(tool)) return;
    const key = { tenant: DEFAULT_TENANT, session };
    const diffs = changed && event.outcome === "ok" ? await changesContent(this.store, key, event, this.folder) : [];
    const locations = changed?.slice(0, MOST_LOCATIONS).map((path) => ({ path: this.folder.absolute(path) }));
    const diffSaysAll = diffs.length > 0 && ["edit", "delete", "move"].includes(kindOf(tool));
    await this.sendCall(toolCallId(session, call), {
      title: titleOf(tool, target),
      kind: kindOf(tool),
      status: ["ok", "exited"].includes(shownOutcome(event)) ? "completed" : "failed",
      content: diffSaysAll ? diffs : [...resultContent(event), ...diffs],
      ...(locations && { locations }),
    });
  }

  private sendCall(id: string, fields: CallFields): Promise<void> {
    const isKnown = this.open.has(id);
    if (fields.status === "completed" || fields.status === "failed") this.open.delete(id);
    else this.open.set(id, fields.title ?? this.open.get(id));
    return isKnown
      ? this.send({ sessionUpdate: "tool_call_update", toolCallId: id, ...fields })
      : this.send({ sessionUpdate: "tool_call", toolCallId: id, title: "", ...fields });
  }

  private sendNotice(message: string): Promise<void> {
    if (this.editor.showsNotices)
      return this.editor.send({ sessionUpdate: "notice", severity: "warning", title: message });
    return this.sendParagraph(message.replace(/^/gm, "> "));
  }

  private async sendParagraph(text: string): Promise<void> {
    if (this.prose === "flowing") this.prose = "ended";
    await this.sendProse(text);
    this.prose = "ended";
  }

  private async sendProse(words: string): Promise<void> {
    // The line breaks between two tags would each become an empty message.
    if (this.prose !== "flowing" && words.trim() === "") return;
    const text = this.prose === "ended" ? `\n\n${words}` : words;
    this.prose = "flowing";
    await this.editor.send({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
  }

  private send(update: SessionUpdate): Promise<void> {
    if (update.sessionUpdate === "tool_call" || update.sessionUpdate === "user_message_chunk") this.prose = "none";
    return this.editor.send(update);
  }
}

/** The to-do list is shown as the plan, and the message of `finish` as prose. */
function isBookkeeping(tool: string): boolean {
  return tool === TODO || tool === FINISH;
}

function resultContent(event: Settled): ToolCallContent[] {
  const { output = "", summary } = event;
  const body = (typeof output === "string" ? output : JSON.stringify(output, null, 2)) || summary;
  return [
    ...(shownOutcome(event) === "ok" ? [] : [textContent(outcomeText(event))]),
    ...(body === "" ? [] : [codeContent(body)]),
  ];
}
