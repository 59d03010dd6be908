import fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { digest } from "../../src/core/digest.ts";
import type { Blobs, ChangeSet, Entry, FileChange } from "../../src/core/workspace.ts";
import { type Disk, realDisk } from "../../src/workspace/disk.ts";
import { type FileWorkspace, openWorkspace } from "../../src/workspace/index.ts";
import { limits } from "../../src/workspace/limits.ts";
import { contentsOf, type Files, laterRefusal, modeOf, refusal, systemError, tempFolder } from "./folders.ts";
import { foreignDisk } from "./foreign-disk.ts";

const blobs: Blobs = new Map(["old", "new"].map((text) => [digest(text), Buffer.from(text)]));
const file = (text: string, mode = 0o644): Entry => ({ kind: "file", hash: digest(text), size: text.length, mode });
const folder = (mode = 0o755): Entry => ({ kind: "folder", mode });
const link = (target: string): Entry => ({ kind: "symlink", target });

function setUp(files: Files = {}, overrides: Partial<Disk> = {}) {
  const root = tempFolder(files);
  return { root, workspace: openWorkspace(root, { disk: { ...realDisk(), ...overrides } }) };
}

function setTo(workspace: FileWorkspace, entries: Record<string, Entry | null>): ChangeSet {
  const changes = Object.entries(entries).map(([path, after]) => ({ path, before: workspace.entry(path), after }));
  return { changes, blobs };
}

const stage = (workspace: FileWorkspace, set: ChangeSet) => workspace.stage(set, "ab12", "c1-1");
const reversed = (changes: FileChange[]) =>
  changes.toReversed().map(({ path, before, after }) => ({ path, before: after, after: before }));

