import * as v from "valibot";
import { errorForCallers, refusalOf } from "../http/input.ts";
import { type Call, route, sessionOf } from "../http/route.ts";
import { Refusal } from "../refusal.ts";
import { follow } from "../runs/follow.ts";
import { CURSOR, cursorOf, type Numbered } from "../runs/follower.ts";
import { described } from "./fields.ts";

const KEEP_ALIVE_MS = 15_000;
const RECHECK_KEY_MS = 2000;
/** The most that is left with a connection whose reader has stalled. */
const PIECE_BYTES = 64 * 1024;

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
    const isOver = !(await call.control.jobs.glance(info)) && (await hasNothingAfter(call, info, from.seq));
    if (isOver) return new Response(null, { status: 204 });

    const headers = { "content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no" };
    return new Response(
      streamOf(call, (signal) => follow(call, info, from, signal)),
      { headers },
    );
  },
});

async function hasNothingAfter(
  { store }: Call<unknown, unknown>,
  info: { tenant: string; session: string },
  seq: number,
) {
  const last = await store.lastRecord(info, ["run.started", "run.resumed", "run.ended", "run.parked", "notice"]);
  return (last?.seq ?? 0) <= seq;
}

/** Pulls a batch only when the connection has taken the one before. */
function streamOf(call: Call<unknown, unknown>, open: (signal: AbortSignal) => AsyncGenerator<Numbered[]>) {
  const { control, metrics, key } = call;
  const release = call.openStream();
  const hangUp = new AbortController();
  const { signal } = call;
  const batches = open(hangUp.signal);
  metrics.followers.inc();
  let unsent = new Uint8Array();
  const close = () => {
    if (hangUp.signal.aborted) return;
    hangUp.abort();
    unsent = new Uint8Array();
    release();
    metrics.followers.dec();
    signal.removeEventListener("abort", close);
    void batches.return(undefined).catch(() => {});
  };
  signal.addEventListener("abort", close);
  if (signal.aborted) close();

  let checkedAt = Date.now();
  async function nextText(): Promise<string | undefined> {
    for (const giveUpAt = Date.now() + KEEP_ALIVE_MS; Date.now() < giveUpAt; ) {
      const { done, value } = await batches.next();
      if (done) return undefined;
      if (Date.now() - checkedAt > RECHECK_KEY_MS) {
        checkedAt = Date.now();
        // While the database is away there is nothing from it to give away either.
        const now = await control.keys.find(key.id).catch(() => key);
        if (!now || now.revokedAt !== undefined) throw new Refusal("unauthorized", "The key has been revoked.");
      }
      if (value.length > 0) return value.map(framed).join("");
    }
    return ":\n\n";
  }

  function lastWords(error: unknown): string {
    const { code, message } = refusalOf(error);
    if (code === "internal") call.log("error", "An event stream broke.", { cause: (error as Error).stack });
    close();
    return framed({ event: { type: "error", error: { code, message } } });
  }

  const encoder = new TextEncoder();
  return new ReadableStream<Uint8Array>({
    start: (controller) => controller.enqueue(encoder.encode("retry: 1000\n\n")),
    async pull(controller) {
      if (unsent.length === 0) unsent = encoder.encode(await nextText().catch(lastWords));
      if (unsent.length === 0) {
        close();
        return controller.close();
      }
      controller.enqueue(unsent.slice(0, PIECE_BYTES));
      unsent = unsent.subarray(PIECE_BYTES);
    },
    cancel: close,
  });
}

/** With no event name, so that `onmessage` gets them all. */
function framed({ id, event }: Numbered): string {
  const shown = event.type === "error" ? { ...event, error: errorForCallers(event.error) } : event;
  return `${id === undefined ? "" : `id: ${id}\n`}data: ${JSON.stringify(shown)}\n\n`;
}
