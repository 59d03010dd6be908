import type { AdminRecord } from "../admin-log.ts";
import type { LedgerRow } from "../store.ts";
import type { Blobs } from "../workspace.ts";
import type { CallRecords } from "./call-records.ts";
import type { ConversationRecords } from "./conversation-records.ts";
import type { ElicitationRecords } from "./elicitation-records.ts";
import type { JobRecords } from "./job-records.ts";

/** Each record has facts, which stay for ever, and may have content, which can be erased. */
export interface RecordShapes extends CallRecords, ConversationRecords, ElicitationRecords, JobRecords {}

export type RecordType = keyof RecordShapes;
export type JournalRecord<Type extends RecordType = RecordType> = {
  [T in Type]: {
    type: T;
    actor?: string;
    blobs?: Blobs;
    ledger?: LedgerRow[];
    adminLog?: AdminRecord;
  } & RecordShapes[T];
}[Type];
export type Facts<Type extends RecordType> = RecordShapes[Type]["facts"];
export type Content<Type extends RecordType> = RecordShapes[Type] extends { content: infer Stored } ? Stored : unknown;
/** A record's facts and content as one object. */
export type RecordData<Type extends RecordType> = Facts<Type> & Content<Type>;
export type Settlement = RecordData<"call.settled">;

/** V8 gives each object that is spread and then extended a shape of its own, which makes a long fold several times slower. */
export function dataOf<F extends object, C extends object>({ facts, content }: { facts: F; content: C }): F & C {
  const data: Record<string, unknown> = {};
  // Most of a fresh record's fields are undefined, and with them V8 would keep it as a far larger dictionary.
  for (const part of [facts, content] as Record<string, unknown>[])
    for (const name in part) if (part[name] !== undefined) data[name] = part[name];
  return data as F & C;
}

/** For what a fold expects an earlier record to have set. */
export function recorded<Value>(value: Value | undefined): Value {
  if (value === undefined) throw new Error("The journal refers to something that it never recorded.");
  return value;
}

/** The record is a fork's copy of its source's. What it tells of happened once, and is counted there. */
export function isInherited({ facts }: { facts: object }): boolean {
  return "inherited" in facts;
}
