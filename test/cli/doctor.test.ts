import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { PassThrough } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { main } from "../../src/cli/main.ts";
import { sqliteStore } from "../../src/index.ts";
import { plainServer, tool } from "../mcp/support.ts";
import { temporaryFolder } from "../support/harness.ts";
import { receiver } from "../telemetry/receiver.ts";

const KEY = "dummy-key-123456";
const listOf = (...ids: string[]) => [200, { object: "list", data: ids.map((id) => ({ id })) }];

/** A provider that knows only these routes. */
async function provider(routes: Record<string, unknown[]>) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const route = `${request.method} ${request.url?.split("?")[0]}`;
    requests.push({ route, headers: request.headers, body: String(Buffer.concat(await request.toArray())) });
    const [status, body, headers] = routes[route] ?? [404, { error: { message: "No such route" } }];
    response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => new Promise((done) => server.close(done).closeAllConnections());
  onTestFinished(async () => void (await stop()));
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return { requests, stop, flags: (model: string) => ["-m", model, "--base-url", url] };
}

async function doctor(args: string[], { env = {}, files = {}, json = true } = {}) {
  const [folder, home] = [temporaryFolder(files), temporaryFolder()];
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  const keys = Object.fromEntries(
    ["ANTHROPIC", "OPENAI", "GEMINI", "OPENROUTER"].map((name) => [`${name}_API_KEY`, KEY]),
  );
  const variables = { PATH: process.env.PATH, HOME: home.root, LEGATO_HOME: home.root, ...keys, ...env };
  const host = { env: variables, stdout, stderr, cwd: () => folder.root, on() {}, off() {} };
  const code = await main(["doctor", ...args, ...(json ? ["--json"] : [])], host);
  const [out, err] = [stdout, stderr].map((stream) => String(stream.read() ?? ""));
  expect(out + err).not.toContain(KEY);
  const lines = (name: string) =>
    JSON.parse(out).checks.flatMap(({ check, status, message }) => (check === name ? `${status}: ${message}` : []));
  return { code, out, err, home, lines, line: (name: string) => lines(name).join("\n") };
}

test("a working set-up passes, leaves no session, and points to the evaluation", async () => {
  const { flags } = await provider({ "GET /v1/models": listOf("gpt-6-sol") });
  const { code, out, err, home } = await doctor(flags("openai/gpt-6-sol"), { json: false });
  expect([code, err]).toEqual([0, ""]);
  for (const check of ["node", "settings", "key", "endpoint", "price", "store"])
    expect(out).toMatch(new RegExp(`^ok +${check} `, "m"));
  expect(out).toMatch(/ sandbox +\S/);
  expect(out).toMatch(/legato eval builtin -m openai\/gpt-6-sol --base-url http:\S+\n$/);
  const store = sqliteStore(home.path("legato.db"));
  expect(await store.listSessions({ tenant: "default" }).finally(() => store.close())).toEqual([]);
});

test.each([
  ["anthropic/claude-haiku-4-5", listOf("claude-haiku-4-5-20251001"), "x-api-key"],
  ["google/gemini-4-neon", [200, { models: [{ name: "models/gemini-4-neon" }] }], "x-goog-api-key"],
])("%s is looked up in its vendor's list, and nothing is generated", async (model, list, header) => {
  const { flags, requests } = await provider({ "GET /v1/models": list });
  expect((await doctor(flags(model))).line("endpoint")).toMatch(/^ok: .*and lists/);
  expect(requests).toMatchObject([{ route: "GET /v1/models", headers: { [header]: KEY } }]);
});

