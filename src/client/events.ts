import { EventSourceParserStream } from "eventsource-parser/stream";
import type { StreamEvent } from "../server/api.ts";
import { ApiError, type Connection } from "./connection.ts";

const RETRY_WAITS_MS = { first: 200, longest: 5000 };

export interface FollowOptions {
  /** Ends the iteration. */
  signal?: AbortSignal;
  /** How long to keep trying while the server cannot be reached. Default five minutes. */
  patienceMs?: number;
}

/** Each event has its `id`, if it has one, from which a later call can go on. */
export async function* followEvents(
  connection: Connection,
  path: string,
  after: string | undefined,
  { signal, patienceMs = 300_000 }: FollowOptions,
): AsyncGenerator<StreamEvent & { id?: string }> {
  let [lastId, failingSince, waitMs] = [after, undefined as number | undefined, RETRY_WAITS_MS.first];
  while (!signal?.aborted) {
    let hasEnded = false;
    let reader: ReadableStreamDefaultReader<{ id?: string; data: string }> | undefined;
    try {
      const { status, body } = await connection.send("GET", path, { headers: { "last-event-id": lastId }, signal });
      if (status === 204 || !body) return;
      [failingSince, waitMs] = [undefined, RETRY_WAITS_MS.first];
      reader = body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
      for (let next = await reader.read(); !next.done; next = await reader.read()) {
        const { id, data } = next.value;
        const event = JSON.parse(data) as StreamEvent;
        // The token ran out. Asking again sends a fresh one, or is refused.
        if (event.type === "error" && event.error.code === "unauthorized" && connection.renewsToken) break;
        lastId = id ?? lastId;
        hasEnded = event.type === "run.ended";
        yield id === undefined ? event : { ...event, id };
        if (event.type === "error") return;
      }
    } catch (error) {
      failingSince ??= Date.now();
      const isTransient = !(error instanceof ApiError) || error.status === 429 || error.status > 500;
      if (!signal?.aborted && (!isTransient || Date.now() - failingSince >= patienceMs)) throw error;
    } finally {
      await reader?.cancel().catch(() => {});
    }
    // A server that stops closes the stream too, so only its 204 says that there is no more.
    if (hasEnded || signal?.aborted) continue;
    await new Promise((resolve) => setTimeout(resolve, waitMs));
    waitMs = Math.min(waitMs * 2, RETRY_WAITS_MS.longest);
  }
}
