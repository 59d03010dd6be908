import type { Clock } from "../clock.ts";
import type { Lease, NewRecord, Store, StoredRecord } from "../store.ts";
import type { Tool } from "../tool.ts";
import type { JournalRecord, Opening } from "./records.ts";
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
  private opening: Opening["opens"];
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

  /** Marks the next record as the first of new work, so that a replay can tell where the work before it broke off. */
  open(tools?: ReadonlyMap<string, Tool>): void {
    const changed = (this.state.epoch?.versions ?? []).flatMap(({ name, version }) => {
      const now = tools ? (tools.get(name)?.version ?? null) : version;
      return now === version ? [] : [[name, now] as const];
    });
    this.opening = changed.length > 0 ? { tools: Object.fromEntries(changed) } : {};
  }

  record(record: JournalRecord): void {
    const time = this.clock.now();
    this.state.fold(record, time);
    const opens = this.opening;
    this.opening = undefined;
    const isMarked = opens && (opens.tools || (record.type !== "run.started" && record.type !== "run.resumed"));
    this.waiting.push({ actor: "legato", ...record, ...(isMarked && { facts: { ...record.facts, opens } }), time });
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
