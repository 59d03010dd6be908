/** Proxies close a connection that is silent for long, as one is while a slow tool runs. */
const KEEP_ALIVE_MS = 15_000;

interface SseOptions {
  headers?: Record<string, string>;
  /** The data of a last event, which is not JSON. */
  last?: string;
  /** Called when the stream has ended, or its reader has gone. */
  onClose?(): void;
}

/** Server-sent events. A batch is asked for only when the connection has taken the one before. */
export function sseResponse(batches: AsyncIterator<object[]>, { headers, last, onClose }: SseOptions = {}): Response {
  const encoder = new TextEncoder();
  let isCancelled = false;
  const body = new ReadableStream<Uint8Array>({
    // Sends the headers at once.
    start: (controller) => controller.enqueue(encoder.encode(":\n\n")),
    async pull(controller) {
      const send = (text: string) => isCancelled || controller.enqueue(encoder.encode(text));
      const keepAlive = setInterval(() => send(":\n\n"), KEEP_ALIVE_MS);
      try {
        let next = await batches.next();
        while (!next.done && next.value.length === 0) next = await batches.next();
        if (!next.done) send(next.value.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
        else if (!isCancelled) {
          if (last) send(`data: ${last}\n\n`);
          controller.close();
          onClose?.();
        }
      } finally {
        clearInterval(keepAlive);
      }
    },
    cancel() {
      isCancelled = true;
      onClose?.();
      batches.return?.().catch(() => {});
    },
  });
  const own = { "content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no" };
  return new Response(body, { headers: { ...own, ...headers } });
}
