import { symlinkSync } from "node:fs";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import { expect, test } from "vitest";
import { httpServer } from "../mcp/support.ts";
import { cliHarness } from "../support/cli.ts";
import { temporaryFolder, write } from "../support/harness.ts";
import { connect, editing } from "./support.ts";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const MCP_SERVER = fileURLToPath(new URL("../mcp/plain-server.mjs", import.meta.url));
const link = (file: string): ContentBlock => ({ type: "resource_link", name: "a file", uri: pathToFileURL(file).href });
const embedded = (file: string, text: string, lines = ""): ContentBlock => ({
  type: "resource",
  resource: { uri: pathToFileURL(file).href + lines, text },
});

test("images, linked files and embedded text reach the model, and other links are only named", async () => {
  const outside = temporaryFolder({ "far.txt": "far-away words" });
  const files = { "src/a b.txt": "linked words\n", "big.txt": "long ".repeat(60_000), "data.bin": new Uint8Array(99) };
  const { session, path, told, provider } = await editing(["Seen."], { files });
  await session.prompt([
    { type: "text", text: "Compare " },
    link(path("src/a b.txt")),
    { type: "text", text: " with" },
    embedded(path("unsaved.txt"), "embedded words", "#L2:3"),
    { type: "image", mimeType: "image/png", data: PNG },
    ...[path("src"), path("big.txt"), path("data.bin"), outside.path("far.txt")].map(link),
  ]);
  expect(told(0)).toContain(
    `Compare @src/a b.txt with @unsaved.txt#L2:3 [image] @src @big.txt @data.bin @${outside.root}`,
  );
  expect(told(0)).toMatch(/linked words.*embedded words/s);
  expect(told(0)).not.toMatch(/far-away words|long long/);
  expect(provider.requests[0].images).toEqual([{ mediaType: "image/png", data: PNG }]);
});

test("a hidden file is refused however it comes, and nothing is sent or stored", async () => {
  const policy = temporaryFolder({
    "p.yaml": "rules:\n  - { id: private, risk: read, path: private/**, decision: deny }\n",
  });
  const files = { ".env": "A=1\n", "private/notes.txt": "mine\n" };
  const { session, editor, path, home, provider } = await editing([], {
    files,
    flags: ["--policy", policy.path("p.yaml")],
  });
  symlinkSync(path(".env"), path("harmless.txt"));
  const hidden = [".env", "harmless.txt", "private/notes.txt"].map(path);
  for (const file of [...hidden, home.path("credentials.json"), policy.path(".env")])
    for (const block of [link(file), embedded(file, "A=1\n")])
      await expect(session.prompt([block]), file).rejects.toMatchObject({
        code: -32602,
        message: expect.stringContaining("is hidden"),
      });
  expect(provider.requests).toEqual([]);
  expect(await editor.agent.request("session/list", {})).toEqual({ sessions: [] });
});

test("files are named by the way that the editor took to the folder", async () => {
  const { editor, root, told } = await editing([`${write("b.txt", "two\n")}Done.`], {
    files: { "a.txt": "linked words\n" },
  });
  const cwd = temporaryFolder().path("project");
  symlinkSync(root, cwd);
  const session = await editor.open(cwd);
  await session.prompt([link(`${cwd}/a.txt`)]);
  expect(told(0)).toContain("linked words");
  expect(session.calls()).toMatchObject([
    { locations: [{ path: `${cwd}/b.txt` }], content: [{ path: `${cwd}/b.txt` }] },
  ]);
});

test("the editor's MCP servers pass the gate, and one that is wrong is left out with a warning", async () => {
  const tools = [{ name: "ping", description: "Pings.", inputSchema: { type: "object", properties: {} } }];
  const results = { ping: { result: { content: [{ type: "text", text: "pong with dummy-token-0123456789" }] } } };
  const plan = temporaryFolder({ "plan.json": JSON.stringify({ tools, results }) }).path("plan.json");
  const { editor, root, told } = await editing([[{ call: "mcp__ide__ping", args: {} }], "Done."]);
  const env = [{ name: "IDE_TOKEN", value: "dummy-token-0123456789" }];
  const session = await editor.open(root, [
    { name: "ide", command: process.execPath, args: [MCP_SERVER, plan], env },
    { name: "wrong", type: "http", url: "not a url", headers: [] },
  ]);
  expect(await session.prompt()).toBe("end_turn");
  expect(editor.questions).toMatchObject([{ toolCall: { name: "mcp__ide__ping" } }]);
  expect(told(1)).toContain("pong with");
  expect(told(1)).not.toContain("dummy-token-0123456789");
  expect(session.said()).toContain("MCP server wrong is left out");
});

