import * as v from "valibot";
import { RECORDS_WITH_EVENTS } from "../../core/journal/events.ts";
import type { SessionInfo, SessionKey } from "../../core/store.ts";
import { errorForCallers, refusalOf } from "../http/input.ts";
import { type Call, route, sessionOf } from "../http/route.ts";
import { Refusal } from "../refusal.ts";
import { CURSOR, type Cursor, cursorOf, type SseEvent } from "../runs/feed-reader.ts";
import { follow } from "../runs/follow.ts";
import { encoded } from "../runs/segment.ts";
import { checkStillReads } from "./access.ts";
import { described } from "./fields.ts";

const KEEP_ALIVE_MS = 15_000;
const RECHECK_KEY_MS = 2000;
/** The most that a stalled reader keeps in memory for itself. */
const PIECE_BYTES = 16 * 1024;
const EVENT_END = Buffer.from("\n\n");

export const eventsRoute = route({
  name: "followEvents",
  method: "GET",
  path: "/sessions/{session}/events",
  summary: "Follow a session over SSE, until it has no run going or parked. 204 says that there is nothing more",
  headers: { "Last-Event-ID": "Resume after this event. It comes before the query's after." },
  query: v.strictObject({ after: described(v.string(), "An event's id. By default, from the session's start.") }),
  returns: "text/event-stream",
  async handle(call) {
    const info = await sessionOf(call);
    const id = call.header("last-event-id") || call.query.after || "0";
    const from = cursorOf(id);
    if (!CURSOR.test(id) || from.seq > info.seq)
      throw new Refusal("bad-request", "That is not the id of an event of this session.");
    // This is how a browser's EventSource is told to stop reconnecting.
    const isOver = (await hasNoRun(call, info)) && (await hasNothingAfter(call, info, from.seq));
    if (isOver) return new Response(null, { status: 204 });

    const headers = { "content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no" };
    return new Response(streamOf(call, info, from), { headers });
  },
});

/** An entry stays parked after its run has ended if a call of an earlier run still waits. */
async function hasNoRun({ store, control }: Call<unknown, unknown>, key: SessionKey) {
  const entry = await control.runQueue.status(key);
  if (entry?.state !== "parked") return !entry;
  return (await store.lastRecord(key, ["run.started", "run.resumed", "run.ended"]))?.type === "run.ended";
}

async function hasNothingAfter({ store }: Call<unknown, unknown>, info: SessionKey, seq: number) {
  const last = await store.lastRecord(info, RECORDS_WITH_EVENTS);
  return (last?.seq ?? 0) <= seq;
}

/** Pulls a batch only when the connection has taken the one before. */
function streamOf(call: Call<unknown, unknown>, info: SessionInfo, from: Cursor) {
  const { metrics } = call;
  const release = call.openStream();
  const hangUp = new AbortController();
  const { signal } = call;
  const batches = follow(call, info, from, hangUp.signal);
  metrics.followers.inc();
  let unsent: Iterator<Uint8Array, undefined> = piecesOf([]);
  const close = () => {
    if (hangUp.signal.aborted) return;
    hangUp.abort();
    unsent = piecesOf([]);
    release();
    metrics.followers.dec();
    signal.removeEventListener("abort", close);
    void batches.return(undefined).catch(() => {});
  };
  signal.addEventListener("abort", close);
  if (signal.aborted) close();

  let checkedAt = Date.now();
  async function nextBatch(): Promise<SseEvent[] | undefined> {
    for (const giveUpAt = Date.now() + KEEP_ALIVE_MS; Date.now() < giveUpAt; ) {
      const { done, value } = await batches.next();
      if (done) return undefined;
      if (value.length > 0 || Date.now() - checkedAt > RECHECK_KEY_MS) {
        checkedAt = Date.now();
        await checkStillReads(call, info);
      }
      if (value.length > 0) return value;
    }
    return [];
  }

  function errorEvent(error: unknown): SseEvent[] {
    const { code, message } = refusalOf(error);
    if (code === "internal") call.log("error", "An event stream broke.", { cause: (error as Error).stack });
    close();
    return [{ event: { type: "error", error: { code, message } } }];
  }

  return new ReadableStream<Uint8Array>({
    start: (controller) => controller.enqueue(Buffer.from("retry: 1000\n\n")),
    async pull(controller) {
      const { value } = unsent.next();
      if (value) return controller.enqueue(value);
      const batch = await nextBatch().catch(errorEvent);
      if (!batch) {
        close();
        return controller.close();
      }
      unsent = piecesOf(batch);
      controller.enqueue(unsent.next().value ?? Buffer.from(":\n\n"));
    },
    cancel: close,
  });
}

/** Small events are joined. A large one goes out as views of its shared bytes, so that no reader has a copy of it. */
function* piecesOf(batch: SseEvent[]): Generator<Uint8Array, undefined> {
  let [joined, size] = [[] as Uint8Array[], 0];
  for (const numbered of batch) {
    for (const bytes of framed(numbered)) {
      if (size > 0 && size + bytes.length > PIECE_BYTES) {
        yield Buffer.concat(joined);
        [joined, size] = [[], 0];
      }
      if (bytes.length <= PIECE_BYTES) {
        joined.push(bytes);
        size += bytes.length;
      } else for (let at = 0; at < bytes.length; at += PIECE_BYTES) yield bytes.subarray(at, at + PIECE_BYTES);
    }
  }
  if (size > 0) yield Buffer.concat(joined);
}

/** With no event name, so that `onmessage` gets them all. */
function framed({ id, event }: SseEvent): Uint8Array[] {
  const json =
    event instanceof Uint8Array
      ? event
      : encoded(event.type === "error" ? { ...event, error: errorForCallers(event.error) } : event);
  return [Buffer.from(id === undefined ? "data: " : `id: ${id}\ndata: `), json, EVENT_END];
}
