import { pagesAfter } from "../../core/journal/checkpoint.ts";
import type { JournalRecord } from "../../core/journal/records.ts";
import type { SessionKey, Store, StoredRecord } from "../../core/store.ts";
import type { StreamEvent } from "../api.ts";
import type { Live } from "../control/job.ts";
import { countVisible } from "./live.ts";
import { proseBefore, RunFold, streamEventOf } from "./run-events.ts";

/** A track ends at the first run that starts after this many records or bytes, so that it can be let go. */
const ENOUGH = { records: 500, bytes: 1024 * 1024 };
/** A track may end after one short run, and hundreds may be read at once. What is read past the end is wasted. */
const PAGE_RECORDS = 32;
const BYTES_PER_ENTRY = 250;
/** Prose goes out in pieces of about this size. Each ends in a word, so that a cursor never falls inside white space. */
const PROSE_PIECE = /[\s\S]{0,8000}\s*\S/gu;

export interface ProsePiece {
  text: string;
  /** The same as an event. */
  json: Uint8Array;
  /** How much of the round's prose comes before it, and before its end. */
  from: number;
  to: number;
}

/** What one record means to a reader. Events are encoded once, for all readers. */
export interface Entry {
  seq: number;
  /** The prose that is due before it. */
  prose: ProsePiece[];
  startsProse: boolean;
  json: Uint8Array;
}

export const encoded = (event: StreamEvent) => Buffer.from(JSON.stringify(event));

/** The events of some whole runs in a row. It is read from the store on demand, and shared by all who are reading there. */
export class Segment {
  readonly entries: Entry[] = [];
  /** The last record that it covers. */
  seq: number;
  /** It will not grow. The next record starts a run. */
  isClosed = false;
  readers = 0;
  /** About how much memory its entries take. */
  bytes = 0;
  private hash?: string;
  private state = new RunFold();
  private extending?: Promise<void>;
  private shown?: { live: Live; prose: ProsePiece[]; json: Buffer };

  constructor(
    private readonly store: Store,
    private readonly key: SessionKey,
    /** Its first record, which starts the session or a run. */
    readonly start: number,
    private readonly anotherStartsAt: (seq: number) => boolean,
  ) {
    this.seq = start - 1;
  }

  get hasRunEnded(): boolean {
    return this.state.conversation.run?.end !== undefined;
  }

  /** Reads one more page of the journal. */
  extend(): Promise<void> {
    this.extending ??= this.readPage().finally(() => {
      this.extending = undefined;
    });
    return this.extending;
  }

  /** The live view as events, if it is of the round that this track has got to. */
  show(live: Live | undefined): { prose: ProsePiece[]; json: Buffer } | undefined {
    const { run } = this.state.conversation;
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
    const record = stored as JournalRecord;
    if (type === "run.started") {
      const isFull = seq - this.start >= ENOUGH.records || this.bytes >= ENOUGH.bytes;
      this.state = new RunFold();
      this.isClosed = seq > this.start && (isFull || this.anotherStartsAt(seq));
      if (this.isClosed) return;
    }
    const prose = piecesOf(proseBefore(record, this.state), 0);
    this.state.fold(record, stored.time);
    const event = await streamEventOf(this.key.session, record, this.state);
    const json = event && encoded(event);
    if (json) this.entries.push({ seq, prose, startsProse: type === "round.started" || type === "run.started", json });
    this.bytes += prose.reduce((sum, piece) => sum + 2 * piece.json.length, json ? json.length + BYTES_PER_ENTRY : 0);
    [this.seq, this.hash] = [seq, stored.hash];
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
