import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openWorkspace } from "../../src/workspace/index.ts";
import { type Files, refusal, tempFolder } from "./folders.ts";
import { foreignDisk } from "./foreign-disk.ts";

/** A workspace `ws`, with a folder `ws-other` beside it. */
function setUp(links: Record<string, string> = {}, files: Files = {}) {
  const inside = Object.entries({ "src/a.ts": "a", ...files }).map(([path, content]) => [`ws/${path}`, content]);
  const parent = tempFolder({ ...Object.fromEntries(inside), "ws-other/file": "x" });
  const root = join(parent, "ws");
  for (const [path, target] of Object.entries(links)) fs.symlinkSync(target, join(root, path));
  return { parent, root, workspace: openWorkspace(root, { protectedFolders: [join(root, "var/state")] }) };
}

describe("opening a workspace", () => {
  test("a missing root, a file and the state folder itself are usage errors", () => {
    const root = tempFolder({ file: "" });
    const usage = (text: string) => expect.objectContaining({ code: "usage", message: expect.stringContaining(text) });
    expect(() => openWorkspace(join(root, "none"))).toThrow(usage("does not exist"));
    expect(() => openWorkspace(join(root, "file"))).toThrow(usage("not a folder"));
    expect(() => openWorkspace(root, { protectedFolders: [root] })).toThrow(usage("state folder"));
  });

  test("every route to a folder gives the same id and root", () => {
    const { parent, root, workspace } = setUp();
    fs.symlinkSync("ws", join(parent, "alias"));
    expect(openWorkspace(join(parent, "alias"))).toMatchObject({ id: workspace.id, root });
    expect(openWorkspace(parent).id).not.toBe(workspace.id);
    expect(workspace.resolve(join(parent, "alias/src/a.ts"), "write")).toBe("src/a.ts");
  });

  test("a workspace inside the state folder is usable", () => {
    const { parent, root } = setUp();
    expect(openWorkspace(root, { protectedFolders: [parent] }).resolve("src", "write")).toBe("src");
  });
});

describe("resolving a path", () => {
  test.each([
    ["./src//a.ts", "src/a.ts"],
    ["src/../new/deep/b.ts", "new/deep/b.ts"],
    ["src/", "src"],
    [".", "."],
    ["../ws/src", "src"],
    ["..notes", "..notes"],
    ["~draft", "~draft"],
    [".gitignore", ".gitignore"],
    ["var/state-notes", "var/state-notes"],
    ["CON", "CON"],
    ["小说/第一章.md", "小说/第一章.md"],
  ])("%s is %s", (path, resolved) => {
    expect(setUp().workspace.resolve(path, "write")).toBe(resolved);
  });

  test("an absolute path is accepted inside the workspace only", () => {
    const { root, workspace } = setUp();
    expect(workspace.resolve(join(root, "src/a.ts"), "read")).toBe("src/a.ts");
    expect(refusal(() => workspace.resolve(`${root}-other/file`, "read"))).toMatch(/^denied.*outside/);
  });

  test.each(["..", "../ws-other/file", "new/../../x", "/"])("%s is outside", (path) => {
    expect(refusal(() => setUp().workspace.resolve(path, "read"))).toMatch(/^denied.*outside/);
  });

  test("links are followed, except that a delete means the link itself", () => {
    const { workspace } = setUp({ link: "src/a.ts", folder: "src", dangling: "src/new.ts", out: "../ws-other" });
    expect(workspace.resolve("link", "write")).toBe("src/a.ts");
    expect(workspace.resolve("dangling", "write")).toBe("src/new.ts");
    expect(workspace.resolve("folder/a.ts", "delete")).toBe("src/a.ts");
    expect(workspace.resolve("link", "delete")).toBe("link");
    expect(workspace.resolve("out", "delete")).toBe("out");
  });

  test.each(["out/file", "out/new", "dangling", "out/../x", "none/../out/file"])("%s leaves by a link", (path) => {
    const { workspace } = setUp({ out: "../ws-other", dangling: "../nothing" });
    expect(refusal(() => workspace.resolve(path, "write"))).toMatch(/^denied.*symbolic link/);
  });

  test("a loop of links is refused", () => {
    expect(refusal(() => setUp({ a: "b", b: "a" }).workspace.resolve("a/x", "read"))).toMatch(/^denied.*loop/);
  });

  test.each([".git", ".git/config", "sub/.GIT/hooks/x", ".g\u200cit/config", "hooks/pre-commit", "src/.git/config"])(
    "%s can be read but not changed",
    (path) => {
      const { workspace } = setUp({ hooks: ".git/hooks", "src/.git": "../meta" }, { ".git/hooks/": "", "meta/": "" });
      expect(refusal(() => workspace.resolve(path, "write"))).toMatch(/^denied.*git/);
      expect(refusal(() => workspace.resolve(path, "delete"))).toMatch(/^denied.*git/);
      expect(workspace.resolve(path, "read")).toBeTypeOf("string");
    },
  );

  test.each(["var/state", "var/state/db", "peek/db", "src/.legato-ab12-c1-0.tmp"])("%s is the runtime's", (path) => {
    const { workspace } = setUp({ peek: "var/state" });
    expect(refusal(() => workspace.resolve(path, "read"))).toMatch(/^denied.*runtime/);
  });

  test.each([
    ["", "empty"],
    ["  ", "empty"],
    ["a\0b", "control"],
    ["a\nb", "control"],
    ["a\ud800", "broken"],
    ["字".repeat(86), "too long"],
    ["a/".repeat(3000), "too long"],
    ["~/notes", "not expanded"],
    ["C:\\x", "Windows path"],
    ["c:/x", "Windows path"],
    ["\\\\host\\share", "Windows path"],
    ["src\\new.ts", "Windows path"],
  ])("a malformed path is invalid (%#)", (path, cause) => {
    expect(refusal(() => setUp().workspace.resolve(path, "write"))).toMatch(new RegExp(`^invalid.*${cause}`));
  });

  test("the root cannot be deleted", () => {
    expect(refusal(() => setUp().workspace.resolve("src/..", "delete"))).toMatch(/^denied.*itself/);
  });

  test("a FIFO is refused without being opened", () => {
    const { root, workspace } = setUp();
    execFileSync("mkfifo", [join(root, "src/pipe")]);
    expect(refusal(() => workspace.resolve("src/pipe", "read"))).toMatch(/^denied.*pipe/);
    expect(refusal(() => workspace.entry("src/pipe"))).toMatch(/^denied.*pipe/);
    expect(refusal(() => workspace.tree("src", new Map()))).toMatch(/^denied.*pipe/);
  });
});

