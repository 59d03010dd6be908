import { pagesAfter } from "../../core/journal/checkpoint.ts";
import type { SessionKey, Store, StoredRecord } from "../../core/store.ts";
import { EventReader } from "../../trace/event-reader.ts";
import type { StreamEvent } from "../api.ts";
import type { Live } from "../control/queue-entry.ts";
import { countVisible } from "./live.ts";

/** A segment closes at the first boundary after this many records or bytes, so that its memory can be freed. */
const FULL = { records: 500, bytes: 1024 * 1024 };
/** Pages are small, since a segment may close after one short run, and whatever is read past its end is wasted. */
const PAGE_RECORDS = 32;
const BYTES_PER_ENTRY = 250;
/** Prose goes out in pieces of about this size. Each ends in a word, so that a cursor never falls inside white space. */
const PROSE_PIECE = /[\s\S]{0,8000}\s*\S/gu;

export interface ProsePiece {
  text: string;
  /** Its `text` event, encoded. */
  json: Uint8Array;
  /** Where it starts and ends in the round's prose, by `countVisible`. */
  from: number;
  to: number;
}

/** One record's event. It is encoded once, for all readers. */
interface Entry {
  seq: number;
  /** The prose that is due before it. */
  prose: ProsePiece[];
  startsProse: boolean;
  json: Uint8Array;
}

/** Not `Buffer.from`, whose small results each keep a shared block of 8 KB alive. */
export const encoded = (event: StreamEvent): Uint8Array => new TextEncoder().encode(JSON.stringify(event));

/**
 * A stretch of a session's events, read from the store on demand and shared by all its readers. It starts and ends at a
 * boundary: the start of a run or, in a session that has had no run, an outside call.
 */
export class Segment {
  readonly entries: Entry[] = [];
  /** The last record that it covers. */
  seq: number;
  /** It will not grow. The next record starts another segment. */
  isClosed = false;
  readers = 0;
  /** About how much memory its entries take. */
  bytes = 0;
  private hash?: string;
  private events: EventReader;
  private extending?: Promise<void>;
  private shown?: { live: Live; prose: ProsePiece[]; json: Uint8Array };

  constructor(
    private readonly store: Store,
    private readonly key: SessionKey,
    /** Its first record: a boundary, or the first of the session. */
    readonly start: number,
    private readonly anotherStartsAt: (seq: number) => boolean,
  ) {
    this.seq = start - 1;
    this.events = new EventReader(store, key);
  }

  get hasRunEnded(): boolean {
    return this.events.run?.end !== undefined;
  }

  /** Reads one more page of the journal. */
  extend(): Promise<void> {
    this.extending ??= this.readPage().finally(() => {
      this.extending = undefined;
    });
    return this.extending;
  }

  /** The live view as events, if it belongs to the round that this segment has reached. */
  show(live: Live | undefined): { prose: ProsePiece[]; json: Uint8Array } | undefined {
    const { run } = this.events;
    if (!live || !run || run.end || live.run !== run.number || live.round !== run.rounds.length) return undefined;
    const { prose, ...rest } = live;
    if (this.shown?.live !== live)
      this.shown = { live, prose: piecesOf(prose.text, prose.from), json: encoded({ type: "live", ...rest }) };
    return this.shown;
  }

  private async readPage(): Promise<void> {
    for await (const page of pagesAfter(this.store, this.key, { seq: this.seq, hash: this.hash }, PAGE_RECORDS)) {
      for (const record of page) if (!this.isClosed) await this.add(record);
      if (page.length > 0) return;
    }
  }

  private async add(stored: StoredRecord): Promise<void> {
    const { seq, type } = stored;
    const isBoundary = type === "run.started" || (type === "call.submitted" && !this.events.run);
    const isFull = seq - this.start >= FULL.records || this.bytes >= FULL.bytes;
    if (isBoundary && seq > this.start && (isFull || this.anotherStartsAt(seq))) {
      this.isClosed = true;
      // Lets go of the fold.
      this.events = new EventReader(this.store, this.key);
      return;
    }
    const { prose: text, event } = await this.events.read(stored);
    const prose = piecesOf(text, 0);
    const json = event && encoded(event);
    if (json) this.entries.push({ seq, prose, startsProse: type === "round.started" || type === "run.started", json });
    this.bytes += prose.reduce((sum, piece) => sum + 2 * piece.json.length, json ? json.length + BYTES_PER_ENTRY : 0);
    // A copy, because the hash is a slice of the whole page that was read.
    [this.seq, this.hash] = [seq, Buffer.from(stored.hash).toString()];
  }
}

function piecesOf(prose: string, start: number): ProsePiece[] {
  let to = start;
  return (prose.trimEnd().match(PROSE_PIECE) ?? []).map((text) => {
    const from = to;
    to += countVisible(text);
    return { text, json: encoded({ type: "text", text }), from, to };
  });
}
