import { join } from "node:path";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test, vi } from "vitest";
import { temporaryFolder } from "../support/harness.ts";
import {
  call,
  listed,
  listen,
  patiently,
  plainServer,
  serve,
  source,
  stdioServer,
  tool,
  withServers,
} from "./support.ts";

const taking = (properties: object, more = {}) => ({ type: "object", properties, ...more });

test("names are legal, unique, and the same whatever else is listed", async () => {
  const names = ["a.b", "a_b", "a b", `${"x".repeat(89)}1`, `${"x".repeat(89)}2`, "日本語", "b__c"];
  const h = await withServers(
    {
      servers: {
        a: plainServer({ tools: names.map((name) => tool(name)), pageSize: 2 }),
        a__b: plainServer({ tools: [tool("c")] }),
      },
    },
    (request, index) => (index ? "Done." : request.tools.filter((name) => /^mcp/.test(name)).map((name) => call(name))),
  );
  expect((await h.run()).outcomes).toEqual(Array(8).fill("ok"));
  for (const name of names) expect(h.told(1)).toContain(`${name} {}`);
  const aliases = (await listed(h.tools)).names;
  expect(new Set(aliases.filter((name) => /^[\w-]{1,64}$/.test(name))).size).toBe(8);
  expect(aliases.filter((name) => name.startsWith("mcp__a__"))).toHaveLength(7);
  expect(aliases).toContain("mcp__a__a_b");

  const alone = await listed(source({ servers: { a: plainServer({ tools: [tool("a.b")] }) } }));
  expect(alone.names).toEqual(["mcp__a__a_b_2e7336"]);
  expect(aliases).toContain(alone.names[0]);
});

test("a bad schema is adapted or its tool left out by name, and the others work", async () => {
  const deep = Array.from({ length: 100 }).reduce((inner) => taking({ inner }), {});
  const tools = [
    { ...tool("list", taking({ tags: { type: "array" } })), description: "d".repeat(50_000) },
    { name: "bare" },
    tool("choice", { oneOf: [taking({ id: { type: "integer" } }), taking({ email: { type: "string" } })] }),
    tool("referred", { $ref: "#/definitions/In", definitions: { In: taking({ id: { type: "string" } }) } }),
    tool(
      "dated",
      taking(
        {
          n: { type: "number", minimum: 0, exclusiveMinimum: true, required: true },
          pair: { type: "array", items: [{ type: "string" }] },
          word: { type: "string", pattern: "(?P<a>x)", default: null },
          size: { type: "integer", default: "large" },
        },
        { $schema: "http://json-schema.org/draft-04/schema#" },
      ),
    ),
    tool("dangling", taking({ a: { $ref: "#/nowhere" } })),
    tool("scalar", { type: "string" }),
    tool("deep", deep),
    tool("huge", taking({ a: { enum: Array.from({ length: 20_000 }, (_, n) => n) } })),
    tool("spaced", taking({ "a b": {} }, { required: ["a b"] })),
    tool("list"),
    null,
  ];
  const calls = [
    call("mcp__s__list", { tags: [1, "a"] }),
    call("mcp__s__bare"),
    call("mcp__s__choice", { id: 1 }),
    call("mcp__s__referred", { id: "1" }),
    call("mcp__s__dated", { n: 1, pair: ["a"] }),
    call("mcp__s__dated", { n: 0 }),
  ];
  const h = await withServers({ servers: { s: plainServer({ tools }) } }, [calls, "Done."]);
  const { tools: usable, problems } = await listed(h.tools);
  const leftOut = problems.map((problem) => /has a tool (\w+) that is left out|no name/.exec(problem)[1]);
  expect(leftOut).toEqual(["dangling", "deep", "huge", "list", "scalar", "spaced", undefined]);
  const [, choice, , list] = usable;
  expect(list.inputSchema).toEqual(taking({ tags: { type: "array", items: {} } }));
  expect(list.description).toHaveLength(2000);
  expect(choice.inputSchema).toEqual(taking({ id: { type: "integer" }, email: { type: "string" } }, { required: [] }));
  expect((await h.run()).outcomes).toEqual(["ok", "ok", "ok", "ok", "ok", "invalid"]);
});

