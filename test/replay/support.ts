import { expect, onTestFinished } from "vitest";
import { main } from "../../src/cli/main.ts";
import { defineTool, sqliteStore } from "../../src/index.ts";
import { harness, temporaryFolder } from "../support/harness.ts";

/** The command line in this process, on a state folder of its own unless one is given. */
export async function legato(args: string[], home = temporaryFolder().root) {
  const output = { stdout: "", stderr: "" };
  const stream = (name: string) => ({ write: (text: string) => (output[name] += text) });
  const host = {
    stdout: stream("stdout"),
    stderr: stream("stderr"),
    env: { HOME: home, LEGATO_HOME: home },
    cwd: () => home,
    on() {},
    off() {},
  };
  return { code: await main(args, host as never), ...output, json: () => JSON.parse(output.stdout) };
}

/** A runtime whose sessions can be exported, and then replayed where there is no store, tool or workspace. */
export async function recorder(replies, setup = {}) {
  const home = temporaryFolder();
  const store = sqliteStore(home.path("legato.db"));
  onTestFinished(() => store.close());
  const h = await harness(replies, { store, ...setup });
  async function exported(session: string) {
    const file = temporaryFolder().path("session.jsonl");
    expect(await legato(["export", session, "-o", file], home.root)).toMatchObject({ code: 0, stderr: "" });
    return file;
  }
  return {
    ...h,
    home,
    exported,
    /** Gives the session's records, once it has replayed with no divergence. */
    async expectToReplay(session: string) {
      const records = await store.read({ tenant: "default", session });
      const requests = h.provider.requests.length;
      const { divergence, replayed } = (await legato(["replay", await exported(session), "--json"])).json();
      expect(divergence).toBeUndefined();
      expect([replayed.records, h.provider.requests.length]).toEqual([records.length, requests]);
      return records.map(({ type }) => type);
    },
  };
}

export function payments(more = {}) {
  const paid: unknown[] = [];
  const pay = defineTool({
    name: "pay",
    description: "Pays.",
    risk: "write",
    feedback: "predictable",
    inputSchema: { type: "object", properties: { amount: { type: "number" }, card: { type: "number" } } },
    execute: (input) => `Paid: ${paid.push(input) && JSON.stringify(input)}`,
    ...more,
  });
  return { pay, paid };
}

export const payTag = (amount: number) => `<act:pay amount="${amount}"/>\n`;
export const read = (path: string) => ({ call: "read_file", args: { path } });
export const command = (text: string) => ({ call: "run_command", args: { command: text } });
