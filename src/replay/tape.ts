import type { JournalRecord, Opening, RecordType } from "../core/journal/records.ts";
import type { StoredRecord } from "../core/store.ts";

export type Taped<Type extends RecordType = RecordType> = JournalRecord<Type> & {
  seq: number;
  time: number;
  hash: string;
  actor: string;
  facts: Opening;
};

/** Splits a session wherever new work was taken up: a run, a resume, a rollback, an answer, or tidying before one. */
export function stintsOf(stored: StoredRecord[]): Taped[][] {
  const stints: Taped[][] = [];
  for (const record of stored as Taped[]) {
    const begins =
      record.facts.opens ||
      ["run.started", "run.resumed", "review.started"].includes(record.type) ||
      (record.type === "undo.started" && record.facts.round === undefined) ||
      (record.type === "undo.refused" && record.actor !== "policy");
    if (begins || stints.length === 0) stints.push([]);
    stints.at(-1)?.push(record);
  }
  return stints;
}

/**
 * The response, its cuts and each call go on side by side, and no port can hold one of them at every step. So records
 * of different strands may swap places, but none may pass a record of the `session` strand.
 */
export function strandOf(record: JournalRecord): string {
  switch (record.type) {
    case "call.received":
    case "round.ended":
      return "response";
    case "notice":
      return record.facts.kind === "near-miss" ? "response" : "session";
    case "provider.called":
      return "provider";
    case "run.steered":
      return "steering";
    case "round.cut":
      return "cuts";
    case "call.decided":
    case "approval.requested":
    case "approval.answered":
    case "call.started":
    case "call.staged":
    case "call.settled":
      return record.facts.call;
    default:
      return "session";
  }
}

/** One stint's records, and which of them the core has made again so far. */
export class Tape {
  private readonly strands = new Map<string, { records: Taped[]; made: number }>();
  private readonly made = new Set<Taped>();
  /** Records that come about along with a later one, so nothing is done to bring them about. */
  private readonly passive = new Set<Taped>();
  private first = 0;

  constructor(readonly records: Taped[]) {
    for (const record of records) {
      const name = strandOf(record);
      if (!this.strands.get(name)?.records.push(record)) this.strands.set(name, { records: [record], made: 0 });
    }
    let lastCut = 0;
    for (const record of records) {
      if (record.type === "notice" && record.facts.kind === "near-miss") this.passive.add(record);
      if (record.type === "round.cut") lastCut = record.seq;
      const cutsForWords = record.type === "round.cut" && record.facts.cause === "new-input";
      for (
        let words = this.at(record.seq - 1);
        cutsForWords && words?.type === "run.steered";
        words = this.at(words.seq - 1)
      )
        this.passive.add(words);
      if (record.type !== "call.settled" || record.facts.outcome !== "skipped") continue;
      // The gate looks for a cut right after it decides, so the verdict has to wait for that cut.
      const before = this.strands.get(record.facts.call)?.records.at(-2);
      if (before?.type === "call.decided" && before.seq < lastCut) this.passive.add(before);
    }
  }

  /** The first record that has not been made. */
  get earliest(): Taped | undefined {
    return this.records[this.first];
  }

  /** The record to bring about now. */
  get next(): Taped | undefined {
    for (const record of this.ahead()) if (!this.passive.has(record)) return record;
    return undefined;
  }

  *ahead(): Generator<Taped> {
    for (let index = this.first; index < this.records.length; index++) {
      const record = this.records[index];
      if (record && !this.made.has(record)) yield record;
    }
  }

  at(seq: number): Taped | undefined {
    return this.records[seq - (this.records[0]?.seq ?? 0)];
  }

  nextOf(strand: string): Taped | undefined {
    const { records, made = 0 } = this.strands.get(strand) ?? {};
    return records?.[made];
  }

  lastOf(strand: string): Taped | undefined {
    const { records, made = 0 } = this.strands.get(strand) ?? {};
    return records?.[made - 1];
  }

  /** A call's next record of this type. */
  coming<Type extends RecordType>(call: string, type: Type): Taped<Type> | undefined {
    const { records = [], made = 0 } = this.strands.get(call) ?? {};
    return records.slice(made).find((record) => record.type === type) as Taped<Type> | undefined;
  }

  /** What the journal holds in the place of a record that the core has just made. Nothing, if the stint broke off first. */
  counterpartOf(record: JournalRecord): Taped | undefined {
    const strand = strandOf(record);
    if (strand === "session") return this.earliest;
    const [own, barrier] = [this.nextOf(strand), this.nextOf("session")];
    return barrier && (!own || barrier.seq < own.seq) ? this.earliest : own;
  }

  markMade(record: Taped): void {
    this.made.add(record);
    const strand = this.strands.get(strandOf(record));
    if (strand) strand.made++;
    while (this.earliest && this.made.has(this.earliest)) this.first++;
  }
}

/** The text that a sentence of the core was made around, if `sentence` is of that form. */
export function filledInto(words: (text: string) => string, sentence: string): string | undefined {
  const [before = "", after = ""] = words("\0").split("\0");
  const fits = sentence.startsWith(before) && sentence.endsWith(after);
  return fits ? sentence.slice(before.length, sentence.length - after.length) : undefined;
}
