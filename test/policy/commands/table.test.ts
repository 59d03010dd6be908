import { execFileSync, spawnSync } from "node:child_process";
import { lstatSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { rgPath } from "@vscode/ripgrep";
import { expect, onTestFinished, test } from "vitest";
import { analyseCommand } from "../../../src/policy/commands/index.ts";
import { reading, writing } from "./table.ts";

const isReadOnly = (command: string) => analyseCommand(command).readOnly;

test("no writing command is classed read-only", () => {
  expect(new Set([...reading, ...writing]).size).toBeGreaterThanOrEqual(300);
  expect(writing.filter(isReadOnly)).toEqual([]);
});

test("at least 90% of the read-only commands are recognised", () => {
  const missed = reading.filter((command) => !isReadOnly(command));
  expect(missed.length / reading.length, missed.join("\n")).toBeLessThanOrEqual(0.1);
});

const lacking = ["bash", "git", "tar"].filter((name) => spawnSync(name, ["--version"]).error);
const advice = `Running the command table needs: sudo apt-get install ${lacking.join(" ")}`;
if (lacking.length > 0) process.stderr.write(`${advice}\n`);

test.skipIf(lacking.length > 0 && process.env.CI !== "true")(
  "the commands classed read-only leave a real folder unchanged",
  { timeout: 120_000 },
  () => {
    expect(lacking, advice).toEqual([]);
    const { root, run } = scratchFolder();
    const before = snapshot(root);
    // Only those that the label and the analysis agree on, so a mistake in one cannot run a destructive command.
    const commands = reading.filter(isReadOnly);
    let succeeded = 0;
    for (const command of commands) {
      if (run(command).status === 0) succeeded++;
      expect(snapshot(root), command).toEqual(before);
    }
    // The rest exit non-zero by design, as a search without a match does, or name a program that is not installed.
    expect(succeeded / commands.length).toBeGreaterThan(0.85);

    writeFileSync(join(root, "work/.git/refs/heads/other"), "");
    expect(snapshot(root)).not.toEqual(before);
  },
);

function scratchFolder() {
  const root = mkdtempSync(join(tmpdir(), "legato-commands-"));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const files = {
    "home/.profile": "",
    "home/.gitconfig": "[user]\nname = Test\nemail = test@example.com\n",
    "tmp/.keep": "",
    "work/a.txt": "alpha\nbeta\ngamma\n",
    "work/b.txt": "beta\ndelta\n",
    "work/my file.txt": "spaced\n",
    "work/data.csv": "name,count\na,1\nb,2\n",
    "work/package.json": '{"name":"fixture","version":"1.0.0","scripts":{"test":"true"}}',
    "work/src/main.ts": "// TODO\nexport function main() {}\n",
    "work/docs/guide.md": "# Guide\n",
  };
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  const PATH = [dirname(process.execPath), dirname(rgPath), "/usr/bin", "/bin"].join(":");
  const env = { PATH, HOME: join(root, "home"), TMPDIR: join(root, "tmp"), USER: "test", GIT_CONFIG_NOSYSTEM: "1" };
  const options = { cwd: join(root, "work"), env, stdio: "ignore", timeout: 20_000 } as const;
  const setUp = `tar cf files.tar src; git init -b main; git add .; git commit -m first; git tag v1
    git remote add origin ../nowhere; echo stashed >> b.txt; git stash; echo changed >> a.txt; echo new > new.txt`;
  execFileSync("bash", ["-ec", setUp], options);
  return { root, run: (command: string) => spawnSync("bash", ["-c", command], options) };
}

function snapshot(root: string) {
  const entries = readdirSync(root, { recursive: true, encoding: "utf8" }).map((path) => {
    const stat = lstatSync(join(root, path));
    if (!stat.isFile()) return [path, `${stat.mode}`];
    const bytes = readFileSync(join(root, path));
    // `git status` refreshes the timestamps cached in the index, so compare only what is staged.
    if (path.endsWith(".git/index")) return [path, stagedEntries(bytes)];
    return [path, `${stat.mode} ${stat.mtimeMs} ${bytes.toString("base64")}`];
  });
  return Object.fromEntries(entries);
}

/** In version 2 of the index, an entry is 40 bytes of cached stat data, an object id, flags and a padded name. */
function stagedEntries(index: Buffer): string {
  const entries = [];
  for (let left = index.readUInt32BE(8), at = 12; left > 0; left--) {
    const length = 62 + (index.readUInt16BE(at + 60) & 0xfff);
    entries.push(index.toString("hex", at + 40, at + length));
    at += (length + 8) & ~7;
  }
  return entries.join(" ");
}
