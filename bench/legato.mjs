import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath, pathToFileURL } from "node:url";

export const CLI = process.env.LEGATO_TEST_CLI ?? fileURLToPath(new URL("../dist/cli.js", import.meta.url));

/** LEGATO_BENCH_PROFILE names a folder for a processor profile of each process that is measured. */
export const PROFILE = process.env.LEGATO_BENCH_PROFILE && resolve(process.env.LEGATO_BENCH_PROFILE);
export const NODE_FLAGS = PROFILE ? ["--cpu-prof", `--cpu-prof-dir=${PROFILE}`] : [];

export const library = await import(new URL("index.js", pathToFileURL(CLI)).href);
export const { startScriptedProvider } = await import(new URL("testing.js", pathToFileURL(CLI)).href);

/** Gives `work` a fresh workspace, state folder and scripted provider. The command runs in a process of its own. */
export async function withLegato(script, work, cli = CLI) {
  const root = mkdtempSync(join(tmpdir(), "legato-bench-"));
  const [workspace, home] = [join(root, "workspace"), join(root, "home")];
  mkdirSync(workspace);
  const provider = await startScriptedProvider(script);
  const legato = (args, input) => launch(cli, args, { cwd: workspace, env: { HOME: home, LEGATO_HOME: home } }, input);
  const model = ["-m", "compatible/scripted", "--base-url", provider.url];
  try {
    const result = await work({
      ...{ workspace, home, provider, legato },
      run: (prompt, flags = []) => legato(["run", ...model, "--mode", "edit", ...flags, "-"], prompt),
      storedBytes: async () => (await legato(["gc", "--dry-run"])).last.storedBytes,
      checkFiles: (files) => checkFiles(workspace, files),
    });
    const refused = provider.requests.find((request) => request.rejected);
    if (refused) throw new Error(`The provider refused a request: ${refused.rejected}`);
    return result;
  } finally {
    await provider.close();
    rmSync(root, { recursive: true, force: true });
  }
}

async function launch(cli, args, how, input = "") {
  const startedAt = performance.now();
  const child = spawn(process.execPath, [...NODE_FLAGS, cli, ...args, "--json"], how);
  child.stdin.end(input);
  const [[code], stdout, stderr] = await Promise.all([once(child, "close"), text(child.stdout), text(child.stderr)]);
  const ms = performance.now() - startedAt;
  if (!stdout) throw new Error(`legato ${args[0]} ended with ${code}: ${stderr}`);
  const last = JSON.parse(stdout.trimEnd().split("\n").at(-1));
  return { code, stderr, last, startedAt, ms };
}

/** A figure counts only if the workspace holds exactly these files. */
export function checkFiles(workspace, files) {
  const found = readdirSync(workspace, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  if (found.length !== files.length) throw new Error(`Expected ${files.length} files, and found ${found.length}.`);
  for (const { path, content } of files) {
    if (!readFileSync(join(workspace, path)).equals(Buffer.from(content))) throw new Error(`${path} differs.`);
  }
}

export function checkStatus({ last, stderr }, status = "done") {
  if (last.status !== status) throw new Error(`The run ended as ${last.status}, not as ${status}. ${stderr}`);
}
