import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { median, tenths } from "../figures.mjs";
import { checkStatus, library, withLegato } from "../legato.mjs";
import { processorMs, serve } from "../serve.mjs";

const LATE_RUN = 200;
/** Runs 180 to 220 stand for run 200. */
const SAMPLES = 41;
const TARGET = 1.5;

export const title = `Run ${LATE_RUN} of a session, against run 1`;

export async function measure() {
  const provider = fork(new URL("../provider-process.mjs", import.meta.url), {
    env: benchOnly(process.env),
    execArgv: [],
  });
  const [url] = await once(provider, "message");
  try {
    return await withLegato({ replies: [] }, async ({ home, workspace }) => {
      const options = {
        model: library.createModel("compatible/scripted", { baseUrl: url, env: {} }),
        workspace,
        policy: { mode: "edit" },
        env: { LEGATO_HOME: home },
      };
      const runtime = library.createRuntime(options);
      const inLibrary = (session, prompt) => runtime.run(prompt, { session }).result;
      const rows = [await compare("the library", ownMs, "warm", inLibrary)];
      await runtime.close();

      async function inNewRuntime(session, prompt) {
        const fresh = library.createRuntime(options);
        return fresh.run(prompt, { session }).result.finally(() => fresh.close());
      }
      rows.push(await compare("the library, opening the store for each run", ownMs, "cold", inNewRuntime));

      const server = await serve(`${home}.server`, join(workspace, "served"), url);
      try {
        const onServer = (session, prompt) => server.run({ session, prompt, workspace: "w" });
        return [
          ...rows,
          await compare("`legato serve`, with a reader", () => processorMs(server.pid), "served", onServer),
        ];
      } finally {
        await server.stop();
      }
    });
  } finally {
    provider.disconnect();
  }
}

function ownMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

const benchOnly = ({ LEGATO_TEST_CLI }) => (LEGATO_TEST_CLI ? { LEGATO_TEST_CLI } : {});

/** The long session's first runs warm the process up. Then its runs take turns with first runs of new sessions. */
async function compare(where, spentMs, name, run) {
  let files = 0;
  async function timed(session) {
    const before = spentMs();
    const last = await run(session, `Write ${name}/${files++}.md please.`);
    checkStatus({ last });
    return { ms: spentMs() - before, session: last.session };
  }
  const { session } = await timed();
  for (let number = 2; number < LATE_RUN - Math.floor(SAMPLES / 2); number++) await timed(session);
  const [first, late] = [[], []];
  while (late.length < SAMPLES) {
    first.push((await timed()).ms);
    late.push((await timed(session)).ms);
  }
  const [firstMs, lateMs] = [first, late].map((samples) => median(samples.sort((a, b) => a - b)));
  return {
    In: where,
    "Run 1, ms": tenths(firstMs),
    [`Run ${LATE_RUN}, ms`]: tenths(lateMs),
    Ratio: (lateMs / firstMs).toFixed(2),
    [`At most ${TARGET}`]: lateMs / firstMs <= TARGET ? "yes" : "no",
  };
}