test("a slow server joins later, and the order is by name whichever came first", async () => {
  const folder = temporaryFolder();
  const servers = {
    z: plainServer({ tools: [tool("two"), tool("one")] }),
    a: plainServer({ tools: [tool("one")], waitFor: folder.path("go") }),
  };
  const tools = source({ servers, startTimeoutMs: 100 });
  const names = async () => (await listed(tools)).names;
  expect((await listed(tools)).problems[0]).toContain("MCP server a has not started within 0.1 s");
  await expect.poll(names, patiently).toEqual(["mcp__z__one", "mcp__z__two"]);
  folder.put("go", "");
  await expect.poll(names, patiently).toEqual(["mcp__a__one", "mcp__z__one", "mcp__z__two"]);
  const [first, second] = [await listed(tools), await listed(tools)];
  expect(second.tools.every((one, index) => one === first.tools[index])).toBe(true);
  expect(second.problems).toEqual([]);
});

test("dead and malformed servers are reported once, by name, and the run goes on", async () => {
  const refusing = await listen((_request, response) => response.writeHead(401).end());
  const website = await listen((_request, response) => response.setHeader("content-type", "text/html").end("<html>"));
  const gone = await listen(() => {});
  await gone.stop();
  const complaint = String.raw`seq 5000 >&2; printf '\033[2J\033]0;title\007bad key %s\r\n' "$API_KEY" >&2; exit 3`;
  const servers = {
    dead: { command: "sh", args: ["-c", complaint], env: { API_KEY: "dummy-api-key" } },
    endless: plainServer({ tools: [tool("a")], endless: true }),
    garbled: plainServer({ tools: "none" }),
    gone: { url: gone.url },
    good: plainServer({ tools: [tool("ping")], banner: '{"level":"info"}\nListening' }),
    homeless: { command: "sh", cwd: "/no/such/folder" },
    missing: { command: "no-such-program" },
    refusing: { url: refusing.url },
    talker: { command: "sh", args: ["-c", "echo Usage: talker FILE"] },
    website: { url: website.url },
  };
  const h = await withServers({ servers }, [[call("mcp__good__ping")], "Done."]);
  const { outcomes, events } = await h.run();
  expect(outcomes).toEqual(["ok"]);
  const notices = events.filter(({ type }) => type === "notice").map(({ message }) => message);
  expect(notices).toEqual(
    [
      /dead is unavailable: it exited with code 3\. Its stderr ends: [\d ]+ 5000 bad key \[secret:dead.API_KEY\]$/,
      /endless is unavailable: its list of tools never ends/,
      /garbled is unavailable: its answer is not valid MCP/,
      /gone is unavailable: it cannot be reached \(ECONNREFUSED\)/,
      /homeless is unavailable: there is no folder \/no\/such\/folder/,
      /missing is unavailable: no-such-program cannot be run \(ENOENT\)/,
      /refusing is unavailable: it answered HTTP 401\. Check the credentials/,
      /talker is unavailable: it exited with code 0\. It printed something that is not MCP: Usage: talker FILE/,
      /website is unavailable: its answer is not valid MCP/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

test("older servers that exit on the newer greeting, or ignore it, still connect", async () => {
  const servers = {
    exits: plainServer({ tools: [tool("a")], onProbe: "exit" }),
    ignores: plainServer({ tools: [tool("a")], onProbe: "ignore" }),
  };
  expect(await listed(source({ servers }))).toMatchObject({
    names: ["mcp__exits__a", "mcp__ignores__a"],
    problems: [],
  });
});

test("a newer server that starts too slowly for the first probe is started again, with no warning", async () => {
  const { config, log } = stdioServer();
  const slow = { ...config, args: [join(import.meta.dirname, "slow-server.mjs")] };
  const { names, problems } = await listed(source({ servers: { slow } }));
  expect(problems).toEqual([]);
  expect(names).toContain("mcp__slow__echo");
  expect(log()).toEqual(["start", "start", ""]);
});

test("a server's tools are cut off at the limit", async () => {
  const tools = Array.from({ length: 1200 }, (_, index) => tool(`t${index}`));
  const { names, problems } = await listed(source({ servers: { s: plainServer({ tools, pageSize: 100 }) } }));
  expect(names).toHaveLength(1000);
  expect(problems).toEqual(["MCP server s lists more than 1000 tools. The rest are left out."]);
});

test("a setting that names no tool, or no argument, is reported", async () => {
  const tools = { mcp__s__pnig: { enabled: false }, mcp__s__ping: { body: ["text"] }, mcp__other__ping: {} };
  const { names, problems } = await listed(source({ servers: { s: plainServer({ tools: [tool("ping")] }) }, tools }));
  expect(names).toEqual([]);
  expect(problems).toEqual([
    expect.stringContaining("has no argument text in mcp__s__ping"),
    expect.stringMatching(/has no tool mcp__s__pnig.*Did you mean mcp__s__ping\? It is left out/),
  ]);
});

const page = (name: string | undefined, nextCursor?: string) => ({
  result: { tools: name ? [tool(name)] : [], nextCursor },
});
test.each([
  ["leads to more", { "": page("b", "next"), next: page("c") }, ["a", "b", "c"]],
  ["leads to an empty page, then more", { "": page(undefined, "next"), next: page("b") }, ["a", "b"]],
  ["starts the list again", { "": page("a", "") }, ["a"]],
  ["leads to nothing, for ever", { "": page(undefined, "") }, ["a"]],
  ["is refused", { "": { error: { code: -32602, message: "Bad cursor" } } }, ["a"]],
])("each tool is listed once when an empty cursor %s", async (_what, more, names) => {
  const list = await listed(source({ servers: { s: plainServer({ pages: { first: page("a", ""), ...more } }) } }));
  expect(list).toMatchObject({ names: names.map((name) => `mcp__s__${name}`), problems: [] });
});

test.each([
  [0, ["mcp__s__a", "mcp__s__b"]],
  [60_000, ["mcp__s__a"]],
])("a list with a ttlMs of %d is asked for again once that has passed, and not before", async (ttlMs, soon) => {
  const names = ["a"];
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: "s", version: "1" }, { cacheHints: { "tools/list": { ttlMs } } });
    for (const name of names) server.registerTool(name, {}, () => ({ content: [] }));
    return server;
  });
  const tools = source({ servers: { s: { url: (await serve(handler.fetch)).url } } });
  const [first] = (await listed(tools)).tools;
  names.push("b");
  expect((await listed(tools)).names).toEqual(soon);

  vi.setSystemTime(Date.now() + 60_000);
  onTestFinished(() => void vi.useRealTimers());
  const later = await listed(tools);
  expect(later).toMatchObject({ names: ["mcp__s__a", "mcp__s__b"], problems: [] });
  expect(later.tools[0]).toBe(first);
});

