import type { StreamEvent } from "../api.ts";
import type { Live } from "../control/queue-entry.ts";
import type { Feed } from "./feed.ts";
import { lastVisible } from "./live.ts";
import type { ProsePiece, Segment } from "./segment.ts";

const EVENTS_AT_ONCE = 100;

/** A position in a session's events: a record, and how much of the round's prose had been sent, by `countVisible`. */
export interface Cursor {
  seq: number;
  offset: number;
}

export const CURSOR = /^(\d{1,15})(?:\.(\d{1,15}))?$/;

export function cursorOf(id = "0"): Cursor {
  const [, seq = 0, offset = 0] = CURSOR.exec(id) ?? [];
  return { seq: Number(seq), offset: Number(offset) };
}

export interface SseEvent {
  id?: string;
  /** Bytes are an event's JSON, which other readers share. */
  event: StreamEvent | Uint8Array;
}

/** One reader's position in a feed. The events themselves are shared with the other readers. */
export class FeedReader {
  private seq: number;
  private offset: number;
  private segment?: Segment;
  /** The index of the segment's next entry. */
  private index = 0;
  private lastLive?: Uint8Array;

  constructor(
    private readonly feed: Feed,
    from: Cursor,
  ) {
    ({ seq: this.seq, offset: this.offset } = from);
  }

  get hasRunEnded(): boolean {
    return this.segment?.hasRunEnded ?? false;
  }

  /** The events of the journal, at least through record `seq`, in batches. */
  async *readThrough(seq: number): AsyncGenerator<SseEvent[]> {
    for (;;) {
      const segment = this.segment ?? (await this.moveTo(this.seq + 1));
      const batch = this.nextBatch(segment);
      if (batch.length > 0) yield batch;
      else if (segment.isClosed) await this.moveTo(segment.seq + 1);
      else if (segment.seq < seq) await segment.extend();
      else return;
    }
  }

  /** What is new in the live view. Nothing while the reader is behind the journal. */
  readLive(live: Live | undefined): SseEvent[] {
    const { segment } = this;
    if (!segment || this.index < segment.entries.length) return [];
    if (this.feed.dropEntries(segment)) this.index = 0;
    const shown = segment.show(live);
    if (!shown) return [];
    const events = this.unsent(shown.prose, segment.seq);
    if (!this.lastLive || Buffer.compare(this.lastLive, shown.json) !== 0) events.push({ event: shown.json });
    this.lastLive = shown.json;
    return events;
  }

  close(): void {
    if (this.segment) this.feed.leave(this.segment);
  }

  private async moveTo(seq: number): Promise<Segment> {
    const segment = await this.feed.enter(seq);
    this.close();
    [this.segment, this.index] = [segment, 0];
    return segment;
  }

  private nextBatch({ entries }: Segment): SseEvent[] {
    const batch: SseEvent[] = [];
    for (let entry = entries[this.index]; entry && batch.length < EVENTS_AT_ONCE; entry = entries[++this.index]) {
      if (entry.seq <= this.seq) continue;
      for (const event of this.unsent(entry.prose, entry.seq - 1)) batch.push(event);
      if (entry.startsProse) this.offset = 0;
      this.seq = entry.seq;
      batch.push({ id: this.idAt(entry.seq), event: entry.json });
    }
    return batch;
  }

  private unsent(pieces: ProsePiece[], seq: number): SseEvent[] {
    return pieces.flatMap(({ text, json, from, to }) => {
      if (this.offset < from || this.offset >= to) return [];
      const event =
        this.offset === from ? json : ({ type: "text", text: lastVisible(text, to - this.offset) } as const);
      this.offset = to;
      return { id: this.idAt(seq), event };
    });
  }

  private idAt(seq: number): string {
    return this.offset === 0 ? `${seq}` : `${seq}.${this.offset}`;
  }
}
