import type { StreamEvent } from "../api.ts";
import type { Live } from "../control/job.ts";
import type { Feed } from "./feed.ts";
import { lastInk } from "./live.ts";
import type { ProsePiece, Track } from "./track.ts";

const EVENTS_AT_ONCE = 100;

/** A place in a session's events: a record, and how much of the round's prose had been sent by then. */
export interface Cursor {
  seq: number;
  ink: number;
}

export const CURSOR = /^(\d{1,15})(?:\.(\d{1,15}))?$/;

export function cursorOf(id = "0"): Cursor {
  const [, seq = 0, ink = 0] = CURSOR.exec(id) ?? [];
  return { seq: Number(seq), ink: Number(ink) };
}

export interface Numbered {
  id?: string;
  /** Bytes are an event's JSON, which other readers share. */
  event: StreamEvent | Uint8Array;
}

/** One reader's place in a feed. It holds nothing of the session but that. */
export class Follower {
  private seq: number;
  private ink: number;
  private track?: Track;
  /** The track's next entry. */
  private index = 0;
  private glimpse?: Buffer;

  constructor(
    private readonly feed: Feed,
    from: Cursor,
  ) {
    ({ seq: this.seq, ink: this.ink } = from);
  }

  get hasRunEnded(): boolean {
    return this.track?.hasRunEnded ?? false;
  }

  /** The events of the journal, at least through record `seq`, in batches. */
  async *readThrough(seq: number): AsyncGenerator<Numbered[]> {
    for (;;) {
      const track = this.track ?? (await this.moveTo(this.seq + 1));
      const batch = this.nextBatch(track);
      if (batch.length > 0) yield batch;
      else if (track.isClosed) await this.moveTo(track.seq + 1);
      else if (track.seq < seq) await track.extend();
      else return;
    }
  }

  /** What is new in the live view. Nothing while the reader is behind the journal. */
  look(live: Live | undefined): Numbered[] {
    const { track } = this;
    const shown = track && this.index === track.entries.length ? track.show(live) : undefined;
    if (!track || !shown) return [];
    const events = this.unsent(shown.prose, track.seq);
    if (!this.glimpse?.equals(shown.json)) events.push({ event: shown.json });
    this.glimpse = shown.json;
    return events;
  }

  close(): void {
    if (this.track) this.feed.leave(this.track);
  }

  private async moveTo(seq: number): Promise<Track> {
    const track = await this.feed.enter(seq);
    this.close();
    [this.track, this.index] = [track, 0];
    return track;
  }

  private nextBatch({ entries }: Track): Numbered[] {
    const batch: Numbered[] = [];
    for (let entry = entries[this.index]; entry && batch.length < EVENTS_AT_ONCE; entry = entries[++this.index]) {
      if (entry.seq <= this.seq) continue;
      for (const event of this.unsent(entry.prose, entry.seq - 1)) batch.push(event);
      if (entry.startsProse) this.ink = 0;
      this.seq = entry.seq;
      batch.push({ id: this.idAt(entry.seq), event: entry.json });
    }
    return batch;
  }

  private unsent(pieces: ProsePiece[], seq: number): Numbered[] {
    return pieces.flatMap(({ text, json, from, to }) => {
      if (this.ink < from || this.ink >= to) return [];
      const event = this.ink === from ? json : ({ type: "text", text: lastInk(text, to - this.ink) } as const);
      this.ink = to;
      return { id: this.idAt(seq), event };
    });
  }

  private idAt(seq: number): string {
    return this.ink === 0 ? `${seq}` : `${seq}.${this.ink}`;
  }
}
