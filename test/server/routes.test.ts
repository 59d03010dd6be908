import { execFile } from "node:child_process";
import { promisify } from "node:util";
import Ajv from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { BUILT_IN_ROLES as ROLES } from "../../src/core/roles.ts";
import { ROUTES } from "../../src/server/routes/index.ts";
import { exportService, PACK } from "../jobs/service.ts";
import { askingOverHttp } from "../mcp/asking.ts";
import { protectedServer } from "../oauth/support.ts";
import { edit, untilHangUp, write } from "../support/harness.ts";
import { ask, collect, dumpOf, eventually, serverHarness, untilItStops } from "./support.ts";

const ANYONE = "admin member approver auditor";

const CHAT = { id: "{session}", messages: [{ id: "m1", role: "user", parts: [{ type: "text", text: "Go." }] }] };
/** With a free id, these start a session. */
const STARTERS = ["startRun", "chat", "chatWithOptions"];
/** A chat that has yet to begin is empty, and so is somebody else's. */
const OF_NO_SESSION = { resumeChat: 204, listChatMessages: 200 };

/** Who may call each route, and a well-formed body or query. A new route fails until it is listed. */
const EXPECTED: Record<string, [roles: string, input?: object | string]> = {
  "POST /runs": ["admin member", { prompt: "Go.", session: "{session}" }],
  "POST /sessions/{session}/resume": ["admin member"],
  "POST /sessions/{session}/steer": ["admin member", { text: "Stop." }],
  "POST /sessions/{session}/cancel": ["admin member"],
  "POST /sessions/{session}/shares": ["admin member", { user: "cy" }],
  "DELETE /sessions/{session}/shares": ["admin member", "?user=cy"],
  "GET /sessions": [ANYONE],
  "GET /sessions/{session}": [ANYONE],
  "POST /sessions/{session}/rollback": ["admin member"],
  "POST /sessions/{session}/review": ["admin member approver"],
  "POST /sessions/{session}/calls/{call}/resolve": ["admin member", { applied: true }],
  "GET /sessions/{session}/events": [ANYONE],
  "GET /sessions/{session}/messages": [ANYONE],
  "POST /chat": ["admin member", CHAT],
  "POST /runs/chat": ["admin member", { chat: CHAT }],
  "GET /chat/{session}/stream": [ANYONE],
  "GET /chat/{session}/messages": [ANYONE],
  "POST /chat/{session}/cancel": ["admin member"],
  "GET /approvals": [ANYONE],
  "POST /sessions/{session}/calls/{call}/decision": ["admin approver", { decision: "allow" }],
  "POST /sessions/{session}/calls/{call}/withdraw": ["admin member"],
  "GET /sessions/{session}/calls/{call}/questions/{question}": [ANYONE],
  "DELETE /sessions/{session}/undelivered/{message}": ["admin member"],
  "GET /elicitations": [ANYONE],
  "POST /sessions/{session}/calls/{call}/elicitations/{number}": ["admin member", { action: "decline" }],
  "GET /jobs": [ANYONE, "?session={session}"],
  "POST /sessions/{session}/calls/{call}/cancel": ["admin member"],
  "GET /connections": [ANYONE],
  "POST /connections/{server}": ["admin member"],
  "POST /connections/{server}/finish": ["admin member", { query: "?state=a&code=b" }],
  "DELETE /connections/{server}": [ANYONE],
  "GET /grants": [ANYONE],
  "DELETE /grants/{grant}": ["admin approver"],
  "GET /sessions/{session}/trace": [ANYONE],
  "GET /sessions/{session}/calls/{call}": [ANYONE],
  "GET /sessions/{session}/calls/{call}/artifact": [ANYONE],
  "GET /workspaces/{workspace}/blame": ["admin member auditor", "?path=a.md"],
  "GET /usage": [ANYONE, "?session={session}"],
  "GET /quota": [ANYONE],
  "POST /audit/verify": ["admin auditor", { session: "{session}" }],
  "GET /audit/export": ["admin auditor", "?session={session}"],
  "GET /me": [ANYONE],
  "GET /keys": ["admin"],
  "GET /tools": ["admin"],
  "GET /catalogue": ["admin auditor"],
  "GET /catalogue/tool": ["admin auditor", "?name={tool}"],
  "POST /catalogue/approve": ["admin", { versions: ["0".repeat(64)] }],
  "POST /catalogue/withdraw": ["admin", { tool: "{tool}" }],
  "POST /keys": ["admin", { user: "new", roles: ["member"] }],
  "DELETE /keys/{key}": ["admin"],
  "GET /stops": [ANYONE],
  "POST /stops": ["admin", { tool: "fetch_url" }],
  "DELETE /stops": ["admin", "?tool=fetch_url"],
};

