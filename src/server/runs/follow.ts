import { setTimeout as pause } from "node:timers/promises";
import { LegatoError } from "../../core/errors.ts";
import type { SessionInfo } from "../../core/store.ts";
import type { Node } from "../node.ts";
import type { Glance } from "./feed.ts";
import { type Cursor, Follower, type Numbered } from "./follower.ts";

/** How often the store is asked about a run that is driven elsewhere, and about one that is parked or driven here. */
const POLL_MS = { elsewhere: 200, otherwise: 1000 };
/** Changes that come faster than this go out together. */
const LEAST_GAP_MS = 40;

/**
 * A session's events after a cursor, in batches, until it has no run going or parked. An empty batch is a sign of life.
 * Nothing is queued: each batch is made when it is asked for, so a slow reader holds up nobody.
 */
export async function* follow(
  node: Node,
  info: SessionInfo,
  from: Cursor,
  signal: AbortSignal,
): AsyncGenerator<Numbered[]> {
  const { bulletin, feeds, control } = node;
  const { feed, leave } = feeds.join(node, info);
  const follower = new Follower(feed, from);
  let [pollMs, wake, hasNews] = [POLL_MS.otherwise, () => {}, false];
  const toldOf = new Set<string>();
  const stopListening = bulletin.listen(info, () => {
    hasNews = true;
    wake();
  });
  signal.addEventListener("abort", () => wake(), { once: true });
  try {
    while (!signal.aborted) {
      hasNews = false;
      let job: Glance["job"];
      try {
        const glance = await feed.glance(pollMs);
        yield* follower.readThrough(glance.seq);
        job = glance.job;
        if (job?.error) yield [{ event: { type: "error", error: job.error } }];
        // A job stays parked after its run has ended if a call of an earlier run still waits.
        if (!job || job.error || (job.state === "parked" && follower.hasRunEnded)) return;
        if (job.undelivered && !toldOf.has(job.undelivered)) {
          for (const { id, run, kind, by, error } of await control.undelivered.latest(info)) {
            if (run === job.run && kind === "steer" && !toldOf.has(id))
              yield [{ event: { type: "undelivered", message: id, kind, by, error } }];
            toldOf.add(id);
          }
        }
      } catch (error) {
        if (!(error instanceof LegatoError && error.code === "store-unavailable")) throw error;
      }
      const live = bulletin.liveOf(info);
      pollMs = job?.state === "active" && !live ? POLL_MS.elsewhere : POLL_MS.otherwise;
      yield follower.look(live ?? job?.live);

      await pause(LEAST_GAP_MS);
      if (hasNews || signal.aborted) continue;
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, pollMs - LEAST_GAP_MS / 2);
        wake = () => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
  } finally {
    stopListening();
    follower.close();
    leave();
  }
}
