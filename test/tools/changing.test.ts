import fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { replaceText } from "../../src/tools/files/replace.ts";
import { openWorkspace } from "../../src/workspace/index.ts";
import { contentsOf, modeOf, tempFolder } from "../workspace/folders.ts";
import { foreignDisk } from "../workspace/foreign-disk.ts";
import { ToolDriver, toolsOn } from "./driver.ts";

describe("writing", () => {
  test("a write makes its folders, says nothing, and can be repeated", async () => {
    const tools = toolsOn();
    expect(await tools.call("write_file", { path: "a/b/c.md", content: "one" })).toMatchObject({
      output: "",
      summary: "wrote 3 B",
    });
    await tools.call("write_file", { path: "a/b/c.md", content: "two" });
    expect(contentsOf(tools.root)).toEqual({ "a/": "", "a/b/": "", "a/b/c.md": "two" });
  });

  test.each([
    ["write_file", { path: "folder", content: "" }, /is a folder/],
    ["write_file", { path: "new/", content: "" }, /is a folder/],
    ["append_file", { path: "file/x/y", content: "" }, /file is not a folder/],
    ["append_file", { path: "binary", content: "" }, /binary/],
    ["write_file", { path: "locked", content: "" }, /read-only/],
    ["edit_file", { path: "none", old_text: "", new_text: "" }, /does not exist/],
  ])("%s %j is doomed before its body", async (name, args, cause) => {
    const tools = toolsOn({ "folder/": "", file: "x", binary: new Uint8Array(9), locked: "x" });
    fs.chmodSync(join(tools.root, "locked"), 0o444);
    expect(await tools.precheck(name, args, ["path"])).toMatch(cause);
    expect(await tools.precheck(name, args, [])).toBe("ok");
  });

  test("a blind overwrite is doomed only once overwrite can no longer follow", async () => {
    const tools = toolsOn({ a: "x" });
    const args = { path: "a", content: "" };
    expect(await tools.precheck("write_file", args, ["path"])).toBe("ok");
    expect(await tools.precheck("write_file", args, ["path", "overwrite"])).toMatch(/Conflict.*not read/);
    expect(await tools.precheck("edit_file", { path: "a", old_text: "", new_text: "" }, ["path"])).toBe("ok");
  });

  test("an append or edit does not launder stale or partial knowledge", async () => {
    const tools = toolsOn({ stale: "a\n", part: "a\nb\n" });
    await tools.call("read_file", { path: "stale" });
    await tools.call("read_file", { path: "part", limit: 1 });
    fs.appendFileSync(join(tools.root, "stale"), "the user's\n");
    for (const path of ["stale", "part"]) {
      await tools.call("append_file", { path, content: "more\n" });
      await tools.call("edit_file", { path, old_text: "more", new_text: "less" });
    }
    const rewrite = { path: "stale", content: "", overwrite: true };
    expect(await tools.precheck("write_file", rewrite, ["path"])).toMatch(/has changed since/);
    expect(await tools.outcome("write_file", { path: "part", content: "" })).toMatch(/only part/);
    expect(await tools.outcome("write_file", { ...rewrite, path: "part" })).toBe("ok");
  });

  test("an edit that would destroy stray bytes is refused, and an append keeps them", async () => {
    const bytes = Buffer.concat([Buffer.from("第一章：开始 a"), Buffer.from([0xff])]);
    const tools = toolsOn({ a: bytes });
    expect(await tools.outcome("edit_file", { path: "a", old_text: "a", new_text: "b" })).toMatch(/not valid utf-8/);
    await tools.call("append_file", { path: "a", content: "完" });
    expect(fs.readFileSync(join(tools.root, "a"))).toEqual(Buffer.concat([bytes, Buffer.from("完")]));
  });

  test("an edit that would respell a character elsewhere in the file is refused", async () => {
    // "これは日本語です", then 纊 in the rarer of its two Shift-JIS spellings.
    const bytes = Buffer.from("82b182ea82cd93fa967b8cea82c582b7ed4020610a", "hex");
    const edit = { path: "a", old_text: "a", new_text: "b" };
    expect(await toolsOn({ a: bytes }).outcome("edit_file", edit)).toMatch(/not valid shift_jis/);
  });

  test("with any mix of line endings, an edit changes its match and no other byte", () => {
    const text = fc
      .array(fc.constantFrom("a", "$&", "\n", "\r\n", "\rb"), { maxLength: 8 })
      .map((parts) => parts.join(""));
    const lf = (value: string) => value.replaceAll("\r\n", "\n");
    const property = fc.property(text, text, text, text, (before, middle, after, replacement) => {
      const edited = replaceText(
        "a",
        `${before}<${middle}>${after}`,
        `<${lf(middle)}>`,
        `<${lf(replacement)}>`,
        false,
      ).text;
      expect(edited.split(/[<>]/).map((part, index) => (index === 1 ? lf(part) : part))).toEqual([
        before,
        lf(replacement),
        after,
      ]);
    });
    fc.assert(property, { seed: 5, numRuns: 500 });
  });

  test("carriage returns that are spelled out are meant", () => {
    expect(replaceText("a", "a\r\nb\r\n", "\r\n", "\n", true)).toEqual({ text: "a\nb\n", count: 2 });
  });

  test("make_dir and touch_file leave what exists alone", async () => {
    const tools = toolsOn({ "a/file": "kept" });
    for (const path of [".", "a", "b/c/"]) await tools.call("make_dir", { path });
    for (const path of ["a/file", "d/new"]) await tools.call("touch_file", { path });
    expect(await tools.outcome("make_dir", { path: "a/file" })).toMatch(/not a folder/);
    expect(contentsOf(tools.root)).toEqual({ "a/": "", "a/file": "kept", "b/": "", "b/c/": "", "d/": "", "d/new": "" });
  });
});

