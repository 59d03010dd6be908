// Who takes part, and how each is started. `launch(job, home)` gives Node's arguments and the standard input.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { CLI } from "./legato.mjs";

export const here = (path) => fileURLToPath(new URL(path, import.meta.url));

const PI = here("node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");
const PI_LEAN = ["extensions", "mcp", "skills", "prompt-templates", "themes", "context-files"].map((x) => `--no-${x}`);

function library(family, file, { name = family, side = "peer", flow = "classic", tuned = false } = {}) {
  const own = { tuned, flow, library: new URL("index.js", pathToFileURL(CLI)).href };
  const launch = (job) => ({ args: [here(`agents/${file}.mjs`)], input: JSON.stringify({ ...job, ...own }) });
  return { name, family, side, flow, tuned, kind: "library", launch };
}

const peer = (family, file) => [
  library(family, file),
  library(family, file, { name: `${family}, tuned`, tuned: true }),
];

function legatoCli({ url, prompt, resume, flags = ["--mode", "edit"] }, home) {
  const run = ["run", "-m", "compatible/scripted", "--base-url", url, ...flags, "-"];
  return { args: [CLI, ...(resume ? ["resume", onlySession(home)] : run)], input: resume ? "" : prompt };
}

function onlySession(home) {
  const how = { cwd: join(home, "../workspace"), env: { HOME: home, LEGATO_HOME: join(home, "legato") } };
  return /"(?:id|session)":\s*"([^"]+)"/.exec(execFileSync(process.execPath, [CLI, "sessions", "--json"], how))[1];
}

function piCli({ url, prompt, resume }, home, flags = []) {
  const models = [{ id: "scripted", contextWindow: 10_000_000, maxTokens: 1_000_000 }];
  const providers = { scripted: { baseUrl: url, api: "openai-completions", apiKey: "dummy", models } };
  mkdirSync(join(home, ".pi/agent"), { recursive: true });
  writeFileSync(join(home, ".pi/agent/models.json"), JSON.stringify({ providers }));
  const model = ["--offline", "--provider", "scripted", "--model", "scripted"];
  return { args: [PI, ...model, ...flags, ...(resume ? ["--continue"] : []), "-p"], input: resume ? "Go on." : prompt };
}

/** The extension only helps a job that writes, and takes time to load. */
const tunedPiCli = (job, home) =>
  piCli(job, home, [...PI_LEAN, ...(job.tool === "write_file" ? ["-e", here("agents/pi-extension.mjs")] : [])]);

const pi = { family: "pi CLI", side: "peer", flow: "classic", kind: "cli", dialect: "pi" };

export const FLOOR = library("Bare loop", "floor", { side: "floor", tuned: true });
export const LEGATO = library("Legato", "legato", { side: "legato", flow: "inline" });
export const LEGATO_CLI = { ...LEGATO, name: "Legato CLI", family: "Legato CLI", kind: "cli", launch: legatoCli };
export const PI_CLI = { ...pi, name: "pi CLI", tuned: false, launch: piCli };
export const PI_DURABLE = library("pi durable", "pi-durable", { tuned: true });

export const CONTESTANTS = [
  FLOOR,
  LEGATO,
  library("Legato", "legato", { name: "Legato, native calls", side: "legato", flow: "native" }),
  ...peer("AI SDK", "ai-sdk"),
  ...peer("pi core", "pi-core"),
  ...peer("OpenAI Agents", "openai-agents"),
  ...peer("LangGraph", "langgraph"),
  LEGATO_CLI,
  PI_CLI,
  { ...pi, name: "pi CLI, tuned", tuned: true, launch: tunedPiCli },
];
