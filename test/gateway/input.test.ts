import { expect, test } from "vitest";
import { eventually } from "../server/support.ts";
import { cliHarness } from "../support/cli.ts";
import { PACK } from "./support.ts";

const request = (id: number, method: string, params: unknown) => JSON.stringify({ jsonrpc: "2.0", id, method, params });
const write = (id: number, args: unknown, _meta?: unknown) =>
  request(id, "tools/call", { name: "write_file", arguments: args, _meta });
const GREETING = request(0, "initialize", {
  protocolVersion: "2025-11-25",
  capabilities: {},
  clientInfo: { name: "\u001b[31mloud\nclient", version: "1" },
});

test("over stdio, a malformed, oversized or unknown request gets a protocol error, and changes nothing", async () => {
  const h = await cliHarness();
  const { child, events, exited } = h.start(["mcp", "--mode", "edit"], { input: null });
  const answerTo = async (line: string) => {
    const seen = events().length;
    child.stdin.write(`${line}\r\n`);
    await eventually(() => expect(events().length).toBeGreaterThan(seen));
    return events()[seen];
  };
  await answerTo(GREETING);
  const deep = JSON.parse(`${'{"a":'.repeat(100)}1${"}".repeat(100)}`);
  for (const [line, id, code] of [
    ["{not json", null, -32700],
    ["[]", null, -32600],
    ['{"id":1,"method":"tools/list"}', 1, -32600],
    [write(2, { path: "a.md", content: "x".repeat(33 * 1024 * 1024) }), null, -32600],
    [request(3, "prompts/list", {}), 3, -32601],
    [request(4, "tools/call", { name: "no_such_tool" }), 4, -32602],
    [write(5, "a.md"), 5, -32602],
    [write(6, deep), 6, -32602],
    [write(7, { path: "a.md", content: "x" }, { "legato/key": 7 }), 7, -32602],
    [write(8, { path: "a.md", content: "x" }, { "legato/key": "k".repeat(300) }), 8, -32602],
  ] as const)
    expect(await answerTo(line), line.slice(0, 80)).toMatchObject({ id, error: { code } });
  expect([h.list(), (await h.legato(["sessions", "--json"])).events().flat()]).toEqual([[], []]);

  // Wrong arguments are the model's to correct, so they come back as a result.
  expect((await answerTo(write(9, { path: "a.md" }))).result).toMatchObject({ isError: true });
  expect((await answerTo(write(10, { path: "a.md", content: "x" }))).result.isError).toBeUndefined();
  child.stdin.end();
  expect((await exited).code).toBe(0);
  expect((await h.legato(["sessions"])).stdout).toContain("(calls from 31mloud client)");
});

test("with only other tools to serve there are no file tools, but the project's rules hold and its .mcp.json is not read", async () => {
  const itself = { mcpServers: { legato: { command: "legato", args: ["mcp"] } } };
  const files = {
    "legato.yaml": "rules: [{ id: no, tool: pay, decision: deny }]",
    ".mcp.json": JSON.stringify(itself),
  };
  const h = await cliHarness([], { files });
  await h.legato(["trust"]);
  const { child, events, exited } = h.start(["mcp", "--tools", PACK], { input: null });
  child.stdin.write(`${GREETING}\n${request(1, "tools/list", {})}\n`);
  await eventually(() =>
    expect(events()[1].result.tools.map(({ name }) => name)).toEqual(["pay_slowly", "read_artifact"]),
  );
  child.stdin.end();
  expect((await exited).stderr).toBe("");
});

test("it will not serve the home folder unasked, or observe in place of an organisation's policy", async () => {
  const h = await cliHarness([], { files: { "org.yaml": "rules: []" } });
  expect(await h.legato(["mcp"], { env: { HOME: h.root } })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("-C"),
  });
  const observing = await h.legato(["mcp", "--observe"], { env: { LEGATO_ORG_POLICY: h.path("org.yaml") } });
  expect(observing).toMatchObject({ code: 2, stderr: expect.stringContaining("organisation's policy") });
});