describe("placeholders", () => {
  const long = Array.from({ length: 50 }, (_, index) => `line ${index}\n`).join("");
  const rewrite = (path: string, line: string) =>
    toolsOn({ [path]: long }).outcome("write_file", { path, overwrite: true, content: `start\n${line}\nend\n` });

  test.each([
    ["a.ts", "  // ... existing code ..."],
    ["a.ts", "/* rest of the file remains the same */"],
    ["a.tsx", "{/* ... other routes */}"],
    ["a.py", "# rest of the implementation"],
    ["a.html", "<!-- remaining sections unchanged -->"],
    ["a.md", "[The rest of the document is unchanged]"],
    ["a.md", "（其余内容保持不变）"],
  ])("in %s, %s is one", async (path, line) => {
    expect(await rewrite(path, line)).toMatch(/^invalid.*edit_file/);
  });

  test.each([
    ["a.ts", "// The rest of the file depends on this order."],
    ["a.ts", "// Other methods call this one."],
    ["a.ts", "// Returns the input unchanged."],
    ["a.ts", 'log("other methods as before");'],
    ["a.md", "# Other sections unchanged"],
    ["a.md", "The rest of the chapter is the same."],
  ])("in %s, %s is not", async (path, line) => {
    expect(await rewrite(path, line)).toBe("ok");
  });

  test("an edit is held to the same rule", async () => {
    const args = { path: "a.ts", old_text: long, new_text: "// ... existing code ...\n" };
    expect(await toolsOn({ "a.ts": long }).outcome("edit_file", args)).toMatch(/^invalid.*left out/);
  });
});

