// Runs the evaluation on a live model, through the built command, in each flow. See docs/evaluation.md.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { Command, Option } from "commander";
import { stringify } from "yaml";
import { startServer } from "./live/server.mjs";
import { HALVES, suiteOf } from "./live/suite.mjs";
import { transcriptOf } from "./live/transcript.mjs";

const command = new Command("npm run live --")
  .argument("<model>", "a GGUF file; with --base-url, the model's name on that server")
  .addOption(new Option("--half <half>", "only these tasks (default: all)").choices(Object.keys(HALVES)))
  .addOption(new Option("--case <names...>", "only these tasks").choices(Object.values(HALVES).flat()))
  .option("--flow <flows>", "which flows", "inline,native,text,classic")
  .option("--max-output-tokens <n>", "for each response (default: 768)", (text) => Number(text))
  .option("--template <file>", "a chat template, for a model whose own ignores tools")
  .option("--threads <n>", "for llama-server")
  .option("--llama-server <program>", "its path", "llama-server")
  .option("--base-url <url>", "use this server, which is already running, instead")
  .option("--cli <file>", "another build of the command", fileURLToPath(new URL("../dist/cli.js", import.meta.url)))
  .option("--out <folder>", "for the transcripts and the store (default: a new temporary folder)")
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse();
const [model] = command.args;
const flags = command.opts();
const fail = (message) => command.error(message, { exitCode: 2 });
if (!flags.baseUrl && !existsSync(model)) fail(`${model} does not exist. docs/evaluation.md says how to make one.`);

const out = resolve(flags.out ?? mkdtempSync(join(tmpdir(), "legato-live-")));
mkdirSync(out, { recursive: true });
// None of the user's keys or settings may reach the run.
const env = { PATH: process.env.PATH, HOME: out, LEGATO_HOME: join(out, "state") };
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));

async function legato(...args) {
  const child = spawn(process.execPath, [resolve(flags.cli), ...args], { cwd: out, env, stdio: ["ignore", "pipe", 2] });
  const stop = () => child.kill();
  process.on("exit", stop);
  const [printed] = await Promise.all([text(child.stdout), once(child, "close")]);
  process.off("exit", stop);
  return printed.trim() === "" ? fail(`legato ${args[0]} failed.`) : JSON.parse(printed);
}

/** Saves a trial's transcript, and gives the status that its run ended with. */
async function saveTranscript({ case: name, flow, session, status, problems }) {
  if (!session) return undefined;
  const { file } = await legato("export", session, "--json");
  const records = readFileSync(file, "utf8").trim().split("\n").map(JSON.parse);
  const verdict = [`--- ${status}`, ...problems].join("\n");
  writeFileSync(join(out, `${flow}-${name}.txt`), `${transcriptOf(records)}${verdict}\n`);
  return records.findLast(({ type }) => type === "run.ended")?.facts.status;
}

const { llamaServer: program, template, threads } = flags;
const baseUrl =
  flags.baseUrl ??
  (await startServer({ program, model, template, threads, env, log: join(out, "llama-server.log") }).catch((error) =>
    fail(error.message),
  ));
const name = flags.baseUrl ? model : basename(model, ".gguf");
writeFileSync(join(out, "suite.yaml"), stringify(suiteOf(flags.case ?? HALVES[flags.half], flags.maxOutputTokens)));

const rows = {};
// One flow at a time, so that the server keeps that flow's system prompt cached.
for (const flow of flags.flow.split(",")) {
  const args = ["-m", `compatible/${name}`, "--base-url", baseUrl, "--flow", flow, "--json"];
  const trials = (await legato("eval", "suite.yaml", ...args)).results.flatMap((result) => result.trials);
  const row = { tasks: trials.length, passed: 0, requests: 0, "failed, yet ended done": 0, "not judged": 0 };
  for (const trial of trials) {
    const ending = await saveTranscript(trial);
    row.requests += trial.rounds;
    if (trial.status === "passed") row.passed++;
    else if (trial.status !== "failed") row["not judged"]++;
    else if (ending === "done") row["failed, yet ended done"]++;
  }
  rows[flow] = row;
}

console.log(`${name}, live, at temperature 0. The transcripts are in ${out}.`);
console.table(rows);
// A weak model may fail its tasks. Only a trial that could not be judged is a fault of the run.
process.exitCode = Object.values(rows).some((row) => row["not judged"] > 0) ? 1 : 0;
