import { randomBytes } from "node:crypto";
import { expect, it } from "vitest";
import { begin, KEY, manualClock, note, OTHER, onBothStores, refusal } from "./harness.ts";

const spend = (key: string, value, expiresAt?: number) => ({ name: "spend", key, value, expiresAt });
const keysIn = async (store, since?: number) => (await store.readLedger("acme", "spend", since)).map(({ key }) => key);

onBothStores("the ledger", (fresh) => {
  it("gives one tenant's rows of one name, oldest first, across sessions", async () => {
    const store = (await fresh()).open();
    await begin(store, KEY, [note(3, { ledger: [spend("z", 0), spend("a", false), spend("m", { to: ["x"] })] })]);
    await begin(store, OTHER, [note(1, { ledger: [spend("first", 5), { name: "grants", key: "z", value: 1 }] })]);
    await begin(store, { tenant: "rival", session: "one" }, [note(2, { ledger: [spend("z", 9)] })]);

    expect(await store.readLedger("acme", "spend")).toEqual([
      { key: "first", value: 5, time: 1001, session: "two" },
      { key: "z", value: 0, time: 1003, session: "one" },
      { key: "a", value: false, time: 1003, session: "one" },
      { key: "m", value: { to: ["x"] }, time: 1003, session: "one" },
    ]);
    expect(await keysIn(store, 1003)).toEqual(["z", "a", "m"]);
    expect(await keysIn(store, 1004)).toEqual([]);
  });

  it("lets a later row replace or delete an earlier one, also within one append", async () => {
    const store = (await fresh()).open();
    await begin(store, KEY, [note(1, { ledger: [spend("a", 1), spend("b", 1), spend("c", 1)] })]);
    await begin(store, OTHER, [
      note(2, { ledger: [spend("a", 2), spend("b", null), spend("c", null), spend("d", 2), spend("never", null)] }),
      note(3, { ledger: [spend("c", 3), spend("d", null)] }),
    ]);
    expect(await store.readLedger("acme", "spend")).toEqual([
      { key: "a", value: 2, time: 1002, session: "two" },
      { key: "c", value: 3, time: 1003, session: "two" },
    ]);
  });

  it("writes rows with their record or not at all", async () => {
    const database = await fresh();
    const store = database.open();
    const lease = await begin(store);
    await refusal(store.append(lease, 7, [note(1, { ledger: [spend("stale", 1)] })]), "lease-lost");
    await refusal(store.append(lease, 0, [note(1, { ledger: [spend("a", 1), spend("k".repeat(5000), 1)] })]), "usage");
    expect(await keysIn(store)).toEqual([]);

    await database.run("DROP TABLE legato_ledger");
    await expect(store.append(lease, 0, [note(1, { ledger: [spend("a", 1)] })])).rejects.toThrow("legato_ledger");
    expect(await store.read(KEY)).toEqual([]);
  });

  it("does not bring back a deleted row when an append is repeated", async () => {
    const store = (await fresh()).open();
    const records = [note(1, { ledger: [spend("a", 1)] })];
    const lease = await begin(store, KEY, records);
    await begin(store, OTHER, [note(2, { ledger: [spend("a", null)] })]);
    await store.append(lease, 0, records);
    expect(await keysIn(store)).toEqual([]);
  });

  it("keeps long and odd names and keys apart", async () => {
    const store = (await fresh()).open();
    const long = Array.from(randomBytes(2000), (byte, at) => String.fromCharCode(0x4e00 + byte * 60 + (at % 60))).join(
      "",
    );
    const texts = ["", "a", "a\0b", "\ud800", "\ud801", "'?\n", long, `${long}!`];
    await begin(store, KEY, [
      note(1, { ledger: texts.flatMap((name) => texts.map((key) => ({ name, key, value: name }))) }),
    ]);
    for (const name of texts) {
      expect(await store.readLedger("acme", name)).toMatchObject(texts.map((key) => ({ key, value: name })));
    }
  });

  it("keeps rows after their session is deleted, until they have expired and are reclaimed", async () => {
    const clock = manualClock();
    const store = (await fresh()).open({ clock });
    const soon = clock.now() + 1000;
    const ledger = [spend("soon", 1, soon), spend("never", 1), spend("far", 1, Infinity), spend("renewed", 1, soon)];
    await store.release(await begin(store, KEY, [note(1, { ledger })]));
    await begin(store, OTHER, [note(2, { ledger: [spend("renewed", 1)] })]);
    await begin(store, { tenant: "rival", session: "one" }, [note(1, { ledger })]);
    await store.deleteSession(KEY);
    await store.reclaim("acme");
    clock.advance(1000);
    expect(await keysIn(store)).toEqual(["soon", "never", "far", "renewed"]);
    await store.reclaim("acme");
    expect(await keysIn(store)).toEqual(["never", "far", "renewed"]);
    expect(await store.readLedger("rival", "spend")).toHaveLength(4);
  });

  it("takes the same rows from writers that race", async () => {
    const database = await fresh();
    const keys = ["a", "b", "c", "d"];
    const write = async (session: string, order: string[]) => {
      const store = database.open();
      const lease = await begin(store, { tenant: "acme", session });
      for (let seq = 0; seq < 15; seq++) {
        await store.append(lease, seq, [note(seq, { ledger: order.map((key) => spend(key, session)) })]);
      }
    };
    await Promise.all([write("one", keys), write("two", keys.toReversed())]);
    const rows = await database.open().readLedger("acme", "spend");
    expect(rows.map(({ value }) => value)).toEqual(keys.map(() => rows[0].session));
  });

  it("reports a garbled row instead of leaving it out of a total", async () => {
    const database = await fresh();
    const store = database.open();
    await begin(store, KEY, [note(1, { ledger: [spend("a", 1)] })]);
    await database.run("UPDATE legato_ledger SET entry = '{'");
    expect(await refusal(store.readLedger("acme", "spend"), "store-damaged")).toContain("ledger row");
  });
});
