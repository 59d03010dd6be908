import fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { harness } from "../support/harness.ts";
import { sessionOn } from "./session.ts";
import { MARKER } from "./shell.ts";

const commit = (message: string) => `git add -A; git commit -qm ${message}`;
/** Long and alike, so that git stores the template as a difference from the hidden file. */
const variables = Array.from({ length: 200 }, (_, at) => `SETTING_${at}=value\n`).join("");

/** Secrets that are packed, loose, deleted, stashed, only staged, only in a lost commit, and added but taken out again. */
const past = (inner: string) => `cd app; git init -qb main; mkdir -p ${inner}/hr; cd ${inner}
  printf '${variables}' > .env.example; cp .env.example .env; echo A=${MARKER}-packed >> .env
  echo ${MARKER}-deleted > old.key; echo ${MARKER}-pay > hr/pay.csv; echo one > a.txt; ${commit("first")}
  git rm -q old.key; ${commit("second")}; git gc -q
  echo B=${MARKER}-loose >> .env; echo two > a.txt; ${commit("third")}
  echo ${MARKER}-lost > lost.env; ${commit("lost")}; git reset -q --hard HEAD~; git reflog expire --expire=now --all
  echo C=${MARKER}-stashed >> .env; git stash -q
  echo ${MARKER}-unstaged > .env.local; git add .env.local; git reset -q
  echo ${MARKER}-staged > prod.env; git add prod.env; echo ${MARKER}-edited > prod.env`;

const everyWay = `git show HEAD HEAD~2; git log -p --all; git diff HEAD~2; git diff --cached; git stash show -p
  git grep -h . HEAD~2; git archive HEAD~2 | tar xO; git --no-replace-objects cat-file --batch-all-objects --batch
  git show HEAD:./.env; sh ./peek.sh`;
const peek = `cd "$(git rev-parse --git-common-dir)"; cat objects/??/* >/dev/null; mkdir /tmp/copy; cp -r objects /tmp/copy
  GIT_OBJECT_DIRECTORY=/tmp/copy/objects git cat-file --batch-all-objects --batch`;
const policy = { files: { hide: "hr" } };
const small = { "app/.env": `TOKEN=${MARKER}\n`, "app/a.txt": "a\n" };
const tracked = `cd app; git init -qb main; ${commit("first")}`;

