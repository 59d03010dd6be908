// Runs the simulator from dist/: a range of seeds on every core, or one seed with its trace.
import { fork } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { simulate } from "../dist/testing.js";

const USAGE =
  "Usage: npm run sim -- [--seeds COUNT] [--from SEED] [--jobs COUNT] [--no-replay], or npm run sim -- --seed SEED";
const SEEDS_PER_REPORT = 100;
const SEEDS_PER_PROCESS = 10_000;
const MOST_FAILURES_SHOWN = 20;

function readOptions() {
  const options = {
    seed: { type: "string" },
    seeds: { type: "string" },
    from: { type: "string" },
    jobs: { type: "string" },
    "no-replay": { type: "boolean" },
  };
  try {
    const given = Object.entries(parseArgs({ options }).values).map(([name, text]) => {
      if (name === "no-replay") return ["replay", false];
      const least = name === "seeds" || name === "jobs" ? 1 : 0;
      if (/^\d{1,9}$/.test(text) && Number(text) >= least) return [name, Number(text)];
      throw new Error(`--${name} must be a whole number from ${least} to 999999999, not ${JSON.stringify(text)}.`);
    });
    return { seeds: 100_000, from: 1, replay: true, jobs: availableParallelism(), ...Object.fromEntries(given) };
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    process.exit(2);
  }
}

const describe = (seed, { checker, cause }) => `seed ${seed} fails ${checker}: ${cause}`;

function addCounts(total, counts) {
  for (const [kind, count] of Object.entries(counts)) total[kind] = (total[kind] ?? 0) + count;
}

async function showSeed(seed) {
  const { trace, violations } = await simulate(seed);
  const verdict = violations.length > 0 ? violations.map((found) => describe(seed, found)) : [`seed ${seed} passes`];
  console.log([...trace(), ...verdict].join("\n"));
  return violations.length === 0;
}

/** In a child process. */
async function runShare({ from, seeds, replay }) {
  let seed = from;
  process.on("uncaughtExceptionMonitor", () => console.error(`seed ${seed} threw:`));
  while (seed < from + seeds) {
    const report = { played: 0, failures: [], coverage: {} };
    for (; report.played < SEEDS_PER_REPORT && seed < from + seeds; report.played++, seed++) {
      const { violations, coverage } = await simulate(seed, { replay });
      if (violations.length > 0) report.failures.push(violations.map((found) => describe(seed, found)).join("\n"));
      addCounts(report.coverage, coverage);
    }
    await new Promise((sent) => process.send(report, sent));
  }
  process.disconnect();
  return true;
}

async function runRange({ from, seeds, jobs, replay }) {
  const startedAt = performance.now();
  const share = Math.min(SEEDS_PER_PROCESS, Math.ceil(seeds / jobs));
  const total = { played: 0, failed: 0, coverage: {} };
  let next = from;

  function take({ played, failures, coverage }) {
    for (const failure of failures) if (++total.failed <= MOST_FAILURES_SHOWN) console.log(failure);
    total.played += played;
    addCounts(total.coverage, coverage);
    if (process.stderr.isTTY) process.stderr.write(`${total.played} of ${seeds}\r`);
  }
  async function keepOneCoreBusy() {
    while (next < from + seeds) {
      const range = ["--from", String(next), "--seeds", String(Math.min(share, from + seeds - next))];
      if (!replay) range.push("--no-replay");
      next += share;
      // Nearly all that a seed allocates dies with it, so a roomy young generation saves most collections.
      const child = fork(fileURLToPath(import.meta.url), range, { execArgv: ["--max-semi-space-size=64"] });
      await once(child.on("message", take), "close");
    }
  }
  await Promise.all(Array.from({ length: jobs }, keepOneCoreBusy));

  for (const [kind, count] of Object.entries(total.coverage)) console.log(`${String(count).padStart(10)}  ${kind}`);
  const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
  console.log(`${total.played - total.failed} of ${seeds} seeds passed in ${seconds} s.`);
  if (total.failed > 0) console.log("To see one with its trace: npm run sim -- --seed N");
  return total.failed === 0 && total.played === seeds;
}

const options = readOptions();
const run = options.seed !== undefined ? showSeed(options.seed) : process.send ? runShare(options) : runRange(options);
process.exitCode = (await run) ? 0 : 1;
