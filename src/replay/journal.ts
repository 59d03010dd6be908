import { unfolded } from "../core/journal/checkpoint.ts";
import { Journal } from "../core/journal/journal.ts";
import type { JournalRecord } from "../core/journal/records.ts";
import type { Lease, Store } from "../core/store.ts";
import type { Taped } from "./tape.ts";

export interface Listener {
  /** Gives the record that the journal holds in its place, if the two agree. `overlooked`: it is to be left out. */
  check(record: JournalRecord): Taped | "overlooked" | undefined;
  /** The record is part of the state now. */
  made(record: Taped): void;
  commit(): Promise<void>;
}

/** Stores nothing. What the core records is checked, and the stored record then stands for it in the state. */
export class CheckingJournal extends Journal {
  listener?: Listener;
  /** The state holds a record that the journal does not. */
  hasStrayed = false;

  /** `subjects` are the replay's own hashes of approvals, by record. The real ones cover files that it cannot see. */
  constructor(
    history: Taped[],
    private readonly subjects: Map<number, string>,
  ) {
    super({} as Store, {} as Lease, { now: () => 0, after: () => () => {} }, unfolded(), () => {});
    for (const record of history) this.take(record);
  }

  override record(record: JournalRecord): void {
    const recorded = this.listener?.check(record);
    if (recorded === "overlooked") return;
    if (!recorded) {
      this.hasStrayed = true;
      this.state.fold(record);
      return;
    }
    if (record.type === "approval.requested") this.subjects.set(recorded.seq, record.facts.subject);
    this.take(recorded);
    this.listener?.made(recorded);
  }

  override async commit(): Promise<void> {
    await this.listener?.commit();
  }

  take(record: Taped): void {
    const subject = this.subjects.get(record.seq);

    const facts = { ...record.facts, ...(subject && { subject }), opens: undefined };
    this.state.fold({ ...record, facts } as JournalRecord, record.time);
  }
}
