import { accessSync, constants, existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { LegatoError, messageOf } from "../../core/errors.ts";
import { DEFAULT_TENANT } from "../../core/session/hold.ts";
import { readBaseline } from "../../eval/baseline.ts";
import { junitOf } from "../../eval/junit.ts";
import { type Report, reportOf } from "../../eval/report.ts";
import { keyOf } from "../../eval/results.ts";
import { readSuite } from "../../eval/suite.ts";
import { codeOf } from "../../system/errors.ts";
import { type Host, interruptible, screensOf } from "../host.ts";
import { type StoreFlags, withStore } from "../place.ts";
import { Agents } from "./agent.ts";
import { showReport } from "./display.ts";
import { type Choices, planOf } from "./plan.ts";
import { Ticker } from "./ticker.ts";
import { runTrials } from "./trials.ts";

const EXIT_CODES: Record<Report["status"], number> = {
  passed: 0,
  failed: 1,
  "over-budget": 4,
  error: 5,
  cancelled: 130,
};

interface Flags extends Choices, StoreFlags {
  jobs?: number;
  keep?: boolean;
  baseline?: string;
  save?: string;
  junit?: string;
}

export async function evaluate(host: Host, name: string, flags: Flags): Promise<number> {
  const agents = new Agents(host);
  return evaluateWith(host, name, flags, agents).finally(() => agents.close());
}

async function evaluateWith(host: Host, name: string, flags: Flags, agents: Agents): Promise<number> {
  const { out, err } = screensOf(host);
  const located = (file: string) => resolve(host.cwd(), file);
  const file = name === "builtin" ? builtinSuite() : located(name);
  const suite = readSuite(file);
  const plan = await planOf(host, suite, flags, agents);
  const baseline = flags.baseline === undefined ? undefined : readBaseline(located(flags.baseline));
  if (baseline && !plan.some(({ combination }) => baseline.has(keyOf(combination)))) {
    const remedy = "Use the same models and flows, or save a new baseline.";
    throw new LegatoError("usage", `${flags.baseline} has no result to compare with this evaluation. ${remedy}`);
  }
  const [saved, junit] = [flags.save, flags.junit].map((output) => output && writable(located(output), file));

  const { trials, stop } = await withStore(host, flags, async (store) => {
    // A store that cannot be opened is one wrong setting, and not an error in every trial.
    await store.listSessions({ tenant: DEFAULT_TENANT, limit: 1 });
    const ticker = new Ticker(err, plan.length);
    const bench = { host, store, suite, agents, keep: flags.keep, warn: (message: string) => ticker.warn(message) };
    const running = interruptible(host, (signal) => runTrials({ ...bench, signal }, plan, flags, ticker));
    return running.finally(() => ticker.close());
  });

  const report = reportOf(suite, trials, { stop, baseline });
  if (flags.json) out.json(report);
  else showReport(out, report);
  if (junit) writeFileSync(junit, junitOf(report));
  const isPartial = report.results.some(({ status }) => status === "error" || status === "skipped");
  if (saved && isPartial && existsSync(saved)) err.line(`legato: ${saved} is kept, since some cases were not judged.`);
  else if (saved) writeFileSync(saved, `${JSON.stringify(report, null, 2)}\n`);
  return EXIT_CODES[report.status];
}

function builtinSuite(): string {
  const manifest = createRequire(import.meta.url).resolve("legato-runtime/package.json");
  return join(dirname(manifest), "suites", "builtin.yaml");
}

/** Found out now, and not after the trials have been paid for. */
function writable(file: string, suite: string): string {
  try {
    if (file === suite) throw new Error("it is the suite");
    if (statSync(file, { throwIfNoEntry: false })?.isDirectory()) throw new Error("it is a folder");
    mkdirSync(dirname(file), { recursive: true });
    accessSync(existsSync(file) ? file : dirname(file), constants.W_OK);
    return file;
  } catch (error) {
    throw new LegatoError("usage", `${file} cannot be written (${codeOf(error) ?? messageOf(error)}). Name another.`);
  }
}
