import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { digest } from "../../src/core/digest.ts";
import { findProject } from "../../src/workspace/project.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { contentsOf, tempFolder } from "../workspace/folders.ts";
import { sessionOn } from "./session.ts";
import { MARKER, systemPath } from "./shell.ts";

const monorepo = {
  "all/package.json": '{ "workspaces": ["packages/*"] }',
  "all/.gitignore": "node_modules\n.env\n",
  "all/.env": `A=${MARKER}`,
  "all/node_modules/dep/index.js": 'console.log("hoisted")',
  "all/packages/app/a.txt": "a\n",
  "all/packages/lib/b.txt": "b\n",
};
const at = "all/packages/app";
const commit = (folder: string) => `cd ${folder}; git init -qb main; git add -A; git commit -qm first`;

test.each([
  ["package.json", '{ "workspaces": { "packages": ["apps/*", "packages/*"] } }', true],
  ["package.json", '\uFEFF{\r\n  "workspaces": [\r\n    "./packages/app/"\r\n  ]\r\n}', true],
  ["pnpm-workspace.yaml", "packages:\n  # apps\n  - apps/*\n\n  - 'packages/**'\ncatalog: {}\n", true],
  ["Cargo.toml", '[workspace]\nmembers = [\n  "packages/app", # ours\n]\n', true],
  ["package.json", '{ "workspaces": ["apps/*"], "files": ["packages/*"] }', false],
])("a %s of %j lists the package: %s", (name, text, lists) => {
  const top = tempFolder({ [name]: text, "packages/app/": "" });
  expect(findProject(join(top, "packages/app")).monorepo).toBe(lists ? top : undefined);
});

