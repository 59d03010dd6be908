import { setTimeout as pause } from "node:timers/promises";
import { LegatoError } from "../../core/errors.ts";
import type { SessionInfo } from "../../core/store.ts";
import type { ServerNode } from "../node.ts";
import type { FeedStatus } from "./feed.ts";
import { type Cursor, FeedReader, type SseEvent } from "./feed-reader.ts";

/** How often to poll the store, by where the run is driven. One that is driven here may have been taken over. */
const POLL_MS = { here: 15_000, elsewhere: 200, otherwise: 1000 };
/** Changes that come faster than this go out together. */
const LEAST_GAP_MS = 40;

/**
 * A session's events after a cursor, in batches, until it has no run going or parked. An empty batch is a heartbeat.
 * Nothing is queued: each batch is made when it is asked for, so a slow reader holds up nobody.
 */
export async function* follow(
  node: ServerNode,
  info: SessionInfo,
  from: Cursor,
  signal: AbortSignal,
): AsyncGenerator<SseEvent[]> {
  const { pubsub, feeds, control } = node;
  const { feed, leave } = feeds.join(node, info);
  const reader = new FeedReader(feed, from);
  let [pollMs, wake, hasChanged] = [POLL_MS.otherwise, () => {}, false];
  const reported = new Set<string>();
  const unsubscribe = pubsub.subscribe(info, () => {
    hasChanged = true;
    wake();
  });
  signal.addEventListener("abort", () => wake(), { once: true });
  try {
    while (!signal.aborted) {
      hasChanged = false;
      let entry: FeedStatus["entry"];
      try {
        const status = await feed.status(pubsub.isDriven(info) ? POLL_MS.here : pollMs);
        yield* reader.readThrough(status.seq);
        entry = status.entry;
        if (entry?.error) yield [{ event: { type: "error", error: entry.error } }];
        // An entry stays parked after its run has ended if a call of an earlier run still waits.
        if (!entry || entry.error || (entry.state === "parked" && reader.hasRunEnded)) return;
        if (entry.undelivered && !reported.has(entry.undelivered)) {
          for (const { id, run, kind, by, error } of await control.undelivered.latest(info)) {
            if (run === entry.run && kind === "steer" && !reported.has(id))
              yield [{ event: { type: "undelivered", message: id, kind, by, error } }];
            reported.add(id);
          }
        }
      } catch (error) {
        if (!(error instanceof LegatoError && error.code === "store-unavailable")) throw error;
      }
      const live = pubsub.liveOf(info);
      pollMs = entry?.state === "active" && !pubsub.isDriven(info) ? POLL_MS.elsewhere : POLL_MS.otherwise;
      yield reader.readLive(live ?? entry?.live);

      await pause(LEAST_GAP_MS);
      if (hasChanged || signal.aborted) continue;
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, pollMs - LEAST_GAP_MS / 2);
        wake = () => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
  } finally {
    unsubscribe();
    reader.close();
    leave();
  }
}
