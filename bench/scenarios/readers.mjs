import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { setTimeout as pause } from "node:timers/promises";
import { checkStatus, withLegato } from "../legato.mjs";
import { asTag, prose } from "../script.mjs";
import { megabytes, processorMs, serve } from "../serve.mjs";

const RUNS = 200;
const READERS = 1000;
const TARGET_MB = 200;
const STALL_MS = 5000;

export const title = `${READERS.toLocaleString("en-US")} readers of a ${RUNS}-run session`;

export function measure() {
  let isHeld = false;
  const replies = (_request, run) => [
    { until: () => !isHeld },
    ...[1, 2, 3].map((n) => asTag({ path: `${run}/${n}.md`, content: prose(1000, run + n) })),
    prose(2000, run + 1),
  ];
  return withLegato({ replies, countTokens: () => 1, chunkSize: 256, holdLimitMs: 600_000 }, async (place) => {
    const start = (key) => serve(place.home, place.workspace, place.provider.url, key);
    let server = await start();
    let session;
    const cursors = [];
    for (let run = 0; run < RUNS; run++) {
      const last = await server.run({ prompt: "Write three more.", session });
      checkStatus({ last });
      session = last.session;
      cursors.push(last.id);
    }
    await server.stop();

    const rows = [];
    for (const [readers, afterOf, stalls] of [
      ["the latest run", () => cursors.at(-1)],
      ["from the start", () => "0"],
      [`from the start, after taking nothing for ${STALL_MS / 1000} s`, () => "0", true],
      ["from every run, the latest first", (reader) => cursors.at(-1 - (reader % RUNS))],
    ]) {
      // A new server each time, whose peak is that of these readers.
      server = await start(server.key);
      try {
        await server.run({ prompt: "Write three more.", session }).then(({ id }) => cursors.push(id));
        isHeld = true;
        const running = server.run({ prompt: "Write three more.", session });
        await pause(500);
        writeFileSync(`/proc/${server.pid}/clear_refs`, "5");
        const [mb, ms] = [megabytes(server.pid, "VmRSS"), processorMs(server.pid)];
        const streams = [];
        // The run's own reader is one of them.
        while (streams.length < READERS - 1) {
          const stream = await open(server, `${session}/events?after=${afterOf(streams.length)}`);
          streams.push({ stream, read: stalls ? undefined : readToEnd(stream) });
        }
        if (stalls) await pause(STALL_MS);
        isHeld = false;
        const sizes = await Promise.all(streams.map(({ stream, read }) => read ?? readToEnd(stream)));
        cursors.push((await running).id);
        const added = megabytes(server.pid, "VmHWM") - mb;
        rows.push({
          Reading: readers,
          "Sent, MB": sizes.reduce((a, b) => a + b) / 1024 / 1024,
          "Processor time for each, ms": ((processorMs(server.pid) - ms) / READERS).toFixed(1),
          "Memory added, MB": added,
          [`Under ${TARGET_MB}`]: added < TARGET_MB ? "yes" : "no",
        });
      } finally {
        await server.stop();
      }
    }
    return rows;
  });
}

async function open({ url, key }, path) {
  const asking = request(`${url}/v1/sessions/${path}`, { headers: { authorization: `Bearer ${key}` }, agent: false });
  const [response] = await once(asking.end(), "response");
  if (response.statusCode !== 200) throw new Error(`A reader was answered with ${response.statusCode}.`);
  return response;
}

/** A stream counts only if it goes on to the end of the last run. */
async function readToEnd(stream) {
  let [size, end] = [0, Buffer.alloc(0)];
  for await (const bytes of stream) {
    size += bytes.length;
    end = Buffer.concat([end.subarray(-4000), bytes.subarray(-4000)]);
  }
  if (!/"type":"run.ended"[^\n]*"status":"done"[^\n]*\n\n$/.test(end)) throw new Error("A stream was cut short.");
  return size;
}
