import { expect, it } from "vitest";
import { createRuntime, type Store } from "../../src/index.ts";
import { harness, write } from "../support/harness.ts";
import { type Database, onBothStores } from "./harness.ts";

const KEY = { tenant: "default", session: "long" };
const FILES = 100;

/** A session of some 400 records, with a checkpoint. The model then says whatever the prompt does. */
async function longSession(database: Database) {
  const first = Array.from({ length: FILES }, (_, n) => write(`${n}.txt`, `${n} ${"lorem ".repeat(500)}\n`)).join("");
  const replies: string[] = [first];
  const made = await harness(() => replies.shift() ?? "Done.", {
    store: database.open(),
    provider: { chunkSize: 100_000, countTokens: () => 1 },
  });
  await made.run("Write them, Ada.", { session: KEY.session });
  // One run of this size leaves none, and the next does.
  expect(await database.all("SELECT part FROM legato_checkpoints")).toEqual([]);
  await made.run("Thanks.", { session: KEY.session });

  /** Continues the session, and says how many of its earlier records that read. */
  async function goOn(store: Store, ...said: string[]) {
    const { seq = 0 } = (await store.findSession(KEY)) ?? {};
    const read = new Set<number>();
    const counting: Store = {
      ...store,
      async *readPages(...given) {
        for await (const records of store.readPages?.(...given) ?? []) {
          for (const record of records) if (record.seq <= seq) read.add(record.seq);
          yield records;
        }
      },
    };
    replies.push(...said);
    const runtime = createRuntime({ ...made.options, store: counting });
    const { status } = await runtime.run("Go on.", { session: KEY.session }).result.finally(() => runtime.close());
    expect(status).toBe("done");
    expect(made.provider.requests.at(-1)?.raw).toContain(`${FILES - 1} lorem`);
    return { read: read.size, of: seq };
  }
  const saved = () =>
    database.all<{ part: number; seq: number }>("SELECT part, seq FROM legato_checkpoints ORDER BY part");
  return { ...made, goOn, saved };
}

onBothStores("checkpoints", (fresh) => {
  it("reads only what is new in a session, in the same process and in another, and can still undo its first call", async () => {
    const database = await fresh();
    const { store, runtime, goOn, saved, list } = await longSession(database);
    const checkpoint = await saved();
    expect(checkpoint.length).toBeGreaterThan(1);
    expect((await goOn(store, write("a.txt", "a"))).read).toBe(1);
    const elsewhere = await goOn(database.open(), write("b.txt", "b"));
    expect(elsewhere.read).toBe(elsewhere.of - (checkpoint[0]?.seq ?? 0) + 1);
    // The first process takes up what the other has added.
    const back = await goOn(store);
    expect(back.read).toBe(back.of - elsewhere.of + 1);
    expect(await saved()).toEqual(checkpoint);

    expect((await runtime.rollback(KEY.session)).calls).toHaveLength(FILES + 2);
    expect(list()).toEqual([]);
    expect((await store.inspect(KEY)).problems).toEqual([]);
  });

  it("folds the journal afresh, and replaces the checkpoint, if that is damaged or stale in any way", async () => {
    const database = await fresh();
    const { goOn } = await longSession(database);
    for (const harm of [
      "UPDATE legato_checkpoints SET bytes = (SELECT bytes FROM legato_checkpoints WHERE part = 0) WHERE part = 1",
      "DELETE FROM legato_checkpoints WHERE part = (SELECT max(part) FROM legato_checkpoints)",
      "UPDATE legato_checkpoints SET seq = seq - 1",
      "UPDATE legato_checkpoints SET version = 'another'",
    ]) {
      await database.run(harm);
      const { read, of } = await goOn(database.open());
      expect(read, harm).toBe(of);
    }
    expect((await goOn(database.open())).read).toBe(1);
  });

  it("never takes one session's state for that of a later session with its name", async () => {
    const database = await fresh();
    const old = await longSession(database);
    const other = database.open();
    await other.deleteSession(KEY);
    expect(await old.saved()).toEqual([]);

    const ticks = Array.from({ length: 2 * FILES }, (_, n) => write(`new/${n}.txt`, "new")).join("");
    const later = await harness([ticks, "Done."], {
      store: other,
      workspace: old.root,
      provider: { chunkSize: 100_000 },
    });
    await later.run("Write others, Bob.", { session: KEY.session });
    await old.run("Go on.", { session: KEY.session });
    expect(old.provider.requests.at(-1)?.raw).toContain("Bob");
    expect(old.provider.requests.at(-1)?.raw).not.toContain("Ada");
  });

  it("counts a checkpoint in the store's size, and removes it with the session's content", async () => {
    const database = await fresh();
    const { store, runtime, saved } = await longSession(database);
    const [{ bytes } = { bytes: 0 }] = await database.all<{ bytes: number }>(
      "SELECT sum(length(bytes)) AS bytes FROM legato_checkpoints",
    );
    const before = await store.size(KEY.tenant);
    const erased = await store.erase({
      ...KEY,
      time: 1,
      actor: "ada",
      sessions: [{ ...KEY, facts: {} }],
      rewrite: true,
    });
    expect(before.storedBytes - (await store.size(KEY.tenant)).storedBytes).toBeGreaterThan(erased.bytes + bytes / 2);
    expect(await saved()).toEqual([]);
    expect(store.checkpoints?.memory.take(KEY)).toBeUndefined();
    await expect(runtime.rollback(KEY.session)).rejects.toMatchObject({ code: "session-erased" });
  });
});