describe("on Windows", () => {
  const open = () => {
    const files = { "Ws/Source Code/Main.ts": "", "Ws/.git/config": "", "Ws/state/": "", "other/": "" };
    return openWorkspace("c:\\ws", {
      disk: foreignDisk("win32", tempFolder(files)),
      protectedFolders: ["C:\\WS\\State"],
    });
  };

  test.each([
    "Source Code\\Main.ts",
    "source code/MAIN.TS",
    "c:\\WS\\Source Code\\Main.ts",
    "C:/Ws/Source Code/Main.ts",
    "\\Ws\\Source Code\\Main.ts",
    "\\\\?\\C:\\Ws\\Source Code\\Main.ts",
    "SOURCE~1\\main.ts",
  ])("%s is spelled as on disk", (path) => {
    expect(open().resolve(path, "write")).toBe("Source Code/Main.ts");
  });

  test.each([
    "D:\\Ws\\a",
    "C:\\other\\a",
    "..\\other",
    "\\\\host\\share\\a",
    "//host/share/a",
    "\\\\.\\pipe\\a",
    "GIT~1\\config",
    "STATE\\db",
  ])("%s is denied", (path) => {
    expect(refusal(() => open().resolve(path, "write"))).toMatch(/^denied/);
  });

  test.each([
    "CON",
    "docs\\nul.txt",
    "COM1.tar.gz",
    "aux .c",
    "a.",
    "a ",
    ".git.\\config",
    "a.txt:stream",
    "C:a",
    "a?",
  ])("%j is invalid", (path) => {
    expect(refusal(() => open().resolve(path, "write"))).toMatch(/^invalid/);
  });

  test("names that only resemble devices are fine", () => {
    expect(open().resolve("console\\null.txt", "write")).toBe("console/null.txt");
  });
});

test("on macOS, case and Unicode form follow the disk, and an entry is found only under its own spelling", () => {
  const onDisk = "Cafe\u0301/Menu.md";
  const workspace = openWorkspace("/ws", { disk: foreignDisk("darwin", tempFolder({ [`ws/${onDisk}`]: "x" })) });
  expect(workspace.resolve("/WS/caf\u00e9/menu.MD", "write")).toBe(onDisk);
  expect(workspace.entry(onDisk)).toMatchObject({ kind: "file" });
  expect(workspace.entry("Cafe\u0301/menu.md")).toBeNull();
});
