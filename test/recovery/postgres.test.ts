import { expect, it } from "vitest";
import { append } from "../support/harness.ts";
import { describePostgres } from "../support/postgres.ts";
import { atOnce, recoveryHarness } from "./support.ts";

const files = { "a.txt": "a\n", "b.txt": "b\n", "c.txt": "c\n" };

describePostgres("the command line with --database-url", (server) => {
  it("runs, crashes, resumes and rolls back, with nothing in the state folder", async () => {
    const database = ["--database-url", await server().createDatabase()];
    const first = atOnce(append("a.txt", "1\n") + append("b.txt", "2\n") + append("c.txt", "3\n"));
    const cli = await recoveryHarness([first, "Done."], { files });
    const before = cli.tree();
    const session = await cli.crash("after", "b.txt", database);
    expect((await cli.json("sessions", ...database)).value).toMatchObject([{ session, status: "unfinished" }]);

    expect((await cli.json("resume", session, ...database)).outcomes()).toEqual(["ok", "ok", "ok"]);
    expect(Object.keys(files).map(cli.read)).toEqual(["a\n1\n", "b\n2\n", "c\n3\n"]);
    expect((await cli.json("rollback", session, ...database)).value.calls).toEqual(["c1", "c2", "c3"]);
    expect(cli.tree()).toEqual(before);

    const collected = await cli.json("gc", "--retention", "0s", ...database);
    expect(collected.value).toMatchObject({ deleted: [session], storedBytes: 0 });
    // Node 22 and later keep compiled code there.
    expect(cli.home.list().filter((name) => !name.startsWith("compile-cache"))).toEqual([]);
  });

  it("stops writing when the server crashes mid-run, and resumes once it is back", async () => {
    const database = ["--database-url", await server().createDatabase()];
    const crashServer = {
      until: () =>
        cli.has("a.txt") &&
        server()
          .crash()
          .then(() => true),
    };
    const cli = await recoveryHarness([
      [append("a.txt", "1\n"), "Next\n", crashServer, append("b.txt", "2\n")],
      "Done.",
    ]);
    const { code, last, stderr } = await cli.run(database);
    expect([code, last().error.code]).toEqual([1, "store-unavailable"]);
    expect(stderr).not.toContain("dummy-password");
    expect(cli.list()).toEqual(["a.txt"]);

    await server().restart();
    expect((await cli.json("resume", last().session, ...database)).code).toBe(0);
    expect(cli.told(1)).toContain("c1 append_file a.txt: ok");
    expect(cli.read("a.txt")).toBe("1\n");
  });
});
