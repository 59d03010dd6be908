import fs from "node:fs";
import iconv from "iconv-lite";
import { describe, expect, test } from "vitest";
import { append, edit, harness, temporaryFolder, write } from "../support/harness.ts";
import { type Files, modeOf } from "../workspace/folders.ts";

const read = (path: string, more = {}) => [{ call: "read_file", args: { path, ...more } }];
const overwrite = (path: string, body: string) => write(path, body, ' overwrite="true"');

/** One scripted reply of calls, and a second in case one fails. `told` is what the model then hears. */
async function play(files: Files, calls: string, prepare?: (path: (name: string) => string) => void) {
  const bench = await harness([`${calls}Done.`, "Understood."], { files });
  prepare?.(bench.path);
  const { outcomes, rounds } = await bench.run();
  return { ...bench, outcomes, rounds, told: rounds > 1 ? bench.told(1) : "" };
}

describe("fences in bodies", () => {
  const fenced = "```python\nprint(1)\n```\n";

  test("a fence around a whole source file is refused with a hint", async () => {
    const { outcomes, told, list } = await play({}, write("a.py", fenced));
    expect(outcomes).toEqual(["invalid"]);
    expect(told).toContain("without the fence");
    expect(list()).toEqual([]);
  });

  test("Markdown that begins and ends with code blocks is saved exactly", async () => {
    const body = `${fenced}\nText.\n\n${fenced}`;
    const bench = await play({}, write("README.md", body));
    expect(bench.list()).toEqual(["README.md"]);
    expect(bench.read("README.md")).toBe(body);
  });

  test("append_file is the way to mean it", async () => {
    expect((await play({}, append("a.py", fenced))).read("a.py")).toBe(fenced);
  });
});

describe("placeholder overwrites", () => {
  const original = `// previous code stays the same\n${"step();\n".repeat(199)}`;
  const shortened = (line: string) => `${"step();\n".repeat(9)}${line}\n`;

  test.each(["// other methods as before", "# 其余代码不变"])("%s is refused", async (line) => {
    const bench = await play({ "a.py": original }, overwrite("a.py", shortened(line)));
    expect(bench.outcomes).toEqual(["invalid"]);
    expect(bench.told).toContain("edit_file");
    expect(bench.read("a.py")).toBe(original);
  });

  test.each(["  ...rest", "    ...", "// previous code stays the same"])("%s passes", async (line) => {
    expect((await play({ "a.py": original }, overwrite("a.py", shortened(line)))).read("a.py")).toBe(shortened(line));
  });
});

test("line endings are kept, and no final newline is added", async () => {
  const files = { crlf: "a\r\nb\r\nc\r\n", mixed: "x\ny\r\n1\r2", log: "a\r\n", whole: "a\r\n" };
  const calls =
    edit("crlf", "b\nc", "B\nC") + edit("mixed", "x", "X") + append("log", "b\n") + overwrite("whole", "b\nc\n");
  const bench = await play(files, calls);
  expect(Object.keys(files).map(bench.read)).toEqual(["a\r\nB\r\nC\r\n", "X\ny\r\n1\r2", "a\r\nb\r\n", "b\r\nc\r\n"]);
  expect(bench.rounds).toBe(1);
});

