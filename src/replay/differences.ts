import type { JournalRecord, RecordType } from "../core/journal/records.ts";
import { isObject } from "../core/json.ts";
import { REDACTED } from "../core/redaction.ts";
import { REWORDED } from "./earlier-revision.ts";

export interface Difference {
  /** Such as `outcome` or `receipts.0.text`. */
  field: string;
  recorded: unknown;
  replayed: unknown;
}

/** Fields that a clock, a provider or a file's contents decided, and that the core only passes on. */
const GIVEN: Partial<Record<RecordType, string[]>> = {
  "call.received": ["openedAt", "concealed"],
  "call.decided": ["subject", "planned", "withheld", "reaches", "totals", "grants", "confinement", "parsed"],
  "approval.requested": [
    "subject",
    "earlier",
    "requestedAt",
    "expiresAt",
    "preview",
    "planned",
    "circumstances",
    "parsed",
  ],
  "approval.answered": ["subject"],
  "call.settled": ["durationMs", "summary", "early"],
  "undo.started": ["request"],
  "undo.refused": ["calls", "rules", "reason"],
  "call.undoing": ["rule"],
  "round.ended": ["usage"],
  "summary.attempted": ["usage"],
};

/** `isRedacting`: the run holds redacted values, so its words were masked before they were stored. */
function givenIn(record: JournalRecord, isRedacting: boolean): string[] {
  const given = ["opens", ...(GIVEN[record.type] ?? [])];
  if (record.type === "call.received") {
    const { concealed, form, arrival } = record.facts;
    if (concealed) given.push("arrival", "awaits", "said");
    // The journal has such a call's arguments, but not the text that they were read from.
    if (concealed || (form === "native" && arrival !== "whole")) given.push("args", "problem");
    if (isRedacting) given.push("proseBefore");
  }
  if (record.type === "round.ended" && isRedacting) given.push("prose", "said");
  // How far the gate had come in assessing a call that it then refused is not recorded.
  if (record.type === "call.settled" && record.facts.outcome !== "ok") given.push("risk");
  // An image's fields may have been in any order when they were hashed.
  if (record.type === "call.settled" && record.content.images) given.push("fingerprint");
  return given;
}

export function differencesBetween(
  recorded: JournalRecord,
  replayed: JournalRecord,
  isRedacting: boolean,
  isEarlierRevision: boolean,
): Difference[] {
  if (recorded.type !== replayed.type) return [{ field: "type", recorded: recorded.type, replayed: replayed.type }];
  const given = [...givenIn(recorded, isRedacting), ...((isEarlierRevision && REWORDED[recorded.type]) || [])];
  const [was, is] = [fieldsOf(recorded), fieldsOf(replayed)];
  return Object.keys({ ...was, ...is }).flatMap((field) =>
    given.includes(field) ? [] : (firstDifference(field, was[field], is[field]) ?? []),
  );
}

export function holdsPlaceholder(record: JournalRecord): boolean {
  return JSON.stringify(fieldsOf(record)).search(REDACTED) >= 0;
}

function fieldsOf(record: JournalRecord): Record<string, unknown> {
  return { ...record.facts, ...("content" in record && record.content) };
}

function firstDifference(field: string, recorded: unknown, replayed: unknown): Difference | undefined {
  if (recorded === replayed) return undefined;
  const areAlike = (Array.isArray(recorded) && Array.isArray(replayed)) || (isObject(recorded) && isObject(replayed));
  if (!areAlike) return { field, recorded, replayed };
  for (const key of Object.keys({ ...recorded, ...replayed })) {
    const found = firstDifference(`${field}.${key}`, Reflect.get(recorded, key), Reflect.get(replayed, key));
    if (found) return found;
  }
  return undefined;
}
