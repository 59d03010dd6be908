import { setTimeout as pause } from "node:timers/promises";
import { LegatoError } from "../../core/errors.ts";
import type { SessionKey } from "../../core/store.ts";
import type { Node } from "../node.ts";
import { type Cursor, Follower, type Numbered } from "./follower.ts";

/** How often the store is asked about a run that is driven elsewhere, and about one that is parked or driven here. */
const POLL_MS = { elsewhere: 200, otherwise: 1000 };
/** Changes that come faster than this go out together. */
const LEAST_GAP_MS = 40;

/**
 * A session's events after a cursor, in batches, until it has no job left. An empty batch is a sign of life.
 * Nothing is queued: each batch is made when it is asked for, so a slow reader holds up nobody and costs no memory.
 */
export async function* follow(
  node: Node,
  key: SessionKey,
  from: Cursor,
  signal: AbortSignal,
): AsyncGenerator<Numbered[]> {
  const { store, control, bulletin } = node;
  const follower = new Follower(key.session, from);
  let [lookAt, wake, hasNews] = [0, () => {}, false];
  const stopListening = bulletin.listen(key, (what) => {
    if (what === "journal") lookAt = 0;
    hasNews = true;
    wake();
  });
  signal.addEventListener("abort", () => wake(), { once: true });
  try {
    while (!signal.aborted) {
      hasNews = false;
      let shared = bulletin.liveOf(key);
      if (Date.now() >= lookAt) {
        lookAt = Date.now() + POLL_MS.otherwise;
        // The job first: once it is gone, the journal has all that it did.
        const found = await unlessAway(async () => ({
          job: await control.jobs.glance(key),
          records: await store.read(key, follower.seq),
        }));
        if (found) {
          yield* batches(follower.take(found.records));
          const { state, error, live } = found.job ?? {};
          if (error) yield [{ event: { type: "error", error } }];
          if (!state || error) return;
          if (state === "active" && !shared) lookAt = Math.min(lookAt, Date.now() + POLL_MS.elsewhere);
          shared = bulletin.liveOf(key) ?? live;
        }
      }
      yield [...follower.look(shared)];

      await pause(LEAST_GAP_MS);
      if (hasNews || signal.aborted) continue;
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, Math.max(0, lookAt - Date.now()));
        wake = () => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
  } finally {
    stopListening();
  }
}

const EVENTS_AT_ONCE = 100;

async function* batches(events: AsyncIterable<Numbered>): AsyncGenerator<Numbered[]> {
  let batch: Numbered[] = [];
  for await (const event of events) {
    if (batch.push(event) < EVENTS_AT_ONCE) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}

async function unlessAway<Result>(read: () => Promise<Result>): Promise<Result | undefined> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof LegatoError && error.code === "store-unavailable") return undefined;
    throw error;
  }
}
