import { chmodSync, mkdirSync, rmSync, statSync, symlinkSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { append, edit, temporaryFolder, write } from "../support/harness.ts";
import { atOnce, recoveryHarness, treeOf, tripwire } from "./support.ts";

const remove = (path: string) => `<act:delete_file path="${path}"/>\n`;
const files = { "a.txt": "a\n", "b.txt": "b\n", "c.txt": "c\n" };
const appendToEach = `${append("a.txt", "1\n")}${append("b.txt", "2\n")}${append("c.txt", "3\n")}Done.`;

describe("legato rollback", () => {
  it("restores bytes, modes, symlinks and folders, leaves git's metadata alone, and can be taken back", async () => {
    const reply = [
      edit("run.sh", "old", "new"),
      append("link", "through the link\n"),
      ...["secret.bin", "dangling", "empty"].map(remove),
      write("empty", "a file where a folder was\n"),
      '<act:move_file source="src" destination="lib/moved"/>\n<act:make_dir path="new/deep"/>\nDone.',
    ];
    const binary = Uint8Array.from([0, 255, 13, 10, 128]);
    const given = { "run.sh": "old\r\n", "secret.bin": binary, "src/x/y.txt": "y", "target.txt": "t\n" };
    const cli = await recoveryHarness([reply], { files: { ...given, ".git/HEAD": "ref: refs/heads/main\n" } });
    mkdirSync(cli.path("empty"), 0o700);
    for (const [path, mode] of Object.entries({ "run.sh": 0o755, "secret.bin": 0o600, "src/x": 0o750 })) {
      chmodSync(cli.path(path), mode);
    }
    symlinkSync("target.txt", cli.path("link"));
    symlinkSync("nowhere", cli.path("dangling"));
    const before = cli.tree();

    const session = await cli.complete();
    cli.put(".git/HEAD", "ref: refs/heads/other\n");
    const gitStamps = () => [".git", ".git/HEAD"].map((path) => statSync(cli.path(path), { bigint: true }).ctimeNs);
    const [after, stamps] = [cli.tree(), gitStamps()];

    expect((await cli.json("rollback", session)).value).toMatchObject({ status: "done", notUndone: [] });
    expect(cli.tree()).toEqual({ ...before, ".git/HEAD": after[".git/HEAD"] });
    expect((await cli.json("rollback", session, "--undo")).code).toBe(0);
    expect(cli.tree()).toEqual(after);
    expect(gitStamps()).toEqual(stamps);
  });

  it("previews with --dry-run, keeps the calls up to --to, and tells the model", async () => {
    const cli = await recoveryHarness([appendToEach, "I see."], { files });
    const session = await cli.complete();
    const after = cli.tree();
    const preview = await cli.legato(["rollback", session, "--to", "c1", "--dry-run"]);
    expect(preview.code).toBe(0);
    expect(preview.stdout).toMatch(/^-2$.*^restore b\.txt$.*Nothing was changed/ms);
    expect(preview.stdout).not.toContain("a.txt");
    expect(await cli.legato(["rollback", session, "--to", "c9"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("c1 to c3"),
    });
    expect(cli.tree()).toEqual(after);

    expect((await cli.json("rollback", session, "--to", "c1")).value.calls).toEqual(["c2", "c3"]);
    expect(Object.keys(files).map(cli.read)).toEqual(["a\n1\n", "b\n", "c\n"]);
    await cli.complete(["-c"]);
    expect(cli.told(1)).toMatch(/rolled this session back\. These calls were undone: c2(,| and) c3/);

    expect((await cli.json("rollback", session)).value.calls).toEqual(["c1"]);
    expect(Object.keys(files).map(cli.read)).toEqual(Object.values(files));
  });

  it("goes ahead with --preview only while things stand as that preview showed them", async () => {
    const cli = await recoveryHarness([appendToEach], { files });
    const session = await cli.complete();
    cli.put("b.txt", "mine\n");
    const shown = async () =>
      /--force --preview \w+/.exec((await cli.legato(["rollback", session])).stderr)[0].split(" ");
    const flags = await shown();
    cli.put("c.txt", "mine too\n");
    const edited = cli.tree();
    expect(await cli.legato(["rollback", session, ...flags])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("changed since that preview"),
    });
    expect(cli.tree()).toEqual(edited);
    expect((await cli.legato(["rollback", session, ...(await shown())])).code).toBe(0);
  });

  it("exits 1 if a rule of the project forbids it", async () => {
    const cli = await recoveryHarness([appendToEach], { files });
    const session = await cli.complete();
    cli.put("legato.yaml", "rules: [{ id: frozen, path: b.txt, decision: deny }]");
    const { code, stdout } = await cli.legato(["rollback", session]);
    expect([code, cli.read("a.txt")]).toEqual([1, "a\n1\n"]);
    expect(stdout).toContain("c2 append_file b.txt may not be undone (frozen)");
  });

  it("changes only what the agent changed", async () => {
    const reply = `${append("a.txt", "1\n")}${write("made/agent.txt", "2\n")}Done.`;
    const cli = await recoveryHarness([reply], { files: { ...files, ".gitignore": "", "data/rows": "rows" } });
    const session = await cli.complete();
    for (const path of ["b.txt", "new.txt", "made/user.txt"]) cli.put(path, "the user's\n");
    cli.put(".gitignore", "data/\n");
    const { "made/agent.txt": _made, "a.txt": appended, ...others } = cli.tree();

    expect((await cli.json("rollback", session)).code).toBe(0);
    expect(cli.tree()).toEqual({ ...others, "a.txt": appended.replace("a\n1\n", "a\n") });
  });

  it("stops at a conflict with a preview, and a forced rollback can be undone", async () => {
    const cli = await recoveryHarness([appendToEach], { files });
    const session = await cli.complete();
    cli.put("b.txt", "b\n2\nthe user's\n");
    const edited = cli.tree();

    const stopped = await cli.legato(["rollback", session]);
    expect(stopped.code).toBe(1);
    expect(stopped.stdout).toContain("-the user's");
    expect(stopped.stderr).toMatch(/b\.txt.*--force/);
    expect(cli.tree()).toEqual(edited);

    expect((await cli.json("rollback", session, "--force")).value).toMatchObject({ conflicts: ["b.txt"] });
    expect(Object.keys(files).map(cli.read)).toEqual(Object.values(files));
    expect((await cli.json("rollback", session, "--undo")).code).toBe(0);
    expect(cli.tree()).toEqual(edited);
  });

  it("sees a user's edit that lies between two of the agent's", async () => {
    const cli = await recoveryHarness([`${append("a.txt", "1\n")}Done.`, `${append("a.txt", "2\n")}Done.`], { files });
    const session = await cli.complete();
    cli.put("a.txt", "a\n1\nthe user's\n");
    await cli.complete(["-c"]);
    expect(await cli.json("rollback", session)).toMatchObject({ code: 1, value: { conflicts: ["a.txt"] } });
    expect(cli.read("a.txt")).toBe("a\n1\nthe user's\n2\n");
  });

  it("does not follow a folder that has become a link out of the workspace, even with --force", async () => {
    const cli = await recoveryHarness([`${append("dir/a.txt", "1\n")}Done.`], { files: { "dir/a.txt": "a\n" } });
    const session = await cli.complete();
    const outside = temporaryFolder({ "a.txt": "a\n1\n" });
    const before = treeOf(outside.root);
    rmSync(cli.path("dir"), { recursive: true });
    symlinkSync(outside.root, cli.path("dir"));
    expect((await cli.json("rollback", session, "--force")).value.conflicts).toContain("dir");
    expect(treeOf(outside.root)).toEqual(before);
    expect(cli.read("dir/a.txt")).toBe("a\n");
  });

  it.each(["rollback", "resume"])("is finished by `legato %s` after a SIGKILL midway", async (command) => {
    const cli = await recoveryHarness([appendToEach], { files });
    const before = cli.tree();
    const session = await cli.complete();
    await cli.legato(["rollback", session], { env: tripwire("SIGKILL", "before", "b.txt") });
    expect(Object.entries(files).filter(([path, text]) => cli.read(path) === text)).toHaveLength(1);
    expect(cli.temporaryFiles()).toHaveLength(2);

    const finishing = await cli.legato([command, session]);
    expect(finishing.code).toBe(0);
    expect(cli.tree()).toEqual(before);
    expect(finishing.stdout).not.toContain("nothing to roll back");
  });

  it("takes back one rollback only, when --undo is killed midway and given again", async () => {
    const cli = await recoveryHarness([appendToEach], { files });
    const session = await cli.complete();
    await cli.json("rollback", session, "--to", "c2");
    const between = cli.tree();
    await cli.json("rollback", session);
    const killed = await cli.legato(["rollback", session, "--undo"], { env: tripwire("SIGKILL", "before", "b.txt") });
    expect(killed.code).toBeNull();
    expect((await cli.json("rollback", session, "--undo")).code).toBe(0);
    expect(cli.tree()).toEqual(between);
  });

  it("undoes a crashed run's unrecorded write, and a resume then leaves its waiting calls alone", async () => {
    const cli = await recoveryHarness([atOnce(appendToEach), "I see."], { files });
    const before = cli.tree();
    const session = await cli.crash("after", "b.txt");
    expect((await cli.json("rollback", session)).value.calls).toEqual(["c1", "c2"]);
    expect((await cli.json("resume", session)).code).toBe(0);
    expect(cli.tree()).toEqual(before);
    expect(cli.told(1)).toMatch(/c2 .*: undone\nc3 .*: skipped/);
  });
});