const titleOf = ({ method, path }) => `${method} ${path}`;

function requestOf(route, ids: Record<string, string>) {
  const [, input] = EXPECTED[titleOf(route)];
  const template = JSON.stringify(typeof input === "string" ? [route.path + input] : [route.path, input ?? null]);
  const filled = template.replace(/\{(\w+)\}/g, (_whole, name) => ids[name]);
  const [path, body] = JSON.parse(filled);
  return { args: [route.method, path, body ?? undefined] as const, namesAnId: filled !== template };
}

/** Ada's run has written a file, under a grant, and is parked on a second question. */
async function busyTenant() {
  const h = await serverHarness([[write("a.md", "private\n"), '<act:delete_file path="a.md"/>\n', "Done."]], {
    settings: { mode: "ask" },
  });
  const ada = await h.clientOf("ada", ["member"]);
  const parked = await ada.run({ workspace: "books" });
  const isParked = async () => expect(await h.control.runQueue.states()).toMatchObject([{ state: "parked" }]);
  await eventually(isParked);
  await h.admin.decide(parked.session, "c1", { decision: "allow", scope: "always" });
  await untilItStops(ada, { ...parked, after: parked.last.id });
  await eventually(isParked);
  const [{ id: grant }] = (await ada.grants()).grants;
  return { h, ada, ids: { session: parked.session, call: "c2", workspace: "books", grant, key: ada.keyId } };
}

test("every route is listed here", () => {
  expect(ROUTES.map(titleOf).sort()).toEqual(Object.keys(EXPECTED).sort());
});

test("with no key, a bad key, the wrong role or another tenant's key, every route refuses and nothing changes", async () => {
  const { h, ada, ids } = await busyTenant();
  await h.setTenant("rival");
  const [rival, revoked] = [await h.clientOf("ada", ["admin"], "rival"), await h.clientOf("gone", ["admin"])];
  await h.admin.revokeKey(revoked.keyId);
  const holders = await Promise.all(ROLES.map(async (role) => [role, (await h.clientOf("ada", [role])).key]));
  const forged = h.admin.key.replace(/.$/, (last) => (last === "0" ? "1" : "0"));
  const before = [await dumpOf(h.database), h.home.list()];

  for (const route of ROUTES) {
    const { args, namesAnId } = requestOf(route, ids);
    const title = titleOf(route);
    for (const key of [undefined, "nonsense", forged, revoked.key]) {
      const { status, json, headers } = await ask(h.url, key, ...args);
      expect([status, json.error.code, headers.get("www-authenticate")], title).toEqual([
        401,
        "unauthorized",
        "Bearer",
      ]);
    }
    for (const [role, key] of holders.filter(([role]) => !EXPECTED[title][0].includes(role)))
      expect((await ask(h.url, key, ...args)).status, `${role}: ${title}`).toBe(403);

    // In another tenant, the same id starts a session of its own.
    if (STARTERS.includes(route.name) || (!namesAnId && route.method !== "GET")) continue;
    const { status, text } = await ask(h.url, rival.key, ...args);
    expect(status, title).toBe(OF_NO_SESSION[route.name] ?? (namesAnId ? 404 : 200));
    for (const theirs of [ids.session, ids.grant, ids.key, "books", "acme"]) expect(text, title).not.toContain(theirs);
    const unknown = requestOf(route, { session: "0000", call: "c2", workspace: "none", grant: "0", key: "0" });
    expect((await ask(h.url, rival.key, ...unknown.args)).text, title).toBe(text);
  }
  expect([await dumpOf(h.database), h.home.list()]).toEqual(before);

  await rival.stop({ tenant: true });
  expect([(await ada.stops()).stops, (await ada.session(ids.session)).status]).toEqual([[], "needs-approval"]);
});