describe("staging and committing", () => {
  const states = [null, file("old"), file("new"), file("old", 0o777), folder(), folder(0o500), link("a"), link("b")];

  test.each(states.flatMap((before) => states.map((after) => [before, after])))(
    "%j becomes %j",
    async (before, after) => {
      const { root, workspace } = setUp();
      await (await stage(workspace, setTo(workspace, { x: before }))).commit();
      await (await stage(workspace, setTo(workspace, { x: after }))).commit();
      expect(workspace.entry("x")).toEqual(after);
      expect(fs.readdirSync(root)).toEqual(after ? ["x"] : []);
    },
  );

  test("any tree becomes any other, and back; a failure at any step leaves the first", async () => {
    const entry = fc.constantFrom(null, file("old"), file("new", 0o600), folder(), folder(), folder(0o555), link("a"));
    const paths = ["a", "a/b", "a/b/c", "a/d", "e"];
    const tree = fc.array(entry, { minLength: 5, maxLength: 5 }).map((entries) => {
      const made = new Map<string, Entry>();
      for (const [index, path] of paths.entries()) {
        const candidate = entries[index];
        if (candidate && (path.length === 1 || made.get(path.slice(0, -2))?.kind === "folder"))
          made.set(path, candidate);
      }
      return made;
    });
    const between = (from: Map<string, Entry>, to: Map<string, Entry>) => {
      const all = paths.map((path) => ({ path, before: from.get(path) ?? null, after: to.get(path) ?? null }));
      return [...all.filter(({ after }) => !after).reverse(), ...all.filter(({ after }) => after)];
    };
    // Temporary files need a writable folder, so a read-only one may only arrive or leave whole.
    const stagesInReadOnly = (from: Map<string, Entry>, to: Map<string, Entry>) =>
      paths.some(
        (path) =>
          [from, to].every((side) => side.get(path)?.kind === "folder") &&
          [from, to].some((side) => JSON.stringify(side.get(path)) === JSON.stringify(folder(0o555))),
      );

    const property = fc.asyncProperty(tree, tree, fc.nat(4), async (first, second, failAt) => {
      fc.pre(!stagesInReadOnly(first, second));
      const disk = realDisk();
      let countdown = -1;
      const failing =
        <Args extends unknown[]>(call: (...args: Args) => void) =>
        (...args: Args) => {
          if (countdown-- === 0) throw systemError("EIO");
          call(...args);
        };
      const { workspace } = setUp(
        {},
        { mkdir: failing(disk.mkdir), rename: failing(disk.rename), rmdir: failing(disk.rmdir) },
      );
      const now = () => workspace.tree(".", new Map());
      const apply = async (changes: FileChange[]) => (await stage(workspace, { changes, blobs })).commit();
      await apply(between(new Map(), first));
      const changes = between(first, second);

      countdown = failAt;
      try {
        await apply(changes);
      } catch (error) {
        expect(error).toMatchObject({ outcome: "failed", message: expect.stringContaining("EIO") });
        expect(now()).toEqual(first);
        await apply(changes);
      }
      countdown = -1;
      expect(now()).toEqual(second);
      await apply(reversed(changes));
      expect(now()).toEqual(first);
    });
    await fc.assert(property, { seed: 7, numRuns: 200 });
  });

  test("staging makes only temporary files, in the nearest folder that exists", async () => {
    const { root, workspace } = setUp({ "a/": "" });
    const staged = await stage(workspace, setTo(workspace, { "a/b": folder(), "a/b/c": file("new") }));
    expect(staged.temps).toEqual(["a/.legato-ab12-c1-1-0.tmp"]);
    expect(contentsOf(root)).toEqual({ "a/": "", "a/.legato-ab12-c1-1-0.tmp": "new" });
    expect(workspace.list("a")).toEqual([]);
    await staged.discard();
    expect(contentsOf(root)).toEqual({ "a/": "" });
  });

  test.each([
    ["write", { "a/x": file("new") }],
    ["creation", { "a/b": folder(), "a/b/c": file("new") }],
    ["delete", { "a/x": null, a: null }],
  ])("a sweep withdraws a staged %s", async (_, entries) => {
    const { root, workspace } = setUp({ "a/x": "old" });
    const staged = await stage(workspace, setTo(workspace, entries));
    await workspace.sweep(Object.keys(entries), "ab12");
    expect(await laterRefusal(() => staged.commit())).toMatch(/^failed.*withdrawn/);
    expect(contentsOf(root)).toEqual({ "a/": "", "a/x": "old" });
  });

  test("a sweep spares another owner's files", async () => {
    const { root, workspace } = setUp();
    const staged = await stage(workspace, setTo(workspace, { x: file("new") }));
    await workspace.sweep(["x"], "ab1");
    await staged.commit();
    expect(contentsOf(root)).toEqual({ x: "new" });
  });

  test.each([
    ["with", {}],
    [
      "without",
      {
        link: () => {
          throw systemError("ENOTSUP");
        },
      },
    ],
  ])("a name taken after staging is not clobbered, on a volume %s hard links", async (_, overrides) => {
    const { root, workspace } = setUp({}, overrides);
    const staged = await stage(workspace, setTo(workspace, { first: file("new"), x: file("new") }));
    fs.writeFileSync(join(root, "x"), "the user's");
    expect(await laterRefusal(() => staged.commit())).toMatch(/^failed.*just been created/);
    expect(contentsOf(root)).toEqual({ x: "the user's" });
  });

  test("a save after staging is kept, while a new timestamp alone is no conflict", async () => {
    const { root, workspace } = setUp({ x: "old", y: "old" });
    const first = await stage(workspace, setTo(workspace, { x: file("new") }));
    fs.writeFileSync(join(root, "x"), "the user's");
    expect(await laterRefusal(() => first.commit())).toMatch(/^failed: Conflict/);
    const second = await stage(workspace, setTo(workspace, { y: file("new") }));
    fs.utimesSync(join(root, "y"), 1, 1);
    await second.commit();
    expect(contentsOf(root)).toEqual({ x: "the user's", y: "new" });
  });

  test("nothing is written through a folder that has become a link", async () => {
    const { root, workspace } = setUp({ "a/": "" });
    const outside = tempFolder();
    const set = setTo(workspace, { "a/x": file("new") });
    fs.rmdirSync(join(root, "a"));
    fs.symlinkSync(outside, join(root, "a"));
    expect(await laterRefusal(() => stage(workspace, set))).toMatch(/not a folder/);
    expect(contentsOf(outside)).toEqual({});
  });

  test("removing a folder spares what was not listed", async () => {
    const { root, workspace } = setUp({ "a/listed": "old", "a/other": "kept" });
    const staged = await stage(workspace, setTo(workspace, { "a/listed": null, a: null }));
    expect(await laterRefusal(() => staged.commit())).toMatch(/^failed.*did not cover/);
    expect(contentsOf(root)).toEqual({ "a/": "", "a/listed": "old", "a/other": "kept" });
  });

  test("a full disk changes nothing and leaves nothing", async () => {
    const create: Disk["create"] = (path) => {
      fs.writeFileSync(path, "ne");
      throw systemError("ENOSPC");
    };
    const { root, workspace } = setUp({ x: "old" }, { create });
    expect(await laterRefusal(() => stage(workspace, setTo(workspace, { x: file("new") })))).toBe(
      "failed: x: the disk is full.",
    );
    expect(contentsOf(root)).toEqual({ x: "old" });
  });

  test("the outcome is unknown if a failure cannot be undone", async () => {
    const broken = () => {
      throw systemError("EIO");
    };
    const { workspace } = setUp({ y: "old" }, { rename: broken, rmdir: broken });
    const staged = await stage(workspace, setTo(workspace, { x: folder(), y: file("new") }));
    expect(await laterRefusal(() => staged.commit())).toMatch(/^unknown/);
  });

  test("on Windows, a rename is retried while another program holds the file", async () => {
    const backing = tempFolder({ "ws/x": "old" });
    const disk = foreignDisk("win32", backing);
    const errors = ["EPERM", "EBUSY"];
    const rename: Disk["rename"] = (from, to) => {
      const code = errors.shift();
      if (code) throw systemError(code);
      disk.rename(from, to);
    };
    const workspace = openWorkspace("C:\\ws", { disk: { ...disk, rename } });
    await (await stage(workspace, setTo(workspace, { x: file("new") }))).commit();
    errors.push(...Array(100).fill("EBUSY"));
    expect(
      await laterRefusal(async () => (await stage(workspace, setTo(workspace, { x: file("old") }))).commit()),
    ).toMatch(/another program/);
    expect(contentsOf(backing)).toEqual({ "ws/": "", "ws/x": "new" });
  });

  test("sync flushes each changed file and folder once, and commit flushes nothing", async () => {
    const flushed: string[] = [];
    const fsync = (path: string) =>
      realDisk()
        .fsync(path)
        .then(() => void flushed.push(path));
    const { root, workspace } = setUp({ gone: "old" }, { fsync });
    await (await stage(workspace, setTo(workspace, { a: folder(), "a/x": file("new"), gone: null }))).commit();
    expect(flushed).toEqual([]);
    await Promise.all([workspace.sync(), workspace.sync()]);
    expect(flushed.sort()).toEqual([root, join(root, "a"), join(root, "a/x")]);
  });

  test("a replaced file keeps its mode and owner", async () => {
    const { root, workspace } = setUp({ x: "old" });
    const path = join(root, "x");
    if (process.getuid?.() === 0) fs.chownSync(path, 1234, 1234);
    const { uid, gid } = fs.statSync(path);
    await (await stage(workspace, setTo(workspace, { x: file("new", 0o666) }))).commit();
    expect(fs.statSync(path)).toMatchObject({ uid, gid });
    expect(modeOf(path)).toBe(0o666);
  });
});

describe("snapshots", () => {
  test("capture lists parents first, and leaves out git's metadata", () => {
    const { workspace } = setUp({ "a/b/c": "old", "a/b/.git/HEAD": "", "a/other": "" });
    const found: Blobs = new Map();
    expect([...workspace.capture(["a/b", "a/none/x"], found).keys()]).toEqual(["a", "a/b", "a/b/c"]);
    expect([...found.keys()]).toEqual([digest("old")]);
  });

  test("a file or tree over the limits is refused before anything is read", () => {
    const read = () => {
      throw new Error("It was read.");
    };
    const parts = [0, 1, 2, 3, 4].map((index) => `parts/${index}`);
    const { root, workspace } = setUp(Object.fromEntries(["huge", ...parts].map((path) => [path, ""])), { read });
    fs.truncateSync(join(root, "huge"), 5 * 2 ** 30);
    for (const part of parts) fs.truncateSync(join(root, part), limits.fileBytes);
    expect(refusal(() => workspace.entry("huge"))).toMatch(/5 GB.*64 MB/);
    expect(refusal(() => workspace.capture(["parts"], new Map()))).toMatch(/256 MB/);
  });
});