describe("copying, moving and deleting", () => {
  test("a folder is copied and moved with its modes and links, and a moved file keeps its identity", async () => {
    const tools = toolsOn({ "a/run": "x", "a/empty/": "" });
    fs.chmodSync(join(tools.root, "a/run"), 0o750);
    fs.symlinkSync("run", join(tools.root, "a/link"));
    const { ino, mtimeMs } = fs.statSync(join(tools.root, "a/run"));
    const original = contentsOf(join(tools.root, "a"));

    await tools.call("copy_file", { source: "a", destination: "copy" });
    await tools.call("move_file", { source: "a", destination: "deep/moved" });
    expect(fs.readdirSync(tools.root)).toEqual(["copy", "deep"]);
    for (const folder of ["copy", "deep/moved"]) {
      expect(contentsOf(join(tools.root, folder))).toEqual(original);
      expect(modeOf(join(tools.root, folder, "run"))).toBe(0o750);
    }
    expect(fs.statSync(join(tools.root, "deep/moved/run"))).toMatchObject({ ino, mtimeMs, nlink: 1 });
  });

  test.each(["copy_file", "move_file"])("%s guards its destination and carries knowledge over", async (name) => {
    const tools = toolsOn({ b: "theirs", unread: "u" });
    await tools.call("write_file", { path: "a", content: "mine" });
    expect(await tools.outcome(name, { source: "a", destination: "b" })).toMatch(/Conflict.*overwrite/);
    await tools.call(name, { source: "a", destination: "b", overwrite: true });
    expect(contentsOf(tools.root).b).toBe("mine");
    expect(await tools.outcome("write_file", { path: "b", content: "again" })).toBe("ok");
    await tools.call(name, { source: "unread", destination: "b" });
    expect(await tools.outcome("write_file", { path: "b", content: "blind" })).toMatch(/not read/);
  });

  test.each([
    ["none", "x", /does not exist/],
    ["file", "./file", /are both/],
    ["a", "a/inner", /inside itself/],
    ["file", "a", /existing folder/],
    ["a", "file", /cannot replace/],
    ["repo", "x", /^denied.*repo\/sub\/\.git/],
  ])("%s cannot go to %s", async (source, destination, cause) => {
    const tools = toolsOn({ file: "x", "a/b": "", "repo/sub/.git/HEAD": "" });
    for (const name of ["copy_file", "move_file"])
      expect(await tools.outcome(name, { source, destination })).toMatch(cause);
  });

  test.each(["darwin", "win32"] as const)(
    "on %s, a rename may change only the case, and be undone",
    async (platform) => {
      const backing = tempFolder({ "ws/docs/readme.md": "x" });
      const workspace = openWorkspace(platform === "win32" ? "C:\\ws" : "/ws", {
        disk: foreignDisk(platform, backing),
      });
      const tools = new ToolDriver(workspace);
      await tools.call("move_file", { source: "docs/readme.md", destination: "docs/README.md" });
      await tools.call("move_file", { source: "docs", destination: "Docs" });
      expect(contentsOf(join(backing, "ws"))).toEqual({ "Docs/": "", "Docs/README.md": "x" });

      const { changes = [], blobs = new Map() } = tools.lastPlan ?? {};
      const undo = changes.toReversed().map(({ path, before, after }) => ({ path, before: after, after: before }));
      await (await workspace.stage({ changes: undo, blobs }, "ab12", "c2-1")).commit();
      expect(contentsOf(join(backing, "ws"))).toEqual({ "docs/": "", "docs/README.md": "x" });
    },
  );

  test("deleting is critical only for a folder with contents, and never follows a link", async () => {
    const tools = toolsOn({ "full/a": "x", "empty/": "", "kept/a": "x", "repo/.git/HEAD": "" });
    fs.symlinkSync("kept", join(tools.root, "link"));
    fs.symlinkSync("../kept", join(tools.root, "full/link"));
    const risks = [];
    for (const path of ["link", "empty", "full"]) {
      await tools.call("delete_file", { path });
      risks.push(tools.lastPlan?.risk);
    }
    expect(risks).toEqual([undefined, undefined, "critical"]);
    expect(await tools.outcome("delete_file", { path: "repo" })).toMatch(/^denied.*git/);
    expect(await tools.outcome("delete_file", { path: "full" })).toMatch(/does not exist/);
    expect(Object.keys(contentsOf(tools.root))).toEqual(["kept/", "kept/a", "repo/", "repo/.git/", "repo/.git/HEAD"]);
  });
});
