import type { Facts, RecordType } from "../core/journal/records.ts";
import type { ScannedRecord, SessionInfo, Store } from "../core/store.ts";

/** Sessions are scanned in groups of about this many records, which bounds the memory that a report takes. */
const RECORDS_AT_ONCE = 4000;

type Scanned<Type extends RecordType> = {
  [T in Type]: Omit<ScannedRecord, "type" | "facts"> & { type: T; facts: Facts<T> };
}[Type];

/** The facts of some types of record, in batches: session by session as given, and in order within each. */
export async function* scanSessions<Type extends RecordType>(
  store: Store,
  sessions: SessionInfo[],
  types: Type[],
  mentions?: string,
): AsyncGenerator<Scanned<Type>[]> {
  let [group, size] = [[] as string[], 0];
  for (const [index, { tenant, session, seq }] of sessions.entries()) {
    group.push(session);
    size += seq;
    if (size < RECORDS_AT_ONCE && index < sessions.length - 1) continue;
    yield (await store.scan({ tenant, sessions: group, types, mentions })) as Scanned<Type>[];
    [group, size] = [[], 0];
  }
}
