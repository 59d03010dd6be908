import { describe, expect, it } from "vitest";
import { legato, read, recorder } from "../replay/support.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { append, edit, write } from "../support/harness.ts";
import { command, format, lint, project, steps } from "./support.ts";

const done = "Done.";
const formatted = (replies, { files = {}, ...more } = {}) =>
  recorder(replies, { formatters: [format], files: { ...project, ...files }, ...more });

function anywhere(sandbox: "auto" | "none") {
  const policy = { mode: "edit", sandbox };

  it("rewrite the changed files, show in blame and show, and roll back with the call", async () => {
    const files = { "a.txt": "x = 1\n", "other.txt": "'kept'\n" };
    const h = await formatted([edit("a.txt", "1", "'one'") + done], { files, policy });
    const run = await h.run();
    expect([run.rounds, h.read("a.txt"), h.read("other.txt")]).toEqual([1, 'x = "one"\n', "'kept'\n"]);
    expect(run.calls[1]).toMatchObject({ tool: "project:format", target: "bash format.sh a.txt", changed: ["a.txt"] });

    const shown = await legato(["show", run.session], h.home.root);
    expect(shown.stdout).toMatch(/c2 project:format.*\+x = "one"/s);
    expect(shown.stdout).not.toContain("Outside calls");
    const blamed = await legato(["blame", `${h.path("a.txt")}:1`, "-C", h.root, "--json"], h.home.root);
    expect(blamed.json().author).toMatchObject({ run: 1, call: { tool: "project:format", parent: "c1" } });

    expect(await h.runtime.rollback(run.session)).toMatchObject({ status: "done", conflicts: [] });
    expect(h.read("a.txt")).toBe("x = 1\n");
    await h.expectToReplay(run.session);
  });

  it("get awkward names as they are", async () => {
    const names = ["a b.txt", "it's.txt", '"q".txt', "-n.txt", "$(touch made).txt", "$&.txt", "[id].txt", "é.txt"];
    const writes = names.map((path) => ({ call: "write_file", args: { path, content: "'x'\n" } }));
    const h = await formatted([writes, done], { policy, flow: "native" });
    expect((await h.run()).status).toBe("done");
    expect(names.map(h.read)).toEqual(names.map(() => '"x"\n'));
    expect(h.has("made")).toBe(false);
  });

  it("cause no conflict on the next write or edit, however many follow", async () => {
    const h = await formatted(
      [
        write("a.txt", "a = 'a'\nb = 'b'\n") + write("b.txt", "'b'\n"),
        append("a.txt", "c = 'c'\n") + edit("a.txt", "a = 'a'", "a = 'A'") + write("b.txt", "'B'\n"),
        edit("a.txt", "b = 'b'", "b = 'B'") + edit("a.txt", "c = 'c'", "c = 'C'") + done,
      ],
      { policy },
    );
    const run = await h.run();
    expect(new Set(run.outcomes)).toEqual(new Set(["ok"]));
    expect([h.read("a.txt"), h.read("b.txt")]).toEqual(['a = "A"\nb = "B"\nc = "C"\n', '"B"\n']);
  });
}

describe("formatters with no overlay", () => anywhere("none"));

describeBubblewrap("formatters", () => {
  anywhere("auto");

  it("run in order, before the checks, and both count as what the model wrote", async () => {
    const formatters = [format, { path: "*.txt", run: "sed -i s/BAD/fine/ {files} && true" }];
    const h = await formatted([write("a.txt", "'BAD'\n"), write("a.txt", "'BAD' again\n") + done], {
      formatters,
      checks: [lint],
    });
    const round = ["write_file", "project:format", "project:format", "project:check"];
    expect(steps(await h.run())).toEqual([...round, ...round]);
    expect(h.read("a.txt")).toBe('"fine" again\n');
  });

  it("keep only their rewrites of the files that they were given", async () => {
    const formatters = [{ path: "*.txt", run: "touch cache; rm b.txt; bash format.sh other.txt a.txt; true" }];
    const files = { "other.txt": "'x'\n" };
    const h = await formatted([write("a.txt", "'a'\n") + write("b.txt", "b\n") + done], { formatters, files });
    await h.run();
    expect([h.read("a.txt"), h.has("b.txt"), h.read("other.txt"), h.has("cache")]).toEqual([
      '"a"\n',
      true,
      "'x'\n",
      false,
    ]);
  });

  it("take very many files in batches, with a newline in a name, and none that is gone", async () => {
    const name = "n".repeat(200);
    const make = `for i in $(seq 700); do echo "'x'" > ${name}$i.txt; done; echo "'x'" > $'new\\nline.txt'; rm gone.txt`;
    const h = await formatted([[command(make)], done], { policy: { mode: "auto" }, files: { "gone.txt": "" } });
    const run = await h.run();
    expect(steps(run)).toEqual(["run_command", ...Array(5).fill("project:format")]);
    expect(run.calls.slice(1).flatMap(({ changed }) => changed)).toHaveLength(701);
    expect(h.read("new\nline.txt")).toBe('"x"\n');
  });

  it("cause no conflict with a read that was on its way, and leave a later read in charge", async () => {
    const h = await formatted([
      [write("a.txt", "'a'\n"), read("a.txt")],
      write("a.txt", "'b'\n"),
      [read("a.txt")],
      edit("a.txt", "'b'", "'c'"),
      edit("a.txt", '"b"', '"c"') + done,
    ]);
    const own = steps(await h.run()).filter((step) => step !== "project:format");
    expect(own).toEqual(["write_file", "read_file", "write_file", "read_file", "edit_file failed", "edit_file"]);
  });

  it("let an edit follow a command's write", async () => {
    const h = await formatted([[command(`echo "'a'" > a.txt`)], edit("a.txt", "'a'", "'b'") + done], {
      policy: { mode: "auto" },
    });
    await h.run();
    expect(h.read("a.txt")).toBe('"b"\n');
  });

  it("do not hide a person's later edit", async () => {
    const h = await formatted([write("a.txt", "'a'\n") + done, write("a.txt", "b\n"), edit("a.txt", "'a'", "c"), done]);
    const { session } = await h.run();
    h.put("a.txt", '"a"\nby hand\n');
    expect(steps(await h.run("Again.", { session }))).toEqual(["write_file failed", "edit_file failed"]);
    expect(h.told(2)).toContain("+by hand");
    expect(h.read("a.txt")).toBe('"a"\nby hand\n');
  });

  it("tell the model of a failure, which does not fail the run", async () => {
    const formatters = [{ path: "*.txt", run: "grep -c good" }];
    const h = await formatted([write("a.txt", "a\n") + done, done], { formatters });
    expect(await h.run()).toMatchObject({ status: "done", rounds: 2 });
    expect(h.told(1)).toContain("formatter `grep -c good a.txt`");
  });

  it("stage their changes in a dry run", async () => {
    const h = await formatted([write("a.txt", "'a'\n") + done]);
    const run = await h.run("Go.", { dryRun: true });
    expect([h.has("a.txt"), run.staged.diff]).toEqual([false, expect.stringContaining('+"a"')]);
    await h.runtime.review(run.session);
    expect(h.read("a.txt")).toBe('"a"\n');
  });
});
