import { expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { openPostgres } from "../../src/store/postgres.ts";
import { collect, eventually, gate, serverHarness } from "../server/support.ts";
import { write } from "../support/harness.ts";
import { describePostgres } from "../support/postgres.ts";
import { begin, closedAfterTest, KEY, postgresDatabase, refusal } from "./harness.ts";
import { describePgBouncer } from "./pgbouncer.ts";

describePostgres("PostgreSQL", (server) =>
  describePgBouncer(server, (pooled) => {
    test("two nodes share runs, a budget and approvals, and an erasure rewrites its tables", async () => {
      const settings = { mode: "ask", budgets: { day: { tokens: 10_000_000 } } };
      // Both nodes' connections fit PgBouncer's default pool of 20.
      const h = await serverHarness(() => [write("a.md", "one\n"), "Done."], { databaseUrl: await pooled(), settings });
      const other = createClient({ url: (await h.startNode()).url, key: h.admin.key });
      const runs = await Promise.all(["a", "b", "c", "d"].map((workspace) => h.admin.run({ workspace })));
      for (const { session } of runs) await other.decide(session, "c1", { decision: "allow" });
      for (const run of runs) expect((await collect(other.events(run))).at(-1)).toMatchObject({ status: "done" });
      expect(h.read("a.md", "d")).toBe("one\n");
      const sessions = [{ session: runs[0].session, facts: { reason: "asked" } }];
      await h.store.erase({ tenant: "acme", time: Date.now(), actor: "operator", sessions, rewrite: true });
      expect(await other.verifyAudit()).toMatchObject({ ok: true, sessions: 4 });
      expect(h.logs.filter(({ level }) => level === "error")).toEqual([]);
    });

    test("a writer that stops inside a transaction loses its locks, and leaves no setting for the next client", async () => {
      const url = await pooled();
      const store = postgresDatabase(url).open();
      await store.release(await begin(store));
      const driver = closedAfterTest(await openPostgres(url, { maxConnections: 1, timeoutMs: 30_000, leaseMs: 1000 }));
      await driver.transaction("durable", (sql) => sql.lock("anything", "exclusive"));
      const left = await driver.all(`SELECT current_setting('idle_in_transaction_session_timeout') AS timeout,
        (SELECT count(*) FROM pg_prepared_statements) AS statements, (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory') AS locks`);
      expect(left).toEqual([{ timeout: "0", statements: 0, locks: 0 }]);

      const [locked, thaw] = [gate(), gate()];
      const frozen = driver.transaction("durable", async (sql) => {
        await sql.run("UPDATE legato_sessions SET fence = 99");
        locked.open();
        await eventually(() => expect(thaw.until()).toBe(true));
      });
      await eventually(() => expect(locked.until()).toBe(true));
      expect((await store.acquire(KEY)).fence).toBe(2);
      thaw.open();
      await refusal(frozen, "store-unavailable");
    });

    test("a start-up parameter in the URL is refused with what to do instead", async () => {
      const store = postgresDatabase(`${await pooled()}?options=-c%20search_path%3Dlegato`).open();
      expect(await refusal(store.findSession(KEY), "store-unavailable")).toContain("ALTER ROLE");
    });
  }),
);