test("every role that a route lists gets through to it", async () => {
  const h = await serverHarness(() => [write("a.md", "one\n", ' overwrite="true"'), "Done."]);
  for (const role of ROLES) {
    const [{ key }, spare] = [await h.clientOf("ada", [role]), await h.clientOf("ada", ["member"])];
    const { session } = await spare.run();
    const ids = { session, call: "c1", workspace: "default", grant: "none", key: spare.keyId };
    for (const route of ROUTES.filter((one) => EXPECTED[titleOf(one)][0].includes(role))) {
      const { status, json } = await ask(h.url, key, ...requestOf(route, ids).args);
      // A finished session has nothing to cancel or approve, and says so.
      const reached =
        (route.path.startsWith("/connections/") && status === 404) ||
        status < 300 ||
        status === 409 ||
        /no such (grant|question|undelivered)|has no tool|not an unresolved call|staged/.test(json.error.message);
      expect(reached, `${role}: ${titleOf(route)} ${json?.error?.message}`).toBe(true);
      if (route.name === "startRun") await collect(h.admin.events(json));
    }
  }
});

test("to another member or an approver, every route says of a private session what it says of none", async () => {
  const { h, ids } = await busyTenant();
  const nothing = { session: "0000", call: "c2", workspace: "none", grant: "0", key: "0" };
  for (const role of ["member", "approver"] as const) {
    const bo = await h.clientOf("bo", [role]);
    const before = await dumpOf(h.database);
    const isForApprovers = ({ path }) => role === "approver" && /decision|questions|approvals|grants/.test(path);
    for (const route of ROUTES.filter((one) => EXPECTED[titleOf(one)][0].includes(role) && !isForApprovers(one))) {
      const { args, namesAnId } = requestOf(route, ids);
      if (!namesAnId && route.method !== "GET") continue;
      const { status, text } = await ask(h.url, bo.key, ...args);
      expect(status, titleOf(route)).toBe(OF_NO_SESSION[route.name] ?? (namesAnId ? 404 : 200));
      // A free id would start a session, so this route does show that one is taken.
      if (STARTERS.includes(route.name)) continue;
      for (const theirs of [ids.session, ids.grant, "books"]) expect(text, titleOf(route)).not.toContain(theirs);
      expect((await ask(h.url, bo.key, ...requestOf(route, nothing).args)).text, titleOf(route)).toBe(text);
    }
    expect(await dumpOf(h.database)).toBe(before);
  }
});

test("a member reads a session that is shared with them, but cannot change it or pass it on", async () => {
  const { h, ada, ids } = await busyTenant();
  const bo = await h.clientOf("bo", ["member"]);
  await ada.share(ids.session, "bo");
  const changes = ROUTES.filter(
    (one) =>
      one.method === "POST" && !one.path.startsWith("/connections") && EXPECTED[titleOf(one)][0].includes("member"),
  );
  for (const route of changes) {
    const { status, json } = await ask(h.url, bo.key, ...requestOf(route, ids).args);
    expect([status, json.error.message], route.name).toEqual([403, expect.stringContaining("ada's")]);
  }
  expect((await bo.session(ids.session)).user).toBe("ada");
});

