import { describe, expect, test } from "vitest";
import { listen } from "../mcp/support.ts";
import { ask, eventually, serverHarness } from "../server/support.ts";
import { connected, deployed, outcomeOf, overHttp, REVISIONS, sessionOf, textOf } from "./support.ts";

const NOTE = { path: "note.md", content: "x" };
const ASKS = { rules: [{ id: "notes", risk: "write", path: "note.md", decision: "ask" }] };

describe.each(REVISIONS)("in revision %s", (revision) => {
  test("a request that breaks and is sent again gets the first one's result, and the next is a new call", async () => {
    const h = await deployed(
      { transport: "http", revision },
      { rules: [{ id: "pay", tool: "pay*", decision: "allow" }] },
    );
    let cut = new AbortController();
    const client = await h.connect({ fetch: (url, init) => fetch(url, { ...init, signal: cut.signal }) });
    const giveUp = new AbortController();
    const broken = client.call("pay_slowly", { amount: 5 }, { signal: giveUp.signal }).catch(() => {});
    await eventually(() => expect(h.effects()).toEqual(["pay 5"]));
    cut.abort();
    cut = new AbortController();

    const resent = client.call("pay_slowly", { amount: 5 });
    // Once this has been answered, the server has seen both the break and the new request.
    await client.listTools();
    h.home.put("go", "");
    expect(textOf(await resent)).toMatch(/^paid\n.*It was not run again/);
    expect(h.effects()).toEqual(["pay 5"]);
    expect(textOf(await client.call("pay_slowly", { amount: 5 }))).toBe("paid");
    expect(h.effects()).toEqual(["pay 5", "pay 5"]);
    giveUp.abort();
    await broken;
  });

  test("a command whose result was lost runs again once the client has changed a file", async () => {
    const h = await deployed({ transport: "http", revision }, { flags: ["--sandbox", "none", "--mode", "auto"] });
    let cut = new AbortController();
    const client = await h.connect({ fetch: (url, init) => fetch(url, { ...init, signal: cut.signal }) });
    const check = { command: "touch started; until test -e go; do sleep 0.05; done; ls" };
    const giveUp = new AbortController();
    const broken = client.call("run_command", check, { signal: giveUp.signal }).catch(() => {});
    await eventually(() => expect(h.has("started")).toBe(true));
    cut.abort();
    cut = new AbortController();
    await client.listTools();
    h.put("go", "");
    await client.call("make_dir", { path: "waits-for-it" });
    await client.call("write_file", { path: "fix.md", content: "" });
    expect(textOf(await client.call("run_command", check))).toContain("fix.md");
    giveUp.abort();
    await broken;
  });

  test("a member's question goes to the inbox and the webhook, not to them, and any node takes the call up", async () => {
    const deliveries = [];
    const hook = await listen(async (request, response) => {
      deliveries.push(JSON.parse((await request.toArray()).join("")));
      response.end();
    });
    const h = await serverHarness([], {
      settings: { ...ASKS, webhook: { url: hook.url, secret: "a-dummy-secret-of-some-length" } },
    });
    const [ada, finance, other] = [
      await h.clientOf("ada", ["member"]),
      await h.clientOf("fin", ["approver"]),
      await h.startNode(),
    ];
    let [forms, port] = [0, new URL(h.url).port];
    const viaEither = (url, init) => fetch(Object.assign(new URL(url), { port }), init);
    const transport = overHttp(`${h.url}/mcp?wait=1`, ada.key, { fetch: viaEither });
    const client = await connected(transport, revision, {
      onForm: () => ({ action: "accept", content: { approve: ++forms > 0 } }),
    });

    const session = sessionOf(await client.call("write_file", NOTE));
    const { approvals } = (await ask(h.url, finance.key, "GET", "/approvals")).json;
    expect([forms, approvals]).toMatchObject([0, [{ session, call: "c1", agent: "Test Client", user: "ada" }]]);
    await eventually(() => expect(deliveries).toMatchObject([{ data: { session, call: "c1", user: "ada" } }]));
    expect(
      (await ask(h.url, finance.key, "POST", `/sessions/${session}/calls/c1/decision`, { decision: "allow" })).status,
    ).toBe(200);

    port = new URL(other.url).port;
    expect((await client.call("write_file", NOTE))._meta).toMatchObject({
      "legato/session": session,
      "legato/call": "c1",
    });
    expect(h.read("note.md")).toBe("x");
    expect((await ask(h.url, ada.key, "GET", "/sessions")).json.sessions).toMatchObject([
      { session, agent: "Test Client" },
    ]);
    await eventually(async () =>
      expect((await ask(h.url, h.admin.key, "POST", `/sessions/${session}/rollback`, {})).status).toBe(200),
    );
    expect(h.has("note.md")).toBe(false);
  });
});

