import { createHash } from "node:crypto";
import { readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { append } from "../support/harness.ts";
import { recoveryHarness } from "./support.ts";

/** A finished session that appended to two files. */
async function afterOneSession(firstText = "a\n") {
  const replies = [`${append("a.txt", "1\n")}${append("b.txt", "2\n")}Done.`, "Hello."];
  const cli = await recoveryHarness(replies, { files: { "a.txt": firstText, "b.txt": "b\n" } });
  const session = await cli.complete();
  const tree = cli.tree();
  async function expectRefusal(args: string[], cause: RegExp) {
    const { code, stderr } = await cli.legato(args);
    expect(code, stderr).toBe(1);
    expect(stderr).toMatch(/^legato: .+\n$/);
    expect(stderr).toMatch(cause);
    expect(cli.tree()).toEqual(tree);
  }
  return { cli, session, expectRefusal };
}

describe("a damaged store", () => {
  it("an altered record stops its session, whose other records stay readable, and no other", async () => {
    const { cli, session, expectRefusal } = await afterOneSession();
    await cli.sql(`UPDATE legato_records SET envelope = replace(envelope, '"allow"', '"deny"')
      WHERE seq = (SELECT min(seq) FROM legato_records WHERE type = 'call.decided')`);
    await expectRefusal(["resume", session], /record \d+.*altered/);
    await expectRefusal(["rollback", session], /record \d+.*altered/);

    const shown = await cli.json("sessions", session);
    expect(shown.code).toBe(1);
    expect(shown.value).toMatchObject({
      status: "damaged",
      calls: [{ outcome: "ok" }, { outcome: "ok" }],
      problems: [{ part: "record", fault: "altered" }],
    });
    expect((await cli.run()).last()).toMatchObject({ status: "done", text: "Hello." });
  });

  it("a missing snapshot is named and stops the whole rollback, but not one that does not need it", async () => {
    const { cli, session, expectRefusal } = await afterOneSession();
    await cli.sql(`DELETE FROM legato_contents WHERE hash = '${createHash("sha256").update("a\n").digest("hex")}'`);
    await expectRefusal(["rollback", session], /snapshot of a\.txt is missing/);
    expect((await cli.json("sessions", session)).value.problems).toMatchObject([{ part: "blob", fault: "missing" }]);
    expect((await cli.json("rollback", session, "--to", "c1")).code).toBe(0);
    expect([cli.read("a.txt"), cli.read("b.txt")]).toEqual(["a\n1\n", "b\n"]);
  });

  it("a large snapshot that has lost a piece is named, and is not restored in part", async () => {
    const { cli, session, expectRefusal } = await afterOneSession("a\n".repeat(20_000));
    await cli.sql("DELETE FROM legato_pieces WHERE length(bytes) = (SELECT max(length(bytes)) FROM legato_pieces)");
    await expectRefusal(["rollback", session], /snapshot of a\.txt is missing/);
  });

  it.each([
    ["cut short", (path: string) => truncateSync(path, statSync(path).size - 4096)],
    ["emptied", (path: string) => truncateSync(path, 0)],
    ["overwritten", (path: string) => writeFileSync(path, "not a database\n".repeat(500))],
  ])("a database that was %s is reported, and never recreated", async (_how, damage) => {
    const { cli, session, expectRefusal } = await afterOneSession();
    damage(cli.database);
    const damaged = readFileSync(cli.database);
    await expectRefusal(["rollback", session], /legato\.db/);
    await expectRefusal(["run", ...cli.model, "Hello?"], /legato\.db/);
    expect(readFileSync(cli.database).equals(damaged)).toBe(true);
    expect(cli.provider.requests).toHaveLength(1);
  });

  it("a newer format is refused untouched", async () => {
    const { cli, session, expectRefusal } = await afterOneSession();
    await cli.sql("UPDATE legato_store SET format = 999");
    const newer = readFileSync(cli.database);
    await expectRefusal(["resume", session], /999.*upgrade/i);
    await expectRefusal(["gc", "--retention", "0s"], /999.*upgrade/i);
    expect(readFileSync(cli.database).equals(newer)).toBe(true);
  });
});
