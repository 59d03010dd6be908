import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { edit } from "../support/harness.ts";
import { noTmux, terminal } from "./tmux.ts";

const command = (text: string) => `<act:run_command>\n${text}\n</act:run_command>\n`;

describe.skipIf(noTmux)("in a real terminal", () => {
  describeBubblewrap("after an edit and a build", () => {
    test("a failed build is marked, and /diff and /undo sum up its output and git's records", async () => {
      const build = "mkdir dist; seq 6400 > dist/out.js; git add -A; exit 2";
      const t = await terminal(
        [edit("a.txt", "draft", "final") + command(build), command("grep no a.txt"), "All done."],
        {
          files: { "a.txt": "draft\n", ".gitignore": "dist\n" },
        },
      );
      execFileSync("git", ["init", "-q"], { cwd: t.root, env: { PATH: process.env.PATH } });
      await t.send(`legato ${t.model} --mode auto --flow text`);
      await t.idle();
      await t.send("Build it");
      expect(await t.idle("All done")).toMatch(
        /✗ run_command[\s\S]*exit code 2\n +- run_command grep no a\.txt · exit code 1/,
      );

      await t.send("/diff");
      await t.idle("\\+final\\s+Summed up: 2 paths that git ignores \\(dist/\\), and \\d+ paths in");
      await t.send("/undo");
      expect(await t.see("Put 3 paths back")).not.toContain("6399");
      await t.answer("y");
      await t.idle("Undid");
      await t.send("/diff");
      await t.idle("has changed no file");
    });

    test("going back past a commit says first that the commit stays", async () => {
      const commit = "git add -A && git -c user.name=A -c user.email=a@example.com commit -qm Final";
      const replies = [edit("a.txt", "draft", "final"), "Edited.", command(commit), "Committed."];
      const t = await terminal(replies, { files: { "a.txt": "draft\n" } });
      execFileSync("git", ["init", "-q"], { cwd: t.root, env: { PATH: process.env.PATH } });
      await t.send(`legato ${t.model} --mode auto --flow text Edit it`);
      await t.idle("Edited");
      await t.send("Commit it");
      await t.idle("Committed");
      await t.send("/rewind");
      await t.see(/Commit it +committed since\n.*Edit it +1 path changed and committed since/);
      await t.keys("1");
      await t.see(/commit made since then stays\. `git reset` removes it\.\s+Go back all the same/);
      await t.keys("n");
      await t.idle("removes it");
      await t.send("/rewind");
      await t.answer("2");
      await t.see("Restore what?");
      await t.keys("1");
      expect(await t.see(/`git reset` removes it\.\s+Put 1 path back/)).not.toMatch(/were\s+restored/);
    });
  });
});
