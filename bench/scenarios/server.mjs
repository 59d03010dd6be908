import { mkdirSync, readFileSync, watch } from "node:fs";
import { join } from "node:path";
import { withLegato } from "../legato.mjs";
import { asTag } from "../script.mjs";
import { megabytes, serve } from "../serve.mjs";

const RUNS = 200;
const CALLS_IN_A_RUN = 10;
/** About 100 tokens a second for each run, which is a quick model. */
const PACE = { chunkSize: 40, delayMs: 100 };

export const title = `${RUNS} streaming runs at once on one \`legato serve\``;

/** Sizes differ, as a model's would, so that the runs do not close their calls in step. */
function filesOf(run) {
  return Array.from({ length: CALLS_IN_A_RUN }, (_, call) => ({
    path: `${call}.md`,
    content: `Run ${run}, call ${call}.\n${"Some more words.\n".repeat(20 + ((run * 37 + call * 53) % 80))}`,
  }));
}

export function measure() {
  const [sentAt, landedAt] = [new Map(), new Map()];
  let [begun, ended, mostAtOnce] = [0, 0, 0];
  const replies = (request) => {
    const run = Number(/Run (\d+)/.exec(request.text)[1]);
    mostAtOnce = Math.max(mostAtOnce, ++begun - ended);
    void request.done.then(() => ended++);
    const stamp = (path) => ({ until: () => Boolean(sentAt.set(`${run}/${path}`, performance.now())) });
    // The line break after a closing tag is what makes the call whole, so that is its last byte.
    const pieces = filesOf(run).flatMap((file) => [asTag(file).slice(0, -1), stamp(file.path), "\n"]);
    return [{ until: () => begun === RUNS }, ...pieces, "Done."];
  };

  return withLegato({ replies, ...PACE, holdLimitMs: 120_000 }, async ({ home, workspace, provider }) => {
    const watchers = Array.from({ length: RUNS }, (_, run) => {
      const folder = join(workspace, "default", `w${run}`);
      mkdirSync(folder, { recursive: true });
      return watch(
        folder,
        (_kind, name) => landedAt.has(`${run}/${name}`) || landedAt.set(`${run}/${name}`, performance.now()),
      );
    });
    const server = await serve(home, workspace, provider.url);
    try {
      const followed = async (run) => (await server.run({ prompt: `Run ${run}`, workspace: `w${run}` })).status;
      const statuses = await Promise.all(Array.from({ length: RUNS }, (_, run) => followed(run)));
      const wrongFiles = statuses.flatMap((_, run) =>
        filesOf(run).filter(
          ({ path, content }) => readFileSync(join(workspace, "default", `w${run}`, path), "utf8") !== content,
        ),
      );
      const errors = [
        ...statuses.filter((status) => status !== "done").map((status) => `A run ended as ${status}.`),
        ...wrongFiles.map(({ path }) => `A run's ${path} differs.`),
        ...server.complaints,
      ];
      for (const error of errors) console.error(error);
      const delays = [...sentAt].map(([path, at]) => landedAt.get(path) - at).sort((a, b) => a - b);
      const percentile = (share) => delays[Math.ceil(delays.length * share) - 1].toFixed(0);
      return [
        {
          "Streams at once": mostAtOnce,
          Calls: delays.length,
          Errors: errors.length,
          "Peak memory, MB": megabytes(server.pid, "VmHWM"),
          "Last byte to file, p50, ms": percentile(0.5),
          "p99, ms": percentile(0.99),
        },
      ];
    } finally {
      for (const watcher of watchers) watcher.close();
      await server.stop();
    }
  });
}