const post = (url: string, key: string | undefined, body: unknown, headers = {}) =>
  fetch(url, {
    method: "POST",
    headers: {
      ...{ "content-type": "application/json", accept: "application/json, text/event-stream" },
      ...(key && { authorization: `Bearer ${key}` }),
      ...headers,
    },
    body: typeof body === "string" ? body : JSON.stringify(body),
  }).then(async (response) => [response.status, JSON.parse(/\{.*\}/s.exec(await response.text())[0]).error?.code]);
const writing = (content = "x") => ({
  jsonrpc: "2.0",
  id: 1,
  method: "tools/call",
  params: { name: "write_file", arguments: { ...NOTE, content } },
});

test("a request without the right, or that is malformed or oversized, gets a protocol error and changes nothing", async () => {
  const h = await serverHarness();
  const [{ key }, auditor, url] = [
    await h.clientOf("ada", ["member"]),
    await h.clientOf("aud", ["auditor"]),
    `${h.url}/mcp`,
  ];
  expect(await post(url, undefined, writing())).toEqual([401, -32600]);
  expect(await post(url, auditor.key, writing())).toEqual([403, -32600]);
  expect((await post(url, key, writing(), { origin: "https://elsewhere.example" }))[0]).toBe(403);
  expect(await post(url, key, "{not json")).toEqual([400, -32700]);
  expect((await post(url, key, { id: 1 }))[0]).toBe(400);
  expect(await post(url, key, writing("x".repeat(9 * 1024 * 1024)))).toEqual([413, -32600]);
  expect(await post(url, key, { ...writing(), method: "tools/nothing" })).toEqual([200, -32601]);
  expect(await post(`${url}?sesion=a`, key, writing())).toEqual([400, -32600]);
  expect(await post(`${url}?session=mcp-planted`, key, writing())).toEqual([400, -32600]);
  expect([h.has("note.md"), await h.store.listSessions({ tenant: "acme" })]).toEqual([false, []]);
});

test("each key keeps to its own tenant's tools and its own sessions", async () => {
  const h = await serverHarness();
  await h.setTenant("globex", { mode: "read-only" });
  const open = async (user, tenant, query = "") =>
    connected(overHttp(`${h.url}/mcp${query}`, (await h.clientOf(user, ["member"], tenant)).key), "2026-07-28");
  const ada = await open("ada", "acme", "?session=ticket-7");
  expect(sessionOf(await ada.call("write_file", NOTE))).toBe("ticket-7");
  await expect(open("bob", "acme", "?session=ticket-7")).rejects.toThrow();
  expect(outcomeOf(await (await open("bob", "acme")).call("read_file", { path: "note.md" }))).not.toBe("ok");

  const stranger = await open("ada", "globex", "?session=ticket-7");
  expect((await stranger.listTools()).tools.map(({ name }) => name)).not.toContain("write_file");
  expect((await stranger.call("list_dir"))._meta["legato/call"]).toBe("c1");
});

test("a stopped tool is neither shown nor run, and a call that waits does not run once its key is revoked", async () => {
  const h = await serverHarness([], { settings: ASKS });
  const ada = await h.clientOf("ada", ["member"]);
  const client = await connected(overHttp(`${h.url}/mcp`, ada.key), "2026-07-28");
  await h.control.tenants.stop("acme", { tool: "make_dir", by: "root" });
  expect((await client.listTools()).tools.map(({ name }) => name)).not.toContain("make_dir");
  const stopped = await client.call("make_dir", { path: "new" });
  expect(textOf(stopped)).toContain("root has stopped make_dir");

  const waiting = client.call("write_file", NOTE).then(outcomeOf, () => "cut off");
  await eventually(async () =>
    expect((await ask(h.url, h.admin.key, "GET", "/approvals")).json.approvals).toHaveLength(1),
  );
  await h.control.keys.revoke(await h.control.keys.find(ada.keyId));
  await ask(h.url, h.admin.key, "POST", `/sessions/${sessionOf(stopped)}/calls/c2/decision`, { decision: "allow" });
  expect(["denied", "cut off"]).toContain(await waiting);
  expect(h.has("note.md")).toBe(false);
});

test("a question can be answered while another call of its session runs", async () => {
  const rules = [...ASKS.rules, { id: "pay", tool: "pay*", decision: "allow" }];
  const h = await deployed({ transport: "http", revision: "2026-07-28" }, { rules });
  const client = await h.connect();
  const waiting = client.call("write_file", NOTE);
  const { session } = await h.question();
  const slow = client.call("pay_slowly", { amount: 1 });
  await eventually(() => expect(h.effects()).toEqual(["pay 1"]));
  const { url, key } = h.server;
  expect((await ask(url, key, "POST", `/sessions/${session}/calls/c1/decision`, { decision: "allow" })).status).toBe(
    200,
  );
  h.home.put("go", "");
  expect((await Promise.all([waiting, slow])).map(outcomeOf)).toEqual(["ok", "ok"]);
});
