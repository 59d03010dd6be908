import { spawn } from "node:child_process";
import { once } from "node:events";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { expect, onTestFinished, vi } from "vitest";
import { loadSqlite } from "../../src/store/sqlite-binding.ts";
import type { ScriptedProviderOptions } from "../../src/testing/index.ts";
import { CLI, cliHarness } from "../support/cli.ts";

type Replies = ScriptedProviderOptions["replies"];
type Setup = Parameters<typeof cliHarness>[1];
type Env = Record<string, string>;

/** Sends a reply in one delta, so that all its calls are queued before the first one runs. */
export const atOnce = (text: string) => ({ pieces: [text], chunkSize: text.length });

export const eventually = (condition: () => unknown) => vi.waitUntil(condition, { timeout: 30_000, interval: 10 });

/** The environment for a child that signals itself just before or after it puts `file` in place. */
export function tripwire(signal: NodeJS.Signals, when: "before" | "after", file: string): Env {
  return {
    NODE_OPTIONS: `--import ${new URL("tripwire.mjs", import.meta.url)}`,
    TRIPWIRE: JSON.stringify({ signal, when, file }),
  };
}

/** Every entry's kind, mode and contents. */
export function treeOf(root: string, folder = ""): Record<string, string> {
  const tree: Record<string, string> = {};
  for (const name of readdirSync(join(root, folder))) {
    const path = join(folder, name);
    const stat = lstatSync(join(root, path));
    const mode = (stat.mode & 0o777).toString(8);
    if (stat.isSymbolicLink()) tree[path] = `link to ${readlinkSync(join(root, path))}`;
    else if (stat.isFile()) tree[path] = `file ${mode} ${readFileSync(join(root, path), "latin1")}`;
    else Object.assign(tree, { [path]: `folder ${mode}` }, treeOf(root, path));
  }
  return tree;
}

/** The built command, with ways to crash it and to damage its store. */
export async function recoveryHarness(replies: Replies, setup?: Setup) {
  const cli = await cliHarness(replies, setup);
  const startRun = (flags: string[] = [], env: Env = {}) =>
    cli.start(["run", ...cli.model, "--json", "--mode", "edit", ...flags, "Do the task."], { env });
  const json = async (...args: string[]) => {
    const result = await cli.legato([...args, "--json"]);
    return { ...result, value: result.stdout === "" ? undefined : result.last() };
  };
  return {
    ...cli,
    startRun,
    json,
    database: cli.home.path("legato.db"),
    tree: () => treeOf(cli.root),
    temporaryFiles: () => cli.list().filter((path) => /(^|\/)\.legato/.test(path)),
    /** Runs a task to a good end, and gives its session. */
    async complete(flags: string[] = []): Promise<string> {
      const result = await cli.run(flags);
      expect(result.last(), result.stderr).toMatchObject({ status: "done" });
      return result.last().session;
    },
    /** Runs a task until SIGKILL ends it around the write of `file`, and gives its session. */
    async crash(when: "before" | "after", file: string, flags: string[] = []): Promise<string> {
      const { child, exited } = startRun(flags, tripwire("SIGKILL", when, file));
      const { events, stderr } = await exited;
      expect(child.signalCode, stderr).toBe("SIGKILL");
      return events()[0].session;
    },
    async sql(statement: string) {
      // Checkpointed, so that the database file alone shows the change.
      const connection = (await loadSqlite())(cli.home.path("legato.db"));
      connection.exec(`${statement}; PRAGMA wal_checkpoint(TRUNCATE)`);
      connection.close();
    },
  };
}

interface Job {
  prompt?: string;
  /** A point that `shop.mjs` names, such as "after order tea". */
  dieAt?: string;
  recovery?: "repeat" | "reconcile" | "never";
  version?: string;
  cannotTell?: boolean;
  deny?: string;
  leaseMs?: number;
}

export const SHOP_SESSION = "shop";
export const order = (item: string) => ({ call: "order", args: { item } });

/** `shop.mjs` in processes of its own, on the same store and workspace as the command. */
export async function shopHarness(replies: Replies, always: Job = {}, setup?: Setup) {
  const cli = await recoveryHarness(replies, setup);
  const place = {
    library: new URL("index.js", pathToFileURL(CLI)).href,
    url: cli.provider.url,
    store: cli.database,
    workspace: cli.root,
    ledger: cli.home.path("ledger"),
    session: SHOP_SESSION,
  };
  const parse = (text: string) => text.match(/.+/g)?.map((line) => JSON.parse(line)) ?? [];
  const ledger = () => parse(cli.home.has("ledger") ? cli.home.read("ledger") : "");

  function startShop(command: "run" | "resume" | "rollback", job: Job = {}, env: Env = {}) {
    const script = fileURLToPath(new URL("shop.mjs", import.meta.url));
    const args = [script, JSON.stringify({ command, recovery: "never", ...place, ...always, ...job })];
    const child = spawn(process.execPath, args, { env: { LEGATO_HOME: cli.home.root, ...env } });
    onTestFinished(() => void child.kill("SIGKILL"));
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) {
      child[name].setEncoding("utf8").on("data", (text) => {
        output[name] += text;
      });
    }
    const exited = once(child, "close").then(([code, signal]) => {
      expect(signal ?? code, output.stderr).toBe(job.dieAt ? "SIGKILL" : 0);
      expect(cli.provider.requests.flatMap((request) => request.rejected ?? [])).toEqual([]);
      const events = parse(output.stdout);
      const settled = events.filter(({ type }) => type === "call.settled");
      return { events, last: events.at(-1), settled: settled.map(({ call, outcome }) => `${call} ${outcome}`) };
    });
    return { child, output, exited };
  }

  return {
    ...cli,
    startShop,
    shop: (...args: Parameters<typeof startShop>) => startShop(...args).exited,
    /** What the outside world saw, in order. */
    happened: (): string[] => ledger().map(({ event }) => event),
    keys: (): string[] => ledger().map(({ key }) => key),
  };
}