test("an HTTP server from the editor is sent its headers, and its tools are offered", async () => {
  const { config, requests } = await httpServer("newer");
  const { editor, root, provider } = await editing(["Done."]);
  const session = await editor.open(root, [{ ...config, name: "web", headers: [{ name: "X-Team", value: "blue" }] }]);
  await session.prompt();
  expect(requests[0].headers["x-team"]).toBe("blue");
  expect(provider.requests[0].tools).toContainEqual(expect.stringMatching(/^mcp__web__/));
});

test("the model gets the same request from an editor as from `legato run`", async () => {
  const { session, run, provider } = await editing(["Done.", "Done."], {
    flags: ["--mode", "edit"],
    files: { "AGENTS.md": "Be brief.\n" },
  });
  await session.prompt();
  await run();
  expect(provider.requests[0].body).toEqual(provider.requests[1].body);
});

test.each([
  ["model", [], /No model is chosen.*-m provider\/model/],
  ["key", ["-m", "deepseek/deepseek-flash"], /DEEPSEEK_API_KEY/],
])("with no %s, a new session asks for authentication and says what to do", async (_missing, flags, remedy) => {
  const editor = await connect(await cliHarness(), { flags });
  await expect(editor.open()).rejects.toMatchObject({ code: -32000, message: expect.stringMatching(remedy) });
});

test("wrong requests get protocol errors, and the session still works", async () => {
  const { session, editor, root, path, provider } = await editing(["Fine."]);
  const { sessionId } = session;
  const broken = temporaryFolder({ "legato.yaml": "mode: [" }).root;
  const prompt = (block: object) => ({ sessionId, prompt: [block] });
  const wrong: [method: string, params: unknown, code: number][] = [
    ["session/teleport", {}, -32601],
    ["session/new", {}, -32602],
    ["session/new", { cwd: "relative", mcpServers: [] }, -32602],
    ["session/new", { cwd: path("missing"), mcpServers: [] }, -32602],
    ["session/new", { cwd: broken, mcpServers: [] }, -32602],
    ["session/load", { sessionId: "nobody", cwd: root, mcpServers: [] }, -32002],
    ["session/list", { cursor: "nonsense" }, -32602],
    ["session/set_mode", { sessionId, modeId: "reckless" }, -32602],
    ["session/prompt", { sessionId: "nobody", prompt: [] }, -32002],
    ["session/prompt", { sessionId, prompt: "text" }, -32602],
    ["session/prompt", prompt({ type: "text", text: " " }), -32602],
    ["session/prompt", prompt({ type: "audio", mimeType: "audio/wav", data: "AAAA" }), -32602],
    ["session/prompt", prompt({ type: "image", mimeType: "image/png", data: "AAAA" }), -32602],
    ["session/prompt", prompt({ type: "resource_link", name: "a", uri: "file:///a%2Fb" }), -32602],
  ];
  for (const [method, params, code] of wrong)
    await expect(editor.agent.request(method, params), JSON.stringify([method, params])).rejects.toMatchObject({
      code,
    });
  await editor.thread("nobody").cancel();
  expect(provider.requests).toEqual([]);
  expect(await editor.agent.request("session/list", {})).toEqual({ sessions: [] });
  expect(await session.prompt()).toBe("end_turn");
});

test("lines that are no requests get errors, and a later version is answered with ours", async () => {
  const { child, events, exited } = (await cliHarness()).start(["acp"], { input: null });
  const hello = { jsonrpc: "2.0", id: 1, method: "initialize", params: { protocolVersion: 7 } };
  child.stdin.write(`{oops\n[]\n42\n${JSON.stringify(hello)}\n`);
  await expect.poll(events, { timeout: 20_000 }).toHaveLength(4);
  expect(events().map(({ error, result }) => error?.code ?? result.protocolVersion)).toEqual([
    -32700, -32600, -32600, 1,
  ]);
  child.stdin.end();
  expect((await exited).code).toBe(0);
});

test("a message over the size limit ends the agent with the cause", async () => {
  const { child, exited } = (await cliHarness()).start(["acp"], { input: null });
  child.stdin.write("x".repeat(33 * 1024 * 1024));
  expect(await exited).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("limit") });
});
