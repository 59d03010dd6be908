import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startPostgres } from "../../scripts/cluster/postgres.mjs";
import { median, withRange } from "../figures.mjs";
import { library, startScriptedProvider } from "../legato.mjs";

const FILES = Number(process.env.LEGATO_BENCH_FILES ?? 30_000);
const FILES_PER_FOLDER = 100;
const PATH = "/usr/local/bin:/usr/bin:/bin";
/** Each file differs from the rest, so that the store shares nothing between them. */
const COMMAND = `for i in $(seq ${FILES}); do
  d=vendor/p$((i / ${FILES_PER_FOLDER})); [ -d $d ] || mkdir -p $d; printf '%01000d\\n' $i > $d/$i.js
done`;

export const title = `The longest stall during a commit and a rollback of ${FILES.toLocaleString("en-US")} files`;

export async function measure({ repeats }) {
  const rows = await rowsFor("SQLite", repeats, (root) => library.sqliteStore(join(root, "state", "legato.db")));
  const postgres = await startPostgres();
  try {
    rows.push(
      ...(await rowsFor("PostgreSQL", repeats, async () => library.postgresStore(await postgres.createDatabase()))),
    );
  } finally {
    await postgres.stop();
  }
  return rows;
}

async function rowsFor(Store, repeats, openStore) {
  const trials = [];
  while (trials.length < repeats) trials.push(await trial(openStore));
  return Object.keys(trials[0]).map((Job) => {
    const sorted = (pick) => trials.map((jobs) => pick(jobs[Job])).sort((a, b) => a - b);
    const share = median(sorted(({ ms, stallMs }) => ms / stallMs));
    return {
      Store,
      Job,
      "Time, ms": withRange(sorted(({ ms }) => ms)),
      "Longest stall, ms": withRange(sorted(({ stallMs }) => stallMs)),
      Share: `1/${Math.floor(share)}`,
      Holds: share >= 50 ? "yes" : "no",
    };
  });
}

async function trial(openStore) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "legato-bench-")));
  const workspace = join(root, "workspace");
  mkdirSync(workspace);
  writeFileSync(join(workspace, "README.md"), "A project.\n");
  execFileSync("git", ["init", "-q"], { cwd: workspace, env: { PATH } });
  const replies = ["Ready.", `<act:run_command>\n${COMMAND}\n</act:run_command>\n`, "Finished."];
  const provider = await startScriptedProvider({ replies });
  const store = await openStore(root);
  const env = { PATH, HOME: join(root, "home"), LEGATO_HOME: join(root, "state") };
  const runtime = library.createRuntime({
    model: provider.model(),
    workspace,
    store,
    flow: "text",
    policy: { mode: "auto" },
    env,
  });
  const session = "large";

  /** A figure counts only if the job ends as it should, and leaves exactly so many files. */
  async function checked(job, status, files) {
    const { result, ...figures } = await watched(job);
    const vendor = join(workspace, "vendor");
    const found = existsSync(vendor)
      ? readdirSync(vendor, { recursive: true }).filter((name) => name.endsWith(".js"))
      : [];
    if (result.status !== status || found.length !== files)
      throw new Error(
        `Expected ${status} and ${files} files, and got ${result.status} and ${found.length}. ${result.error?.message ?? ""}`,
      );
    return figures;
  }

  try {
    // A server has loaded its code and opened its store long before such a job comes.
    await runtime.run("Are you there?").result;
    return {
      "Command and commit": await checked(() => runtime.run("Run it.", { session }).result, "done", FILES),
      "Rollback, with its preview": await checked(
        async () => {
          const { previewId } = await runtime.rollback(session, { dryRun: true });
          return runtime.rollback(session, { previewId });
        },
        "done",
        0,
      ),
      "Taking it back": await checked(() => runtime.rollback(session, { undo: true }), "done", FILES),
    };
  } finally {
    await runtime.close();
    await Promise.all([store.close(), provider.close()]);
    rmSync(root, { recursive: true, force: true });
  }
}

/** The longest stall is the longest gap between the ticks of a timer that is due every millisecond. */
async function watched(job) {
  const startedAt = performance.now();
  let [tickedAt, stallMs] = [startedAt, 0];
  const tick = () => {
    const now = performance.now();
    [tickedAt, stallMs] = [now, Math.max(stallMs, now - tickedAt)];
  };
  const timer = setInterval(tick, 1);
  const result = await job().finally(() => clearInterval(timer));
  tick();
  return { result, ms: tickedAt - startedAt, stallMs };
}
