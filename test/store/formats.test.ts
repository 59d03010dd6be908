import { readFileSync } from "node:fs";
import { expect, it, onTestFinished } from "vitest";
import { digest } from "../../src/core/digest.ts";
import { controlOf } from "../../src/server/control/index.ts";
import { openServerStorage } from "../../src/server/control/storage.ts";
import { FORMAT } from "../../src/store/format.ts";
import { begin, KEY, note, notes, OTHER, onBothStores, refusal, WORKSPACE } from "./harness.ts";

/** The current format is what every other test of the store writes. */
const OLDER_FORMATS = Array.from({ length: FORMAT - 1 }, (_, index) => index + 1);
const dumpOf = (format: number, kind: string) =>
  readFileSync(new URL(`fixtures/format-${format}.${kind}.sql`, import.meta.url), "utf8");

onBothStores("formats", (fresh) => {
  it.each(OLDER_FORMATS)("reads and continues a store written in format %i", async (format) => {
    const database = await fresh();
    await database.script(dumpOf(format, database.kind));
    const store = database.open();

    expect(await store.listSessions({ tenant: "acme" })).toEqual([
      { ...KEY, workspace: WORKSPACE, createdAt: 1000, updatedAt: 1003, seq: 3 },
    ]);
    expect(await store.read(KEY)).toMatchObject([
      { seq: 1, type: "run.started", actor: "ada", content: { prompt: "续想\0" } },
      { seq: 2, type: "note", time: 1002, facts: { n: 2 } },
      { seq: 3, type: "run.ended", facts: { status: "done" } },
    ]);
    expect(await store.reclaim("acme")).toEqual({ contents: 0, bytes: 0 });
    expect(await store.readBlob("acme", digest("snapshot"))).toEqual(new TextEncoder().encode("snapshot"));
    expect(await store.readLedger("acme", "spend")).toEqual([{ key: "c1", value: 40, time: 1002, session: "one" }]);

    const lease = await store.acquire(KEY);
    expect(lease.fence).toBe(2);
    expect(await store.lockWorkspace(lease, "w1")).toBe(true);
    await store.append(lease, 3, [note(4)]);
    expect(await store.inspect(KEY)).toMatchObject({ records: { length: 4 }, problems: [] });
    expect(await database.all("SELECT format FROM legato_store")).toEqual([{ format: FORMAT }]);
  });

  it.each(OLDER_FORMATS)("reads the server's tables as written in format %i", async (format) => {
    const database = await fresh();
    await database.script(dumpOf(format, database.kind));
    const opened = openServerStorage(database.kind === "sqlite" ? { path: database.target } : { url: database.target });
    onTestFinished(() => opened.store.close());
    const { tenants, keys, runQueue, outbox } = controlOf(opened.database);

    expect((await tenants.find("acme")).settings).toEqual({ file: "/etc/acme.yaml", text: "mode: edit" });
    expect(await tenants.stops("acme")).toEqual([{ id: expect.any(String), tool: "fetch_*", by: "ada", at: 1001 }]);
    const holder = await keys.holderOf(`lgt_${"0".repeat(12)}_${"1".repeat(64)}`);
    expect(holder).toMatchObject({ tenant: "acme", user: "ada", roles: ["member", "approver"] });
    const spec = { principal: { user: "ada" }, input: { prompt: "Go on." }, choices: { mode: "ask" } };
    expect(await runQueue.find(KEY)).toMatchObject({ run: 2, state: "active", afterSeq: 3, spec });
    expect([await runQueue.due(), await runQueue.inbox(KEY)]).toMatchObject([
      [KEY],
      [{ id: "m1", kind: "cancel", by: "ada" }],
    ]);
    const repeat = await runQueue.repeatOf("acme", { key: "order-7", request: "r1" });
    expect(repeat).toEqual({ session: "one", run: 2, afterSeq: 3 });
    expect(await outbox.claim("acme", () => undefined)).toMatchObject([{ id: "msg_1", tenant: "acme", attempts: 1 }]);
  });

  it.each([0, ...OLDER_FORMATS])(
    "deletes and erases without making the server's tables, from format %i",
    async (format) => {
      const database = await fresh();
      if (format > 0) await database.script(dumpOf(format, database.kind));
      else
        await begin(database.open(), KEY, notes(1)).then(() =>
          database.run("UPDATE legato_sessions SET holder = NULL"),
        );
      const opened = openServerStorage(
        database.kind === "sqlite" ? { path: database.target } : { url: database.target },
      );
      const { store } = opened;
      onTestFinished(() => store.close());

      if (format > 0) expect(await refusal(store.deleteSession(KEY), "session-busy")).toContain("a run on the server");
      await store.erase({ tenant: "acme", time: 1, actor: "ada", sessions: [{ ...KEY, facts: {} }], rewrite: true });
      for (const table of format > 0 ? ["legato_jobs", "legato_inbox", "legato_requests"] : [])
        expect(await database.all(`SELECT tenant FROM ${table}`), table).toEqual([]);
      await store.deleteSession(KEY);
      expect(await opened.database.hasTable("legato_workspaces")).toBe(false);
      expect(await controlOf(opened.database).workspaces.users("acme")).toEqual(new Map());
    },
  );

  it("migrates once when several open an older store together", async () => {
    const database = await fresh();
    await database.script(dumpOf(1, database.kind));
    const read = await Promise.all([1, 2, 3].map(() => database.open().read(KEY)));
    expect(read.map((records) => records.length)).toEqual([3, 3, 3]);
    expect(await database.all("SELECT format FROM legato_store")).toEqual([{ format: FORMAT }]);
  });

  it("leaves an older store as it was if its migration fails", async () => {
    const database = await fresh();
    await database.script(dumpOf(1, database.kind));
    await database.script("CREATE TABLE legato_checkpoints (other TEXT)");
    await expect(database.open().read(KEY)).rejects.toThrow("legato_checkpoints");
    expect(await database.all("SELECT format FROM legato_store")).toEqual([{ format: 1 }]);
  });

  it("refuses a newer format, also in a store that was open before the upgrade", async () => {
    const database = await fresh();
    const store = database.open();
    await store.release(await begin(store, KEY, notes(1)));
    await database.run("UPDATE legato_store SET format = 99");
    expect(await refusal(database.open().createSession(OTHER, null, 1), "store-too-new")).toContain("format 99");
    await refusal(store.acquire(KEY), "store-too-new");
    expect(await database.all("SELECT format, session, fence FROM legato_store, legato_sessions")).toEqual([
      { format: 99, session: "one", fence: 1 },
    ]);
  });
});
