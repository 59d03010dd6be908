import { digest } from "../core/digest.ts";
import type { Damage, SessionKey, StoredRecord } from "../core/store.ts";
import { newerStore, type Place } from "./driver.ts";
import { ENVELOPE_VERSION, type Envelope, unseal } from "./envelope.ts";

/** A record's row with its content. Nothing in it is trusted until it has been checked. */
export interface RecordRow {
  seq: number;
  type: string;
  hash: string;
  envelope: unknown;
  content_hash: unknown;
  content: string | Buffer | null;
}

/** A valid record, with its envelope's text and the blobs that it keeps alive. */
export interface Link {
  record: StoredRecord;
  text: string;
  blobs: string[];
}

export interface Findings {
  links: Link[];
  problems: Damage[];
}

const PHRASES = { missing: "is missing", altered: "was altered", unreadable: "cannot be read" };

export function damage(seq: number, part: Damage["part"], fault: Damage["fault"], blob = ""): Damage {
  const subject = { record: "", content: "the content of ", blob: `blob ${blob} of ` }[part];
  return { seq, part, fault, message: `${subject}record ${seq} ${PHRASES[fault]}` };
}

/** Takes a session's rows in order, and sorts them into valid records and problems. */
export class ChainCheck {
  /** Whether anything that was taken so far held a problem. */
  isDamaged = false;
  private links: Link[] = [];
  private problems: Damage[] = [];
  /** The latest row that is sound in itself. It counts once the next link has had its say. */
  private pending: { row: RecordRow; envelope: Envelope } | undefined;

  constructor(
    private readonly place: Place,
    private readonly key: SessionKey,
    /** The last number accounted for. */
    public seq: number,
    /** The number of the session's tombstone, if it has one. */
    private readonly erasedBefore = 0,
  ) {}

  /** What has been found since it was last asked. */
  take(): Findings {
    const { links, problems } = this;
    this.isDamaged ||= problems.length > 0;
    [this.links, this.problems] = [[], []];
    return { links, problems };
  }

  add(row: RecordRow): void {
    this.markLost(row.seq - 1, "missing");
    const envelope = this.open(row);
    if (!envelope) {
      this.markLost(row.seq, "altered");
      return;
    }
    this.settle(envelope.prev);
    this.pending = { row, envelope };
    this.seq = row.seq;
  }

  /** Gives up on every record up to `lastSeq` that has not been seen. */
  markLost(lastSeq: number, fault: Damage["fault"]): void {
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
    const isErased = seq < this.erasedBefore;
    if ((link !== undefined && link !== row.hash) || row.content_hash !== (isErased ? null : envelope.content)) {
      this.problems.push(damage(seq, "record", "altered"));
      return;
    }
    const record: StoredRecord = { seq, hash: row.hash, type, time, actor, facts };
    if (isErased) record.erased = true;
    else if (envelope.content !== null) {
      const json = String(row.content);
      if (digest(json) !== envelope.content) {
        this.problems.push(damage(seq, "content", row.content === null ? "missing" : "altered"));
        return;
      }
      record.content = JSON.parse(json);
    }
    this.links.push({ record, text: String(row.envelope), blobs: isErased ? [] : envelope.blobs });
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