test("the client reaches every route, and each real answer and event is as /openapi.json says", async () => {
  const replies = [
    [{ reasoning: "Hm." }, "Writing.\n", write("a.md", "one\n"), write("no.md", "no\n"), "Done."],
    ["Then.\n", edit("a.md", "one", "two"), { call: "hang", args: {} }],
    ["Wait. ", untilHangUp],
    ["Still. ", untilHangUp],
    "Done.",
    [write("b.md", "staged\n"), "Done."],
  ];
  const rules = [
    { id: "look", tool: "write_file", path: "a.md", decision: "ask", expires: "1h" },
    { id: "never", path: "no.md", decision: "deny" },
    { id: "hang", tool: "hang", decision: "allow" },
  ];
  const prices = { "compatible/scripted": { input: 1, output: 2 } };
  const h = await serverHarness(replies);
  const hang = `{ name: "hang", description: "Hangs.", inputSchema: {}, timeoutMs: 20, execute: () => new Promise(() => {}) }`;
  h.home.put("pack.mjs", `export default ${hang};`);
  await h.setTenant("acme", { rules, prices, tools: ["./pack.mjs"], budgets: { day: { cost: 100 } } });
  const document = await (await fetch(`${h.url}/openapi.json`)).json();
  // Closed, so that a field which the document does not name fails too.
  const closed = JSON.parse(JSON.stringify(document), (_name, value) =>
    value?.type === "object" && value.properties ? { additionalProperties: false, ...value } : value,
  );
  const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(closed, "api");
  const problems = [];
  function check(path: (string | number)[], value: unknown) {
    const validate = ajv.getSchema(
      `api#/${path.map((step) => encodeURIComponent(`${step}`.replaceAll("/", "~1"))).join("/")}/schema`,
    );
    if (!validate(value)) problems.push([path.join(" "), ajv.errorsText(validate.errors).slice(0, 500)]);
  }

  const [reached, texts] = [new Set<string>(), []];
  const client = createClient({
    url: h.url,
    key: h.admin.key,
    async fetch(url, request) {
      const fits = ({ method, path }) =>
        method === request.method &&
        new RegExp(`^/v1${path.replace(/\{\w+\}/g, "[^/]+")}$`).test(new URL(url).pathname);
      const route = ROUTES.find(fits);
      const operation = ["paths", `/v1${route.path}`, route.method.toLowerCase()];
      const response = await fetch(url, request);
      if (response.ok) reached.add(titleOf(route));
      if (request.body) check([...operation, "requestBody", "content", "application/json"], JSON.parse(request.body));
      if (route.name === "followEvents") return response;
      const [text, type] = [await response.clone().text(), response.headers.get("content-type").split(";")[0]];
      const where = [...operation, "responses", response.ok ? response.status : "default", "content", type];
      // A chat's streams and messages are in other projects' formats, which test/chat holds them to.
      if (!route.returns.endsWith("/*")) check(where, type === "application/json" ? JSON.parse(text) : text);
      texts.push(text);
      return response;
    },
  });

  const started = await client.start({ prompt: "Go.", attachments: [{ name: "n.txt", text: "A note." }] });
  const { session } = started;
  const following = collect(client.events(started));
  await eventually(async () => expect((await client.session(session)).status).toBe("needs-approval"));
  await Promise.all([client.approvals(), client.trace(session), client.call(session, "c1"), client.quota()]);
  await client.decide(session, "c1", { decision: "allow" });
  await eventually(() => expect(h.provider.requests[2]?.sentText).toContain("Wait"));
  await client.steer(session, "Hurry.");
  await eventually(() => expect(h.provider.requests[3]?.sentText).toContain("Still"));
  await client.cancel(session);
  const events = await following;
  await client.resolve(session, "c4", { applied: false, note: "Checked." });
  events.push(...(await collect(client.events(await client.resume(session)))));
  await Promise.all([client.session(session), client.artifact(session, "c3"), client.blame("default", "a.md", 1)]);
  await Promise.all([
    client.call(session, "c3"),
    client.usage({ by: ["tool"] }),
    client.usage({ by: ["user", "day"] }),
  ]);
  await client.share(session, "bo", "write");
  await client.unshare(session, "bo");
  await client.rollback(session, { dryRun: true });
  await client.rollback(session);
  await client.trace(session);

  const staged = await client.start({ prompt: "Go.", dryRun: true });
  events.push(...(await collect(client.events(staged))));
  await client.review(staged.session, { accept: ["b.md"] });
  await Promise.all([
    client.sessions({ limit: 1, text: "task" }),
    client.verifyAudit(),
    client.exportAudit(),
    client.me(),
  ]);
  await client.revokeKey((await client.createKey({ user: "bo", roles: ["auditor"] })).id);
  await client.stop({ tool: "fetch_*", reason: "Incident." });
  await Promise.all([client.keys(), client.stops(), client.tools()]);
  await client.liftStop("fetch_*");
  await expect(client.session("none")).rejects.toMatchObject({ status: 404, code: "not-found" });

  replies.push([write("c.md", "three\n"), "Done."]);
  await h.setTenant("acme", { mode: "ask" });
  const asking = await h.admin.run();
  await client.decide(asking.session, "c1", { decision: "allow", scope: "always" });
  await collect(client.events(asking));
  await client.question(asking.session, "c1", asking.events.find(({ question }) => question).question);
  await h.setTenant("acme", { contextWindow: 6000 });
  await h.admin.run({ session: asking.session, prompt: "word ".repeat(9000) });
  await client.discardUndelivered(asking.session, (await client.session(asking.session)).undelivered[0].id);
  replies.push([write("d.md", "four\n")], "Withdrawn.");
  await h.setTenant("acme", { rules: [{ id: "look", path: "d.md", decision: "ask" }] });
  const unwanted = await h.admin.run();
  await client.withdraw(unwanted.session, "c1");
  await client.revokeGrant((await client.grants()).grants[0].id);

  const crm = await protectedServer();
  const oauth = { issuer: crm.issuer, redirectUrl: "http://127.0.0.1/back" };
  await h.setTenant("acme", { mcpServers: { crm: { url: crm.url, oauth } } });
  await client.finishConnection("crm", (await crm.consent((await client.beginConnection("crm")).url, "ada")).search);
  await client.connections();
  await client.endConnection("crm");

  replies.push([{ call: "mcp__shop__book", args: {} }], "Booked.");
  const mcpServers = { shop: await askingOverHttp("modern") };
  await h.setTenant("acme", { mcpServers, rules: [{ id: "shop", tool: "mcp__shop__*", decision: "allow" }] });
  const booking = await client.start({ prompt: "Book." });
  await eventually(async () => expect((await client.elicitations()).elicitations).toHaveLength(1));
  await client.answerElicitation(booking.session, "c1", 1, { action: "accept", content: { email: "a@b.example" } });
  events.push(...(await collect(client.events(booking))));
  await client.trace(booking.session);

  replies.push("Hello.");
  const chat = { method: "POST", headers: { "content-type": "application/json" } };
  await client.chat(new Request(`${h.url}/app`, { ...chat, body: JSON.stringify({ ...CHAT, id: "chat" }) }));
  for (const path of ["stream", "messages"]) await client.chat(new Request(`${h.url}/app/chat/${path}`));
  await client.chat(new Request(`${h.url}/app/chat/cancel`, chat));
  await client.messages(session);
  replies.push([{ call: "export_polled", args: { at: (await exportService()).url } }], "Under way.");
  await h.setTenant("acme", { tools: [PACK], rules: [{ id: "exports", tool: "export_polled", decision: "allow" }] });
  const exporting = await h.admin.run();
  events.push(...exporting.events);
  await client.jobs();
  await client.cancelJob(exporting.session, "c1");
  await client.withdrawTool("export_polled");
  await client.catalogue();
  await client.approveTools([(await client.toolVersions("export_polled")).versions[0].id], { reinstate: true });

  const stream = ["paths", "/v1/sessions/{session}/events", "get", "responses", 200, "content", "text/event-stream"];
  for (const { id: _id, ...event } of events) check(stream, event);
  expect(problems).toEqual([]);
  // Browsers call this one themselves.
  expect([...reached].sort()).toEqual(
    Object.keys(EXPECTED)
      .filter((title) => title !== "POST /chat")
      .sort(),
  );
  expect(new Set(events.map(({ type }) => type)).size).toBeGreaterThanOrEqual(12);
  expect([...texts, JSON.stringify(events)].filter((text) => text.includes(h.home.root))).toEqual([]);

  for (const event of [{ type: "text" }, { type: "reasoning", text: "Never sent." }]) check(stream, event);
  expect(problems).toHaveLength(2);
  const references = JSON.stringify(document).match(/(?<="\$ref":")[^"]+/g);
  const names = new Set(references.map((reference) => reference.replace("#/components/schemas/", "")));
  expect([...names].sort()).toEqual(Object.keys(document.components.schemas).sort());
});

test("the schemas of the answers are those of their types", async () => {
  const script = new URL("../../scripts/schemas.mjs", import.meta.url).pathname;
  const checking = promisify(execFile)(process.execPath, [script, "--check"], { env: {} });
  await expect(checking).resolves.toMatchObject({ stderr: "" });
});
