import fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { digest } from "../../src/core/digest.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { contentsOf, modeOf } from "../workspace/folders.ts";
import { eventually, markedSleep, shellOn } from "./shell.ts";

const project = { "a.txt": "a\n", "b.txt": "b\n", "src/one": "1", "src/two": "2", "src/deep/three": "3", "empty/": "" };
const undoOf = ({ changes, blobs }) => ({
  changes: changes.map(({ path, before, after }) => ({ path, before: after, after: before })).reverse(),
  blobs,
});

describeBubblewrap("commands as transactions", () => {
  test("a command's changes are returned and not applied, also after a non-zero exit", async () => {
    const shell = shellOn(project);
    const before = shell.contents();
    expect(await shell.sandbox.confinement()).toEqual({ confined: true, overlay: true });
    const result = await shell.execute("run_command", {
      command: "pwd; echo err > /dev/stderr; echo new > a.txt; exit 3",
    });
    expect(result).toMatchObject({ output: `${shell.root}\nerr\n[Exit code 3.]`, halts: true });
    expect(result.overlay.changes).toMatchObject([{ path: "a.txt", after: { hash: digest("new\n") } }]);
    expect(shell.contents()).toEqual(before);
  });

  test("a search that finds nothing is an ordinary result", async () => {
    expect(await shellOn(project).run("grep nothing a.txt")).toMatchObject({
      outcome: "ok",
      halts: false,
      changed: [],
    });
  });

  const scripts = [
    "echo more >> a.txt; rm b.txt; mkdir -p x/y; echo z > x/y/z",
    "mv src lib; mv a.txt empty/",
    "rm -rf src; mkdir -p src/deep; echo 1 > src/one",
    "rm -rf src; echo file > src",
    "rm -f a.txt; mkdir a.txt; echo in > a.txt/in",
    "rm -rf src; ln -s empty src; ln -s /nowhere dangling",
    "ln a.txt hard; printf x > $'odd \\n name'; printf y > src/说明",
    "mkdir shut; echo x > shut/x; chmod 555 shut; chmod +x b.txt",
  ];

  test("whatever a command does, committing its changes equals running it directly, and their reverse undoes it", async () => {
    const sequences = fc.array(fc.constantFrom(...scripts), { minLength: 1, maxLength: 3 });
    const property = fc.asyncProperty(sequences, async (sequence) => {
      const [staged, direct] = [shellOn(project), shellOn(project, { kind: "none" })];
      const before = staged.contents();
      const command = sequence.join("; ");
      const result = await staged.run(command);
      await direct.run(command);
      expect(staged.contents()).toEqual(direct.contents());
      await (await staged.workspace.stage(undoOf(result.overlay), "ab12", "undo")).commit();
      expect(staged.contents()).toEqual(before);
    });
    const alone = scripts.map((script) => [[script]]);
    await fc.assert(property, { seed: 4, numRuns: 14, examples: alone, endOnFailure: true });
  });

  test("files that end up as they were are left out, and so are sockets and FIFOs", async () => {
    const { changed } = await shellOn(project).run(": >> a.txt; cp -p b.txt t; mv t b.txt; mkfifo pipe; touch t; rm t");
    expect(changed).toEqual([]);
  });

  test("files keep the times that the command gave them, and touching one is a change", async () => {
    const shell = shellOn(project);
    const { changed } = await shell.run("touch -d 2001-01-01Z a.txt; echo new > b.txt; touch -d 2002-01-01Z b.txt");
    expect(changed).toEqual(["a.txt", "b.txt"]);
    const years = changed.map((path) => fs.statSync(join(shell.root, path)).mtime.getUTCFullYear());
    expect([years, shell.read("a.txt")]).toEqual([[2001, 2002], "a\n"]);
  });

  test.each([
    ["named in the command, whose error would be lost", `node -e 'try { fs.renameSync("src", "lib") } catch {}'`],
    ["named only in the error", `node -e 'fs["ren" + "ameSync"]("s" + "rc", "lib")'`],
    ["named nowhere", `node -e 'try { fs["ren" + "ameSync"]("s" + "rc", "lib") } catch (e) { console.log(e.code) }'`],
  ])("a folder can be renamed, once, when it is %s", async (_, command) => {
    const shell = shellOn({ ...project, "keep/.env": "secret" });
    const before = shell.contents();
    const { output, overlay } = await shell.run(`mkdir /tmp/once && echo ran >> log && ${command}`);
    expect([output, shell.read("log"), shell.read("lib/deep/three")]).toEqual(["[No output.]", "ran\n", "3"]);
    expect(overlay.changes.filter(({ path }) => !/^(src|lib|log)/.test(path))).toEqual([]);
    await (await shell.workspace.stage(undoOf(overlay), "ab12", "undo")).commit();
    expect(shell.contents()).toEqual(before);
  });

  test("a command that has used up a file in /tmp is not run again without it", async () => {
    const shell = shellOn(project);
    await shell.run("echo only > /tmp/copy");
    const output = await shell.output(`mv /tmp/copy .; node -e 'fs["ren" + "ameSync"]("s" + "rc", "lib")'`);
    expect([output, shell.read("copy")]).toEqual([expect.stringContaining("refused a rename"), "only\n"]);
  });

  test("a rename that the sandbox cannot make says so, and a job's server never hears a command twice", async () => {
    const shell = shellOn(project);
    await shell.run(markedSleep().command, { background: true });
    const output = await shell.output(`echo ran >> /tmp/log; node -e 'fs["ren" + "ameSync"]("s" + "rc", "lib")'`);
    expect(output).toMatch(/EXDEV[\s\S]*Legato's sandbox refused a rename/);
    expect(await shell.output("cat /tmp/log")).toBe("ran\n");
  });

  test("a change of mode is a change, and files keep the order of their ages", async () => {
    const shell = shellOn(project);
    const { changed } = await shell.run("chmod 700 src; chmod 755 a.txt; touch -d 2001-01-01 z; touch -d 2002-01-01 y");
    expect(changed).toEqual(["src", "z", "y", "a.txt"]);
    expect([modeOf(join(shell.root, "src")), modeOf(join(shell.root, "a.txt"))]).toEqual([0o700, 0o755]);
  });

  test("files and folders that nobody can read are recorded", async () => {
    const shell = shellOn(project);
    const { overlay } = await shell.execute("run_command", {
      command: "mkdir shut; echo x > shut/x; chmod 0 shut/x shut src",
    });
    expect(overlay.changes.map(({ path, after }) => [path, after.mode])).toEqual([
      ["shut", 0],
      ["src", 0],
      ["shut/x", 0],
    ]);
    expect(String(overlay.blobs.get(digest("x\n")))).toBe("x\n");
  });

  test("an edit that the user makes while the command runs is not overwritten", async () => {
    const shell = shellOn(project);
    const sleep = markedSleep();
    const running = shell.run(`echo mine >> a.txt; ${sleep.command} & until [ -e /tmp/go ]; do sleep 0.02; done`);
    await eventually(sleep.count).toBe(1);
    fs.writeFileSync(join(shell.root, "a.txt"), "the user's\n");
    await shell.run("touch /tmp/go");
    expect(await running).toMatchObject({
      outcome: "failed",
      output: expect.stringMatching(/Someone else changed a.txt/),
    });
    expect(shell.read("a.txt")).toBe("the user's\n");
  });

  test.each([
    ["too many entries", "touch f{1..30}", /20 entries/],
    ["too many bytes", "truncate -s 2M big", /1 MB/],
    ["a file too large to restore", "truncate -s 65M big", /big is over the limit of 64 MB/],
    ["a name that is not UTF-8", "touch $'\\xff'", /not UTF-8/],
  ])("%s: nothing is kept, and direct is the way out", async (_, command, cause) => {
    const shell = shellOn({}, { limits: { changedEntries: 20, changedBytes: 2 ** 20 } });
    const { outcome, output } = await shell.run(`${command}; echo printed`);
    expect([outcome, shell.contents()]).toEqual(["failed", {}]);
    expect(output).toMatch(cause);
    expect(output).toMatch(/Set direct.*\nprinted/);
  });

  test("a direct command says what it is, and writes at once", async () => {
    const shell = shellOn(project);
    const command = `node -e 'fs.renameSync("src", "lib")'`;
    const result = await shell.execute("run_command", { command, direct: true });
    expect([result.overlay, shell.read("lib/one")]).toEqual([undefined, "1"]);
    expect(result.output).toContain("rollback will not cover");

    const tool = shell.tool("run_command");
    const judged = async (args) => {
      const input = await tool.validate({ command, ...args });
      return [tool.effects(input)[0].direct, await tool.isContained(input, { session: "s", principal: {} })];
    };
    expect(await judged({})).toEqual([undefined, true]);
    expect(await judged({ direct: true })).toEqual([true, false]);
    expect(await judged({ background: true })).toEqual([true, false]);
  });

  test("a command can be shown changes that are not on disk", async () => {
    const shell = shellOn(project);
    const before = shell.contents();
    const stage = (command, pending) =>
      shell.sandbox.run({ command, session: "s", principal: {}, pending }, 60_000, new AbortController().signal);
    const look = "find . -printf '%p %y %m %l\\n' | sort; grep -r '' . | sort";
    for (const script of scripts) {
      const first = await stage(`${script}; ${look}`, undefined);
      expect((await stage(look, first.staged)).output).toBe(first.output);
    }
    expect(shell.contents()).toEqual(before);
  });

  test("npm installs a local package, and its program runs", async () => {
    const shell = shellOn({
      "package.json": '{ "name": "app", "version": "1.0.0" }',
      "vendor/greet/package.json": '{ "name": "greet", "version": "1.0.0", "bin": "cli.js" }',
      "vendor/greet/cli.js": '#!/usr/bin/env node\nconsole.log("hello");',
    });
    const install = await shell.run("npm install --install-links --no-audit --no-fund ./vendor/greet");
    expect(install.output).toContain("added 1 package");
    expect(install.changed).toEqual(expect.arrayContaining(["package-lock.json", "node_modules/greet/cli.js"]));
    expect(await shell.output("node_modules/.bin/greet")).toBe("hello\n");
    expect(Object.keys(contentsOf(shell.home)).filter((path) => path.startsWith(".npm"))).toEqual([]);
  });
});
