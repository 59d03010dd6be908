import { digest } from "../core/digest.ts";
import type { Damage, Inspection, SessionKey, StoredRecord } from "../core/store.ts";
import { newerStore, type Place } from "./driver.ts";
import { ENVELOPE_VERSION, type Envelope, unseal } from "./envelope.ts";

/** A record's row with its content. Nothing in it is trusted until it has been checked. */
export interface RecordRow {
  seq: number;
  type: string;
  hash: string;
  envelope: unknown;
  content: string | Buffer | null;
}

const PHRASES = { missing: "is missing", altered: "was altered", unreadable: "cannot be read" };

export function damage(seq: number, part: Damage["part"], fault: Damage["fault"], blob = ""): Damage {
  const subject = { record: "", content: "the content of ", blob: `blob ${blob} of ` }[part];
  return { seq, part, fault, message: `${subject}record ${seq} ${PHRASES[fault]}` };
}

/** Takes a session's rows in order, and sorts them into valid records and problems. */
export class ChainCheck implements Inspection {
  readonly records: StoredRecord[] = [];
  readonly problems: Damage[] = [];
  /** The blobs of the valid records, each with a record that uses it. */
  readonly blobs: { seq: number; hash: string }[] = [];
  /** The latest row that is sound in itself. It counts once the next link has had its say. */
  private pending: { row: RecordRow; envelope: Envelope } | undefined;

  constructor(
    private readonly place: Place,
    private readonly key: SessionKey,
    /** The last number accounted for. */
    public seq: number,
  ) {}

  add(row: RecordRow): void {
    this.lose(row.seq - 1, "missing");
    const envelope = this.open(row);
    if (!envelope) {
      this.lose(row.seq, "altered");
      return;
    }
    this.settle(envelope.prev);
    this.pending = { row, envelope };
    this.seq = row.seq;
  }

  /** Gives up on every record up to `lastSeq` that has not been seen. */
  lose(lastSeq: number, fault: Damage["fault"]): void {
    if (lastSeq <= this.seq) return;
    this.settle(undefined);
    const first = this.seq + 1;
    const problem = damage(first, "record", fault);
    if (lastSeq > first) problem.message = `records ${first} to ${lastSeq} are ${fault}`;
    this.problems.push(problem);
    this.seq = lastSeq;
  }

  /** `link` is the hash that the pending record should have, or undefined if whatever knew it is lost. */
  settle(link: string | null | undefined): void {
    if (!this.pending) return;
    const { row, envelope } = this.pending;
    this.pending = undefined;
    const { seq, type, time, actor, facts } = envelope;
    if (link !== undefined && link !== row.hash) {
      this.problems.push(damage(seq, "record", "altered"));
      return;
    }
    const record: StoredRecord = { seq, hash: row.hash, type, time, actor, facts };
    if (envelope.content !== null) {
      const json = String(row.content);
      if (digest(json) !== envelope.content) {
        this.problems.push(damage(seq, "content", row.content === null ? "missing" : "altered"));
        return;
      }
      record.content = JSON.parse(json);
    }
    this.records.push(record);
    for (const hash of envelope.blobs) this.blobs.push({ seq, hash });
  }

  private open(row: RecordRow): Envelope | undefined {
    const envelope = unseal(row.envelope, row.hash);
    if (!envelope) return undefined;
    if (envelope.v > ENVELOPE_VERSION) throw newerStore(this.place, envelope.v);
    const { tenant, session } = this.key;
    const belongs = envelope.tenant === tenant && envelope.session === session && envelope.seq === row.seq;
    return belongs && envelope.type === row.type && Array.isArray(envelope.blobs) ? envelope : undefined;
  }
}
