import { expect, it } from "vitest";
import { readHeads } from "../../src/audit/heads.ts";
import { verifyStore } from "../../src/audit/verify.ts";
import { digest } from "../../src/core/digest.ts";
import { begin, blobsOf, KEY, note, notes, OTHER, onBothStores, refusal } from "../store/harness.ts";
import { erased, exported } from "./harness.ts";

const RECORDS = [note(1), note(2, { blobs: blobsOf("snapshot") }), note(3, { content: undefined }), note(4)];
const at = (seq: number) => `WHERE session = 'one' AND seq = ${seq}`;
const RESTORE = `DELETE FROM legato_records; INSERT INTO legato_records SELECT * FROM legato_saved`;

onBothStores("verification", (fresh) => {
  it.each(["whole", "erased"])("names any one record that is changed, removed or moved (%s session)", async (kind) => {
    const database = await fresh();
    const store = database.open();
    await store.release(await begin(store, KEY, RECORDS));
    await begin(store, OTHER, [note(9)]);
    if (kind === "erased") await erased(store, "acme", { session: "one" }, false);
    await database.script("CREATE TABLE legato_saved AS SELECT * FROM legato_records");
    const rows = await database.all<{ seq: number; envelope: string; content: string | null }>(
      "SELECT seq, envelope, content FROM legato_records WHERE session = 'one' ORDER BY seq",
    );
    expect(rows).toHaveLength(kind === "erased" ? 5 : 4);

    for (const { seq, envelope, content } of rows) {
      const forged = envelope.replace(/"time":\d/, '"time":7');
      const changes = [
        ...["tenant = 'rival'", "session = 'two', seq = 50", "session = 'lost'", "seq = 99", "seq = -1"],
        ...["type = 'hidden'", `hash = '${digest("x")}'`, `envelope = '${forged}'`, "envelope = envelope || ' '"],
        ...[`envelope = '${forged}', hash = '${digest(forged)}'`, "content = ''"],
        `content = '${digest(JSON.stringify(note(9).content))}'`,
        ...(content === null ? [] : ["content = NULL"]),
        ...(seq === 5 ? [] : ["type = 'session.erased'"]),
        ...(database.kind === "sqlite" ? ["type", "session"].map((name) => `${name} = CAST(${name} AS BLOB)`) : []),
      ];
      const later = rows.filter((other) => other.seq > seq).map((other) => other.seq);
      const harms = [
        ...changes.map((change) => [`UPDATE legato_records SET ${change} ${at(seq)}`]),
        [`DELETE FROM legato_records ${at(seq)}`],
        ...later.map((other) =>
          [`77 ${at(seq)}`, `${seq} ${at(other)}`, `${other} ${at(77)}`].map(
            (to) => `UPDATE legato_records SET seq = ${to}`,
          ),
        ),
      ];
      for (const harm of harms) {
        for (const statement of harm) await database.run(statement);
        const { ok, problems } = await verifyStore(store, "acme", { session: "one" });
        expect(ok, harm[0]).toBe(false);
        // Without its tombstone, the session's first record is the first with something wrong.
        const spoilsTombstone = kind === "erased" && (seq === 5 || harm[1]?.endsWith("seq = 5"));
        if (!spoilsTombstone) expect(problems[0]?.seq, harm[0]).toBe(seq);
        for (const statement of RESTORE.split("; ")) await database.run(statement);
      }
    }
    expect(await verifyStore(store, "acme")).toMatchObject({ ok: true, sessions: 2, records: rows.length + 1 });
  });

  it("reports a record before the first, a lost use of a blob, a lost blob and a garbled head", async () => {
    const database = await fresh();
    const store = database.open();
    for (const session of ["a", "b", "c", "d"])
      await begin(store, { ...KEY, session }, [note(1, { blobs: blobsOf(session) })]);
    await database.script(`
      INSERT INTO legato_records SELECT tenant, session, 0, type, content, hash, envelope FROM legato_records WHERE session = 'a';
      DELETE FROM legato_blob_uses WHERE session = 'b';
      DELETE FROM legato_contents WHERE hash = '${digest("c")}';
      UPDATE legato_sessions SET head = NULL WHERE session = 'd'`);
    expect((await verifyStore(store, "acme")).problems.map(({ message }) => message)).toEqual([
      "record 0 is before the first",
      "the list of blobs of record 1 was altered",
      `blob ${digest("c")} of record 1 is missing`,
      expect.stringContaining("its head is garbled"),
    ]);
  });

  it("finds a rebuilt, truncated or deleted session only against its kept head, and accepts growth", async () => {
    const database = await fresh();
    const store = database.open();
    const key = (session: string) => ({ tenant: "acme", session });
    for (const session of ["deleted", "erased", "grown", "rebuilt", "truncated"])
      await store.release(await begin(store, key(session), notes(3)));
    const against = await readHeads(await exported(store, "acme", {}, { format: "csv", headsOnly: true }), "heads");

    for (const session of ["deleted", "rebuilt", "truncated"]) await store.deleteSession(key(session));
    await begin(store, key("rebuilt"), [note(1, { actor: "eve" }), note(2), note(3), note(4)]);
    await begin(store, key("truncated"), notes(2));
    await begin(store, key("new"), notes(1));
    await store.append(await store.acquire(key("grown")), 3, [note(4)]);
    await erased(store, "acme", { session: "erased" }, false);

    expect((await verifyStore(store, "acme")).ok).toBe(true);
    expect(await verifyStore(store, "acme", { against })).toMatchObject({
      ok: false,
      sessions: 5,
      anchored: 4,
      erased: [{ session: "erased", by: "dpo", reason: "ticket 412" }],
      problems: [
        { session: "rebuilt", fault: "rebuilt", seq: 3 },
        { session: "truncated", fault: "truncated", seq: 3 },
        { session: "deleted", fault: "deleted" },
      ],
    });
    expect((await verifyStore(store, "acme", { against, session: "grown" })).ok).toBe(true);
    expect((await verifyStore(store, "acme", { against, session: "deleted" })).problems).toHaveLength(1);
    await refusal(verifyStore(store, "acme", { against, session: "new" }), "usage");
    await refusal(verifyStore(store, "rival", { against }), "usage");
  });
});