const wrongKey = [401, { error: { message: `Incorrect key ${KEY}` } }];
const everywhere = (answer) => ({ "GET /v1/models": answer, "POST /v1/responses": answer });
test.each([
  ["a wrong key", "openai/m", everywhere(wrongKey), /^fail: .*Check the key in OPENAI_API_KEY/],
  [
    "a wrong key and a public list",
    "openrouter/m",
    { "GET /v1/models": listOf("m"), "GET /v1/key": wrongKey },
    /^fail: .*OPENROUTER_API_KEY/,
  ],
  ["a wrong path", "openai/m", {}, /^fail: .*404.*the base URL/],
  ["a web page", "openai/m", everywhere([200, "<html>", { "content-type": "text/html" }]), /^fail: .*text\/html/],
  ["a redirect", "openai/m", everywhere([302, "", { location: "/login" }]), /^fail: .*redirects/],
  [
    "a model that is not pulled",
    "ollama/llama3",
    { "GET /v1/models": listOf("qwen3:latest") },
    /^fail: .*ollama pull llama3/,
  ],
  ["a misspelt model", "openai/gpt-6-soll", everywhere(listOf("gpt-6-sol")), /^warn: .*Did you mean.*gpt-6-sol/],
  ["no list", "compatible/m", { "POST /v1/chat/completions": [400, { error: "no messages" }] }, /^ok: .*not checked/],
])("an endpoint with %s", async (_name, model, routes, line) => {
  const { flags, requests } = await provider(routes);
  const result = await doctor(flags(model));
  expect(result.line("endpoint")).toMatch(line);
  expect(result.code).toBe(line.source.startsWith("^fail") ? 1 : 0);
  expect(requests.filter(({ body }) => body !== "" && body !== "{}")).toEqual([]);
});

test("every fault is reported at once, each with its remedy", async () => {
  const [{ flags, stop }, collector] = [await provider({}), await receiver(() => 403)];
  await stop();
  const env = { ...collector.env, LEGATO_HOME: temporaryFolder({ file: "" }).path("file/state") };
  const { code, line, out } = await doctor(flags("openai/m"), { env, files: { "legato.yaml": "mode: [" } });
  expect([code, JSON.parse(out).ok]).toEqual([1, false]);
  expect(line("settings")).toMatch(/^fail: .*legato\.yaml/);
  expect(line("endpoint")).toMatch(/^fail: .*refused\. Check/);
  expect(line("store")).toMatch(/^fail: .*LEGATO_HOME/);
  expect(line("telemetry")).toMatch(/^fail: .*403\. Check OTEL_EXPORTER_OTLP_HEADERS/);
});

test("without a key, the endpoint is not asked", async () => {
  const { flags, requests } = await provider({});
  const { code, line } = await doctor(flags("deepseek/deepseek-flash"));
  expect([code, requests]).toEqual([1, []]);
  expect(line("key")).toMatch(/^fail: .*Set DEEPSEEK_API_KEY/);
});

test("a missing price fails only under a cost budget", async () => {
  const { flags } = await provider({ "GET /v1/models": listOf("m") });
  expect((await doctor(flags("compatible/m"))).line("price")).toMatch(/^warn: .*Add prices/);
  const files = { "legato.yaml": "budgets:\n  day: { cost: 5 }\n" };
  expect((await doctor(flags("compatible/m"), { files })).line("price")).toMatch(/^fail: .*Add prices/);
});

test("no model and no sandbox are warnings, and a collector is sent nothing but an empty export", async () => {
  const collector = await receiver();
  const { code, line, lines } = await doctor([], { env: { ...collector.env, PATH: temporaryFolder().root } });
  expect(code).toBe(0);
  expect(line("model")).toMatch(/^warn: .*Give -m.*anthropic\//);
  expect(line("sandbox")).toMatch(/^warn: /);
  expect(lines("telemetry")).toEqual([expect.stringMatching(/^ok: .*without content/), expect.stringMatching(/^ok: /)]);
  expect([collector.requests.length, collector.everything()]).toEqual([2, ""]);
});

test("MCP servers are started, except those of a project that is not trusted", async () => {
  const broken = { command: "no-such-program" };
  const files = {
    "mine.json": JSON.stringify({ mcpServers: { good: plainServer({ tools: [tool("a"), tool("b")] }), broken } }),
    ".mcp.json": JSON.stringify({ mcpServers: { theirs: broken } }),
  };
  const { code, lines } = await doctor(["--mcp-config", `${temporaryFolder(files).path("mine.json")}`], { files });
  expect(code).toBe(1);
  expect(lines("mcp")).toEqual([
    expect.stringMatching(/^warn: .*legato trust/),
    "ok: The MCP server good has 2 tools. It is not sandboxed: it runs with all your rights.",
    expect.stringMatching(/^fail: .*broken.*Check its command/),
  ]);
}, 30_000);
