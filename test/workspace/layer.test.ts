import fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { ToolError } from "../../src/core/errors.ts";
import type { JsonObject } from "../../src/core/json.ts";
import type { Boundaries } from "../../src/core/policy.ts";
import { grep } from "../../src/tools/search/search.ts";
import { type FileWorkspace, openWorkspace } from "../../src/workspace/index.ts";
import { openStagedWorkspace } from "../../src/workspace/layer/index.ts";
import { THOROUGH } from "../support/thorough.ts";
import { ToolDriver } from "../tools/driver.ts";
import { contentsOf, type Files, tempFolder } from "./folders.ts";
import { foreignDisk } from "./foreign-disk.ts";

type Call = [name: string, args: JsonObject];

function project(inRepository = false): string {
  const root = tempFolder({
    ".gitignore": "*.log\nout/\n",
    a: "one a\n",
    "a.log": "one log\n",
    "d.txt": "one beside\n",
    "d/a": "one two\n",
    "d/e/a": "two\n",
    "d/run": "one run\n",
    "out/a": "one built\n",
    "locked/a": "one locked\n",
    binary: "one\0two",
    ...(inRepository ? { ".git/info/exclude": "b\n" } : {}),
  });
  fs.chmodSync(join(root, "d/run"), 0o755);
  fs.chmodSync(join(root, "d/e"), 0o750);
  fs.chmodSync(join(root, "locked"), 0o555);
  fs.linkSync(join(root, "a"), join(root, "twin"));
  fs.symlinkSync("d", join(root, "link"));
  fs.symlinkSync("../a", join(root, "d/up"));
  return root;
}

/** Any write, even of a temporary file since removed, moves one of these times. */
function stampsOf(root: string) {
  const contents = contentsOf(root);
  const stamps = [".", ...Object.keys(contents)].map((path) => {
    const { mode, mtimeNs, ctimeNs } = fs.lstatSync(join(root, path), { bigint: true });
    return { path, mode, mtimeNs, ctimeNs };
  });
  return { contents, stamps };
}

const viewOf = (workspace: FileWorkspace) => workspace.capture(["."], new Map());

function resultOf(driver: ToolDriver, [name, args]: Call) {
  return driver.call(name, args).catch((error) => {
    if (error instanceof ToolError) return `${error.outcome}: ${error.message}`;
    throw error;
  });
}

const searches: Call[] = [
  ["grep", { pattern: "one" }],
  ["glob", { pattern: "**" }],
];

async function expectSameAsReal(calls: Call[], make: () => string, open = (root: string) => ({ root, options: {} })) {
  const [folder, copyFolder] = [make(), make()];
  const untouched = stampsOf(folder);
  const [here, there] = [open(folder), open(copyFolder)];
  const staged = openStagedWorkspace(here.root, here.options);
  const copy = openWorkspace(there.root, there.options);
  const [onStaged, onCopy] = [new ToolDriver(staged), new ToolDriver(copy)];
  for (const call of calls) {
    expect(await resultOf(onStaged, call), JSON.stringify(call)).toEqual(await resultOf(onCopy, call));
  }
  await staged.sync();
  expect(viewOf(staged)).toEqual(viewOf(copy));
  expect(stampsOf(folder)).toEqual(untouched);

  const real = openWorkspace(here.root, here.options);
  const pending = staged.pending();
  expect(new Set(pending.changes.map(({ path }) => path)).size).toBe(pending.changes.length);
  for (const { path, before } of pending.changes) expect(real.entry(path)).toEqual(before);
  await (await real.stage(pending, "ab12", "all")).commit();
  expect(viewOf(real)).toEqual(viewOf(copy));
  expect(contentsOf(folder)).toEqual(contentsOf(copyFolder));
}

function callsOn(paths: string[], searching: boolean): fc.Arbitrary<Call[]> {
  const path = fc.constantFrom(...paths);
  const content = fc.constantFrom("one\n", "two\n", "a\n", "!a.log\n", "e/\n", "");
  const overwrite = fc.constantFrom(true, true, false);
  const call = (names: string[], args: Record<string, fc.Arbitrary<unknown>>) =>
    fc.tuple(fc.constantFrom(...names), fc.record(args, { noNullPrototype: true })) as fc.Arbitrary<Call>;
  const any = fc.oneof(
    call(["write_file"], { path, content, overwrite }),
    call(["append_file"], { path, content }),
    call(["edit_file"], { path, old_text: fc.constant("one"), new_text: fc.constant("two") }),
    call(["delete_file"], { path }),
    call(["make_dir", "touch_file", "read_file", "list_dir"], { path }),
    { weight: 2, arbitrary: call(["move_file", "copy_file"], { source: path, destination: path, overwrite }) },
    { weight: searching ? 1 : 0, arbitrary: call(["grep"], { path, pattern: fc.constantFrom("one", "(") }) },
  );
  return fc.array(any, { minLength: 4, maxLength: 20, size: "max" });
}

