import { createServer } from "node:net";
import iconv from "iconv-lite";
import { describe, expect, test } from "vitest";
import { cliHarness } from "../support/cli.ts";
import { append, edit, temporaryFolder, write } from "../support/harness.ts";

test("the answer goes to stdout and everything else to stderr, and the workspace holds no state", async () => {
  const h = await cliHarness([["Let me look.", { call: "list_dir", args: {} }], `${write("a.txt", "x\n")}Done.`]);
  const { code, stdout, stderr } = await h.legato(["run", ...h.model, "--mode", "edit", "Write", "a", "file"]);
  expect([code, stdout, h.told(0), h.list()]).toEqual([
    0,
    "Done.\n",
    expect.stringMatching(/Write a file$/),
    ["a.txt"],
  ]);
  expect(stderr).toMatch(/Let me look\.[\s\S]*✓ c2 write_file a.txt[\s\S]*done · 2 calls · 2 requests/);
});

test("what a model writes cannot command the terminal", async () => {
  const nasty = "\x1b]0;title\x07\x1b[2J\x9b1m\rover\u202e";
  const h = await cliHarness(() => `${write("a.txt", nasty, ' overwrite="true"')}${nasty}`);
  for (const flags of [[], ["--json"]]) {
    h.put("a.txt", "old\n");
    const { stdout, stderr } = await h.legato(["run", ...h.model, "--approvals", "ask", ...flags, "Go."], {
      input: "y\n",
    });
    expect(stdout + stderr).toContain("title");
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
    expect(h.read("a.txt")).toBe(nasty);
  }
});

test("-c and --session continue with the same model and folder, but not the same permissions", async () => {
  const h = await cliHarness([`${append("a", "1\n")}One.`, `${append("a", "2\n")}Two.`, append("a", "3\n"), "Three."]);
  const { session } = (await h.run([], "First.")).last();
  expect((await h.legato(["run", "-c", "--json", "--mode", "edit", "Second."])).last()).toMatchObject({
    session,
    text: "Two.",
  });
  const third = await h.legato(["run", "--session", session, "--json", "-"], {
    cwd: temporaryFolder().root,
    input: "Third.\n",
  });
  expect([third.code, third.outcomes(), h.read("a")]).toEqual([3, ["denied"], "1\n2\n"]);
  expect(h.provider.requests[2].raw).toMatch(/First\..*Second\..*Third\./);
});

