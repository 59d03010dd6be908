import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { median, withRange } from "../figures.mjs";
import { library, startScriptedProvider } from "../legato.mjs";

const [PACKAGES, FOLDERS, FILES] = [100, 20, 10];
const SAMPLES = 21;
const PATH = "/usr/local/bin:/usr/bin:/bin";
const COMMANDS = { "echo hello": "hello", "echo x >> p1/f1/0.js; echo done": "done" };
const run = promisify(execFile);

export const title = "One command on a tree of 20,000 files in 2,100 folders, with `.env` files hidden";

/** The contenders take turns, so that a busy machine slows them alike. Each has a workspace of its own. */
export async function measure() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "legato-bench-")));
  const contenders = [];
  try {
    for (const open of [bare, legato, sandboxRuntime]) contenders.push(await open(plant(join(root, open.name)), root));
    const rows = contenders.map(({ name }) => ({ Sandbox: name }));
    for (const { name, confined, execute } of contenders) {
      const leaks = (await execute("cat .env p1/f1/.env; true")).includes("dummy");
      if (leaks === confined) throw new Error(`${name} ${leaks ? "showed" : "did not show"} a hidden file.`);
    }
    for (const [command, expected] of Object.entries(COMMANDS)) {
      const samples = contenders.map(() => []);
      for (let round = 0; round < SAMPLES; round++) {
        for (const [index, { name, execute }] of contenders.entries()) {
          const start = performance.now();
          const output = await execute(command);
          samples[index].push(performance.now() - start);
          if (!output.includes(expected)) throw new Error(`${name} gave: ${output}`);
        }
      }
      for (const sorted of samples) sorted.sort((a, b) => a - b);
      for (const [index, row] of rows.entries()) {
        const kind = command.includes(">>") ? "Edit" : "Echo";
        row[`${kind}, ms`] = withRange(samples[index]);
        row[`${kind} overhead`] = median(samples[index]) - median(samples[0]);
      }
    }
    return rows;
  } finally {
    for (const contender of contenders) await contender.close?.();
    rmSync(root, { recursive: true, force: true });
  }
}

function plant(workspace) {
  for (let index = 0; index < PACKAGES * FOLDERS; index++) {
    const folder = join(workspace, `p${index % PACKAGES}`, `f${Math.floor(index / PACKAGES)}`);
    mkdirSync(folder, { recursive: true });
    for (let file = 0; file < FILES; file++) writeFileSync(join(folder, `${file}.js`), "");
  }
  for (const path of [".env", "p1/f1/.env"]) writeFileSync(join(workspace, path), "KEY=dummy\n");
  return workspace;
}

const shell = async (command, cwd) => (await run("/bin/bash", ["-c", command], { cwd, env: { PATH } })).stdout;

function bare(workspace) {
  return { name: "None", confined: false, execute: (command) => shell(command, workspace) };
}

/** A whole run is timed, so Legato also pays for policy, the journal, the commit and two scripted model requests. */
async function legato(workspace, root) {
  let next;
  const provider = await startScriptedProvider({ replies: () => next.shift() });
  const runtime = library.createRuntime({
    model: provider.model(),
    workspace,
    policy: { mode: "auto" },
    env: { PATH, HOME: join(root, "home"), LEGATO_HOME: join(root, "state") },
  });
  return {
    name: "Legato, a whole run",
    confined: true,
    async execute(command) {
      next = [[{ call: "run_command", args: { command } }], "Finished."];
      const outcomes = [];
      for await (const event of runtime.run("Run it.")) if (event.type === "call.settled") outcomes.push(event.outcome);
      if (outcomes.join() !== "ok") throw new Error(`The call ended as ${outcomes}.`);
      return provider.requests.at(-1).body.messages.at(-1).content;
    },
    close: () => Promise.all([runtime.close(), provider.close()]),
  };
}

/** As a library, started once, which is its fastest form. It works on the current folder. */
async function sandboxRuntime(workspace) {
  const { rgPath } = await import("@vscode/ripgrep");
  const [cwd, env] = [process.cwd(), process.env];
  process.chdir(workspace);
  process.env = { PATH };
  const { SandboxManager } = await import("@anthropic-ai/sandbox-runtime");
  await SandboxManager.initialize({
    network: { allowedDomains: [], deniedDomains: [] },
    // Literal paths spare it the search for hidden files that Legato makes before each command.
    filesystem: { denyRead: [".env", "p1/f1/.env"], allowWrite: [workspace], denyWrite: [] },
    ripgrep: { command: rgPath },
  });
  return {
    name: "sandbox-runtime 0.0.78",
    confined: true,
    execute: async (command) =>
      shell(await SandboxManager.wrapWithSandbox(command), workspace).finally(() =>
        SandboxManager.cleanupAfterCommand(),
      ),
    async close() {
      await SandboxManager.reset();
      process.chdir(cwd);
      process.env = env;
    },
  };
}
