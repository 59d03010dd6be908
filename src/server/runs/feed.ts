import { findSession } from "../../core/session/hold.ts";
import type { SessionInfo } from "../../core/store.ts";
import type { Control } from "../control/index.ts";
import type { ServerNode } from "../node.ts";
import { idOf } from "./pubsub.ts";
import { Segment } from "./segment.ts";

type Sources = Pick<ServerNode, "store" | "control" | "pubsub">;

const MAX_CACHED_BYTES = 32 * 1024 * 1024;

export interface FeedStatus {
  entry: Awaited<ReturnType<Control["runQueue"]["status"]>>;
  /** The journal's last record. */
  seq: number;
}

/** The sessions that are being followed through this process. */
export class Feeds {
  private readonly feeds = new Map<string, { feed: Feed; readers: number; unsubscribe(): void }>();
  private readonly cache = new SegmentCache();

  /** The feed is kept until everyone who joined has left. */
  join(sources: Sources, info: SessionInfo): { feed: Feed; leave(): void } {
    const id = `${idOf(info)}/${info.createdAt}`;
    const feed = this.feeds.get(id)?.feed ?? new Feed(sources, info, this.cache);
    const shared = this.feeds.get(id) ?? {
      feed,
      readers: 0,
      unsubscribe: sources.pubsub.subscribe(info, (what) => what === "journal" && feed.invalidate()),
    };
    this.feeds.set(id, shared);
    if (++shared.readers > 1) feed.isShared = true;
    // A run may have been started on another node a moment ago.
    feed.invalidate();
    const leave = () => {
      if (--shared.readers > 0) return;
      shared.unsubscribe();
      feed.close();
      this.feeds.delete(id);
    };
    return { feed, leave };
  }
}

/** What all readers of one session share, so that the store is asked and the journal folded once for all of them. */
export class Feed {
  /** It has had several readers at once. */
  isShared = false;
  private readonly segments = new Map<number, Segment>();
  private latest?: { at: number; status: Promise<FeedStatus> };

  constructor(
    private readonly sources: Sources,
    private readonly info: SessionInfo,
    private readonly cache: SegmentCache,
  ) {}

  /** The entry and the head of the journal, cached for up to `maxAgeMs` or until this process learns of a change. */
  status(maxAgeMs: number): Promise<FeedStatus> {
    const { store, control } = this.sources;
    // Read the entry first: if it is gone, the journal already holds all that it did.
    const ask = async () => ({
      entry: await control.runQueue.status(this.info),
      seq: (await findSession(store, this.info)).seq,
    });
    if (!this.latest || Date.now() - this.latest.at >= maxAgeMs) this.latest = { at: Date.now(), status: ask() };
    return this.latest.status;
  }

  invalidate(): void {
    this.latest = undefined;
  }

  /** The segment that holds this record, or will once it is extended. It is kept until `leave`. */
  async enter(seq: number): Promise<Segment> {
    const { store } = this.sources;
    const lastOf = async (type: string) => (await store.lastRecord(this.info, [type], seq))?.seq;
    const covering = (at: number) =>
      this.segments.get(at) ?? [...this.segments.values()].find((segment) => segment.start <= at && at <= segment.seq);
    const start = covering(seq)?.start ?? (await lastOf("run.started")) ?? (await lastOf("call.submitted")) ?? 1;
    const segment = covering(start) ?? new Segment(store, this.info, start, (at) => this.segments.has(at));
    this.segments.set(segment.start, segment);
    this.cache.remove(segment);
    segment.readers++;
    return segment;
  }

  /**
   * Most runs have one reader, and what that one has been sent need not stay in memory. The segment is then its own, and
   * a second reader starts another. False if the entries were kept.
   */
  dropEntries(segment: Segment): boolean {
    if (this.isShared) return false;
    this.segments.delete(segment.start);
    segment.entries.length = 0;
    return true;
  }

  leave(segment: Segment): void {
    if (--segment.readers > 0 || this.segments.get(segment.start) !== segment) return;
    const drop = () => void this.segments.delete(segment.start);
    if (segment.isClosed) this.cache.add(segment, drop);
    else drop();
  }

  close(): void {
    for (const segment of this.segments.values()) this.cache.remove(segment);
  }
}

/** Closed segments that have no reader, kept for the next one. The oldest are evicted first. */
class SegmentCache {
  private readonly drops = new Map<Segment, () => void>();
  private bytes = 0;

  add(segment: Segment, drop: () => void): void {
    this.drops.set(segment, drop);
    this.bytes += segment.bytes;
    for (const [oldest, dropOldest] of this.drops) {
      if (this.bytes <= MAX_CACHED_BYTES) return;
      this.remove(oldest);
      dropOldest();
    }
  }

  remove(segment: Segment): void {
    if (this.drops.delete(segment)) this.bytes -= segment.bytes;
  }
}
