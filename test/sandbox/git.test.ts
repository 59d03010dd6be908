import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { MARKER, shellOn, systemPath } from "./shell.ts";

function repository(files = {}) {
  const shell = shellOn({ "a.txt": "a\n", "legato.yaml": "mode: ask\n", ...files });
  const git = (...args: string[]) =>
    execFileSync("git", args, { cwd: shell.root, env: { PATH: systemPath, HOME: shell.home }, encoding: "utf8" });
  git("init", "-qb", "main");
  git("add", "a.txt");
  git("commit", "-qm", "first");
  return { ...shell, git };
}

const markedIn = ({ changes }) => changes.flatMap(({ path, protection }) => (protection ? path : []));

describeBubblewrap("git and Legato's settings", () => {
  test("git init, commit, config and checkout work, with the user's name and without hidden files", async () => {
    const gitconfig = `[user]\nname = "A \\"B\\" C"\nemail = user@example.com\n[http]\nextraHeader = ${MARKER}\n`;
    const shell = shellOn(
      { "a.txt": "a", ".env": MARKER, "notes.swp": "" },
      { home: { ".gitconfig": gitconfig, ".config/git/ignore": "*.swp" } },
    );
    for (const command of [
      "git init -qb main && git add -A && git commit -qm one",
      "git config user.name Local && git checkout -qb hooks/config && git commit -q --allow-empty -m two",
      "git remote add origin https://127.0.0.1/r.git && git clone -q . copy && git worktree add -q tree",
      "git -c protocol.file.allow=always submodule add -q file://$PWD/copy module",
    ]) {
      const { output, overlay } = await shell.run(command);
      expect([output, markedIn(overlay)]).toEqual(["[No output.]", []]);
    }
    expect(await shell.output("git log --format='%an %ae %s'; git ls-tree --name-only HEAD; git fsck")).toBe(
      'Local user@example.com two\nA "B" C user@example.com one\na.txt\n',
    );
    expect(await shell.output("git config --list")).not.toContain(MARKER);
  });

  test("a command that only reads leaves git's index alone", async () => {
    const shell = repository();
    fs.utimesSync(join(shell.root, "a.txt"), 1e9, 1e9);
    expect((await shell.run("git status --short; git diff")).changed).toEqual([]);
    expect((await shell.run("git status --short; touch b")).changed).toContain(".git/index");
  });

  test("a change that could run a program later is marked, for a person to approve", async () => {
    const shell = repository({
      ".husky/pre-commit": "true",
      "scripts/hook": "true",
      "old/config": "[core]\npager = x\n",
    });
    shell.git("config", "core.hooksPath", ".husky/_");
    fs.mkdirSync(join(shell.root, ".git/hooks"), { recursive: true });
    fs.symlinkSync("../../scripts/hook", join(shell.root, ".git/hooks/pre-push"));
    const before = shell.contents();
    for (const [command, named] of [
      ["echo x > .git/hooks/pre-commit", ".git/hooks/pre-commit"],
      ["rm .git/hooks/pre-push", ".git/hooks/pre-push"],
      ["echo x >> scripts/hook", "scripts/hook"],
      ["echo x >> .husky/pre-commit", ".husky/pre-commit"],
      ["git config core.fsmonitor x", ".git/config"],
      ["git config --unset core.hooksPath", ".git/config"],
      ["git remote add o 'ext::sh -c x'", ".git/config"],
      ["printf '[include]path=x' > .git/config.worktree", ".git/config.worktree"],
      ["mv .git/config c; ln -s ../c .git/config", ".git/config"],
      ["echo ../old > .git/commondir", ".git/commondir"],
      ["mkdir sub; echo 'gitdir: /elsewhere' > sub/.git", "sub/.git"],
      ["git init -q --bare b; git -C b config alias.x '!x'", "b/config"],
      ["mkdir old/refs old/objects; cp .git/HEAD old", "old/HEAD"],
      ["echo 'mode: auto' > legato.yaml", "legato.yaml"],
      ["mkdir .legato", ".legato"],
      ["echo {} > old/.mcp.json", "old/.mcp.json"],
    ]) {
      const { overlay } = await shell.execute("run_command", { command: `echo kept > other; ${command}` });
      expect(markedIn(overlay), command).toContain(named);
      expect(markedIn(overlay), command).not.toContain("other");
    }
    expect(shell.contents()).toEqual(before);
  });

  test("a settings file that is a symlink is held too, also against a direct command", async () => {
    const shell = shellOn({ "shared.json": "mine" });
    fs.symlinkSync("shared.json", join(shell.root, ".mcp.json"));
    const { overlay } = await shell.execute("run_command", { command: "echo x > .mcp.json" });
    expect(markedIn(overlay)).toEqual(["shared.json"]);
    await shell.run("echo x > .mcp.json; rm .mcp.json; echo x > .mcp.json", { direct: true });
    expect(shell.contents()).toEqual({ "shared.json": "mine", ".mcp.json.refused": "x\n" });
  });

  test("a direct command can commit, but cannot change hooks or settings, and those it creates are set aside", async () => {
    const shell = repository();
    const config = shell.read(".git/config");
    const output = await shell.output(
      `git commit -q --allow-empty -m two; echo x > .git/hooks/pre-commit; git config core.pager x; echo x > legato.yaml
       rm legato.yaml; node -e 'try { fs.renameSync(".git", "g") } catch {}'; echo {} > .mcp.json
       git init -q plain; git init -q hooked; echo x > hooked/.git/hooks/pre-commit`,
      { direct: true },
    );
    expect(shell.git("log", "--format=%s")).toBe("two\nfirst\n");
    expect([shell.read(".git/config"), shell.read("legato.yaml")]).toEqual([config, "mode: ask\n"]);
    expect([".git/hooks/pre-commit", ".mcp.json", "hooked/.git/hooks"].filter(shell.has)).toEqual([]);
    expect([".mcp.json.refused", "plain/.git/config"].map(shell.has)).toEqual([true, true]);
    expect(output).toMatch(/Renamed.*\.mcp\.json, hooked\/\.git\/hooks\./);
  });
});
