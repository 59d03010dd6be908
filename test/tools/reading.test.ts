import fs from "node:fs";
import { join } from "node:path";
import { countTokens } from "gpt-tokenizer";
import iconv from "iconv-lite";
import { describe, expect, test } from "vitest";
import { limits } from "../../src/workspace/limits.ts";
import { tempFolder } from "../workspace/folders.ts";
import { toolsOn } from "./driver.ts";

test("all the tool specs together take under 810 tokens, with bodies last", () => {
  const { tools } = toolsOn();
  const specs = tools.map(({ name, description, schema }) => ({ name, description, parameters: schema }));
  expect(countTokens(JSON.stringify(specs))).toBeLessThan(810);
  for (const { schema, body } of tools) {
    const names = Object.keys(schema.properties ?? {});
    expect(names.slice(names.length - body.length)).toEqual(body);
  }
});

describe("read_file", () => {
  test("lines are numbered without tabs or padding, in any encoding", async () => {
    const tools = toolsOn({ a: iconv.encode("中文\r\n\treturn 1\r\n\r\nend", "gbk") });
    expect(await tools.call("read_file", { path: "a" })).toMatchObject({
      output: "1|中文\n2|\treturn 1\n3|\n4|end",
      saw: [{ path: "a", extent: { from: 1, to: 4, total: 4 } }],
    });
    expect(await tools.output("read_file", { path: "a", offset: 2, limit: 1 })).toBe(
      "2|\treturn 1\n[Lines 2 to 2 of 4. Go on with offset 3.]",
    );
  });

  test("following the notes yields every line once", async () => {
    const lines = Array.from({ length: 3000 }, (_, index) => "字".repeat(index % 97));
    const tools = toolsOn({ a: `${lines.join("\n")}\n` });
    const seen: string[] = [];
    for (let offset = 1; offset > 0; ) {
      const output = await tools.output("read_file", { path: "a", offset });
      seen.push(...(output.match(/(?<=^\d+\|).*/gm) ?? []));
      offset = Number(/offset (\d+)/.exec(output)?.[1] ?? 0);
    }
    expect(seen).toEqual(lines);
  });

  test("a huge line is cut short, and counts as partly seen", async () => {
    const result = await toolsOn({ a: `${"😀".repeat(1_000_000)}\nnext\n` }).call("read_file", { path: "a" });
    expect(result.output).toMatch(/^1\|(😀)+\n\[Line 1 is too long.*\n.*offset 2/u);
    expect(result).toMatchObject({ saw: [{ extent: "part" }], blobs: undefined });
  });

  test("files over the snapshot limit are read in pieces", async () => {
    const line = `${"é".repeat(499)}x\n`;
    const count = Math.ceil(limits.fileBytes / 1000);
    const tools = toolsOn({ log: `${line.repeat(count)}last`, sparse: "" });
    fs.truncateSync(join(tools.root, "sparse"), 5 * 2 ** 30);
    expect(await tools.output("read_file", { path: "log", offset: 1049, limit: 1 })).toBe(
      `1049|${line}[Lines 1049 to 1049. Go on with offset 1050.]`,
    );
    expect(await tools.output("read_file", { path: "log", offset: count + 1 })).toBe(`${count + 1}|last`);
    expect(await tools.output("read_file", { path: "sparse" })).toMatch(/binary file of 5 GB/);
  });

  test("what cannot be shown is explained", async () => {
    const tools = toolsOn({ empty: "", one: "x\n", "folder/": "" });
    expect(await tools.output("read_file", { path: "empty" })).toMatch(/empty/);
    expect(await tools.outcome("read_file", { path: "one", offset: 2 })).toMatch(/has 1 line\./);
    expect(await tools.outcome("read_file", { path: "folder" })).toMatch(/list_dir/);
    expect(await tools.outcome("read_file", { path: "none" })).toMatch(/does not exist/);
  });
});

describe("listing and searching", () => {
  function project() {
    const files = [
      "src/b.ts",
      "src/a.ts",
      "src/[id]/page.ts",
      ".config/c.ts",
      "top.ts",
      "src/built.gen.ts",
      "dist/out.ts",
    ];
    const hidden = [".git/x.ts", "state/x.ts", "src/.legato-ab-c1-0.tmp"];
    const tools = toolsOn({
      ...Object.fromEntries([...files, ...hidden].map((path) => [path, "needle\r\n"])),
      ".gitignore": "dist/\n*.gen.ts\n",
      "-flag.txt": "--version\n",
    });
    fs.symlinkSync(tempFolder({ "outside.ts": "needle" }), join(tools.root, "out"));
    return tools;
  }
  const visible = [".config/c.ts", "src/[id]/page.ts", "src/a.ts", "src/b.ts", "top.ts"];

  test("list_dir marks kinds and sizes, and hides the runtime's own", async () => {
    const tools = project();
    expect(await tools.output("list_dir", { path: "src" })).toBe("[id]/\na.ts (8 B)\nb.ts (8 B)\nbuilt.gen.ts (8 B)");
    const top = await tools.output("list_dir", {});
    expect(top).toMatch(/^out -> \//m);
    expect(top).not.toContain("state");
  });

  test.each([true, false])("searches skip what is ignored, reserved or outside (in a repository: %s)", async (git) => {
    const tools = project();
    if (!git) fs.rmSync(join(tools.root, ".git"), { recursive: true });
    expect(await tools.output("glob", { pattern: "**/*.{ts,tmp}" })).toBe(visible.join("\n"));
    expect(await tools.output("grep", { pattern: "need.e$" })).toBe(
      visible.map((path) => `${path}:1:needle`).join("\n"),
    );
    expect(await tools.output("glob", { pattern: "src/*.ts" })).toBe("src/a.ts\nsrc/b.ts");
  });

  test("a pattern may be literal or absolute, and may name an ignored folder outright", async () => {
    const tools = project();
    expect(await tools.output("glob", { pattern: "src/[id]/page.ts" })).toBe("src/[id]/page.ts");
    expect(await tools.output("glob", { pattern: `${tools.root}/*.ts` })).toBe("top.ts");
    expect(await tools.output("glob", { pattern: "dist/*" })).toBe("dist/out.ts");
    for (const pattern of ["../*", "out/*", "state/*"])
      expect(await tools.outcome("glob", { pattern })).toMatch(/^denied/);
  });

  test("patterns and paths are never taken as flags", async () => {
    expect(await project().output("grep", { pattern: "--version", path: "-flag.txt" })).toBe("-flag.txt:1:--version");
  });

  test("an empty search is an ordinary result, and a bad pattern is invalid", async () => {
    const tools = project();
    expect(await tools.output("grep", { pattern: "absent" })).toMatch(/^No matches/);
    expect(await tools.output("glob", { pattern: "none/*.rs" })).toMatch(/^No files/);
    expect(await toolsOn().output("glob", { pattern: "*" })).toMatch(/^No files/);
    expect(await tools.outcome("grep", { pattern: "(" })).toMatch(/^invalid.*unclosed group/s);
    expect(await tools.outcome("glob", { pattern: "*a".repeat(20) })).toMatch(/^invalid.*wildcards/);
    expect(await tools.outcome("grep", { pattern: "a" }, AbortSignal.abort())).toMatch(/stopped/);
  });

  test("results are bounded in number and width", async () => {
    const tools = toolsOn({ a: `hit${"x".repeat(5_000_000)}\n`, b: "hit\n".repeat(100_000), binary: "hit\0" });
    const lines = (await tools.output("grep", { pattern: "hit" })).split("\n");
    expect(lines).toHaveLength(201);
    expect(lines[0]?.length).toBeLessThan(400);
    expect(lines.at(-1)).toMatch(/There are more/);
    expect(await tools.output("grep", { pattern: "hit", path: "binary" })).toMatch(/^binary: binary file matches/);
  });
});

test("read_artifact pages by characters and never splits one", async () => {
  const tools = toolsOn();
  tools.artifacts.set("c7", `a😀b${"x".repeat(100_000)}end`);
  expect(await tools.output("read_artifact", { id: "c7", limit: 2 })).toMatch(/^a\n.*offset 1\.\]$/);
  expect(await tools.output("read_artifact", { id: "c7", offset: 2, limit: 1 })).toMatch(/^😀\n.*offset 3\.\]$/);
  expect(await tools.output("read_artifact", { id: "c7", limit: 1e6 })).toMatch(/offset 40000\.\]$/);
  expect(await tools.output("read_artifact", { id: "c7", offset: 100_004 })).toBe("end");
  expect(await tools.outcome("read_artifact", { id: "c7", offset: 1e6 })).toMatch(/past the end/);
  expect(await tools.outcome("read_artifact", { id: "c8" })).toMatch(/No output is kept/);
});