describe("encodings", () => {
  test.each([
    ["utf-8", true, "你好，世界"],
    ["utf-16le", true, "你好，世界"],
    ["utf-16le", false, "你好，世界"],
    ["gbk", false, "你好，世界"],
    ["windows-1252", false, "déjà vu"],
  ])("%s (BOM: %s) survives an edit, an append and a rewrite", async (encoding, addBOM, words) => {
    const encoded = (text: string) => iconv.encode(text, encoding, { addBOM });
    const original = encoded(`${words} = old\n`);
    const rewritten = `${addBOM ? "\uFEFF" : ""}${words}!\n`;
    const calls = edit("a", "old", "new") + append("b", `${words}\n`) + overwrite("c", rewritten);
    const { bytes } = await play({ a: original, b: original, c: original }, calls);
    expect(["a", "b", "c"].map(bytes)).toEqual(
      [`${words} = new\n`, `${words} = old\n${words}\n`, `${words}!\n`].map(encoded),
    );
  });

  test.each([
    ["gbk", "你好 old", edit("a", "old", "😀")],
    ["windows-1252", "café", append("a", "汉\n")],
    ["windows-1252", "café", overwrite("a", "汉\n")],
  ])("a character that %s lacks is refused (%#)", async (encoding, text, call) => {
    const { outcomes, told, bytes } = await play({ a: iconv.encode(text, encoding) }, call);
    expect(outcomes).toEqual(["failed"]);
    expect(told).toContain(`encoded in ${encoding}`);
    expect(bytes("a")).toEqual(iconv.encode(text, encoding));
  });
});

test("spaces for a tab fail, and the real white space is shown", async () => {
  const bench = await play({ "a.py": "def f():\n\treturn 1\n" }, edit("a.py", "    return 1", "    return 2"));
  expect(bench.outcomes).toEqual(["failed"]);
  expect(bench.told).toMatch(/Line 2.*"\\treturn 1"/s);
  expect(bench.read("a.py")).toBe("def f():\n\treturn 1\n");
});

test("typography is matched exactly, and changing it is a real change", async () => {
  const line = "“Hi” — it’s ５ pm\n";
  const bench = await play({ a: line, b: "it's\n" }, edit("b", "'", "’") + edit("a", "it's", "now"));
  expect(bench.outcomes).toEqual(["ok", "failed"]);
  expect(bench.told).toContain("it’s");
  expect([bench.read("a"), bench.read("b")]).toEqual([line, "it’s\n"]);
});

describe("ambiguous edits", () => {
  const original = "same\nTitle\n=======\nsame\naaa\n";

  test.each([
    ["two matches", edit("a.py", "same", "x"), "lines 1, 4"],
    ["overlapping matches", edit("a.py", "aa", "x"), "more than once"],
    ["an empty search", edit("a.py", "", "x"), "old_text is empty"],
    ["a leaked patch marker", edit("a.py", "Title", "x\n>>>>>>> REPLACE\n<<<<<<< SEARCH\naaa"), "patch marker"],
    ["a broken closer", edit("a.py", "Title", "x").replace("</new_text>", "</new_txt>"), "new_text"],
  ])("%s changes nothing", async (_, call, cause) => {
    const bench = await play({ "a.py": original }, call);
    expect(bench.told).toContain(cause);
    expect(bench.read("a.py")).toBe(original);
  });

  test("a divider line is editable, and replace_all takes every match", async () => {
    const all = edit("a.py", "same", "$&").replace(">", ' replace_all="true">');
    const bench = await play({ "a.py": original }, edit("a.py", "Title\n=======", "Name\n=======") + all);
    expect(bench.read("a.py")).toBe("$&\nName\n=======\n$&\naaa\n");
  });
});

describe("file identity", () => {
  test("modes and a symlink survive, and the link's target changes", async () => {
    const calls = ["script", "private", "link"].map((path) => edit(path, "old", "new")).join("");
    const bench = await play({ script: "old", private: "old", target: "old" }, calls, (path) => {
      fs.chmodSync(path("script"), 0o755);
      fs.chmodSync(path("private"), 0o600);
      fs.symlinkSync("target", path("link"));
    });
    expect(["script", "private", "target"].map(bench.read)).toEqual(["new", "new", "new"]);
    expect([modeOf(bench.path("script")), modeOf(bench.path("private"))]).toEqual([0o755, 0o600]);
    expect(fs.readlinkSync(bench.path("link"))).toBe("target");
  });

  test("the model is told of a broken hard link", async () => {
    const bench = await play({ a: "old" }, edit("a", "old", "new"), (path) => fs.linkSync(path("a"), path("b")));
    expect(bench.outcomes).toEqual(["ok"]);
    expect(bench.told).toContain("1 other hard link");
    expect([bench.read("a"), bench.read("b")]).toEqual(["new", "old"]);
  });

  test("a link out of the workspace is denied", async () => {
    const outside = temporaryFolder({ a: "old" });
    const bench = await play({}, edit("out/a", "old", "new"), (path) => fs.symlinkSync(outside.root, path("out")));
    expect(bench.outcomes).toEqual(["denied"]);
    expect(outside.read("a")).toBe("old");
  });
});

