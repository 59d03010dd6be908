import { describe, expect, it, vi } from "vitest";
import { type Holder, sqliteStore } from "../../src/store/index.ts";
import {
  begin,
  closedAfterTest,
  type Database,
  KEY,
  manualClock,
  note,
  notes,
  OTHER,
  onBothStores,
  refusal,
} from "./harness.ts";

const runOut = (database: Database) => database.run("UPDATE legato_sessions SET expires_at = 1 WHERE session = 'one'");

onBothStores(
  "leases",
  (fresh) => {
    it("refuses a second writer by the holder's name, even in the same store", async () => {
      const store = (await fresh()).open({ holder: () => ({ user: "ada", host: "far-away", pid: 42 }) });
      const first = await begin(store);
      expect(await refusal(store.acquire(KEY), "session-busy")).toContain("ada on far-away (pid 42)");
      await store.release(first);
      await refusal(store.append(first, 0, notes(1)), "lease-lost");
      expect((await store.acquire(KEY)).fence).toBeGreaterThan(first.fence);
    });

    it("gives a session to exactly one of those who ask at once", async () => {
      const database = await fresh();
      await database.open().createSession(KEY, null, 1);
      const results = await Promise.allSettled(Array.from({ length: 8 }, () => database.open().acquire(KEY)));
      const outcomes = results.map((result) => (result.status === "fulfilled" ? "held" : result.reason.code));
      expect(outcomes.sort()).toEqual(["held", ...Array(7).fill("session-busy")]);
    });

    it("lets a deposed holder commit nothing, and neither take nor free anything", async () => {
      const database = await fresh();
      const store = database.open({ clock: manualClock() });
      const old = await begin(store, KEY, notes(1));
      const bystander = await begin(store, OTHER);
      await store.lockWorkspace(old, "w1");
      await runOut(database);
      const successor = await store.acquire(KEY);

      await refusal(store.append(old, 1, [note(2)]), "lease-lost");
      await refusal(store.append(old, 0, notes(1)), "lease-lost");
      await refusal(store.lockWorkspace(old, "w1"), "lease-lost");
      expect(await store.lockWorkspace(successor, "w1")).toBe(true);
      await store.unlockWorkspace(old, "w1");
      await store.release(old);
      expect(await store.lockWorkspace(bystander, "w1")).toBe(false);
      await store.append(successor, 1, [note(2)]);
    });

    it("lets a holder whose lease ran out carry on if nobody replaced it", async () => {
      const database = await fresh();
      const store = database.open({ clock: manualClock() });
      const lease = await begin(store);
      await runOut(database);
      await store.append(lease, 0, notes(1));
      await refusal(store.acquire(KEY), "session-busy");
      await runOut(database);
      expect(await store.lockWorkspace(lease, "w1")).toBe(true);
      await refusal(store.acquire(KEY), "session-busy");
    });

    it("renews a lease on a timer, until it is released or lost", async () => {
      const database = await fresh();
      const clock = manualClock();
      const store = database.open({ clock });
      await begin(store);
      await store.release(await begin(store, OTHER));
      await runOut(database);
      clock.fire();
      await vi.waitUntil(() => clock.timers() === 1, 30_000);
      await refusal(database.open().acquire(KEY), "session-busy");

      await runOut(database);
      await database.open().acquire(KEY);
      clock.fire();
      await store.close();
      expect(clock.timers()).toBe(0);
      await refusal(database.open().acquire(KEY), "session-busy");
    });

    it("releases its leases when it closes", async () => {
      const database = await fresh();
      const store = database.open();
      const { fence } = await begin(store);
      await store.close();
      expect((await database.open().acquire(KEY)).fence).toBe(fence + 1);
    });
  },
  { pooled: true },
);

onBothStores("the workspace lock", (fresh) => {
  it("has one holder, until it unlocks or releases its lease", async () => {
    const store = (await fresh()).open();
    const [one, two] = [await begin(store), await begin(store, { tenant: "rival", session: "one" })];
    expect(await store.lockWorkspace(one, "w1")).toBe(true);
    expect(await store.lockWorkspace(one, "w1")).toBe(true);
    await store.unlockWorkspace(two, "w1");
    expect(await store.lockWorkspace(two, "w1")).toBe(false);
    expect(await store.lockWorkspace(two, "w2")).toBe(true);
    await store.unlockWorkspace(one, "w1");
    expect(await store.lockWorkspace(two, "w1")).toBe(true);
    await store.release(two);
    expect([await store.lockWorkspace(one, "w1"), await store.lockWorkspace(one, "w2")]).toEqual([true, true]);
  });

  it("lets one lease hold several, and give them up one by one", async () => {
    const store = (await fresh()).open();
    const [one, two] = [await begin(store), await begin(store, OTHER)];
    const take = async (lease) => [
      await store.lockWorkspace(lease, "w1"),
      await store.lockWorkspace(lease, "totals:acme"),
    ];
    expect(await take(one)).toEqual([true, true]);
    expect(await take(two)).toEqual([false, false]);
    await store.unlockWorkspace(one, "totals:acme");
    expect(await take(two)).toEqual([false, true]);
  });

  it("deposes a holder that loses it by running out", async () => {
    const database = await fresh();
    const store = database.open({ clock: manualClock() });
    const [frozen, rival] = [await begin(store), await begin(store, OTHER)];
    await store.lockWorkspace(frozen, "w1");
    await runOut(database);
    expect(await store.lockWorkspace(rival, "w1")).toBe(true);
    await refusal(store.append(frozen, 0, notes(1)), "lease-lost");
  });

  it("never has two holders under contention", async () => {
    const database = await fresh();
    let inside = 0;
    const crowds = new Set<number>();
    const compete = async (index: number) => {
      const store = database.open();
      const lease = await begin(store, { tenant: "acme", session: `s${index}` });
      for (let seq = 0; seq < 10; seq++) {
        while (!(await store.lockWorkspace(lease, "w1"))) await new Promise((wake) => setTimeout(wake, 1));
        crowds.add(++inside);
        await store.append(lease, seq, [note(seq)]);
        inside--;
        await store.unlockWorkspace(lease, "w1");
      }
    };
    await Promise.all([0, 1, 2, 3].map(compete));
    expect([...crowds]).toEqual([1]);
  });
});

describe("a simulated machine", () => {
  it("plays a crash by changing who it is", async () => {
    let self: Holder = { user: "sim", host: "sim", pid: 1 };
    const options = { clock: manualClock(), holder: () => self, isDead: ({ pid }: Holder) => pid !== self.pid };
    const store = closedAfterTest(sqliteStore(":memory:", options));
    const crashed = await begin(store, KEY, notes(1));
    await refusal(store.acquire(KEY), "session-busy");
    self = { ...self, pid: 2 };
    await store.append(await store.acquire(KEY), 1, [note(2)]);
    await refusal(store.append(crashed, 2, [note(3)]), "lease-lost");
  });

  it("expires a lease by its own clock", async () => {
    const clock = manualClock();
    const store = closedAfterTest(sqliteStore(":memory:", { clock, leaseMs: 900 }));
    const { fence } = await begin(store);
    clock.advance(899);
    await refusal(store.acquire(KEY), "session-busy");
    clock.advance(1);
    expect((await store.acquire(KEY)).fence).toBe(fence + 1);
  });
});
