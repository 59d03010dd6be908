import { findSession } from "../../core/session/hold.ts";
import type { SessionInfo } from "../../core/store.ts";
import type { Control } from "../control/index.ts";
import type { Node } from "../node.ts";
import { idOf } from "./bulletin.ts";
import { Track } from "./track.ts";

type Sources = Pick<Node, "store" | "control" | "bulletin">;

const MOST_IDLE_BYTES = 32 * 1024 * 1024;

export interface Glance {
  job: Awaited<ReturnType<Control["jobs"]["glance"]>>;
  /** The journal's last record. */
  seq: number;
}

/** The sessions that are being followed through this process. */
export class Feeds {
  private readonly feeds = new Map<string, { feed: Feed; readers: number; stopListening(): void }>();
  private readonly idle = new IdleTracks();

  /** The feed is kept until each who joined has left. */
  join(sources: Sources, info: SessionInfo): { feed: Feed; leave(): void } {
    const id = `${idOf(info)}/${info.createdAt}`;
    const feed = this.feeds.get(id)?.feed ?? new Feed(sources, info, this.idle);
    const shared = this.feeds.get(id) ?? {
      feed,
      readers: 0,
      stopListening: sources.bulletin.listen(info, (what) => what === "journal" && feed.forgetGlance()),
    };
    this.feeds.set(id, shared);
    shared.readers++;
    // A run may have been started on another node a moment ago.
    feed.forgetGlance();
    const leave = () => {
      if (--shared.readers > 0) return;
      shared.stopListening();
      feed.close();
      this.feeds.delete(id);
    };
    return { feed, leave };
  }
}

/** What all readers of one session share, so that the store is asked and the journal folded once for all of them. */
export class Feed {
  private readonly tracks = new Map<number, Track>();
  private latest?: { at: number; glance: Promise<Glance> };

  constructor(
    private readonly sources: Sources,
    private readonly info: SessionInfo,
    private readonly idle: IdleTracks,
  ) {}

  /** How the session stood at most `maxAgeMs` ago, and after any news that this process has had of it. */
  glance(maxAgeMs: number): Promise<Glance> {
    const { store, control } = this.sources;
    // The job first: once it is gone, the journal has all that it did.
    const ask = async () => ({
      job: await control.jobs.glance(this.info),
      seq: (await findSession(store, this.info)).seq,
    });
    if (!this.latest || Date.now() - this.latest.at >= maxAgeMs) this.latest = { at: Date.now(), glance: ask() };
    return this.latest.glance;
  }

  forgetGlance(): void {
    this.latest = undefined;
  }

  /** The track that has this record, or will once it is extended. It is kept until `leave`. */
  async enter(seq: number): Promise<Track> {
    const { store } = this.sources;
    const covering = (at: number) =>
      this.tracks.get(at) ?? [...this.tracks.values()].find((track) => track.start <= at && at <= track.seq);
    const start = covering(seq)?.start ?? (await store.lastRecord(this.info, ["run.started"], seq))?.seq ?? 1;
    const track = covering(start) ?? new Track(store, this.info, start, (at) => this.tracks.has(at));
    this.tracks.set(track.start, track);
    this.idle.remove(track);
    track.readers++;
    return track;
  }

  leave(track: Track): void {
    if (--track.readers > 0) return;
    const drop = () => void this.tracks.delete(track.start);
    if (track.isClosed) this.idle.add(track, drop);
    else drop();
  }

  close(): void {
    for (const track of this.tracks.values()) this.idle.remove(track);
  }
}

/** Tracks that nobody is in, kept for the readers who come next. The oldest go first. */
class IdleTracks {
  private readonly drops = new Map<Track, () => void>();
  private bytes = 0;

  add(track: Track, drop: () => void): void {
    this.drops.set(track, drop);
    this.bytes += track.bytes;
    for (const [oldest, dropOldest] of this.drops) {
      if (this.bytes <= MOST_IDLE_BYTES) return;
      this.remove(oldest);
      dropOldest();
    }
  }

  remove(track: Track): void {
    if (this.drops.delete(track)) this.bytes -= track.bytes;
  }
}
