import { randomBytes } from "node:crypto";
import { describe, expect, it } from "vitest";
import { append, temporaryFolder, write } from "../support/harness.ts";
import { recoveryHarness } from "./support.ts";

describe("legato sessions", () => {
  it("lists sessions newest first, by workspace, and one session's calls", async () => {
    const cli = await recoveryHarness([`${write("a.txt", "1\n")}Done.`, `${write("b.txt", "2\n")}Done.`]);
    const elsewhere = temporaryFolder();
    const done = await cli.complete(["-C", elsewhere.root]);
    const crashed = await cli.crash("after", "b.txt");

    expect((await cli.json("sessions")).value).toMatchObject([
      { session: crashed, status: "unfinished", workspace: cli.root, prompt: "Do the task." },
      { session: done, status: "done", workspace: elsewhere.root },
    ]);
    expect((await cli.json("sessions", "-C", elsewhere.root)).value).toMatchObject([{ session: done }]);
    expect((await cli.legato(["sessions", done])).stdout).toMatch(/c1 +write_file +ok +a\.txt/);
    expect((await cli.json("sessions", crashed)).value.calls).toMatchObject([{ call: "c1", outcome: "unsettled" }]);
    expect(await cli.legato(["resume", "nothing"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("legato sessions"),
    });
  });
});

describe("legato gc", () => {
  it("deletes the oldest sessions to fit a cap, and keeps a snapshot that a later one shares", async () => {
    const [large, shared] = [randomBytes(200_000).toString("hex"), "shared\n"];
    const replies = [`${append("large.txt", "1\n")}${append("a.txt", "1\n")}Done.`, `${append("b.txt", "2\n")}Done.`];
    const cli = await recoveryHarness(replies, { files: { "large.txt": large, "a.txt": shared, "b.txt": shared } });
    const [older, newer] = [await cli.complete(), await cli.complete()];

    expect((await cli.json("gc", "--retention", "0s", "--dry-run")).value.deleted).toEqual([older, newer]);
    expect((await cli.json("gc", "--retention", "soon")).code).toBe(2);
    expect((await cli.json("gc")).value).toMatchObject({ deleted: [], kept: 2 });

    const capped = (await cli.json("gc", "--max-size", "100KB")).value;
    expect(capped).toMatchObject({ deleted: [older], kept: 1 });
    expect(capped.storedBytes).toBeLessThan(100 * 1024);
    expect((await cli.json("rollback", newer)).code).toBe(0);
    expect([cli.read("a.txt"), cli.read("b.txt")]).toEqual([`${shared}1\n`, shared]);
  });
});
