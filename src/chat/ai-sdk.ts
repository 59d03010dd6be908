import type { JsonObject } from "../core/json.ts";
import { type Encoder, partIdOf, SentText, versionOf } from "./encoder.ts";
import { approvalIdOf, type ChatCall, type ChatError, type ChatMessage, problemOf } from "./messages.ts";
import { type Update, updatesOf } from "./thread.ts";

// The AI SDK's UI messages and their stream. The types are written out so that nobody needs `ai` installed.

export const UI_STREAM = { headers: { "x-vercel-ai-ui-message-stream": "v1" }, last: "[DONE]" };

export type UIMessageChunk = { type: string } & Record<string, unknown>;

export interface UIMessage {
  id: string;
  role: "user" | "assistant";
  metadata: Pick<ChatMessage, "status" | "output" | "attachments"> & { error?: ChatError | null };
  parts: ({ type: "text" | "reasoning"; text: string; state: "done" } | UIToolPart)[];
}

type UIToolPart = {
  type: `tool-${string}`;
  toolCallId: string;
  input: JsonObject;
  providerExecuted: true;
  toolMetadata: Pick<ChatCall, "status" | "job" | "truncated"> & { reason?: string; findings?: string[] };
} & UIToolState;

type UIToolState =
  | { state: "input-available" }
  | { state: "approval-requested"; approval: { id: string } }
  | { state: "output-available"; output: unknown }
  | { state: "output-error"; errorText: string }
  | { state: "output-denied"; approval: { id: string; approved: false } };

/** For `useChat`'s `messages`. They are what its stream builds. */
export function toUIMessages(messages: ChatMessage[]): UIMessage[] {
  return messages.map((message) => ({
    id: message.id,
    role: message.role,
    metadata: metadataOf(message),
    parts: message.parts.map((part) => (part.type === "call" ? toolPartOf(part) : { ...part, state: "done" })),
  }));
}

function metadataOf({ role, status, error, output, attachments }: ChatMessage): UIMessage["metadata"] {
  // A client merges metadata, so only `null` takes away the error of a reply that has been taken up again.
  return role === "user" ? { attachments } : { status, error: error ?? null, output };
}

function toolPartOf(part: ChatCall): UIToolPart {
  const { call, tool, args, status, question, job, truncated } = part;
  const toolMetadata = { status, reason: question?.reason, findings: question?.findings, job, truncated };
  // Without `providerExecuted`, `useChat` would ask the page to run the call.
  return {
    type: `tool-${tool}`,
    toolCallId: call,
    input: args,
    providerExecuted: true,
    toolMetadata,
    ...stateOf(part),
  };
}

function stateOf(part: ChatCall): UIToolState {
  const [approval, errorText] = [{ id: approvalIdOf(part) }, problemOf(part)];
  if (part.question) return { state: "approval-requested", approval };
  if (part.status === "ok") return { state: "output-available", output: part.output ?? null };
  if (part.status === "denied" || part.status === "withdrawn")
    return { state: "output-denied", approval: { ...approval, approved: false } };
  return errorText ? { state: "output-error", errorText } : { state: "input-available" };
}

/**
 * The reply to a POST builds one message, which `has` may say that the client holds part of. A resumed stream `replays`:
 * each `start` there makes the client build the message of that id afresh.
 */
export class UIMessageEncoder implements Encoder<UIMessageChunk> {
  private message?: ChatMessage;
  private text: SentText;
  private cards = new Map<string, string>();
  private open?: { type: string; id: string };

  constructor(private readonly options: { replays?: boolean; has?: Map<string, number> } = {}) {
    this.text = new SentText(options.has);
  }

  start(): UIMessageChunk[] {
    return [];
  }

  write(update: Update): UIMessageChunk[] {
    const { message } = update;
    if (message.role === "user") return [];
    if (this.message && (this.message === message || !this.options.replays)) return this.chunksOf(update);
    const closing = this.closeText();
    if (this.message) Object.assign(this, { text: new SentText(), cards: new Map() });
    this.message = message;
    const start = { type: "start", messageId: message.id };
    const updates = this.options.replays ? updatesOf(message) : [{ message, kind: "message" } as const, update];
    return [...closing, start, ...updates.flatMap((one) => this.chunksOf(one))];
  }

  finish(error?: ChatError): UIMessageChunk[] {
    const last = error ? { type: "error", errorText: error.message } : { type: "finish", finishReason: "stop" };
    return [...this.closeText(), last];
  }

  private chunksOf(update: Update): UIMessageChunk[] {
    if (update.kind === "message") return [{ type: "message-metadata", messageMetadata: metadataOf(update.message) }];
    if (update.kind === "call") return this.cardChunks(update.part);
    const [{ type }, id] = [update.part, partIdOf(update)];
    const delta = this.text.take(id, update);
    if (delta === "") return [];
    const opening = this.open?.id === id ? [] : [...this.closeText(), { type: `${type}-start`, id }];
    this.open = { type, id };
    return [...opening, { type: `${type}-delta`, id, delta }];
  }

  /** The input is sent each time, since it alone can set a card's metadata, or take it back to waiting. */
  private cardChunks(call: ChatCall): UIMessageChunk[] {
    const part = toolPartOf(call);
    const { toolCallId, input, providerExecuted, toolMetadata } = part;
    const [sent, state] = [this.cards.get(toolCallId), versionOf(call)];
    if (sent === state) return [];
    this.cards.set(toolCallId, state);
    return [
      ...(sent ? [] : this.closeText()),
      { type: "tool-input-available", toolCallId, toolName: call.tool, input, providerExecuted, toolMetadata },
      ...outcomeChunks(part),
    ];
  }

  private closeText(): UIMessageChunk[] {
    const { open } = this;
    this.open = undefined;
    return open ? [{ type: `${open.type}-end`, id: open.id }] : [];
  }
}

function outcomeChunks(part: UIToolPart): UIMessageChunk[] {
  const { toolCallId } = part;
  switch (part.state) {
    case "input-available":
      return [];
    case "approval-requested":
      return [{ type: "tool-approval-request", toolCallId, approvalId: part.approval.id }];
    case "output-available":
      return [{ type: "tool-output-available", toolCallId, output: part.output }];
    case "output-error":
      return [{ type: "tool-output-error", toolCallId, errorText: part.errorText }];
    case "output-denied":
      return [{ type: "tool-output-denied", toolCallId }];
  }
}
