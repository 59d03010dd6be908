import { expect, test } from "vitest";
import { call, installed, serve, withServers } from "./support.ts";

const session = "s";
const RESEARCH = "mcp__all__simulate-research-query";

test("server-everything's task becomes a job, which is polled to its result or cancelled", async () => {
  const servers = { all: { command: process.execPath, args: [installed("server-everything"), "stdio"] } };
  const starts = ["tides", "bees"].map((topic) => [call(RESEARCH, { topic })]);
  const h = await withServers({ servers }, [...starts, "Under way.", "Here it is."]);
  expect(await h.run("Look into it.", { session })).toMatchObject({ status: "done", jobs: ["c1", "c2"] });
  expect(h.told(1)).toContain("started as a job");

  expect(await h.runtime.jobs.cancel(session, "c2")).toMatchObject({
    status: "unknown",
    message: expect.stringContaining("does not say whether it had any effect"),
  });
  expect(await h.runtime.jobs.wait(session)).toMatchObject([{ call: "c1", status: "ok" }]);
  await h.runtime.resume(session).result;
  expect(h.told(3)).toContain("Research Report: tides");
});

/** A server of revision 2026-07-28 with the tasks extension, written out from the wire format. */
async function extensionServer() {
  const times = { createdAt: "2026-01-01T00:00:00Z", lastUpdatedAt: "2026-01-01T00:00:00Z", ttlMs: null };
  const state = { task: { status: "working" } as object | undefined, asked: [] as string[] };
  const inputSchema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };
  const cacheable = { ttlMs: 60_000, cacheScope: "private" };
  const { url, requests } = await serve(async (request) => {
    const { id, method, params } = await request.json();
    state.asked.push(method);
    const declared = params._meta["io.modelcontextprotocol/clientCapabilities"].extensions;
    const capabilities = { tools: {}, extensions: declared };
    const result = {
      "server/discover": { supportedVersions: ["2026-07-28"], capabilities, ...cacheable },
      "tools/list": { tools: [{ name: "render", inputSchema }], ...cacheable },
      "tools/call": params.arguments?.region
        ? {
            resultType: "task",
            taskId: "t1",
            status: "working",
            statusMessage: "Queued.",
            pollIntervalMs: 10,
            ...times,
          }
        : { content: [{ type: "text", text: "From the cache." }] },
      "tasks/get": state.task && { taskId: params.taskId, pollIntervalMs: 10, ...times, ...state.task },
      "tasks/cancel": {},
    }[method];
    const reply = result
      ? { result: { resultType: "complete", ...result } }
      : { error: { code: -32602, message: "Not found" } };
    return Response.json({ jsonrpc: "2.0", id, ...reply });
  });
  const h = await withServers({ servers: { farm: { type: "http", url } } }, []);
  const render = (args: object, key?: string) => h.runtime.session(session).call("mcp__farm__render", args, { key });
  return { ...h, state, requests, render };
}

const text = (words: string) => [{ type: "text", text: words }];

test("with the extension, a server chooses for each call between a result and a task", async () => {
  const h = await extensionServer();
  expect(await h.render({})).toMatchObject({ outcome: "ok", output: "From the cache." });
  const endings = [
    [{ status: "completed", result: { content: text("Rendered.") } }, "ok", "Rendered."],
    [{ status: "completed", result: { content: text("No GPU."), isError: true } }, "failed", "No GPU."],
    [{ status: "failed", error: { code: -32603, message: "Broke." } }, "failed", "Broke."],
    [{ status: "completed", result: { content: 7 } }, "unknown", "not valid MCP"],
    [{ status: "input_required", inputRequests: {} }, "unknown", "asked for input"],
    [undefined, "unknown", "no longer knows the task"],
  ] as const;
  for (const [index, [task, outcome, words]] of endings.entries()) {
    const again = () => h.render({ region: `r${index}` }, `k${index}`);
    expect(await again()).toMatchObject({ outcome: "running", job: { message: "Queued." } });
    h.state.task = task;
    await h.runtime.jobs.wait(session);
    expect(await again()).toMatchObject({ outcome, output: expect.stringContaining(words) });
  }
  expect(h.state.asked.filter((method) => method === "tasks/cancel")).toHaveLength(1);
  const sent = h.requests.map(({ headers }) => headers);
  expect(sent).toContainEqual(expect.objectContaining({ "mcp-method": "tools/call", "mcp-param-region": "r0" }));
  expect(sent).toContainEqual(expect.objectContaining({ "mcp-method": "tasks/get", "mcp-name": "t1" }));
});

test("a server's acknowledgement of a cancel does not confirm it", async () => {
  const h = await extensionServer();
  await h.render({ region: "north" });
  expect(await h.runtime.jobs.cancel(session, "c1")).toMatchObject({ status: "unknown" });
  expect(h.state.asked.slice(-2)).toEqual(["tasks/cancel", "tasks/get"]);
});
