import type { Clock } from "../clock.ts";
import type { Lease, NewRecord, Store, StoredRecord } from "../store.ts";
import type { JournalRecord } from "./records.ts";
import { SessionState } from "./state.ts";

export function foldRecords(records: StoredRecord[]): SessionState {
  const state = new SessionState();
  for (const record of records) state.fold(record as JournalRecord, record.time);
  return state;
}

/**
 * The one writer of a session. A record changes the state at once and is durable after the next `commit`, so records
 * made without an `await` between them are stored together or not at all.
 */
export class Journal {
  readonly state: SessionState;
  private seq: number;
  private waiting: NewRecord[] = [];
  /** Once a write fails this stays rejected: the state is then ahead of the store, and nothing may be built on it. */
  private written: Promise<void> = Promise.resolve();

  constructor(
    private readonly store: Store,
    private readonly lease: Lease,
    private readonly clock: Clock,
    history: StoredRecord[],
    private readonly onRecord: (record: JournalRecord, state: SessionState) => void,
  ) {
    this.state = foldRecords(history);
    this.seq = history.at(-1)?.seq ?? 0;
  }

  record(record: JournalRecord): void {
    const time = this.clock.now();
    this.state.fold(record, time);
    this.waiting.push({ actor: "legato", ...record, time });
    this.onRecord(record, this.state);
  }

  commit(): Promise<void> {
    this.written = this.written.then(async () => {
      const records = this.waiting;
      if (records.length === 0) return;
      this.waiting = [];
      await this.store.append(this.lease, this.seq, records);
      this.seq += records.length;
    });
    return this.written;
  }
}
