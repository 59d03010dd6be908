import { onTestFinished } from "vitest";
import type { Host } from "../../src/cli/host.ts";
import { main } from "../../src/cli/main.ts";
import { sqliteStore } from "../../src/index.ts";
import { loadSqlite } from "../../src/store/sqlite-binding.ts";
import { harness, temporaryFolder } from "../support/harness.ts";

type Terminal = { columns?: number; isTTY?: boolean; env?: Record<string, string>; cwd?: string };

export const read = (path: string) => ({ call: "read_file", args: { path } });
export const PRICES = { "compatible/scripted": { input: 3, output: 15 } };

/** The runtime on a store in a file, and the command in this process on the same store. */
export async function traceHarness(...[replies, setup]: Parameters<typeof harness>) {
  const home = temporaryFolder();
  const store = sqliteStore(home.path("legato.db"));
  onTestFinished(() => store.close());
  const h = await harness(replies, { ...setup, store });
  const legato = (args: string[], terminal: Terminal = {}) => inProcess(args, home.root, { cwd: h.root, ...terminal });
  return {
    ...h,
    home,
    legato,
    text: async (...args: string[]) => (await legato(args, { columns: 140 })).stdout,
    async json(...args: string[]) {
      const { stdout, stderr } = await legato([...args, "--json"]);
      if (stdout === "") throw new Error(stderr);
      return JSON.parse(stdout);
    },
    async sql(statement: string) {
      const connection = (await loadSqlite())(home.path("legato.db"));
      connection.exec(statement);
      connection.close();
    },
  };
}

export async function inProcess(args: string[], home: string, { columns, isTTY, env, cwd }: Terminal) {
  const output = { stdout: "", stderr: "" };
  const stream = (name: keyof typeof output) => ({
    columns,
    isTTY,
    write(text: string, flushed?: () => void) {
      output[name] += text;
      flushed?.();
    },
  });
  const streams = { stdout: stream("stdout"), stderr: stream("stderr") };
  const host = { ...streams, env: { HOME: home, LEGATO_HOME: home, ...env }, cwd: () => cwd, on() {}, off() {} };
  return { code: await main(args, host as unknown as Host), ...output };
}
