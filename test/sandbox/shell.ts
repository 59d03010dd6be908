import fs from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { ToolError } from "../../src/core/errors.ts";
import type { Boundaries } from "../../src/core/policy.ts";
import { sameEntry } from "../../src/core/workspace.ts";
import { workspaceTools } from "../../src/tools/builtin.ts";
import { openWorkspace } from "../../src/workspace/index.ts";
import { createSandbox, type SandboxOptions } from "../../src/workspace/sandbox/index.ts";
import { contentsOf, type Files, tempFolder } from "../workspace/folders.ts";

export const systemPath = `${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`;
export const MARKER = "dummy-secret-4417";

type Options = Partial<Omit<SandboxOptions, "boundaries">> & {
  boundaries?: Partial<Boundaries>;
  /** The contents of the user's home folder. */
  home?: Files;
  /** Folders in it that come first on PATH. */
  path?: string[];
  stateInside?: boolean;
};

/** The command tools on a real sandbox, with the gate's part played here: check a change set, then commit it. */
export function shellOn(files: Files = {}, options: Options = {}) {
  const root = tempFolder(files);
  const home = tempFolder({ ".gitconfig": "[user]\nname = Test User\nemail = user@example.com\n", ...options.home });
  const stateFolder = options.stateInside ? join(root, "state") : join(home, ".local/share/legato");
  const workspace = openWorkspace(root, { protectedFolders: [stateFolder] });
  const PATH = [...(options.path ?? []).map((folder) => join(home, folder)), systemPath].join(":");
  const env = { PATH, HOME: home, ...options.env };
  const boundaries: Boundaries = {
    hides: (path) => /(^|\/)(\.env|\.npmrc|secrets)(\/|$)/.test(path),
    hidesByName: (path) => /(^|\/)\.(env|npmrc)$/.test(path),
    hostAccess: () => "unlisted",
    listsHosts: false,
    ...options.boundaries,
  };
  const sandbox = createSandbox({ kind: "auto", ...options, workspace, env, stateFolder, boundaries });
  onTestFinished(() => sandbox.close());
  const tools = workspaceTools(workspace, { env, sandbox, boundaries });
  const tool = (name: string) => tools.find((one) => one.name === name);
  let calls = 0;

  async function execute(name: string, args: object, context: object = {}) {
    const signal = new AbortController().signal;
    const defaults = { signal, session: "s", call: `c${++calls}`, principal: {} };
    return tool(name).execute(await tool(name).validate(args), { ...defaults, ...context }, {});
  }

  async function call(name: string, args: object, context?: object) {
    try {
      const result = await execute(name, args, context);
      const { changes = [], blobs } = result.overlay ?? {};
      const differing = (side: string) => changes.filter((one) => !sameEntry(workspace.entry(one.path), one[side]));
      const entries = changes.flatMap(({ before, after }) => [before, after]);
      expect(entries.filter((entry) => entry?.kind === "file" && !blobs.has(entry.hash))).toEqual([]);
      expect(new Set(changes.map(({ path }) => path)).size).toBe(changes.length);
      expect(differing("before")).toEqual([]);
      if (result.overlay) await (await workspace.stage(result.overlay, "ab12", `c${calls}`)).commit();
      expect(differing("after")).toEqual([]);
      return { ...result, outcome: "ok", changed: changes.map(({ path }) => path) };
    } catch (error) {
      if (error instanceof ToolError) return { outcome: error.outcome, output: error.message, changed: [] };
      throw error;
    }
  }

  const run = (command: string, args: object = {}, context?: object) =>
    call("run_command", { command, ...args }, context);
  return {
    ...{ root, home, stateFolder, workspace, sandbox, tool, execute, call, run },
    output: async (command: string, args?: object): Promise<string> => (await run(command, args)).output,
    contents: () => contentsOf(root),
    has: (path: string) => fs.existsSync(join(root, path)),
    read: (path: string) => fs.readFileSync(join(root, path), "utf8"),
  };
}

/** A `sleep` that can be told from every other process by its command line. */
export function markedSleep() {
  const seconds = `600.${Math.floor(Math.random() * 1e9)}`;
  const isIt = (pid: string) => {
    try {
      return fs.readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  return {
    command: `sleep ${seconds}`,
    count: () => fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name) && isIt(name)).length,
  };
}

export const eventually = <Value>(look: () => Value) => expect.poll(look, { timeout: 20_000 });
