import { existsSync, mkdirSync, readFileSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { withLegato } from "../legato.mjs";
import { asTag } from "../script.mjs";
import { megabytes, serve } from "../serve.mjs";

/** How many runs stream at once, in each row. */
const SIZES = (process.env.LEGATO_BENCH_RUNS ?? "200,2000").split(",").map(Number);
const RUNS_IN_A_TENANT = 1000;
const MOST_MEGABYTES = 1000;
const CALLS_IN_A_RUN = 10;
/** About 100 tokens a second for each run, which is a quick model. */
const PACE = { chunkSize: 40, delayMs: 100 };

export const title = "Streaming runs at once on one `legato serve`";

/** Sizes differ, as a model's would, so that the runs do not close their calls in step. */
function filesOf(run) {
  return Array.from({ length: CALLS_IN_A_RUN }, (_, call) => ({
    path: `${call}.md`,
    content: `Run ${run}, call ${call}.\n${"Some more words.\n".repeat(20 + ((run * 37 + call * 53) % 80))}`,
  }));
}

const tenantOf = (run) => `t${Math.floor(run / RUNS_IN_A_TENANT)}`;

/** Gives its key. It has a day's budget, so that every request is reserved against the others. */
async function addTenant({ legato, home, provider }, tenant) {
  const settings = {
    ...{ model: "compatible/scripted", baseUrl: provider.url, mode: "edit", workspaces: true },
    budgets: { day: { tokens: 1_000_000_000 } },
    quotas: { concurrentRuns: RUNS_IN_A_TENANT },
  };
  const file = join(home, `${tenant}.yaml`);
  writeFileSync(file, JSON.stringify(settings));
  await legato(["tenants", "add", tenant, "--config", file]);
  return (await legato(["keys", "create", "--tenant", tenant, "--user", "ada", "--role", "member"])).last.key;
}

export async function measure() {
  const rows = [];
  for (const size of SIZES) rows.push(await streamAtOnce(Array.from({ length: size }, (_, run) => run)));
  return rows;
}

function streamAtOnce(runs) {
  const [sentAt, landedAt] = [new Map(), new Map()];
  let [begun, ended, mostAtOnce] = [0, 0, 0];
  let startStreaming;
  const allHaveBegun = new Promise((resolve) => {
    startStreaming = () => resolve(true);
  });
  const replies = (request) => {
    const run = Number(/Run (\d+)/.exec(request.text)[1]);
    mostAtOnce = Math.max(mostAtOnce, ++begun - ended);
    if (begun === runs.length) startStreaming();
    void request.done.then(() => ended++);
    const stamp = (path) => ({ until: () => Boolean(sentAt.set(`${run}/${path}`, performance.now())) });
    // The line break after a closing tag is what makes the call whole, so that is its last byte.
    const pieces = filesOf(run).flatMap((file) => [asTag(file).slice(0, -1), stamp(file.path), "\n"]);
    return [{ until: () => allHaveBegun }, ...pieces, "Done."];
  };

  return withLegato({ replies, ...PACE }, async (bench) => {
    const { home, workspace, provider } = bench;
    const folderOf = (run) => join(workspace, tenantOf(run), `w${run}`);
    const watchers = runs.map((run) => {
      mkdirSync(folderOf(run), { recursive: true });
      return watch(
        folderOf(run),
        (_kind, name) => landedAt.has(`${run}/${name}`) || landedAt.set(`${run}/${name}`, performance.now()),
      );
    });
    const server = await serve(home, workspace, provider.url);
    try {
      const keys = {};
      for (const tenant of new Set(runs.map(tenantOf))) keys[tenant] = await addTenant(bench, tenant);
      const startedAt = performance.now();
      const statusOf = (run) =>
        server.run({ prompt: `Run ${run}`, workspace: `w${run}` }, keys[tenantOf(run)]).then(
          (last) => last.status ?? JSON.stringify(last),
          (error) => error.message,
        );
      // A run that fails early must not leave the others waiting for it.
      const statuses = await Promise.all(runs.map((run) => statusOf(run).finally(startStreaming)));
      const seconds = (performance.now() - startedAt) / 1000;
      const isRight = (path, content) => existsSync(path) && readFileSync(path, "utf8") === content;
      const wrongFiles = runs.flatMap((run) =>
        filesOf(run).filter(({ path, content }) => !isRight(join(folderOf(run), path), content)),
      );
      const errors = [
        ...statuses.filter((status) => status !== "done").map((status) => `A run ended as ${status}.`),
        ...wrongFiles.map(({ path }) => `A run's ${path} differs.`),
        ...server.complaints,
      ];
      for (const error of new Set(errors)) console.error(error);
      const delays = [...sentAt].map(([path, at]) => landedAt.get(path) - at).sort((a, b) => a - b);
      const percentile = (share) => Math.round(delays[Math.ceil(delays.length * share) - 1]);
      const peak = megabytes(server.pid, "VmHWM");
      return {
        "Streams at once": mostAtOnce,
        Calls: delays.length,
        Errors: errors.length,
        "Peak memory, MB": peak,
        "Time, s": Math.round(seconds),
        "Last byte to file, p50, ms": percentile(0.5),
        "p99, ms": percentile(0.99),
        Holds: mostAtOnce === runs.length && errors.length === 0 && peak < MOST_MEGABYTES ? "yes" : "no",
      };
    } finally {
      for (const watcher of watchers) watcher.close();
      await server.stop();
    }
  });
}