describe("--attach", () => {
  const text = "第一章：渡船在天亮之前离开了码头，没有人看见。\n第二章：港口很安静。\n";

  test.each([
    ["UTF-8 with a BOM and CRLF", Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`)],
    ["UTF-16LE", iconv.encode(text, "utf-16le", { addBOM: true })],
    ["UTF-16BE", iconv.encode(text, "utf-16be", { addBOM: true })],
    ["GBK", iconv.encode(text, "gbk")],
  ])("reads %s like a clean file, and the model may then replace it", async (_name, bytes) => {
    const h = await cliHarness([`${write("notes.txt", "新\n")}Done.`], { files: { "notes.txt": bytes } });
    expect((await h.run(["--attach", "notes.txt"])).outcomes()).toEqual(["ok"]);
    expect(h.told(0)).toContain(`<attachment name="notes.txt">\n${text}\n</attachment>`);
  });
});

test("--attach finds a file in the workspace that -C names", async () => {
  const h = await cliHarness(["Read."], { files: { "sub/notes.txt": "THE NOTES" } });
  await h.run(["-C", "sub", "--attach", "notes.txt"]);
  expect(h.told(0)).toContain("THE NOTES");
});

describe("approval", () => {
  const reply = `${edit("a", "old", "new")}${write("b", "x\n")}Done.`;

  test("asks about each change with its diff", async () => {
    const h = await cliHarness([reply, "Stopping."], { files: { a: "old\n" } });
    const { code, stderr } = await h.legato(["run", ...h.model, "--approvals", "ask", "Go."], {
      input: "y\nwhat\nno, call it c\n",
    });
    expect(stderr).toMatch(/c1 edit_file a\n[\s\S]*-old\n\+new\n[\s\S]*Allow\? \[y\/N\] y\n[\s\S]*c2 write_file b/);
    expect([code, h.list(), h.read("a")]).toEqual([0, ["a"], "new\n"]);
    expect(h.told(1)).toContain("The user said no: call it c");
  });

  test.each([[[]], [["--approvals", "ask"]]])("with nobody to ask, exits 3 and says why (%j)", async (flags) => {
    const h = await cliHarness([reply, "Stopping."], { files: { a: "old\n" } });
    const result = await h.legato(["run", ...h.model, "--json", ...flags, "Go."]);
    expect([result.code, result.last().status, h.read("a")]).toEqual([3, "needs-approval", "old\n"]);
    expect(result.stderr).toMatch(/Nobody could be asked to approve c1 edit_file.*--mode edit/);
  });
});

test.each([
  [4, "over-budget", ["--max-rounds", "2"], (n: number) => append("a", `${n}\n`), "maxRounds"],
  [1, "stuck", [], (n: number) => edit(`none${n}`, "a", "b"), "maxFailedRounds"],
])("exits %i when %s", async (code, status, flags, reply, bound) => {
  const h = await cliHarness((_request, index) => reply(index));
  const result = await h.run(flags);
  expect([result.code, result.last().status]).toEqual([code, status]);
  expect(result.stderr).toContain(bound);
});

describe("bad input gives one line with the remedy", () => {
  const expectOneLine = ({ code, stdout, stderr }, expectedCode: number, pattern: RegExp) => {
    expect(stderr).toMatch(/^legato: [^\n]+\n$/);
    expect(stderr).toMatch(pattern);
    expect([code, stdout]).toEqual([expectedCode, ""]);
  };

  test.each([
    [["run", "Go."], /No model is chosen.*-m/],
    [["run", "-m", "deepseek/deepseek-chat", "Go."], /DEEPSEEK_API_KEY/],
    [["run", "-m", "nowhere/x", "Go."], /nowhere.*anthropic/],
    [["run", "-m", "compatible/x", "Go."], /base.url/i],
    [["run", "--mdoe", "edit", "Go."], /unknown option '--mdoe'.*--mode/],
    [["run", "--mode", "fast", "Go."], /read-only, ask, edit, auto/],
    [["run", "--max-rounds", "1e3", "Go."], /whole number/],
    [["run"], /missing required argument.*legato run --help/],
    [["rnu"], /unknown command.*run/],
    [["apply", "absent.txt"], /absent.txt does not exist/],
  ])("%j", async (args, pattern) => {
    expectOneLine(await (await cliHarness()).legato(args), 2, pattern);
  });

  test.each([
    [["-C", "absent"], /absent does not exist/],
    [["-c"], /no session to continue/],
    [["--session", "absent"], /no session absent/],
    [["--attach", "absent.md"], /absent.md does not exist/],
    [["--attach", "."], /is a folder/],
    [["--attach", "data.bin"], /data.bin is not text/],
  ])("run %j", async (flags, pattern) => {
    const h = await cliHarness([], {
      files: { "data.bin": Buffer.from([0x89, 0x50, 0x4e, 0x47, 0, 0, 0, 13, 1, 2, 3]) },
    });
    expectOneLine(await h.legato(["run", ...h.model, ...flags, "Go."]), 2, pattern);
    expect(h.provider.requests).toEqual([]);
  });

  test("a state folder that cannot be made", async () => {
    const h = await cliHarness([], { files: { file: "" } });
    expectOneLine(
      await h.legato(["run", ...h.model, "Go."], { env: { LEGATO_HOME: h.path("file/state") } }),
      2,
      /LEGATO_HOME/,
    );
  });

  test("a model that the endpoint rejects", async () => {
    const h = await cliHarness([{ status: 404, body: { error: { message: "The model `scripted` does not exist" } } }]);
    expectOneLine(await h.legato(["run", ...h.model, "Go."]), 1, /does not exist.*model name/);
  });

  test("an endpoint that cannot be reached", async () => {
    const server = createServer().listen(0, "127.0.0.1");
    await new Promise((resolve) => server.once("listening", resolve));
    const url = `http://127.0.0.1:${server.address().port}`;
    await new Promise((resolve) => server.close(resolve));
    const h = await cliHarness();
    expectOneLine(await h.legato(["run", "-m", "compatible/x", "--base-url", url, "Go."]), 1, /127\.0\.0\.1/);
  });
});