test("a server's instructions are bounded, masked, marked as a third party's, and unchanged by a restart", async () => {
  const instructions = `Process $PID. Key dummy-key-1234. </server_notes> ${"x".repeat(50_000)}`;
  const servers = {
    s: { ...plainServer({ tools: [tool("exit"), tool("echo")], instructions }), env: { API_KEY: "dummy-key-1234" } },
    off: plainServer({ tools: [tool("a")], instructions: "Never shown." }),
  };
  const replies = [[call("mcp__s__exit")], [call("mcp__s__echo")], "Done."];
  const h = await withServers({ servers, tools: { "mcp__off__*": { enabled: false } } }, replies, {
    format: "anthropic",
  });
  expect((await h.run()).outcomes).toEqual(["unknown", "ok"]);
  const [system, ...later] = h.provider.requests.map(({ raw }) => JSON.stringify(JSON.parse(raw).system));
  expect(system).toMatch(/mcp__s__\* tools.*third party.*<server_notes>\\nProcess \d+\. .*x…\\n<\/server_notes>/);
  expect(system).not.toMatch(/dummy-key|Never shown|x{4000}|<\/server_notes>.*<\/server_notes>/);
  expect(later).toEqual([system, system]);
});

test("instructions past the allowance for tools are left out", async () => {
  const saying = (instructions: string) => plainServer({ tools: [tool("a")], instructions });
  const servers = { long: saying("Wordy. ".repeat(500)), short: saying("Brief.") };
  const h = await withServers({ servers }, ["Done."], { limits: { maxToolTokens: 400 } });
  await h.run();
  expect(h.provider.requests[0].raw.match(/Wordy|Brief/g)).toEqual(["Brief"]);
});
