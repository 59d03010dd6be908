import type { JsonObject } from "../../core/json.ts";
import type { ReasoningPart } from "../../core/model.ts";
import { objectOf, objectsOf, stringOf } from "../fields.ts";
import type { Emit } from "../format.ts";

/** `always`: every assistant message carries `reasoning_content`, even if empty. `never`: the server refuses it. */
export type ReasoningReplay = "always" | "never";

/** Gathers reasoning from the three fields that servers use for it, and remembers how to send it back. */
export class ReasoningReader {
  private field: "reasoning_content" | "reasoning" | undefined;
  private details: JsonObject[] = [];

  constructor(private readonly emit: Emit) {}

  /** Some reasoning has been shown, and its block has not ended. */
  get isStreaming(): boolean {
    return this.field !== undefined;
  }

  read(delta: JsonObject): void {
    if (!delta.reasoning_content && !delta.reasoning && !delta.reasoning_details) return;
    const details = objectsOf(delta.reasoning_details);
    for (const detail of details) appendDetail(this.details, detail);
    // Where several fields are filled, they repeat each other.
    const text =
      stringOf(delta.reasoning_content) ||
      stringOf(delta.reasoning) ||
      details.map((detail) => stringOf(detail.text) || stringOf(detail.summary)).join("");
    if (!text) return;
    this.field ??= delta.reasoning_content ? "reasoning_content" : "reasoning";
    this.emit({ type: "reasoning", text });
  }

  endBlock(): void {
    const { field, details } = this;
    if (!field && details.length === 0) return;
    this.field = undefined;
    this.details = [];
    this.emit({ type: "reasoning.end", data: { ...(field && { field }), ...(details.length > 0 && { details }) } });
  }
}

/** Details stream in fragments but must go back as the blocks they were, or their signatures do not match. */
function appendDetail(details: JsonObject[], detail: JsonObject): void {
  const key = detail.type === "reasoning.text" ? "text" : detail.type === "reasoning.summary" ? "summary" : undefined;
  const last = details.at(-1);
  if (!key || !last || last.type !== detail.type || last.index !== detail.index || (last.signature && detail[key])) {
    details.push({ ...detail });
    return;
  }
  const text = stringOf(last[key]) + stringOf(detail[key]);
  for (const [name, value] of Object.entries(detail)) last[name] ||= value;
  last[key] = text;
}

export function encodeReasoning(parts: ReasoningPart[], replay: ReasoningReplay | undefined): JsonObject {
  const text = parts.map((part) => part.text).join("");
  const data = parts.map((part) => objectOf(part.data));
  const details: JsonObject[] = [];
  // A signature that came after the answer had begun is in a later part than its text.
  for (const detail of data.flatMap((one) => objectsOf(one.details))) appendDetail(details, detail);
  const replayable = details.filter((detail) => !lacksSignature(detail));
  const fields: JsonObject = replayable.length > 0 ? { reasoning_details: replayable } : {};

  if (replay === "always" || (!replay && data.some((one) => one.field === "reasoning_content"))) {
    fields.reasoning_content = text;
  } else if (!replay && text && details.length === 0) {
    fields[data.some((one) => one.field === "reasoning") ? "reasoning" : "reasoning_content"] = text;
  }
  return fields;
}

function lacksSignature(detail: JsonObject): boolean {
  return detail.type === "reasoning.text" && stringOf(detail.format).startsWith("anthropic") && !detail.signature;
}
