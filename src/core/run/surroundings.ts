import { digest } from "../digest.ts";
import type { SessionState } from "../journal/state.ts";
import { receiptWords } from "../wording/receipts.ts";
import { surroundingsWords } from "../wording/surroundings.ts";

/** Where a run takes place, as lines of the form `Label: value`. */
export interface Surroundings {
  facts: string[];
  /** These hold names that whoever wrote the repository chose, so they are sent as data. */
  untrusted: string[];
  /** Data too, and told only once, since the model's own work changes it and compaction never drops this text. */
  listing?: string;
}

/**
 * What the session has not been told yet, or nothing. It goes with the user's message, because in the system prompt
 * each change would cost the whole cached prefix.
 */
export function newsOf(
  { facts, untrusted, listing }: Surroundings,
  { surroundings }: SessionState,
): string | undefined {
  const told = new Map(surroundings.flatMap((text) => text.split("\n")).map((line) => [labelOf(line), line]));
  const isNews = (line: string) => told.get(labelOf(line)) !== line;
  const data = [...untrusted.filter(isNews), ...(listing && !told.has(labelOf(listing)) ? [listing] : [])].join("\n");
  const lines = [...facts.filter(isNews), ...(data ? [receiptWords.data(data, digest(data).slice(0, 8))] : [])];
  return lines.length > 0 ? [surroundingsWords.heading, ...lines].join("\n") : undefined;
}

const labelOf = (line: string) => line.split(":", 1)[0];
