import { expect, it } from "vitest";
import { begin, KEY, note, OTHER, onBothStores, refusal } from "./harness.ts";

onBothStores("scanning", (fresh) => {
  it("gives the facts of the types asked for, by session as given and in order, for one tenant", async () => {
    const database = await fresh();
    const store = database.open();
    const named = (n: number, path: string) => note(n, { facts: { path } });
    await begin(store, KEY, [
      named(1, "a_b%!\n续"),
      note(2, { type: "other" }),
      named(3, "axbx!\n续"),
      named(4, "A_B%!\n续"),
    ]);
    await begin(store, OTHER, [named(5, "in/a_b%!\n续")]);
    await begin(store, { ...KEY, tenant: "rival" }, [note(6)]);
    const filter = { tenant: "acme", sessions: ["two", "none", "one"], types: ["note"] };

    expect((await store.scan(filter)).map(({ session, seq }) => `${session} ${seq}`)).toEqual([
      ...["two 1", "one 1", "one 3", "one 4"],
    ]);
    expect(await store.scan({ ...filter, mentions: "a_b%!\n续" })).toEqual([
      { session: "one", seq: 1, type: "note", time: 1001, actor: "ada", facts: { path: "a_b%!\n续" } },
    ]);
    expect(await store.scan({ ...filter, types: [] })).toEqual([]);

    await database.run("UPDATE legato_records SET envelope = 'junk' WHERE seq = 3");
    expect(await refusal(store.scan(filter), "store-damaged")).toContain("audit verify");
  });
});
