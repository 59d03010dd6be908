import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { build } from "tsdown";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { begin, type Database, KEY, note, OTHER, onBothStores, refusal } from "./harness.ts";

const bundle = mkdtempSync(join(tmpdir(), "legato-writer-"));

beforeAll(async () => {
  await build({ config: false, entry: join(import.meta.dirname, "writer.ts"), outDir: bundle, logLevel: "silent" });
  symlinkSync(join(import.meta.dirname, "../../node_modules"), join(bundle, "node_modules"), "junction");
});
afterAll(() => rmSync(bundle, { recursive: true, force: true }));

async function startWriter(database: Database, session: string, job: "append" | "hold" | "flood", leaseMs?: number) {
  const args = [join(bundle, "writer.mjs"), database.target, session, job, ...(leaseMs ? [String(leaseMs)] : [])];
  const child = spawn(process.execPath, args, { env: {} });
  const ended = once(child, "close");
  onTestFinished(() => void child.kill("SIGKILL"));
  let stderr = "";
  child.stderr.on("data", (chunk) => {
    stderr += chunk;
  });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const line = async (): Promise<string | undefined> => (await lines.next()).value;
  expect(await line(), stderr).toBe("ready");
  return {
    child,
    line,
    /** Lets it go on, and returns what it says next. */
    go() {
      child.stdin.write("\n");
      return line();
    },
    ended: async () => ({ code: (await ended)[0], stderr }),
  };
}

onBothStores("several processes", (fresh) => {
  it("share a database that none of them has opened before, and exit without a word", async () => {
    const database = await fresh();
    const sessions = ["a", "b", "c", "d", "e", "f"];
    const writers = await Promise.all(sessions.map((session) => startWriter(database, session, "append")));
    expect(await Promise.all(writers.map((writer) => writer.go()))).toEqual(sessions.map(() => "done"));
    for (const writer of writers) expect(await writer.ended()).toEqual({ code: 0, stderr: "" });
    const store = database.open();
    for (const session of sessions) expect(await store.read({ tenant: "acme", session })).toHaveLength(20);
  });

  it("are refused while the holder lives, and replace it as soon as it is killed", async () => {
    const database = await fresh();
    const writer = await startWriter(database, KEY.session, "hold");
    expect(await writer.go()).toBe("holding");
    const store = database.open();
    const other = await begin(store, OTHER);
    expect(await refusal(store.acquire(KEY), "session-busy")).toContain(`${hostname()} (pid ${writer.child.pid})`);
    expect(await store.lockWorkspace(other, "w1")).toBe(false);

    writer.child.kill("SIGKILL");
    await writer.ended();
    await store.append(await store.acquire(KEY), 0, [note(1)]);
    expect(await store.lockWorkspace(other, "w1")).toBe(true);
  });

  it("replace a frozen holder, which commits nothing when it thaws", async () => {
    const database = await fresh();
    const writer = await startWriter(database, KEY.session, "hold");
    expect(await writer.go()).toBe("holding");
    writer.child.kill("SIGSTOP");
    const store = database.open();
    await refusal(store.acquire(KEY), "session-busy");
    await database.run("UPDATE legato_sessions SET expires_at = 1");
    await store.acquire(KEY);
    writer.child.kill("SIGCONT");
    expect(await writer.go()).toBe("lease-lost");
    expect(await store.read(KEY)).toEqual([]);
  });

  it("see an idle holder renew its lease", async () => {
    const database = await fresh();
    const writer = await startWriter(database, KEY.session, "hold", 300);
    expect(await writer.go()).toBe("holding");
    const expiries = new Set<number | undefined>();
    await vi.waitUntil(async () => {
      const [row] = await database.all<{ expires_at: number }>("SELECT expires_at FROM legato_sessions");
      return expiries.add(row?.expires_at).size >= 3;
    }, 30_000);
    expect(await writer.go()).toBe("done");
  });

  it("lose no acknowledged append, and keep no half of one, across kill -9", async () => {
    const database = await fresh();
    const store = database.open();
    for (let round = 1; round <= 4; round++) {
      const writer = await startWriter(database, KEY.session, "flood");
      let acknowledged = Number(await writer.go());
      for (let count = 0; count < round * 7; count++) acknowledged = Number(await writer.line());
      writer.child.kill("SIGKILL");
      for (let line = await writer.line(); line; line = await writer.line()) acknowledged = Number(line);
      await writer.ended();

      await store.release(await store.acquire(KEY));
      const records = await store.read(KEY);
      expect(records.length).toBeGreaterThanOrEqual(acknowledged);
      expect(records.length % 2).toBe(0);
      expect(records.map(({ content }) => content)).toEqual(records.map((_, index) => ({ n: index + 1 })));
    }
  });
});