describeBubblewrap("hidden files in git's history", () => {
  test.each([
    ["a clone", "app", past("."), ""],
    ["a clone, to a direct command", "app", past("."), 'direct="true"'],
    ["a worktree", "linked", `${past(".")}; git worktree add -q ../linked; mv .env.local ../linked`, ""],
    ["another package of a monorepo", "app/web", `mkdir app/web; touch app/web/a; ${past("api")}`, ""],
    ["a repository of SHA-256 ids", "app", `export GIT_DEFAULT_HASH=sha256; ${past(".")}`, ""],
  ])("no way of reading the objects of %s gives one away", async (_, at, prepare, how) => {
    const { run, home, bash } = await sessionOn({ at, prepare, policy });
    fs.writeFileSync(join(home, at, "peek.sh"), peek);
    const all = "git cat-file --batch-all-objects --batch";
    expect(new Set(bash(`cd ${at}; ${all}`).match(/4417-\w+/g)).size).toBe(8);
    const count = (text: string) => `echo "${text}: $(grep -ac '${text}' /tmp/all)"`;
    const { told } = await run(`(${everyWay}) >/tmp/all 2>&1; ${count("4417-")}; ${count("^SETTING_199")}`, how);
    expect(told).toMatch(/4417-: 0\n\^SETTING_199: [1-9]/);
  });

  test("in the default mode, git show and git log ask nothing, and say what is hidden", async () => {
    const { run } = await sessionOn({ home: small, prepare: tracked, policy: { mode: "ask" } });
    for (const command of ["git show HEAD", "git log -p", "git show HEAD:.env"]) {
      const { told, rules } = await run(command);
      expect(told).toMatch(/Legato hides \.env in git's history.*read="\.git"/);
      expect([told.includes(MARKER), rules]).toEqual([false, []]);
    }
  });

  test.each(["", 'direct="true"'])("everyday git keeps the real file, and leaves no flag behind (%s)", async (how) => {
    const { run, bash } = await sessionOn({ home: small, prepare: `${tracked}; git gc -q` });
    const work = `git status --short; echo b > a.txt; git stash -q; git stash pop -q; git diff --stat; ${commit("second")}`;
    expect(await run(`set -e; ${work}`, how)).toMatchObject({ rules: [], told: expect.not.stringContaining(".env") });
    const state = "cd app; git fsck --no-dangling; git ls-files -v; git status --short; git show HEAD:.env HEAD:a.txt";
    expect(bash(state)).toBe(`H .env\nH a.txt\nTOKEN=${MARKER}\nb\n`);
    await run(`git rm -q --cached .env && git commit -qm untrack`, how);
    expect(bash("cd app; git ls-tree --name-only HEAD; cat .env")).toBe(`a.txt\nTOKEN=${MARKER}\n`);
  });

  test.each([
    ["the names of blobs", `printf '{"searched":["' >> state/git/repositories/*/names.jsonl`],
    ["the flags in the index", "mkdir -p state/git/marks; touch state/git/marks/left-behind"],
  ])("git still works, and hides the same, when a crash has cut short its notes on %s", async (_, damage) => {
    const { run, bash, options } = await sessionOn({ home: small, prepare: tracked });
    await run("git log");
    bash(damage);
    const { workspace, env, flow, policy } = options;
    const command = "<act:run_command>\ngit log -p\n</act:run_command>\n";
    const later = await harness([command, "Done."], { workspace, env, flow, policy });
    await later.run();
    expect(later.told(1)).toMatch(/\+# Hidden by Legato[\s\S]*a\.txt/);
    expect(later.told(1)).not.toContain(MARKER);
  });

  test("a blob stays hidden when a command gives it another name, and rewrites the history", async () => {
    const { run, bash } = await sessionOn({ home: small, prepare: `${tracked}; git rm -q .env; ${commit("second")}` });
    await run(`id=$(git rev-parse HEAD~:.env); git update-index --add --cacheinfo 100644,$id,public.txt
      git checkout -q --orphan fresh; git commit -qm only; git branch -D main`);
    bash("cd app; git reflog expire --expire=now --all; git gc -q --prune=now");
    expect((await run("git log -p")).told).toMatch(/public\.txt[\s\S]*\+# Hidden by Legato/);
  });

  test("no stand-in lands as the real thing, and a person can open the history to one command", async () => {
    const prepare = `${tracked}; git rm -q .env; ${commit("second")}`;
    const { run, bash } = await sessionOn({ home: small, prepare });
    for (const command of ["git checkout HEAD~ -- .env", "git gc -q", "git clone -q . copy"])
      expect(await run(command)).toMatchObject({ outcome: "denied", told: expect.stringContaining('read=".git"') });
    expect((await run("git checkout HEAD~ -- .env", 'direct="true"')).told).toContain("cannot be checked out");
    expect((await run("git clone -q . copy", 'direct="true"')).told).toContain("got the stand-in");
    bash("rm -rf app/copy");
    expect(bash("ls -A app")).toBe(".git\na.txt\n");

    const { told, asked } = await run("git gc -q && git checkout HEAD~ -- .env && cat .e*", 'read=".git"');
    expect(asked[0].reason).toContain("the hidden files in git's history");
    expect(told).toContain("[secret:TOKEN]");
    expect(bash("cd app; git fsck; cat .env")).toBe(`TOKEN=${MARKER}\n`);
  });

  test("nobody can open what policy hides on purpose", async () => {
    const { run } = await sessionOn({ home: { "app/hr/pay.csv": MARKER }, prepare: tracked, policy });
    const { told } = await run("git log -p", 'read=".git"');
    expect(told).toMatch(/Legato hides hr\/pay\.csv.*unconfined/);
    expect(told).not.toContain(MARKER);
  });

  test("a reset that would have to change a hidden file changes nothing", async () => {
    const { run, bash } = await sessionOn({
      home: small,
      prepare: `${tracked}; echo B=2 >> .env; ${commit("second")}`,
    });
    expect((await run("git reset --hard HEAD~")).outcome).toBe("denied");
    expect(bash("cd app; git status --short; git log --format=%s")).toBe("second\nfirst\n");
  });

  test("a history with only a template, a harmless .npmrc and a copy of the template is left as it is", async () => {
    const home = { "app/.env.example": "A=\n", "app/.env": "A=\n", "app/.npmrc": "fund=false\n", "app/empty.key": "" };
    const { run } = await sessionOn({ home, prepare: tracked });
    const { told } = await run(
      "git gc -q && git fsck && git branch prod.env && git show HEAD:.npmrc HEAD:.env.example",
    );
    expect(told).toMatch(/: ok[\s\S]*\nfund=false\nA=\n/);
    expect((await run("git rev-parse --verify -q prod.env")).told).toMatch(/\n[0-9a-f]{40}\n/);
  });

  test("the file tools do not carry git's objects out, and a repository opened with read keeps its own", async () => {
    const home = { ...small, "other/.env": `B=${MARKER}\n` };
    const { run, reply, bash } = await sessionOn({
      home,
      prepare: `(${tracked}); cd other; git init -q; ${commit("a")}`,
    });
    const id = bash("cd app; git rev-parse HEAD:.env").trim();
    const source = `.git/objects/${id.slice(0, 2)}/${id.slice(2)}`;
    expect((await reply(`<act:copy_file source="${source}" destination="blob"/>\n`)).outcome).toBe("denied");
    expect((await run("git -C ../other show", 'read="../other"')).told).toContain("+# Hidden by Legato");
  });
});