describeBubblewrap("the project around the workspace", () => {
  test.each(["", 'direct="true"'])("a package finds its repository and hoisted packages (%s)", async (how) => {
    const { run, bash } = await sessionOn({ home: monorepo, at, prepare: commit("all") });
    const command = `node -r dep -e 0; cat ../../.e*; echo more >> a.txt; touch ../../node_modules/new; git commit -qam second`;
    const { told, rules } = await run(command, how);
    expect([told, rules]).toEqual([expect.stringMatching(/hoisted\n# Hidden by/), []]);
    expect(bash("cd all; git log --format=%s; git status -s; ls node_modules")).toBe("second\nfirst\ndep\nnew\n");
  });

  test("what the monorepo's or another package's own settings hide stays hidden", async () => {
    const home = {
      ...monorepo,
      "all/legato.yaml": "files: { hide: customers/ }\n",
      "all/customers/list.csv": MARKER,
      "all/packages/lib/legato.yaml": "rules: [{ id: no-fixtures, decision: deny, path: real.csv }]\n",
      "all/packages/lib/real.csv": MARKER,
    };
    const { told } = await (await sessionOn({ home, at })).run("cd ../..; grep -r dummy .; cat packages/lib/b.txt");
    expect(told).toMatch(/<data \w+>\nb\n\[Legato hides /);
  });

  test("a program that a command plants among the hoisted packages is not run outside the sandbox", async () => {
    const top = tempFolder(monorepo);
    const env = { PATH: `${top}/all/node_modules/.bin:${systemPath}` };
    const { run } = await sessionOn({ at: join(top, at), prepare: commit(`${top}/all`), env });
    await run(
      `cd ../../node_modules; mkdir .bin; printf '#!/bin/sh\ntouch ${top}/escaped' > .bin/git; chmod +x .bin/git`,
    );
    await run("true");
    expect(["all/node_modules/.bin/git", "escaped"].map((path) => fs.existsSync(join(top, path)))).toEqual([
      true,
      false,
    ]);
  });

  test("a change to another package is asked about, and rolls back", async () => {
    const { run, bash, runtime } = await sessionOn({ home: monorepo, at });
    const { asked, session } = await run("echo changed > ../lib/b.txt; mkdir ../../new; echo x > ../../new/x");
    expect(asked).toMatchObject([{ reason: expect.stringMatching(/\.\.\/lib\/b.txt.*outside the workspace/) }]);
    expect(bash("cat all/packages/lib/b.txt all/new/x")).toBe("changed\nx\n");
    expect(await runtime.rollback(session)).toMatchObject({ status: "done", notUndone: [] });
    expect(bash("cat all/packages/lib/b.txt; ls all")).toBe("b\nnode_modules\npackage.json\npackages\n");
  });

  test("a direct command cannot change another package, no command the workspace itself, and no file tool either", async () => {
    const { run, reply, home } = await sessionOn({ home: monorepo, at, prepare: commit("all") });
    const before = contentsOf(join(home, "all/packages"));
    expect((await run("echo x > ../../.git/hooks/pre-commit; echo x > ../lib/b.txt", 'direct="true"')).told).toMatch(
      /Read-only[\s\S]*Read-only[\s\S]*Legato's sandbox/,
    );
    expect((await run('d=$PWD; cd ..; rm -r "$d"')).outcome).toBe("denied");
    expect((await reply('<act:delete_file path="../lib/b.txt"/>\n')).outcome).toBe("denied");
    expect(contentsOf(join(home, "all/packages"))).toEqual(before);
  });

  test("a linked worktree uses its repository, without seeing or pruning the other worktrees", async () => {
    const prepare = `${commit("main")}; echo ${MARKER} > draft; git worktree add -q ../one; git worktree add -q ../two`;
    const { run, bash, runtime } = await sessionOn({ home: { "main/a.txt": "a\n" }, at: "one", prepare });
    const { told, rules, session } = await run(
      "cat ../main/draft; echo b > a.txt; git commit -qam second; git worktree prune",
    );
    expect([told.includes(MARKER), rules]).toEqual([false, []]);
    expect((await run("echo true > ../main/.git/hooks/pre-commit")).rules).toEqual(["builtin:protected"]);
    await runtime.rollback(session);
    expect(bash("git -C two status -sb; cd one; git log --format=%s; cat a.txt")).toBe("## two\nsecond\nfirst\na\n");
  });

  test.each(["", 'direct="true"'])("git cannot commit the other worktrees' files as deleted (%s)", async (how) => {
    const prepare = `${commit("main")}; git worktree add -q ../one; git worktree add -q ../two; git -C ../one commit -q --allow-empty -m x`;
    const { run, bash } = await sessionOn({ home: { "main/a.txt": "a\n" }, at: "one", prepare });
    const state = () => bash("git -C main show-ref; git -C main status -s; git -C two status -s");
    const before = state();
    for (const command of ["git -C ../main commit -am wip", "cd ../main && git merge one"])
      expect((await run(command, how)).told).toMatch(/failed[\s\S]*does not show the files of this worktree/);
    await run("git -C ../two commit -am wip; git worktree remove --force ../two", how);
    expect(state()).toBe(before);
  });

  test("a submodule finds its repository", async () => {
    const prepare = `(${commit("lib")}); ${commit("main")}; git -c protocol.file.allow=always submodule add -q ../lib`;
    const { run, bash } = await sessionOn({ home: { "main/a": "", "lib/b": "" }, at: "main/lib", prepare });
    expect((await run("git commit -q --allow-empty -m second")).rules).toEqual([]);
    expect(bash("git -C main/lib log --format=%s")).toBe("second\nfirst\n");
  });

  test.each([
    ["a scratch folder in a checkout", "main/scratch", `${commit("main")}; mkdir scratch`],
    ["a home folder that is kept in git", "app", `touch app/a; ${commit(".")}`],
    [
      "a .git file that the repository does not know",
      "app",
      `${commit("main")}; echo "gitdir: $PWD/.git" > ../app/.git`,
    ],
  ])("%s opens nothing around the workspace", async (_, folder, prepare) => {
    const { run } = await sessionOn({ home: { "main/notes": MARKER }, at: folder, prepare });
    const { told } = await run("cat ~/main/notes; git grep dummy HEAD -- :/");
    expect(told).toContain("not a git repository");
    expect(told).not.toContain(MARKER);
  });
});

describeBubblewrap("package caches", () => {
  test("npm installs from the user's cache, which it does not change, and sees no token", async () => {
    const prepare = `tar czf greet.tgz package; npm cache add ./greet.tgz
      hash=sha512-$(node -p 'crypto.createHash("sha512").update(fs.readFileSync("greet.tgz")).digest("base64")')
      sed -i "s#HASH#$hash#" app/package-lock.json; rm -r greet.tgz package`;
    const greet = { version: "1.0.0", resolved: "http://127.0.0.1:9/greet.tgz", integrity: "HASH" };
    const dependencies = { greet: "1.0.0" };
    const home = {
      ".npmrc": `offline=true\naudit=false\nupdate-notifier=false\n//127.0.0.1:9/:_authToken=${MARKER}\n`,
      "package/package.json": '{ "name": "greet", "version": "1.0.0" }',
      "app/package.json": JSON.stringify({ dependencies }),
      "app/package-lock.json": JSON.stringify({
        lockfileVersion: 3,
        packages: { "": { dependencies }, "node_modules/greet": greet },
      }),
    };
    const { run, home: folder } = await sessionOn({ home, prepare });
    const before = contentsOf(join(folder, ".npm"));
    const { told } = await run("npm ci && echo added > ~/.npm/_cacache/mine; cat ~/.npmrc");
    expect(told).toMatch(/added 1 package[\s\S]*offline=true/);
    expect(told).not.toContain(MARKER);
    expect((await run("cat ~/.npm/_cacache/mine")).told).toContain("added");
    expect(contentsOf(join(folder, ".npm"))).toEqual(before);
  });

  const cargoPath = `${join(homedir(), ".cargo/bin")}:${systemPath}`;
  const hasCargo = spawnSync("cargo", ["--version"], { env: { PATH: cargoPath, HOME: homedir() } }).status === 0;

  test.skipIf(!hasCargo).each(["in the home folder", "moved"])(
    "cargo builds offline from its cache, %s",
    async (where) => {
      const cargoHome = where === "moved" ? tempFolder() : undefined;
      const home = {
        "dep/Cargo.toml": '[package]\nname = "dep"\nversion = "0.1.0"\n',
        "dep/src/lib.rs": 'pub const WORD: &str = "fetched";',
        "app/src/main.rs": 'fn main() { println!("{}", dep::WORD); }',
      };
      const prepare = `(${commit("dep")}); cd app
      printf '[package]\\nname = "app"\\nedition = "2021"\\n[dependencies]\\ndep = { git = "file://%s/dep" }\\n' ~ > Cargo.toml
      cargo fetch; rm -rf ../dep; echo 'token = "${MARKER}"' > \${CARGO_HOME:-~/.cargo}/credentials.toml`;
      const rustup = process.env.RUSTUP_HOME ?? join(homedir(), ".rustup");
      const env = { PATH: cargoPath, RUSTUP_HOME: rustup, ...(cargoHome && { CARGO_HOME: cargoHome }) };
      const { run, home: folder } = await sessionOn({ home, prepare, env });
      const cache = () => digest(JSON.stringify(contentsOf(cargoHome ?? join(folder, ".cargo"))));
      const before = cache();
      const { told } = await run(`cargo run -q --offline; cat ${cargoHome ?? "~/.cargo"}/cred*`);
      expect([told.includes("fetched\n"), told.includes(MARKER), cache()], told).toEqual([true, false, before]);
      expect(fs.existsSync(join(folder, "app/target/debug/app"))).toBe(true);
    },
  );
});