function stagedOn(files: Files, options = {}) {
  const workspace = openStagedWorkspace(tempFolder(files), options);
  return { workspace, tools: new ToolDriver(workspace) };
}

describe("a staged workspace", { timeout: 120_000 }, () => {
  it("behaves as a real copy does, writes nothing, and its pending changes give that copy", async () => {
    const paths = ["a", "b", "twin", "a.log", "binary", ".gitignore", "link", "link/a", "out", "out/b", "locked/a"];
    const calls = callsOn([...paths, "d", "d/a", "d/e", "d/e/a", "d/up", "d/run", "d/.gitignore", "b/a"], true);
    await fc.assert(
      fc.asyncProperty(calls, fc.boolean(), (some, inRepository) =>
        expectSameAsReal([...some, ...searches], () => project(inRepository)),
      ),
      { seed: 6, numRuns: THOROUGH ? 40 : 12, endOnFailure: true },
    );
  });

  it("behaves as a real copy does on a volume that ignores case", async () => {
    await fc.assert(
      fc.asyncProperty(callsOn(["a", "A", "b", "B", "d", "D", "d/a", "D/A", "B/a"], false), (calls) =>
        expectSameAsReal(
          calls,
          () => tempFolder({ "work/a": "one\n", "work/d/a": "one two\n" }),
          (backing) => ({ root: "/work", options: { disk: foreignDisk("darwin", backing) } }),
        ),
      ),
      { seed: 6, numRuns: 25, endOnFailure: true },
    );
  });

  const write = (path: string, content = "one new\n"): Call => ["write_file", { path, content, overwrite: true }];
  const remove = (path: string): Call => ["delete_file", { path }];
  const move = (source: string, destination: string): Call => ["move_file", { source, destination }];

  it.each<[string, Call[]]>([
    ["a folder deleted and made again", [remove("d"), write("d/e/b"), ["list_dir", { path: "d" }]]],
    ["a folder and a file that trade places", [move("d", "b"), move("a", "d"), move("b", "a")]],
    ["a folder in a symlink's place", [remove("link"), write("link/b"), ["grep", { pattern: "one", path: "link" }]]],
    ["a hard link that is moved, then parted", [move("twin", "b"), write("a"), write("b")]],
    ["new files that are ignored", [write("b.log"), write("out/b"), write("b"), write("d-b"), write("d/b")]],
    ["a deleted ignore file", [remove(".gitignore")]],
    ["added ignore rules", [write("d/.gitignore", "e/\nrun\n"), ["glob", { pattern: "d/*" }]]],
    ["an exception to a rule", [["append_file", { path: ".gitignore", content: "!a.log\n" }]]],
  ])("shows %s as a real folder would", async (_what, calls) => {
    await expectSameAsReal([...calls, ...searches], () => project(true));
  });

  it("has only the net change pending, and knows a move", async () => {
    const { workspace, tools } = stagedOn({ a: "a\n", b: "b\n" });
    const calls = [write("new/c"), remove("new"), write("a"), write("a", "a\n"), move("b", "c"), move("c", "d")];
    for (const call of calls) await tools.call(...call);
    const { changes, blobs, movedFrom } = workspace.pending();
    expect(changes.map(({ path }) => path)).toEqual(["b", "d"]);
    expect([...blobs.values()].map(String)).toEqual(["b\n"]);
    expect(movedFrom).toEqual(new Map([["d", "b"]]));
  });

  it("keeps hidden files out of a search, and leaves no staged text behind", async () => {
    const { workspace, tools } = stagedOn({});
    for (const call of [write(".env"), write("long", "one\n".repeat(300))]) await tools.call(...call);
    const temporary = tempFolder();
    vi.stubEnv("TMPDIR", temporary);
    onTestFinished(() => void vi.unstubAllEnvs());
    tools.tools.unshift(grep(workspace, { hides: (path) => path === ".env" } as Boundaries));
    expect(await tools.output("grep", { pattern: "one" })).toMatch(/^long:1:one\n.*There are more/s);
    expect(fs.readdirSync(temporary)).toEqual([]);
  });

  it("refuses a change that would pass its capacity, and has room again after a deletion", async () => {
    const { workspace, tools } = stagedOn({ big: "x".repeat(2000) }, { capacity: { paths: 3, bytes: 1024 } });
    const text = "x".repeat(400);
    const full = /^failed: .*at most 3 changed paths and 1 KB/;
    for (let round = 0; round < 5; round++) await tools.call(...write("a", text + round));
    await tools.call(...write("b", text));
    for (const call of [write("c", text), remove("big"), write("d/e", "")]) {
      expect(await tools.outcome(...call)).toMatch(full);
    }
    for (const call of [remove("a"), write("c", text)]) await tools.call(...call);
    expect(workspace.pending().changes.map(({ path }) => path)).toEqual(["b", "c"]);
  });
});
