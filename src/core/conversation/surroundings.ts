import type { Conversation } from "../journal/conversation.ts";
import { surroundingsWords } from "../wording/surroundings.ts";

/** Where a run takes place, as lines of the form `Label: value`. */
export interface Surroundings {
  facts: string[];
  /** Told only once, since the model's own work changes it and compaction never drops this text. */
  listing?: string;
}

/**
 * What the session has not been told yet, or nothing. It goes with the user's message, because in the system prompt
 * each change would cost the whole cached prefix.
 */
export function newsOf({ facts, listing }: Surroundings, { surroundings }: Conversation): string | undefined {
  const told = new Map(surroundings.flatMap((text) => text.split("\n")).map((line) => [labelOf(line), line]));
  const lines = facts.filter((line) => told.get(labelOf(line)) !== line);
  if (listing && !told.has(labelOf(listing))) lines.push(listing);
  return lines.length > 0 ? surroundingsWords.block(lines) : undefined;
}

/** The texts in which some line has not been replaced by a later one. */
export function latestOf(texts: string[]): string[] {
  const lastWith = new Map(texts.flatMap((text) => text.split("\n").map((line) => [labelOf(line), text] as const)));
  return [...new Set(lastWith.values())];
}

const labelOf = (line: string) => line.split(":", 1)[0];