describe("changed meanwhile", () => {
  const [opening, rest] = ['<act:write_file path="a" overwrite="true">\nthe agent', "'s\n</act:write_file>\nDone."];

  /** The model reads `a` and rewrites it, while `change` happens at one of three moments. */
  async function race(moment: string, change: (path: string) => void) {
    const at = (now: string) => {
      if (now === moment) change(bench.path("a"));
      return true;
    };
    // Once the write before it has landed, the opening tag has arrived and the body has not.
    const streaming = { until: () => bench.has("first") && at("during the streamed write") };
    const bench = await harness(
      [
        read("a"),
        [{ until: () => at("after the read") }, write("first", "x\n") + opening, streaming, rest],
        "Understood.",
      ],
      {
        files: { a: "original\n" },
        policy: { mode: "ask" },
        onApproval: ({ args }) => args.path !== "a" || at("during approval"),
      },
    );
    return { ...bench, ...(await bench.run()) };
  }
  const moments = ["after the read", "during the streamed write", "during approval"];

  test.each(moments)("a save %s is kept and shown to the model", async (moment) => {
    const bench = await race(moment, (path) => fs.writeFileSync(path, "the user's\n"));
    expect(bench.outcomes).toEqual(["ok", "ok", "failed"]);
    expect(bench.told(2)).toContain("-original\n+the user's");
    expect(bench.read("a")).toBe("the user's\n");
  });

  test.each(moments)("a new timestamp %s is no conflict", async (moment) => {
    const bench = await race(moment, (path) => fs.utimesSync(path, 1, 1));
    expect(bench.read("a")).toBe("the agent's\n");
  });

  test("nor are the agent's own earlier changes", async () => {
    const bench = await play({}, write("a", "1\n") + append("a", "2\n") + edit("a", "1", "one") + write("a", "last\n"));
    expect([bench.rounds, bench.read("a")]).toEqual([1, "last\n"]);
  });

  test("reading again clears the conflict", async () => {
    const save = {
      until() {
        bench.put("a", "the user's\n");
        return true;
      },
    };
    const rewrite = `${write("a", "merged\n")}Done.`;
    const bench = await harness([read("a"), [save, rewrite], read("a"), rewrite], { files: { a: "original\n" } });
    expect((await bench.run()).outcomes).toEqual(["ok", "failed", "ok", "ok"]);
    expect(bench.read("a")).toBe("merged\n");
  });
});

describe("appending and overwriting", () => {
  test("sections accumulate with no read, and a blind overwrite is then refused", async () => {
    const sections = ["one\n", "two\n", "three\n"];
    const calls = sections.map((section) => append("notes.md", section)).join("") + write("notes.md", "gone\n");
    const bench = await play({ "notes.md": "zero\n" }, calls);
    expect(bench.outcomes).toEqual(["ok", "ok", "ok", "failed"]);
    expect(bench.told).toContain("set overwrite to true");
    expect(bench.read("notes.md")).toBe(`zero\n${sections.join("")}`);
  });

  test("a partly read file can be replaced once the rest is read", async () => {
    const rewrite = `${write("a", "new\n")}Done.`;
    const replies = [read("a", { limit: 1 }), rewrite, read("a", { offset: 2 }), rewrite];
    const bench = await harness(replies, { files: { a: "1\n2\n" } });
    expect((await bench.run()).outcomes).toEqual(["ok", "failed", "ok", "ok"]);
    expect(bench.told(2)).toContain("only part");
    expect(bench.read("a")).toBe("new\n");
  });
});
