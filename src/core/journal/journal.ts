import type { Clock } from "../clock.ts";
import { copyOfJson, sizeOfJson } from "../json.ts";
import type { Lease, NewRecord, Store, StoredRecord } from "../store.ts";
import { type Folded, keepState } from "./checkpoint.ts";
import type { JournalRecord } from "./records.ts";
import type { ShownText } from "./shown-text.ts";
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
  /** Words on their way to a reader, which go out with commits. Absent where there is no reader. */
  shown?: ShownText;
  /** The last record that is durable, and the last that has been made. */
  private seq: number;
  private recordedSeq: number;
  private size: number;
  /** The state belongs to the session's next holder. */
  private isClosed = false;
  private waiting: NewRecord[] = [];
  /** Once a write fails this stays rejected: the state is then ahead of the store, and nothing may be built on it. */
  private written: Promise<void> = Promise.resolve();

  constructor(
    private readonly store: Store,
    private readonly lease: Lease,
    private readonly clock: Clock,
    private readonly loaded: Folded,
    private readonly onRecord: (record: JournalRecord, state: SessionState) => void,
  ) {
    ({ state: this.state, seq: this.seq, size: this.size } = loaded);
    this.recordedSeq = this.seq;
  }

  /** Gives the record's position, for `commit`. */
  record(record: JournalRecord): number {
    const stored: NewRecord = { actor: "legato", ...record, time: this.clock.now() };
    const position = ++this.recordedSeq;
    if (!this.isClosed) this.fold(stored);
    this.waiting.push(stored);
    if (!this.isClosed) this.onRecord(record, this.state);
    return position;
  }

  /**
   * Makes every record so far durable. Given a position, it does nothing if an earlier commit took that record along,
   * which is how calls that queue up share one commit.
   */
  commit(position = Infinity): Promise<void> {
    if (position <= this.seq) return Promise.resolve();
    this.written = this.written.then(async () => {
      const records = this.waiting;
      const showWords = this.shown?.take(records.length > 0);
      if (records.length > 0) {
        this.waiting = [];
        await this.store.append(this.lease, this.seq, records);
        this.seq += records.length;
      }
      if (showWords) await showWords();
    });
    return this.written;
  }

  /** Leaves the state for the session's next holder, unless it is ahead of the store. */
  async close(): Promise<void> {
    this.isClosed = true;
    this.shown?.close();
    const { state, seq } = this;
    // The index is kept with the state, so it counts against the cache's limit.
    const size = this.size + state.sources.takeGrowth();
    if (seq === this.recordedSeq)
      await keepState(this.store, this.lease, { state, seq, size, savedSeq: this.loaded.savedSeq }, this.loaded.seq);
  }

  /** The state outlives this holder, so it gets a copy that the record's maker cannot change later. */
  private fold({ type, actor, time, facts, content }: NewRecord): void {
    this.size += sizeOfJson(facts) + sizeOfJson(content);
    this.state.fold(copyOfJson({ type, actor, facts, content }) as JournalRecord, time);
  }
}
