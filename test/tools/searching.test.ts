import iconv from "iconv-lite";
import { describe, expect, test } from "vitest";
import type { JsonObject } from "../../src/core/json.ts";
import { openStagedWorkspace } from "../../src/workspace/layer/index.ts";
import { harness } from "../support/harness.ts";
import { tempFolder } from "../workspace/folders.ts";
import { ToolDriver, toolsOn } from "./driver.ts";

type Texts = Record<string, string>;

/** A search of the files on disk. A dry run must give the same, whichever of them it has staged. */
async function searchOn(files: Texts, git = true) {
  const base = git ? { ".git/": "" } : {};
  const drivers = [toolsOn({ ...base, ...files })];
  for (const isStaged of [() => true, (path: string) => path.endsWith(".gitignore")]) {
    const onDisk = Object.fromEntries(Object.entries(files).filter(([path]) => !isStaged(path)));
    const driver = new ToolDriver(openStagedWorkspace(tempFolder({ ...base, ...onDisk })));
    for (const [path, content] of Object.entries(files))
      if (isStaged(path)) await driver.call("write_file", { path, content });
    drivers.push(driver);
  }
  return async (tool: string, args: JsonObject) => {
    const [real = "", ...staged] = await Promise.all(drivers.map((driver) => driver.output(tool, args)));
    expect(staged, JSON.stringify(args)).toEqual([real, real]);
    return real.startsWith("No ") ? [] : real.split("\n");
  };
}
const holding = (text: string, paths: string[]) => Object.fromEntries(paths.map((path) => [path, text]));

describe("names with pattern characters", () => {
  test.each([
    ...["(shop)", "(..)photo", "($lang)", "[id]", "[...slug]", "[[...slug]]", "[user-id]", "[slug=int]", "@modal"],
    ...["+page", "c++", "!draft", "{name}", "{{cookiecutter.name}}", "copy (1)", "a|b", "$id", "^a"],
  ])("%s is found as it is written", async (name) => {
    const [inside, file] = [`app/${name}/deep/a.ts`, `lib/${name}.ts`];
    const others = ["app/shop/deep/a.ts", "app/other/deep/a.ts", "lib/shop.js", `${name}.md`];
    const search = await searchOn(holding("hit\n", [inside, file, ...others]));
    for (const pattern of [`app/${name}/**`, `**/${name}/**/*.{ts,js}`, `a*/${name}/*/a.ts`])
      expect(await search("glob", { pattern }), pattern).toEqual([inside]);
    for (const pattern of [file, `lib/${name}.t*`, `**/${name}.{ts,tsx}`])
      expect(await search("glob", { pattern }), pattern).toEqual([file]);
    expect(await search("glob", { pattern: `${name}.md` })).toEqual([`${name}.md`]);
    expect(await search("grep", { pattern: "hit", glob: `app/${name}/**` })).toEqual([`${inside}:1:hit`]);
  });

  test.each(["!(draft)", "{x,y}", "[xy]"])("a folder named %s wins over the pattern that it spells", async (name) => {
    const search = await searchOn(holding("", [`app/${name}/a.ts`, "app/x/a.ts"]));
    expect(await search("glob", { pattern: `app/${name}/*.ts` })).toEqual([`app/${name}/a.ts`]);
  });

  test("classes, alternatives and escapes still work", async () => {
    const search = await searchOn(holding("", ["(a)/v1.ts", "(a)/vx.js", "(a)/vy.md", "[id]/a", "i/a"]));
    expect(await search("glob", { pattern: "(a)/v[0-9].*" })).toEqual(["(a)/v1.ts"]);
    expect(await search("glob", { pattern: "(a)/v[!0-9].js" })).toEqual(["(a)/vx.js"]);
    for (const pattern of ["**/(a)/*.@(ts|js)", "*/*.(ts|js)", "\\(a\\)/*.{ts,js}", "**/\\(a\\)/*s"])
      expect(await search("glob", { pattern }), pattern).toEqual(["(a)/v1.ts", "(a)/vx.js"]);
    expect(await search("glob", { pattern: "[id]/*" })).toEqual(["[id]/a"]);
    expect(await search("glob", { pattern: "i/a/*" })).toEqual([]);
  });
});

