import fs from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { temporaryFolder } from "../support/harness.ts";
import { listed, source } from "./support.ts";

const script = fs.readFileSync(join(import.meta.dirname, "confined-server.mjs"), "utf8");

/** A home folder with a project in it. The names of `files` start from the home folder. */
export function machine(files: Record<string, string> = {}) {
  const home = temporaryFolder({ "project/server.mjs": script, ...files });
  const env = { PATH: process.env.PATH, HOME: home.path(".") };
  return { home, env, cwd: home.path("project"), state: home.path(".local/share/legato") };
}

export const scriptServer = (sandbox: unknown, more = {}) => ({
  command: process.execPath,
  args: ["server.mjs"],
  sandbox,
  ...more,
});

/** Calls a listed tool, and gives its text. */
export async function use(tool, input: object): Promise<string> {
  const result = await tool.execute(input, { signal: new AbortController().signal, progress() {} });
  return typeof result === "string" ? result : result.output;
}

/** Starts the script server. `run` gives a script's value, or the code of its error. */
export async function confined({ env, cwd }, sandbox: unknown, more = {}) {
  const tools = source({ servers: { s: scriptServer(sandbox, more) }, env, cwd });
  const { problems, tools: found } = await listed(tools);
  const run = async (script: string) => JSON.parse(await use(found[0] ?? expect.fail(problems.join()), { script }));
  return {
    tools,
    problems,
    run,
    read: (path: string) => run(`return fs.readFileSync(${JSON.stringify(path)}, "utf8")`),
    write: (path: string) => run(`fs.writeFileSync(${JSON.stringify(path)}, "changed"); return "written"`),
  };
}
