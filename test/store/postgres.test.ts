import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { describePostgres, freePort } from "../support/postgres.ts";
import { begin, KEY, manualClock, note, notes, OTHER, postgresDatabase, refusal } from "./harness.ts";

/** Stands between a store and its server, and can break the connection around one COMMIT. */
async function startRelay(url: string) {
  const address = new URL(url);
  const serverPort = Number(address.port);
  let fault: "lose the commit" | "lose the answer" | "stall" | undefined;
  let stalled: (() => void) | undefined;
  const relay = createServer((client) => {
    const server = connect(serverPort, "127.0.0.1");
    let answerIsLost = false;
    closers.push(() => server.destroy());
    client
      .on("error", () => {})
      .on("data", (data) => {
        const due = data.includes("COMMIT\0") ? fault : undefined;
        if (due) fault = undefined;
        answerIsLost = due === "lose the answer";
        if (due === "lose the commit") server.destroy();
        else if (due === "stall") stalled = () => server.write(data);
        else server.write(data);
      });
    server.on("error", () => {}).on("data", (data) => (answerIsLost ? server.destroy() : client.write(data)));
    server.on("close", () => client.destroy());
  }).listen(0, "127.0.0.1");
  const closers: (() => void)[] = [() => relay.close()];
  onTestFinished(() => {
    for (const close of closers) close();
  });
  await once(relay, "listening");
  address.port = String((relay.address() as AddressInfo).port);
  return {
    url: address.href,
    /** Once a COMMIT is stalled, the function that sends it on. */
    stalled: () => stalled,
    atNextCommit(next: typeof fault) {
      fault = next;
    },
  };
}

describePostgres("a PostgreSQL server", (server) => {
  it.each(["lose the commit", "lose the answer"] as const)("may %s: the append is safe to repeat", async (fault) => {
    const relay = await startRelay(await server().createDatabase());
    const store = postgresDatabase(relay.url).open({ clock: manualClock() });
    const lease = await begin(store, KEY, notes(1));
    relay.atNextCommit(fault);
    await refusal(store.append(lease, 1, [note(2), note(3)]), "store-unavailable");
    expect(await store.read(KEY)).toHaveLength(fault === "lose the answer" ? 3 : 1);
    await store.append(lease, 1, [note(2), note(3)]);
    expect(await store.read(KEY)).toMatchObject(notes(3));
  });

  it("frees a session whose writer went silent inside a transaction", async () => {
    const url = await server().createDatabase();
    const relay = await startRelay(url);
    const silent = postgresDatabase(relay.url).open({ clock: manualClock(), leaseMs: 500 });
    const lease = await begin(silent);
    relay.atNextCommit("stall");
    await refusal(silent.append(lease, 0, notes(1)), "store-unavailable");
    const store = postgresDatabase(url).open();
    expect((await store.acquire(KEY)).fence).toBe(lease.fence + 1);
    expect(await store.read(KEY)).toEqual([]);
  });

  it("keeps content that an uncommitted append has started to use again", async () => {
    const url = await server().createDatabase();
    const relay = await startRelay(url);
    const database = postgresDatabase(url);
    const [writer, collector] = [postgresDatabase(relay.url).open({ clock: manualClock() }), database.open()];
    await collector.release(await begin(collector, OTHER, notes(1)));
    await collector.deleteSession(OTHER);
    const lease = await begin(writer);

    relay.atNextCommit("stall");
    const appending = writer.append(lease, 0, notes(1));
    const proceed = await vi.waitUntil(relay.stalled, 30_000);
    let reclaimed: unknown;
    const reclaiming = collector.reclaim("acme").then((result) => (reclaimed = result));
    const isWaiting = async () => (await database.all("SELECT pid FROM pg_locks WHERE NOT granted")).length > 0;
    await vi.waitUntil(() => reclaimed ?? isWaiting(), 30_000);
    proceed();
    await appending;
    expect(await reclaiming).toEqual({ contents: 0, bytes: 0 });
    expect(await collector.read(KEY)).toMatchObject(notes(1));
  });

  it("may crash and return, with leases and locks as they were", async () => {
    const database = postgresDatabase(await server().createDatabase());
    const [store, latecomer] = [database.open({ leaseMs: 600_000 }), database.open()];
    const [kept, givenUp] = [await begin(store, KEY, notes(1)), await begin(store, OTHER)];
    await store.lockWorkspace(kept, "w1");

    await server().crash();
    await refusal(store.append(kept, 1, [note(2)]), "store-unavailable");
    await refusal(store.release(givenUp), "store-unavailable");
    await refusal(latecomer.read(KEY), "store-unavailable");

    await server().restart();
    await store.append(kept, 1, [note(2)]);
    expect(await store.lockWorkspace(await store.acquire(OTHER), "w1")).toBe(false);
    expect(await latecomer.read(KEY)).toHaveLength(2);
  });

  it("judges leases by its own time, not a client's", async () => {
    const database = postgresDatabase(await server().createDatabase());
    await begin(database.open());
    const clock = manualClock();
    clock.advance(86_400_000);
    await refusal(database.open({ clock }).acquire(KEY), "session-busy");
  });

  it("may hold an application's tables in the same database", async () => {
    const database = postgresDatabase(await server().createDatabase());
    await database.script("CREATE TABLE sessions (id TEXT); INSERT INTO sessions VALUES ('theirs')");
    await begin(database.open(), KEY, notes(1));
    expect(await database.all("SELECT id FROM sessions")).toEqual([{ id: "theirs" }]);
  });

  it("says so when the database does not exist", async () => {
    const store = postgresDatabase(`${await server().createDatabase()}_absent`).open();
    expect(await refusal(store.findSession(KEY), "store-unavailable")).toContain("Create the database");
  });
});

describe("a database URL", () => {
  it("that cannot be reached is named without its password", async () => {
    const host = `127.0.0.1:${await freePort()}`;
    for (const url of [`postgres://ada:hunter2@${host}/app`, `postgres://${host}/app?user=ada&password=hunter2`]) {
      const message = await refusal(postgresDatabase(url).open().findSession(KEY), "store-unavailable");
      expect(message).toContain(`${host}/app`);
      expect(message).toContain("Check that the server is running");
      expect(message).not.toContain("hunter2");
    }
  });

  it.each(["hunter2", "mysql://ada:hunter2@127.0.0.1/app", "postgres://127.0.0.1:1/hunter2@127.0.0.1/app"])(
    "such as %s is refused without being repeated",
    async (url) => {
      expect(await refusal(postgresDatabase(url).open().findSession(KEY), "usage")).not.toContain("hunter2");
    },
  );
});
