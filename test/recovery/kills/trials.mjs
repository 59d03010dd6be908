import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { audit, entriesFor, replyTo, seeded } from "./task.mjs";

const FAULTS = ["repeated", "lost", "torn", "wrongFiles", "stray"];
/** Longer than a call takes, so that a kill may fall in any part of one. */
const JITTER_MS = 25;
const HANG_MS = 50_000;

/**
 * Runs append-heavy tasks with the command at `cli`, until `kills` SIGKILLs have hit a live process. The seed fixes the
 * tasks and the planned moments; which instruction a kill lands on is up to the scheduler.
 */
export async function killRepeatedly({ cli, kills, seed, onTask = () => {} }) {
  const beside = (name) => import(new URL(name, pathToFileURL(cli)).href);
  const legato = { cli, ...(await beside("index.js")), ...(await beside("testing.js")) };
  const random = seeded(seed);
  const report = { tasks: 0, kills: [], faults: Object.fromEntries(FAULTS.map((name) => [name, 0])), failures: [] };
  while (report.kills.length < kills) {
    const folder = mkdtempSync(join(tmpdir(), "legato-crash-"));
    const trial = new Trial(legato, folder, seeded(random(2 ** 31)));
    const error = await trial.play(kills - report.kills.length).catch((thrown) => thrown.message);
    const faults = audit(trial.workspace, trial.entries);
    report.tasks++;
    report.kills.push(...trial.kills);
    for (const name of FAULTS) report.faults[name] += faults[name];
    if (error || FAULTS.some((name) => faults[name] > 0)) report.failures.push({ folder, error, ...faults });
    else rmSync(folder, { recursive: true });
    // A command that fails with no kill would fail for ever.
    if (error && trial.kills.length === 0) break;
    onTask(report);
  }
  return report;
}

/** One task in a fresh workspace: killed, resumed, sometimes killed again, and resumed to its end. */
class Trial {
  kills = [];

  constructor(legato, folder, random) {
    Object.assign(this, { legato, folder, random });
    this.workspace = join(folder, "workspace");
    this.home = join(folder, "home");
    this.entries = entriesFor(random);
    this.flow = random(3) === 0 ? "native" : "inline";
    this.model = random(2) === 0 ? "anthropic/scripted" : "compatible/scripted";
    mkdirSync(this.workspace);
  }

  async play(mostKills) {
    const { random, entries, flow, model } = this;
    // Unpaced, the stream runs ahead and calls queue up. Paced, the kill also cuts a call short.
    const pacing = random(2) === 0 ? {} : { chunkSize: 200, delayMs: 2 };
    const replies = (request) => replyTo(request, entries, flow);
    const provider = await this.legato.startScriptedProvider({ replies, ...pacing });
    const run = ["run", "-m", model, "--base-url", provider.url, "--flow", flow, "--mode", "edit", "Keep the logs."];
    try {
      let stock = { settled: 0 };
      for (let doomed = true; ; doomed = this.kills.length < mostKills && random(3) === 0) {
        const args = stock.session ? ["resume", stock.session] : run;
        const { code, signal, stderr } = await this.launch(args, doomed && this.pickMoment(stock));
        if (code === 0) break;
        if (!doomed || signal !== "SIGKILL") throw new Error(`${args[0]} ended with ${code ?? signal}: ${stderr}`);
        stock = await this.takeStock();
        this.kills.push({ command: args[0], ...stock });
      }
      const refused = provider.requests.find((request) => request.rejected);
      if (refused) throw new Error(`The provider refused a request: ${refused.rejected}`);
    } finally {
      await provider.close();
    }
  }

  /** Moments are counted in progress, not from the start of the process, so that they fall alike on any machine. */
  pickMoment({ session, settled }) {
    const { random, entries } = this;
    // The first moments are where a run creates its store, and where a resume recovers.
    const early = random(session ? 2 : 10) === 0;
    return { calls: early ? 0 : 1 + random(Math.max(1, entries.length - settled)), delayMs: random(JITTER_MS) };
  }

  async launch(args, moment) {
    const env = { HOME: this.home, LEGATO_HOME: this.home, ANTHROPIC_API_KEY: "dummy-key" };
    const how = { cwd: this.workspace, env, stdio: ["ignore", "pipe", "pipe"], timeout: HANG_MS };
    const child = spawn(process.execPath, [this.legato.cli, ...args, "--json"], how);
    let [stdout, stderr, timer] = ["", "", undefined];
    child.stderr.on("data", (chunk) => {
      stderr += chunk;
    });
    child.stdout.on("data", (chunk) => {
      stdout += chunk;
      if (!moment || timer || stdout.split('"call.settled"').length <= moment.calls) return;
      timer = setTimeout(() => child.kill("SIGKILL"), moment.delayMs);
    });
    const [code, signal] = await once(child, "close");
    clearTimeout(timer);
    return { code, signal, stderr };
  }

  /** Where the kill fell, by the journal and the files. */
  async takeStock() {
    const { session, records } = await this.readJournal();
    const callsWith = (type) =>
      new Set(records.filter((record) => record.type === type).map(({ facts }) => facts.call));
    const [started, settled] = [callsWith("call.started"), callsWith("call.settled")];
    const applied = records.filter(({ facts }) => facts.outcome === "ok" && facts.tool === "append_file").length;
    const { landed, stray } = audit(this.workspace, this.entries);
    if (audit(this.workspace, this.entries.slice(0, landed)).wrongFiles > 0) {
      throw new Error(`Straight after a kill, the files are not the first ${landed} appends.`);
    }
    return {
      session,
      settled: applied,
      midRun: records.length > 0 && records.at(-1).type !== "run.ended",
      betweenIntentAndOutcome: [...started].some((call) => !settled.has(call)),
      landedUnrecorded: landed > applied,
      leftTemporaryFile: stray > 0,
    };
  }

  /** From a copy, so that `resume` meets the store just as the kill left it. */
  async readJournal() {
    if (!existsSync(this.home)) return { records: [] };
    const copy = join(this.folder, "copy");
    cpSync(this.home, copy, { recursive: true });
    const store = this.legato.sqliteStore(join(copy, "legato.db"));
    try {
      const [info] = await store.listSessions({ tenant: "default", limit: 1 });
      return info?.seq ? { session: info.session, records: await store.read(info) } : { records: [] };
    } finally {
      await store.close();
      rmSync(copy, { recursive: true });
    }
  }
}
