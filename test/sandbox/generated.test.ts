import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { cliHarness } from "../support/cli.ts";
import { harness, write } from "../support/harness.ts";
import { systemPath } from "./shell.ts";

const command = (text: string) => `<act:run_command>\n${text}\n</act:run_command>\n`;
const BUILD = "mkdir -p app/dist/deep; for n in $(seq 120); do echo bundled > app/dist/deep/$n.js; done";
const FILES = { ".gitignore": "dist/\n*.log\n", "dist/kept.js": "tracked\n", "a.txt": "a\n" };
const SUMMARY = /Summed up: 12[23] paths that git ignores \(app\/dist\/(, :odd\.log)?\)/;

function git(cwd: string, ...args: string[]) {
  execFileSync("git", args, { cwd, env: { PATH: systemPath } });
}

/** A repository that tracks one ignored file, and whose monitor leaves a mark if it is ever run. */
async function repository(replies: string[]) {
  const h = await cliHarness([...replies, "Done."], { files: FILES });
  git(h.root, "init", "-q");
  git(h.root, "add", "-f", ".");
  git(h.root, "config", "core.fsmonitor", `touch ${h.home.path("ran")} #`);
  const run = async (...flags: string[]) => (await h.run(["--flow", "text", "--mode", "auto", ...flags])).last();
  return { ...h, run, printed: async (...args: string[]) => (await h.legato(args)).stdout };
}

describeBubblewrap("what a command generates", () => {
  const work = [
    write("notes.log", "mine\n"),
    command(`${BUILD}; echo x > :odd.log; echo rebuilt > dist/kept.js; echo more >> notes.log; echo x > .git/mark`),
  ];

  test("show and rollback sum up ignored paths and git's records, but not tracked files or the model's own", async () => {
    const h = await repository(work);
    const { session } = await h.run();
    const preview = await h.printed("rollback", session, "--dry-run");
    expect(preview).toMatch(/-rebuilt\n\+tracked/);
    expect(preview).toContain("-mine\n-more");
    expect(preview).toMatch(SUMMARY);
    const reports = [await h.printed("show", session, "--diff"), await h.printed("show", session, "--html", "-")];
    for (const report of reports) expect(report).toMatch(/\+rebuilt[\s\S]*Summed up: 124 paths[\s\S]*\d paths? in git/);
    const done = await h.printed("rollback", session);
    expect(done).toMatch(SUMMARY);
    for (const text of [preview, ...reports, done]) expect(text).not.toMatch(/7\.js|\+bundled|create \.git/);
    expect([h.has("app"), h.home.has("ran")]).toEqual([false, false]);

    await h.printed("rollback", session, "--undo");
    expect(h.read("app/dist/deep/120.js")).toBe("bundled\n");
  });

  test("a dry run's review does the same, and accepting it still applies everything", async () => {
    const h = await repository(work);
    const { session, staged } = await h.run("--dry-run");
    expect(staged.diff).toMatch(SUMMARY);
    expect(staged.diff).toMatch(/\+rebuilt/);
    expect(staged.diff).not.toContain("bundled");
    await h.printed("accept", session);
    expect(h.read("app/dist/deep/120.js")).toBe("bundled\n");
  });

  test("an ignored file that someone has changed since is shown before it is overwritten", async () => {
    const h = await repository([command(BUILD)]);
    const { session } = await h.run();
    h.put("app/dist/deep/7.js", "by hand\n");
    expect(await h.printed("rollback", session, "--dry-run")).toContain("-by hand");
  });

  test("outside a repository, only installed packages are summed up", async () => {
    const h = await cliHarness([command("mkdir node_modules dist; echo a > node_modules/a; echo b > dist/b"), "Done."]);
    const { session } = (await h.run(["--flow", "text", "--mode", "auto"])).last();
    const { diff } = JSON.parse((await h.legato(["show", session, "--call", "c1", "--json"])).stdout);
    expect(diff.map(({ path }: { path: string }) => path)).toEqual(["dist/b"]);
  });

  test("a file that was only touched is in no diff, and a rollback keeps a later edit to it", async () => {
    const h = await repository([command("touch a.txt; echo b > b.txt")]);
    const { session } = await h.run();
    expect(await h.printed("show", session, "--diff")).not.toContain("change a.txt");
    h.put("a.txt", "edited\n");
    expect((await h.legato(["rollback", session])).code).toBe(0);
    expect([h.read("a.txt"), h.has("b.txt")]).toEqual(["edited\n", false]);
  });

  test("an approval shows protected changes first and ignored ones too, and sums up only git's records", async () => {
    const previews: string[] = [];
    const h = await harness(
      [command("echo log > a.log; echo x > .git/mark; echo hook > .git/hooks/pre-commit"), "Done."],
      {
        files: FILES,
        flow: "text",
        policy: { mode: "auto" },
        onApproval: ({ preview }) => {
          previews.push(preview);
          return { decision: "allow" };
        },
      },
    );
    git(h.root, "init", "-q");
    await h.run();
    expect(previews.at(-1)).toMatch(
      /^create \.git\/hooks\/pre-commit[\s\S]*\+hook[\s\S]*\+log\nSummed up: 1 path in git/,
    );
  });
});
