import type { JsonObject } from "../../core/json.ts";
import type { AssistantPart, Message } from "../../core/model.ts";
import { objectOf, stringOf } from "../fields.ts";

/** The container that a response ran code in. It is kept among the parts, but goes back as a field of the request. */
function containerIn(parts: AssistantPart[]): string | undefined {
  const marker = opaqueBlocks(parts).findLast((block) => block.type === "container");
  return stringOf(marker?.id) || undefined;
}

export function lastContainer(messages: Message[]): string | undefined {
  return containerIn(messages.flatMap((message) => (message.role === "assistant" ? message.parts : [])));
}

/**
 * Whether the code that made this message's calls is to get their results and run on. While it waits, the API wants
 * its container, and nothing but textual results. Otherwise the code is given up and its calls go back as the model's
 * own, so that the model sees all that it is told.
 */
export function codeRunsOn(history: Message[], position: number, liveContainer: string | undefined): boolean {
  const [message, answer, next] = history.slice(position, position + 3);
  if (message?.role !== "assistant" || !answer) return false;
  const container = containerIn(message.parts);
  if (!container || !answer.parts.every((part) => part.type === "result" && !part.images?.length)) return false;
  if (next?.role !== "assistant") return container === liveContainer;
  const heardFrom = [...callersIn(next.parts), ...opaqueBlocks(next.parts).map((block) => block.tool_use_id)];
  return callersIn(message.parts).every((id) => heardFrom.includes(id));
}

/** A provider-side call is refused without its result, and the reverse. Only waiting code may span messages. */
export class ServerBlocks {
  private waiting = new Set<string>();

  /** Takes the assistant messages in order. */
  pair(blocks: JsonObject[], runsOn: boolean): JsonObject[] {
    const callers = blocks.map(callerOf).filter(Boolean);
    const begun = new Set([...this.waiting, ...blocks.filter(isServerUse).map((block) => stringOf(block.id))]);
    const answered = new Set(blocks.map((block) => stringOf(block.tool_use_id)));
    const open = [...new Set([...this.waiting, ...callers])].filter((id) => begun.has(id) && !answered.has(id));
    this.waiting = new Set(runsOn ? open.filter((id) => callers.includes(id)) : []);
    const givenUp = open.filter((id) => !this.waiting.has(id));

    const kept = blocks.flatMap((block): JsonObject[] => {
      if (isServerUse(block))
        return answered.has(stringOf(block.id)) || open.includes(stringOf(block.id)) ? [block] : [];
      if (block.tool_use_id !== undefined) return begun.has(stringOf(block.tool_use_id)) ? [block] : [];
      if (block.type !== "tool_use" || this.waiting.has(callerOf(block))) return [block];
      const { caller: _, ...direct } = block;
      return [direct];
    });
    const firstCall = blocks.find((block) => callerOf(block));
    const at = firstCall ? kept.findIndex((block) => block.id === firstCall.id) : 0;
    return kept.toSpliced(at, 0, ...givenUp.map(unavailable));
  }
}

export const isServerUse = (block: JsonObject) => stringOf(block.type).endsWith("_tool_use");

const callerOf = (block: JsonObject) => (block.type === "tool_use" ? stringOf(objectOf(block.caller).tool_id) : "");

const opaqueBlocks = (parts: AssistantPart[]) =>
  parts.flatMap((part) => (part.type === "opaque" ? [objectOf(part.data)] : []));

const callersIn = (parts: AssistantPart[]) =>
  parts.flatMap((part) => (part.type === "call" && stringOf(objectOf(objectOf(part.data).caller).tool_id)) || []);

const unavailable = (tool_use_id: string): JsonObject => ({
  type: "code_execution_tool_result",
  tool_use_id,
  content: { type: "code_execution_tool_result_error", error_code: "unavailable" },
});
