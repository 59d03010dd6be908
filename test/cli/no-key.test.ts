import { execFileSync } from "node:child_process";
import iconv from "iconv-lite";
import { describe, expect, test, vi } from "vitest";
import { cliHarness } from "../support/cli.ts";
import { edit, write } from "../support/harness.ts";

const apply = ["apply", "--mode", "edit"];

test("the example in `legato prompt` runs under `legato apply`", async () => {
  const h = await cliHarness();
  const { stdout } = await h.legato(["prompt"]);
  expect(stdout).toMatch(/edit_file\(path[\s\S]*read_file\(path[\s\S]*Silence means success/);
  const [example] = /^<act:write_file[\s\S]*?^<\/act:write_file>/m.exec(stdout);
  expect((await h.legato([...apply, "-"], { input: example })).code).toBe(0);
  expect(h.has("example.md")).toBe(true);
});

describe("apply", () => {
  const reply = `好的，我来写第一章。\n${write("第一章.md", "渡船在天亮之前离开了码头。\n")}${edit("第一章.md", "渡船", "客船")}完成了。\n`;
  const savings = {
    "UTF-8": Buffer.from(reply),
    "a BOM and CRLF": Buffer.from(`\ufeff${reply.replaceAll("\n", "\r\n")}`),
    "UTF-16": iconv.encode(reply.replaceAll("\n", "\r\n"), "utf-16le", { addBOM: true }),
    GBK: iconv.encode(reply, "gbk"),
  };

  describe.each(["reply.txt", "-"])("from %s", (source) => {
    test.each(Object.entries(savings))("reads %s", async (_name, bytes) => {
      const h = await cliHarness([], { files: { "reply.txt": bytes } });
      const result = await h.legato([...apply, "--json", source], { input: bytes });
      expect([result.code, result.outcomes(), result.last().text]).toEqual([
        0,
        ["ok", "ok"],
        "好的，我来写第一章。\n完成了。",
      ]);
      expect(h.read("第一章.md")).toBe("客船在天亮之前离开了码头。\n");
    });
  });

  test("writes while its input is still open, gives every call an outcome, and shows no claim behind a failure", async () => {
    const h = await cliHarness();
    const { child, exited } = h.start([...apply, "-"], { input: null });
    child.stdin.write(write("a", "x\n"));
    await vi.waitFor(() => expect(h.has("a")).toBe(true), 30_000);
    child.stdin.end(`${write("../b", "x\n")}${write("c", "x".repeat(500)).repeat(100)}All written!`);
    const { code, stdout, stderr } = await exited;
    expect([code, stderr.match(/skipped/g).length]).toEqual([1, 100]);
    expect(stdout + stderr).not.toContain("All written");
  });

  test("prints receipts to paste back, and the chat's repair then applies", async () => {
    const h = await cliHarness([], {
      files: {
        "1.txt": write("../a", "A\n") + write("b", "B\n"),
        "2.txt": '<act:redo call="c1" path="a"/>\n<act:redo call="c2"/>',
      },
    });
    const first = await h.legato([...apply, "1.txt"]);
    expect(first.code).toBe(1);
    expect(first.stdout).toMatch(/c1 write_file ..\/a: denied[\s\S]*c2 write_file b: skipped/);
    expect((await h.legato([...apply, "-c", "2.txt"])).code).toBe(0);
    expect([h.read("a"), h.read("b")]).toEqual(["A\n", "B\n"]);
  });

  test.each([
    ["a read", '<act:read_file path="a"/>\n', 0, "1|alpha"],
    ["a fenced call", `\`\`\`\n${write("b", "x\n")}\`\`\`\n`, 1, "inside a code fence"],
    ["a truncated call", '<act:write_file path="b">\nhalf', 1, "never closed"],
  ])("reports %s", async (_name, input, code, text) => {
    const h = await cliHarness([], { files: { a: "alpha" } });
    expect(await h.legato([...apply, "-"], { input })).toMatchObject({ code, stdout: expect.stringContaining(text) });
    expect(h.list()).toEqual(["a"]);
  });

  test("asks by default, like any run", async () => {
    const h = await cliHarness();
    expect((await h.legato(["apply", "-"], { input: write("a", "x\n") })).code).toBe(3);
    expect(h.list()).toEqual([]);
  });
});

test("the demo builds a project that works, measures both flows, and keeps a session that rolls back", async () => {
  const h = await cliHarness();
  const { code, stdout } = await h.legato(["demo", "-C", h.root]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/scripted[\s\S]*still writing[\s\S]*outside the workspace[\s\S]*model requests +2 +3 +8\n/);
  const run = (...args: string[]) => execFileSync(process.execPath, args, { cwd: h.root, env: {}, encoding: "utf8" });
  expect(run("src/cli.js", "100", "3")).toContain("person 1 pays 33.34");
  expect(run("--test")).toMatch(/pass 2/);

  const [, session] = /legato rollback (\w+)/.exec(stdout);
  expect((await h.legato(["rollback", session])).code).toBe(0);
  expect(h.list()).toEqual([]);
});
