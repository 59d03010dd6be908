import fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { digest } from "../../src/core/digest.ts";
import type { Entry, FileChange } from "../../src/core/workspace.ts";
import { type Disk, realDisk } from "../../src/workspace/disk.ts";
import { openWorkspace } from "../../src/workspace/index.ts";
import { contentsOf, type Files, laterRefusal, modeOf, systemError, tempFolder } from "./folders.ts";

const blobs = new Map(["old", "new"].map((text) => [digest(text), Buffer.from(text)]));
const file = (text: string): Entry => ({ kind: "file", hash: digest(text), size: 3, mode: 0o644 });
const made = (path: string, after: Entry): FileChange => ({ path, before: null, after });

/** What an install leaves: folders first, then files. */
function install(files = 150): FileChange[] {
  return [
    made("deps", { kind: "folder", mode: 0o755 }),
    made("deps/locked", { kind: "folder", mode: 0o555 }),
    made("deps/link", { kind: "symlink", target: "locked/0" }),
    ...Array.from({ length: files }, (_, index) => ({
      ...made(`deps/locked/${index}`, file("new")),
      modifiedMs: 5000,
    })),
    made("lock", file("new")),
  ];
}

function setUp(files: Files = {}, overrides: Partial<Disk> = {}) {
  const root = tempFolder(files);
  const workspace = openWorkspace(root, { disk: { ...realDisk(), ...overrides } });
  return { root, workspace, stage: (changes = install()) => workspace.stage({ changes, blobs }, "ab12", "c1-1") };
}

test("a large new folder waits under one temporary name, and lands with its modes, links and times", async () => {
  const { root, workspace, stage } = setUp();
  const staged = await stage();
  expect(fs.readdirSync(root)).toHaveLength(2);
  expect(workspace.list(".")).toEqual([]);
  await staged.commit();
  expect(fs.readdirSync(root).sort()).toEqual(["deps", "lock"]);
  expect(install().map(({ path }) => workspace.entry(path))).toEqual(install().map(({ after }) => after));
  expect([modeOf(join(root, "deps/locked")), fs.statSync(join(root, "deps/link")).mtimeMs]).toEqual([0o555, 5000]);
});

test("it can take the place of a file", async () => {
  const { workspace, stage } = setUp({ deps: "old" });
  await (
    await stage(install().map((change) => (change.path === "deps" ? { ...change, before: file("old") } : change)))
  ).commit();
  expect(workspace.list("deps/locked")).toHaveLength(150);
});

test("discarding it leaves nothing", async () => {
  const { root, stage } = setUp();
  await (await stage()).discard();
  expect(contentsOf(root)).toEqual({});
});

test.each(["deps", "lock"])("if someone has made %s meanwhile, theirs stays and nothing else does", async (taken) => {
  const { root, stage } = setUp();
  const staged = await stage();
  fs.mkdirSync(join(root, taken));
  expect(await laterRefusal(() => staged.commit())).toContain(taken);
  expect(contentsOf(root)).toEqual({ [`${taken}/`]: "" });
});

test("a deposed writer cannot land a folder that its successor has begun to remove, and the next sweep finishes", async () => {
  const { root, workspace, stage } = setUp();
  const staged = await stage(install().slice(0, -1));
  const removeTree = async () => {
    throw systemError("EIO");
  };
  const successor = openWorkspace(root, { disk: { ...realDisk(), removeTree } });
  await laterRefusal(() => successor.sweep(["deps"], "ab12"));
  await laterRefusal(() => staged.commit());
  expect(workspace.list(".")).toEqual([]);
  await workspace.sweep(["deps"], "ab12");
  expect(contentsOf(root)).toEqual({});
});

test.each([true, false])(
  "thousands of paths are flushed at once, or else each in turn (at once: %s)",
  async (works) => {
    const flushed = new Set<string>();
    const { root, workspace, stage } = setUp(
      {},
      { fsync: async (path) => void flushed.add(path), syncfs: async (folders) => works && folders.includes(root) },
    );
    await (await stage(install(1000))).commit();
    await workspace.sync();
    expect(flushed.size).toBe(works ? 0 : 1004);
  },
);

test.runIf(process.platform === "linux")("only a local file system is flushed as a whole", async () => {
  const { syncfs } = realDisk();
  expect([await syncfs?.(["/dev/shm"]), await syncfs?.(["/dev/shm", "/proc"])]).toEqual([true, false]);
});

test("a folder that was swapped for a link after one examination is not trusted in the next", async () => {
  const { root, workspace } = setUp({ "a/x": "old" });
  const look = async () => {
    const found: unknown[] = [];
    await workspace.examineEach(["a/x"], (path) => found.push(workspace.entry(path)));
    return found[0];
  };
  expect(await look()).toEqual(file("old"));
  fs.renameSync(join(root, "a"), join(root, "b"));
  fs.symlinkSync("b", join(root, "a"));
  expect(await look()).toBeNull();
});
