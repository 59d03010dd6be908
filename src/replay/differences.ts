import type { JournalRecord, RecordType } from "../core/journal/records.ts";
import { isObject } from "../core/json.ts";

export interface Difference {
  /** Such as `outcome` or `receipts.0.text`. */
  field: string;
  recorded: unknown;
  replayed: unknown;
}

/** What the core decides now, where that is not what a record says. */
export interface Mismatch {
  /** The record that it would make, such as `call.settled c3 ok`. `null` if it would make none. */
  replayed: string | null;
  differences: Difference[];
  /** For a request that differs: what is new in the one that would be sent. */
  sent?: string;
  /** Why the core stopped, if it threw. */
  error?: string;
}

type Fields = Record<string, unknown>;

/** Compares the fields that `expected` names, whether they are facts or content. */
export function compare(record: JournalRecord, expected: Fields): Mismatch | undefined {
  const stored = fieldsOf(record);
  const differences = Object.keys(expected).flatMap(
    (field) => firstDifference(field, stored[field], expected[field]) ?? [],
  );
  if (differences.length === 0) return undefined;
  return { replayed: labelOf({ type: record.type, facts: { ...record.facts, ...expected } }), differences };
}

/** The core would make a record of another type here, or none. */
export function instead(record: JournalRecord, other?: { type: RecordType; facts: object }): Mismatch {
  return {
    replayed: other ? labelOf(other) : null,
    differences: [{ field: "type", recorded: record.type, replayed: other?.type }],
  };
}

export function pick(record: JournalRecord, names: string[]): Fields {
  const fields = fieldsOf(record);
  return Object.fromEntries(names.map((name) => [name, fields[name]]));
}

export function labelOf({ type, facts }: { type: RecordType; facts: object }): string {
  const { call, round, cause, outcome, status, kind } = facts as Fields;
  return [type, call ?? round, cause ?? outcome ?? status ?? kind].filter((part) => part !== undefined).join(" ");
}

function fieldsOf(record: JournalRecord): Fields {
  return { ...record.facts, ...("content" in record && record.content) };
}

function firstDifference(field: string, recorded: unknown, replayed: unknown): Difference | undefined {
  if (recorded === replayed) return undefined;
  // An output is stored as UTF-8, which cannot hold half of a surrogate pair.
  if (typeof recorded === "string" && recorded.toWellFormed() === replayed) return undefined;
  const areAlike = (Array.isArray(recorded) && Array.isArray(replayed)) || (isObject(recorded) && isObject(replayed));
  if (!areAlike) return { field, recorded, replayed };
  for (const key of Object.keys({ ...recorded, ...replayed })) {
    const found = firstDifference(`${field}.${key}`, Reflect.get(recorded, key), Reflect.get(replayed, key));
    if (found) return found;
  }
  return undefined;
}
