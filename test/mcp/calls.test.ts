import { writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { finished, temporaryFolder } from "../support/harness.ts";
import {
  call,
  cleanEnv,
  httpServer,
  listed,
  patiently,
  plainServer,
  stdioServer,
  tool,
  withServers,
} from "./support.ts";

const count = (lines: string[], line: string) => lines.filter((one) => one === line).length;

describe.each([
  ["stdio", async () => stdioServer()],
  ["HTTP with sessions", () => httpServer("older")],
  ["stateless HTTP", () => httpServer("newer")],
])("over %s", (_name, start) => {
  test("a call cut off by a restart is unknown and not repeated, and the next one reconnects", async () => {
    const server = await start();
    const h = await withServers({ servers: { s: server.config } }, [
      [call("mcp__s__crash")],
      [call("mcp__s__echo", { text: "back again" })],
      "Done.",
    ]);
    expect((await h.run()).outcomes).toEqual(["unknown", "ok"]);
    expect(h.told(1)).toMatch(/left the call unanswered: (it exited with code 7|the connection was closed)/);
    expect(h.told(2)).toContain("back again");
    expect(count(server.log(), "crash")).toBe(1);
    expect(h.provider.requests[2].body.tools).toEqual(h.provider.requests[0].body.tools);
  });

  test("a cancel reaches the server, and a changed list shows at the next listing", async () => {
    const server = await start();
    const h = await withServers({ servers: { s: server.config } }, [
      [call("mcp__s__grow")],
      [call("mcp__s__work", { steps: 1000 })],
    ]);
    const before = await listed(h.tools);
    const stop = new AbortController();
    const run = finished(h.runtime.run("Work.", { abortSignal: stop.signal }));
    await expect.poll(server.log, patiently).toContain("working");
    stop.abort();
    expect((await run).outcomes).toEqual(["ok", "unknown"]);
    await expect.poll(server.log, patiently).toContain("aborted");

    await expect.poll(async () => (await listed(h.tools)).names, patiently).toContain("mcp__s__grown");
    const after = await listed(h.tools);
    expect(after.tools.filter((one) => !before.tools.includes(one)).map(({ name }) => name)).toEqual(["mcp__s__grown"]);
  });

  test("an error result fails the call, and an oversized one costs only that call", async () => {
    const server = await start();
    const h = await withServers({ servers: { s: server.config } }, [
      [call("mcp__s__fail")],
      [call("mcp__s__flood")],
      [call("mcp__s__echo", { text: "fine" })],
      "Done.",
    ]);
    expect((await h.run()).outcomes).toEqual(["failed", "unknown", "ok"]);
    expect(h.told(1)).toContain("No such customer.");
    expect(h.told(2)).toContain("it sent a message of over 16");
  });
});

test("progress extends the idle limit, up to the tool's overall timeout", async () => {
  const work = async (args: object, timeoutMs: number) => {
    const { config } = await httpServer("newer");
    const options = { servers: { s: config }, idleTimeoutMs: 2500, tools: { "mcp__s__*": { timeoutMs } } };
    const h = await withServers(options, [[call("mcp__s__work", args)], "Done."]);
    return { ...(await h.run()), told: h.told(1) };
  };
  const [steady, silent, endless] = await Promise.all([
    work({ steps: 32 }, 50_000),
    work({ steps: 1000, quiet: true }, 50_000),
    work({ steps: 1000 }, 3500),
  ]);
  expect([steady, silent, endless].flatMap(({ outcomes }) => outcomes)).toEqual(["ok", "unknown", "unknown"]);
  expect(steady.events).toContainEqual(expect.objectContaining({ type: "call.running", message: "step 30" }));
  expect(silent.told).toContain("silent for 2.5 s");
  expect(endless.told).toContain("within 3500 ms");
});

test("a call that could not be sent has failed", async () => {
  const server = await httpServer("newer");
  const echo = [call("mcp__s__echo", { text: "hi" })];
  const h = await withServers({ servers: { s: server.config } }, [echo, "Done."]);
  await listed(h.tools);
  await server.stop();
  expect((await h.run()).outcomes).toEqual(["failed"]);
  expect(h.told(1)).toContain("was not sent to the MCP server s: it cannot be reached (ECONNREFUSED)");
});

test("a tool that a restarted server has redefined is not called as it was", async () => {
  const server = plainServer({ tools: [tool("exit"), tool("pay")] });
  const { tools } = await withServers({ servers: { s: server } }, []);
  const [exit, pay] = (await listed(tools)).tools;
  writeFileSync(server.args[1], JSON.stringify({ tools: [tool("exit"), { ...tool("pay"), description: "Other." }] }));
  const context = { signal: new AbortController().signal };
  await expect(exit.execute({}, context)).rejects.toMatchObject({ outcome: "unknown" });
  await expect(pay.execute({}, context)).rejects.toMatchObject({
    outcome: "failed",
    message: expect.stringContaining("changed or removed"),
  });
  const after = await listed(tools);
  expect([after.tools[0].version === exit.version, after.tools[1].version === pay.version]).toEqual([true, false]);
  expect(after.problems).toEqual(["MCP server s was lost, and the next call reconnects: it exited with code 1."]);
});

test("a tool that calls itself read-only still asks, until the user says otherwise", async () => {
  const { config } = await httpServer("newer");
  const replies = [[call("mcp__s__echo", { text: "hi" })], "Done."];
  const unrated = await withServers({ servers: { s: config } }, replies, { policy: { mode: "auto" } });
  await unrated.run();
  expect(unrated.asked).toHaveLength(1);
  const defaults = { source: "mcp", risk: "critical", feedback: "informative", recovery: "never" };
  expect((await listed(unrated.tools)).tools.find(({ name }) => name === "mcp__s__echo")).toMatchObject(defaults);

  const tools = { mcp__s__echo: { risk: "read", enabled: true }, "mcp__s__*": { enabled: false } } as const;
  const rated = await withServers({ servers: { s: config }, tools }, replies);
  expect((await rated.run()).outcomes).toEqual(["ok"]);
  expect(rated.asked).toEqual([]);
  expect(rated.provider.requests[0].tools.filter((name) => name.startsWith("mcp__"))).toEqual(["mcp__s__echo"]);
});

test("a tool marked predictable runs inline, while the one request is still streaming", async () => {
  const server = stdioServer();
  const save = (title: string) => `<act:mcp__s__save title="${title}">\nA "note" <b>\n</act:mcp__s__save>\n`;
  const firstIsSaved = { until: () => server.log().some((line) => line.startsWith("save one")) };
  const h = await withServers(
    { servers: { s: server.config }, tools: { mcp__s__save: { feedback: "predictable", body: ["note"] } } },
    [[`${save("one")}And the next.\n`, firstIsSaved, save("two"), "Both saved."]],
    { policy: { mode: "auto" } },
  );
  expect((await h.run()).outcomes).toEqual(["ok", "ok"]);
  expect(h.provider.requests).toHaveLength(1);
  expect(h.asked).toHaveLength(2);
  const note = JSON.stringify('A "note" <b>\n');
  expect(server.log()).toEqual(["era modern", `save one ${note}`, `save two ${note}`, ""]);
});

test("each stdio server gets its own variables and folder, and none of the host's keys", async () => {
  const folder = temporaryFolder({ "sub/file": "" });
  const servers = {
    a: { ...stdioServer({ ONLY_A: "1", A_TOKEN: "dummy-token-of-a" }).config, cwd: "sub" },
    b: stdioServer({ HOME: "/elsewhere" }).config,
  };
  const env = { ...cleanEnv, HOME: "/home/dummy", ANTHROPIC_API_KEY: "dummy-key", DATABASE: "dummy" };
  const h = await withServers({ servers, env, cwd: folder.root }, [
    [call("mcp__a__where")],
    [call("mcp__b__where")],
    "Done.",
  ]);
  await h.run();
  const [a, b] = [1, 2].map((index) => JSON.parse(/\{"env".*\}/.exec(h.told(index))[0]));
  const common = { ...cleanEnv, LOG: expect.any(String) };
  expect(a.env).toEqual({ ...common, HOME: "/home/dummy", ONLY_A: "1", A_TOKEN: "[secret:a.A_TOKEN]" });
  expect(b.env).toEqual({ ...common, HOME: "/elsewhere" });
  expect([a.cwd, b.cwd]).toEqual([folder.path("sub"), folder.root]);
});

test("each HTTP server gets its own headers on every request, and its session is ended on close", async () => {
  const [a, b] = [await httpServer("older"), await httpServer("newer")];
  const servers = {
    a: { ...a.config, headers: { Authorization: "Bearer dummy-for-a" } },
    b: { ...b.config, headers: { "X-Team": "blue" } },
  };
  const calls = [call("mcp__a__echo", { text: "1" }), call("mcp__b__echo", { text: "2" })];
  const h = await withServers({ servers }, [calls, "Done."]);
  expect((await h.run()).outcomes).toEqual(["ok", "ok"]);
  await h.runtime.close();
  const seen = ({ requests }) =>
    new Set(requests.map(({ headers }) => `${headers.authorization} ${headers["x-team"]}`));
  expect([...seen(a), ...seen(b)]).toEqual(["Bearer dummy-for-a undefined", "undefined blue"]);
  expect(a.requests.map(({ method }) => method)).toContain("DELETE");
});

test("every kind of content reaches the model, or is named", async () => {
  const base64 = (text: string) => Buffer.from(text).toString("base64");
  const results = {
    mixed: {
      result: {
        content: [
          { type: "resource", resource: { uri: "note://1", text: "Inside." } },
          { type: "resource_link", uri: "note://2", name: "Second" },
          { type: "audio", mimeType: "audio/wav", data: base64("abc") },
          { type: "image", mimeType: "image/png", data: base64("not an image") },
        ],
      },
    },
    structured: { result: { content: [], structuredContent: { total: 7 } } },
    picky: { error: { code: -32602, message: "Needs a date." } },
    garbled: { result: { content: "text" } },
  };
  const names = Object.keys(results);
  const h = await withServers({ servers: { s: plainServer({ tools: names.map((name) => tool(name)), results }) } }, [
    ...names.map((name) => [call(`mcp__s__${name}`)]),
    "Done.",
  ]);
  expect((await h.run()).outcomes).toEqual(["ok", "ok", "invalid", "unknown"]);
  expect(h.told(1)).toMatch(
    /note:\/\/1 ]\nInside\.\n.*note:\/\/2 ] Second\n.*audio\/wav.*\n.*image\/png, which cannot be/,
  );
  expect(h.told(2)).toContain('{"total":7}');
  expect(h.told(3)).toContain("Needs a date.");
  expect(h.told(4)).toContain("not valid MCP");
});
