import { type Encoder, partIdOf, SentText, versionOf } from "./encoder.ts";
import {
  approvalIdOf,
  type ChatCall,
  type ChatCallStatus,
  type ChatError,
  type ChatMessage,
  hasEnded,
  problemOf,
} from "./messages.ts";
import { type Update, updatesOf } from "./thread.ts";

// AG-UI 1.0. Its messages have no parts, so each text and each call is a message of its own.

export type AgUiEvent = { type: string } & Record<string, unknown>;

/** `job` is `null` if none is running, since a client merges metadata. */
type Metadata = { status: ChatCallStatus; job: NonNullable<ChatCall["job"]> | null };

export type AgUiMessage = { id: string } & (
  | { role: "user"; content: string }
  | { role: "reasoning"; content: string }
  | { role: "assistant"; content?: string; toolCalls?: AgUiToolCall[] }
  | { role: "tool"; toolCallId: string; content: string; metadata: Metadata }
);

interface AgUiToolCall {
  id: string;
  type: "function";
  function: { name: string; arguments: string };
  metadata: Metadata;
}

const RESPONSE_SCHEMA = {
  type: "object",
  properties: { approved: { type: "boolean" }, reason: { type: "string" } },
  required: ["approved"],
};

/** For an agent's `initialMessages`. They are what its events build. */
export function toAgUiMessages(messages: ChatMessage[]): AgUiMessage[] {
  return messages.flatMap(updatesOf).flatMap((update): AgUiMessage[] => {
    if (update.kind === "message") return [];
    const id = partIdOf(update);
    if (update.kind === "text")
      return [{ id, role: update.part.type === "text" ? update.message.role : "reasoning", content: update.part.text }];
    const { call, tool, args, status, job = null } = update.part;
    const [metadata, called] = [
      { status, job },
      { name: tool, arguments: JSON.stringify(args) },
    ];
    const asked: AgUiMessage = {
      id,
      role: "assistant",
      toolCalls: [{ id: call, type: "function", function: called, metadata }],
    };
    if (!hasEnded(update.part)) return [asked];
    return [asked, { id: `${id}.result`, role: "tool", toolCallId: call, content: resultOf(update.part), metadata }];
  });
}

function resultOf(call: ChatCall): string {
  const { output = "" } = call;
  return problemOf(call) ?? (typeof output === "string" ? output : JSON.stringify(output));
}

export interface AgUiRun {
  threadId: string;
  runId: string;
}

export class AgUiEncoder implements Encoder<AgUiEvent> {
  private readonly text: SentText;
  private readonly versions = new Map<string, string>();
  private readonly calls = new Set<ChatCall>();
  private open?: { type: string; messageId: string };
  private last?: ChatMessage;

  /** `has` gives the length of each message that the client holds. */
  constructor(
    private readonly run: AgUiRun,
    private readonly has = new Map<string, number>(),
  ) {
    this.text = new SentText(new Map(has));
  }

  start(): AgUiEvent[] {
    const { threadId, runId } = this.run;
    return [{ type: "RUN_STARTED", threadId, runId }];
  }

  write(update: Update): AgUiEvent[] {
    const { message } = update;
    if (update.kind === "message") {
      this.last = message;
      return [];
    }
    const messageId = partIdOf(update);
    if (update.kind === "call") return this.callEvents(messageId, update.part);
    const delta = message.role === "user" && this.has.has(messageId) ? "" : this.text.take(messageId, update);
    if (delta === "") return [];
    const [type, role] =
      update.part.type === "text" ? ["TEXT_MESSAGE", message.role] : ["REASONING_MESSAGE", "reasoning"];
    const opening =
      this.open?.messageId === messageId ? [] : [...this.closeText(), { type: `${type}_START`, messageId, role }];
    this.open = { type, messageId };
    return [...opening, { type: `${type}_CONTENT`, messageId, delta }];
  }

  finish(error?: ChatError): AgUiEvent[] {
    const { threadId, runId } = this.run;
    const finished = { type: "RUN_FINISHED", threadId, runId, result: this.last?.output, outcome: this.outcome() };
    return [...this.closeText(), error ? { type: "RUN_ERROR", ...error } : finished];
  }

  /** A call that waits for somebody else is no interrupt, since a client may send nothing more until it answers one. */
  private outcome() {
    const interrupts = [...this.calls].flatMap((part) => {
      if (!part.question) return [];
      const { reason, findings = [], expiresAt } = part.question;
      const message = [reason, ...findings].join("\n");
      const expiry = expiresAt && { expiresAt: new Date(expiresAt).toISOString() };
      const about = { reason: "tool_call", toolCallId: part.call, message, responseSchema: RESPONSE_SCHEMA };
      return { id: approvalIdOf(part), ...about, ...expiry };
    });
    if (interrupts.length > 0) return { type: "interrupt", interrupts };
    return { type: this.last?.status === "cancelled" ? "cancelled" : "success" };
  }

  /** Starting a call again replaces its arguments and metadata, which is how its status changes. */
  private callEvents(parentMessageId: string, part: ChatCall): AgUiEvent[] {
    const { call: toolCallId, tool: toolCallName, args, status, job = null } = part;
    const [messageId, metadata, sent] = [`${parentMessageId}.result`, { status, job }, this.versions.get(toolCallId)];
    this.calls.add(part);
    this.versions.set(toolCallId, versionOf(part));
    if (sent === versionOf(part) || (!sent && this.has.has(messageId))) return [];
    const result = { type: "TOOL_CALL_RESULT", messageId, toolCallId, role: "tool", content: resultOf(part), metadata };
    return [
      ...(sent ? [] : this.closeText()),
      { type: "TOOL_CALL_START", toolCallId, toolCallName, parentMessageId, metadata },
      { type: "TOOL_CALL_ARGS", toolCallId, delta: JSON.stringify(args) },
      { type: "TOOL_CALL_END", toolCallId },
      ...(hasEnded(part) ? [result] : []),
    ];
  }

  private closeText(): AgUiEvent[] {
    const { open } = this;
    this.open = undefined;
    return open ? [{ type: `${open.type}_END`, messageId: open.messageId }] : [];
  }
}
