import type { Facts, RecordType } from "../core/journal/records.ts";
import type { ScanFilter, ScannedRecord, SessionInfo, Store } from "../core/store.ts";
import { isDamage } from "../store/driver.ts";
import { pagesOf } from "./chains.ts";

/** Records are scanned about this many at a time, which bounds the memory that a report takes. */
const RECORDS_AT_ONCE = 4000;
/** A damaged session may claim any length. */
const MOST_STRETCHES = 1000;

type Scanned<Type extends RecordType> = {
  [T in Type]: Omit<ScannedRecord, "type" | "facts"> & { type: T; facts: Facts<T> };
}[Type];

/**
 * The facts of some types of record, in batches: session by session as given, and in order within each. Of a session
 * with a garbled record it gives the sound ones, and tells `onDamaged`.
 */
export async function* scanSessions<Type extends RecordType>(
  store: Store,
  sessions: SessionInfo[],
  types: Type[],
  mentions?: string,
  onDamaged?: (session: string) => void,
): AsyncGenerator<Scanned<Type>[]> {
  async function scan(filter: ScanFilter): Promise<ScannedRecord[]> {
    try {
      return await store.scan(filter);
    } catch (error) {
      if (!isDamage(error)) throw error;
    }
    const [session = "", ...others] = filter.sessions;
    if (others.length === 0) {
      onDamaged?.(session);
      return soundRecords(store, session, filter);
    }
    const found = [];
    for (const one of filter.sessions) found.push(await scan({ ...filter, sessions: [one] }));
    return found.flat();
  }
  for (const batch of batchesOf(sessions)) yield (await scan({ ...batch, types, mentions })) as Scanned<Type>[];
}

/** Short sessions go together, and a long one in stretches. */
function* batchesOf(sessions: SessionInfo[]): Generator<Omit<ScanFilter, "types">> {
  let [group, size] = [[] as string[], 0];
  for (const [index, { tenant, session, seq }] of sessions.entries()) {
    if (seq > RECORDS_AT_ONCE) {
      const span = Math.max(RECORDS_AT_ONCE, Math.ceil(seq / MOST_STRETCHES));
      for (let afterSeq = 0; afterSeq < seq; afterSeq += span)
        yield { tenant, sessions: [session], afterSeq, throughSeq: afterSeq + span };
      continue;
    }
    group.push(session);
    size += seq;
    const next = sessions[index + 1];
    if (next && size + next.seq <= RECORDS_AT_ONCE) continue;
    yield { tenant, sessions: group };
    [group, size] = [[], 0];
  }
}

async function soundRecords(store: Store, session: string, filter: ScanFilter): Promise<ScannedRecord[]> {
  const { tenant, types, mentions, afterSeq = 0, throughSeq = Infinity } = filter;
  const found: ScannedRecord[] = [];
  for await (const { records } of pagesOf(store, { tenant, session })) {
    for (const { seq, type, time, actor, facts, envelope } of records) {
      const isWanted = types.includes(type) && (mentions === undefined || envelope.includes(JSON.stringify(mentions)));
      if (isWanted && seq > afterSeq && seq <= throughSeq) found.push({ session, seq, type, time, actor, facts });
    }
  }
  return found;
}
