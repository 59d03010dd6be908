import type { JsonObject } from "../core/json.ts";
import type { Message } from "../core/model.ts";

/**
 * The positions of the messages that end in a cache breakpoint: the last, and the one on which the previous request
 * ended. Claude looks back only 20 blocks from a breakpoint, so the last alone would miss after a wide round.
 */
export function breakpoints(messages: Message[]): number[] {
  return messages.flatMap((message, position) => (message.role === "user" ? [position] : [])).slice(-2);
}

/** The marker is the block's last key, and all that distinguishes it from an unmarked block. */
export function markLast(blocks: JsonObject[], marked = true): JsonObject[] {
  const last = blocks.at(-1);
  return marked && last ? blocks.with(-1, { ...last, cache_control: { type: "ephemeral" } }) : blocks;
}