describe("an ignored folder", () => {
  const files = {
    ".gitignore": "node_modules/\ndist/\nbuild/*\n*.log\n",
    ".venv/.gitignore": "*\n",
    ...holding("hit\n", [".venv/lib/pkg/a.py", "build/a.js", "node_modules/@x/y/dist/a.js", "node_modules/@x/y/b.log"]),
    ...holding("hit\n", ["packages/p/dist/a.js", "packages/p/src/a.js", "packages/p/src/b.log"]),
  };

  test.each([true, false])("is searched when it is named, and only then (in a repository: %s)", async (git) => {
    const search = await searchOn(files, git);
    const cases: [string, string[]][] = [
      [".venv/lib/pkg", [".venv/lib/pkg/a.py"]],
      [".venv", [".venv/lib/pkg/a.py"]],
      ["build", ["build/a.js"]],
      ["node_modules/@x/y", ["node_modules/@x/y/b.log", "node_modules/@x/y/dist/a.js"]],
      ["packages", ["packages/p/src/a.js"]],
      [".", ["packages/p/src/a.js"]],
    ];
    for (const [path, found] of cases) {
      const lines = found.map((file) => `${file}:1:hit`);
      expect(await search("glob", { pattern: `${path}/**/[ab].*` }), path).toEqual(found);
      expect(await search("grep", { pattern: "hit", path }), path).toEqual(lines);
      expect(await search("grep", { pattern: "hit", glob: `${path}/**` }), path).toEqual(lines);
    }
  });

  test("may be named after a wildcard", async () => {
    const search = await searchOn(files);
    expect(await search("glob", { pattern: "**/dist/*.js" })).toEqual(["packages/p/dist/a.js"]);
    expect(await search("glob", { pattern: "**/node_modules/**/*.js" })).toEqual(["node_modules/@x/y/dist/a.js"]);
    expect(await search("glob", { pattern: "packages/*/{dist,src}/*" })).toEqual([
      "packages/p/dist/a.js",
      "packages/p/src/a.js",
    ]);
  });

  test("keeps what policy hides", async () => {
    const calls = [
      { call: "grep", args: { pattern: "hit", path: ".venv/lib", context: 1 } },
      { call: "grep", args: { pattern: "hit", glob: ".venv/lib/.env" } },
      { call: "glob", args: { pattern: ".venv/**" } },
    ];
    const { run, told } = await harness([calls, "Done."], {
      files: { ...files, ".venv/lib/.env": "hit=token\n", ".venv/lib/[...private]/a.py": "hit token\n" },
      policy: { files: { hide: ["[...private]*"] } },
    });
    expect((await run()).outcomes).toEqual(["ok", "ok", "ok"]);
    expect(told(1)).toContain(".venv/lib/pkg/a.py:1:hit");
    expect(told(1)).not.toMatch(/token|private/);
  });
});

describe("grep", () => {
  test.each(["x", "é", "😀"])("shows a match far into a line of %s", async (filler) => {
    const run = filler.repeat(50_000);
    const search = await searchOn({ a: `${run}needle${run}\r\n${run}needle\r\n${"y".repeat(290)}needle\r\n` });
    const [middle, end, short] = await search("grep", { pattern: "needle" });
    const around = (length: number) => filler.repeat(length / filler.length);
    expect(middle).toBe(`a:1:…${around(100)}needle${around(194)}…`);
    expect(end).toBe(`a:2:…${around(294)}needle`);
    expect(short).toBe(`a:3:${"y".repeat(290)}needle`);
  });

  test("shows a far match in a file that is not UTF-8", async () => {
    const tools = toolsOn({ a: Buffer.from(`${"é".repeat(900)}needle${"é".repeat(900)}`, "latin1") });
    expect(await tools.output("grep", { pattern: "needle" })).toContain("needle");
  });

  test("gives lines of context, marks gaps, and counts only matches", async () => {
    const files = { a: "1\nhit\n3:4:\nhit\n5\n6\n\nhit\n", b: "hit\n" };
    expect(await (await searchOn(files))("grep", { pattern: "hit", context: 1 })).toEqual([
      ...["a-1-1", "a:2:hit", "a-3-3:4:", "a:4:hit", "a-5-5", "--", "a-7-", "a:8:hit", "--", "b:1:hit"],
    ]);
    expect((await toolsOn(files).call("grep", { pattern: "hit", context: 1e9 })).summary).toBe("found 4");
  });

  test.each([
    [{ glob: "*.ts" }, ["a.ts", "src/b.ts", "src/deep/c.test.ts"]],
    [{ glob: "*.{js,md}" }, ["src/d.js"]],
    [{ glob: "*.js, *.test.ts" }, ["src/d.js", "src/deep/c.test.ts"]],
    [{ glob: "b.ts" }, ["src/b.ts"]],
    [{ glob: "./*.ts" }, ["a.ts"]],
    [{ glob: "src/*.ts" }, ["src/b.ts"]],
    [{ glob: "deep/" }, ["src/deep/c.test.ts"]],
    [{ glob: "deep/*", path: "src" }, ["src/deep/c.test.ts"]],
    [{ glob: "src/*.ts", path: "src" }, ["src/b.ts"]],
    [{ glob: "*.ts", path: "src/b.ts" }, ["src/b.ts"]],
    [{ glob: "src/*.ts", path: "src/b.ts" }, ["src/b.ts"]],
    [{ glob: "!*.test.ts", path: "src" }, ["src/b.ts", "src/d.js"]],
    [{ glob: "!src" }, ["a.ts"]],
  ])("filters files by %j", async (args, found) => {
    const search = await searchOn(holding("hit\n", ["a.ts", "src/b.ts", "src/deep/c.test.ts", "src/d.js"]));
    expect(await search("grep", { pattern: "hit", ...args })).toEqual(found.map((path) => `${path}:1:hit`));
  });

  test("refuses a filter that leaves the folder or would take too long", async () => {
    for (const glob of ["../*", "*a".repeat(20), `!${"*a".repeat(20)}`])
      expect(await toolsOn().outcome("grep", { pattern: "a", glob })).toMatch(/^invalid/);
  });
});

test("grep finds text in the encodings that read_file reads, in path order", async () => {
  const tools = toolsOn({
    "a.txt": iconv.encode("第一行\r\n你好，世界\r\n", "gbk"),
    "b.txt": "世界\n",
    "c/d.txt": iconv.encode("こんにちは、世界\n", "shift_jis"),
    "e.txt": iconv.encode("你好，世界\n", "gbk"),
    "f.txt": iconv.encode("un café crème\n", "windows-1252"),
  });
  expect((await tools.output("grep", { pattern: "世界" })).split("\n")).toEqual([
    "a.txt:2:你好，世界",
    "b.txt:1:世界",
    "c/d.txt:1:こんにちは、世界",
    "e.txt:1:你好，世界",
  ]);
  expect(await tools.output("grep", { pattern: "café", path: "f.txt" })).toBe("f.txt:1:un café crème");
});
