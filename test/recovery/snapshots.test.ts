import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { statSync, truncateSync } from "node:fs";
import { text } from "node:stream/consumers";
import { describe, expect, it } from "vitest";
import { CLI } from "../support/cli.ts";
import { append, edit, write } from "../support/harness.ts";
import { recoveryHarness } from "./support.ts";

const KB = 1024;

describe("what snapshots cost and cover", () => {
  it("stores what changed, whatever the size of the workspace, and gc reclaims all of it", async () => {
    const edits = Array.from({ length: 100 }, (_, n) => edit("count.txt", `at ${n}.`, `at ${n + 1}.`));
    const reply = [...edits, write("last.txt", "end\n"), "Done."];

    async function crashAfterEdits(otherFiles: number, hugeFileBytes: number) {
      const cli = await recoveryHarness([reply], { files: { "count.txt": "at 0.\n", "huge.bin": "" } });
      for (let n = 0; n < otherFiles; n++) cli.put(`many/${n % 50}/${n}.txt`, `file ${n}\n`);
      truncateSync(cli.path("huge.bin"), hugeFileBytes);
      const session = await cli.crash("before", "last.txt");
      expect(cli.read("count.txt")).toBe("at 100.\n");
      expect(cli.temporaryFiles()).toHaveLength(1);
      const { storedBytes } = (await cli.json("gc")).value;
      expect(cli.temporaryFiles()).toEqual([]);
      return { cli, session, storedBytes };
    }
    const bare = await crashAfterEdits(0, 0);
    const { cli, session, storedBytes } = await crashAfterEdits(3000, 5 * KB ** 3);
    expect(Math.abs(storedBytes - bare.storedBytes)).toBeLessThan(5 * KB);
    expect(storedBytes).toBeLessThan(edits.length * 4 * KB);

    expect((await cli.json("rollback", session)).value.files).toEqual([{ path: "count.txt", action: "restore" }]);
    expect(cli.read("count.txt")).toBe("at 0.\n");
    expect((await cli.json("gc", "--retention", "0s")).value).toMatchObject({ deleted: [session], storedBytes: 0 });
  });

  it("refuses to delete a file that is too large to save", async () => {
    const cli = await recoveryHarness(['<act:delete_file path="huge.bin"/>\nGone.', "It is too large."]);
    cli.put("huge.bin", "");
    truncateSync(cli.path("huge.bin"), 5 * KB ** 3);
    expect((await cli.run()).outcomes()).toEqual(["failed"]);
    expect(statSync(cli.path("huge.bin")).size).toBe(5 * KB ** 3);
  });

  it("lists a shell command's change as not covered, to the user and to the model", async () => {
    const command = { call: "run_command", args: { command: "echo shell > b.txt" } };
    const cli = await recoveryHarness([[write("a.txt", "1\n"), command], "Done.", "I see."]);
    const session = await cli.complete(["--mode", "auto", "--sandbox", "none"]);
    const { code, stdout } = await cli.legato(["rollback", session]);
    expect(code).toBe(0);
    expect(stdout).toContain("c2 run_command echo shell > b.txt cannot be undone");
    expect(cli.list()).toEqual(["b.txt"]);
    await cli.complete(["-c"]);
    expect(cli.told(2)).toContain("could not be undone, and their effects stand: c2");
  });

  it("does not write when there is no room for the snapshot, and resumes once there is", async () => {
    const old = randomBytes(2 * KB * KB).toString("hex");
    const reply = `${append("small.txt", "1\n")}${write("big.txt", "new\n", ' overwrite="true"')}Done.`;
    const cli = await recoveryHarness([reply, "Done."], { files: { "big.txt": old } });
    // A limit on file size binds root too. It leaves room for the journal, but not for 4 MB more.
    const limited = ["-c", 'ulimit -f 2048 && exec "$@"', "sh", process.execPath, CLI];
    const child = spawn("/bin/sh", [...limited, "run", ...cli.model, "--mode", "edit", "Do the task."], {
      cwd: cli.root,
      env: { LEGATO_HOME: cli.home.root },
    });
    const [[code], stderr] = await Promise.all([once(child, "close"), text(child.stderr)]);
    expect(code).toBe(1);
    expect(stderr).toContain(cli.database);
    expect(cli.list()).toEqual(["big.txt", "small.txt"]);
    expect(cli.read("big.txt") === old).toBe(true);

    const [, session] = /legato resume (\w+)/.exec(stderr) ?? [];
    expect((await cli.json("resume", session)).code).toBe(0);
    expect([cli.read("small.txt"), cli.read("big.txt")]).toEqual(["1\n", "new\n"]);
    expect((await cli.json("rollback", session)).code).toBe(0);
    expect(cli.read("big.txt") === old).toBe(true);
  });
});
