import { expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { mcpSignIn } from "../../src/index.ts";
import { openConsole } from "../console/support.ts";
import { call, listen } from "../mcp/support.ts";
import { dumpOf, eventually, gate, serverHarness, untilItStops } from "../server/support.ts";
import { describeChromium } from "../support/chromium.ts";
import { cliHarness, launch } from "../support/cli.ts";
import { describePostgres, freePort } from "../support/postgres.ts";
import { mcpRegistry } from "../support/registries.ts";
import { protectedServer } from "./support.ts";

const calling = (...tools: string[]) => [...tools.map((tool) => [call(`mcp__crm__${tool}`)]), "Done."];

async function setUp(replies = [], setup = {}) {
  const crm = await protectedServer();
  const settings = (oauth: unknown = { issuer: crm.issuer }, decision = "allow") => ({
    mcpServers: { crm: { url: crm.url, oauth } },
    rules: [{ id: "crm", tool: "mcp__crm__*", decision }],
  });
  const h = await serverHarness(replies, { settings: settings(), publicUrl: "http://127.0.0.1:1", ...setup });
  const answerFor = async (client, name: string) =>
    (await crm.consent((await client.beginConnection("crm")).url, name)).search;
  return {
    ...{ crm, h, settings, answerFor },
    ada: await h.clientOf("ada", ["member"]),
    bea: await h.clientOf("bea", ["member"]),
    connect: async (client, name: string) => client.finishConnection("crm", await answerFor(client, name)),
    async trail() {
      const lines = (await (await h.admin.exportAudit({ session: ".admin" })).text()).trim().split("\n");
      const entries = lines.map((line) => JSON.parse(line)).filter(({ outcome }) => /connected/.test(outcome));
      return entries.map(({ actor, user, outcome }) => `${actor}: ${user} ${outcome}`);
    },
  };
}

test("each user's calls go out with their own account, and no token is stored or shown in the clear", async () => {
  const { crm, h, ada, bea, connect } = await setUp([
    ...[...calling("whoami", "leak"), ...calling("connect"), ...calling("whoami")],
  ]);
  expect(await connect(ada, "ada@crm")).toMatchObject({ server: "crm", connectedAt: expect.any(Number) });
  const run = await ada.run();
  expect(run.outcomes).toEqual(["ok", "ok"]);

  expect((await bea.connections()).connections).toEqual([{ server: "crm", host: new URL(crm.url).host }]);
  expect(await bea.run()).toMatchObject({ status: "done", outcomes: ["failed"] });
  expect(h.provider.requests[4].text).toContain("can connect their account at http://127.0.0.1:1/#/connections");
  await connect(bea, "bea@crm");
  await bea.run();
  expect(crm.calls).toEqual(["ada@crm whoami", "ada@crm leak", "bea@crm whoami"]);

  const rows = await h.database.all("SELECT * FROM legato_connections");
  const shown = [rows, h.logs, h.provider.requests, run.events, await ada.trace(run.session)];
  const seen = JSON.stringify(shown) + (await dumpOf(h.database));
  expect(seen).toContain("[secret:oauth]");
  for (const token of crm.tokens) expect(seen).not.toContain(token);

  await h.database.run("UPDATE legato_connections SET sealed = ?", rows.find((row) => row.user_name === "ada").sealed);
  expect((await bea.connections()).connections[0].connectedAt).toBeUndefined();
});

test("a link that is passed to someone else connects nobody, and an answer works once", async () => {
  const { crm, ada, bea, answerFor, trail } = await setUp();
  await bea.beginConnection("crm");
  const passedOn = await answerFor(ada, "bea@crm");
  await expect(bea.finishConnection("crm", passedOn)).rejects.toMatchObject({ status: 400 });
  expect([crm.grants, await trail()]).toEqual([[], []]);

  const own = await answerFor(ada, "ada@crm");
  const tries = await Promise.allSettled([ada.finishConnection("crm", own), ada.finishConnection("crm", own)]);
  expect(tries.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
  await expect(bea.endConnection("crm", "ada")).rejects.toMatchObject({ status: 403 });
  await expect(ada.beginConnection("other")).rejects.toMatchObject({ status: 404 });
  expect(await trail()).toEqual(["ada: ada connected to crm"]);
});

test("a call after a disconnection or a revocation says how to connect, and each joins the audit trail", async () => {
  const after = gate();
  const { crm, h, ada, connect, trail } = await setUp([
    ...[["Wait.", after, call("mcp__crm__whoami")], "Done."],
    ...calling("save"),
    ...calling("whoami"),
  ]);
  await connect(ada, "ada@crm");
  const started = await ada.start({ prompt: "Go." });
  await expect.poll(() => h.provider.requests.length, { timeout: 30_000 }).toBe(1);
  await h.admin.endConnection("crm", "ada");
  after.open();
  await untilItStops(ada, started);
  expect(h.provider.requests[1].text).toContain("it needs a sign-in. The user can connect");
  expect(await crm.liveRefreshTokens()).toBe(0);

  await connect(ada, "ada@crm");
  await ada.run();
  expect((await ada.connections()).connections[0].wantedScope).toBe("write");
  await crm.expire(["AccessToken", "RefreshToken"]);
  expect((await ada.run()).status).toBe("done");
  expect([crm.calls, (await ada.connections()).connections[0].connectedAt]).toEqual([[], undefined]);
  expect(await trail()).toEqual([
    ...["ada: ada connected to crm", "root: ada disconnected from crm"],
    ...["ada: ada connected to crm", "legato: ada disconnected from crm"],
  ]);
});

test("a call that another user approves still goes out with its own user's account", async () => {
  const { crm, h, ada, connect, settings } = await setUp(calling("whoami"));
  await h.setTenant("acme", settings(undefined, "ask"));
  await connect(ada, "ada@crm");
  await connect(h.admin, "root@crm");
  const { session } = await ada.run();
  await h.admin.decide(session, "c1", { decision: "allow" });
  await expect.poll(() => crm.calls, { timeout: 30_000 }).toEqual(["ada@crm whoami"]);
});

test("a call that is approved after its user has disconnected runs once they connect again", async () => {
  const { crm, h, ada, connect, settings } = await setUp(calling("whoami"));
  await h.setTenant("acme", settings(undefined, "ask"));
  await connect(ada, "ada@crm");
  const { session, last } = await ada.run();
  await ada.endConnection("crm");
  await h.admin.decide(session, "c1", { decision: "allow" });
  expect((await untilItStops(ada, { session, after: last.id })).last.error.message).toContain("may need a new sign-in");
  await connect(ada, "ada@crm");
  await ada.resume(session);
  await expect.poll(() => crm.calls, { timeout: 30_000 }).toEqual(["ada@crm whoami"]);
});

test("a remote server cannot steer discovery to a private address that the settings do not name", async () => {
  const { crm, h, ada, settings } = await setUp();
  const heard = [];
  const inner = await listen((request, response) => response.end(String(heard.push(request.url))));
  for (const oauth of [true, { issuer: crm.issuer }]) {
    await h.setTenant("acme", settings(oauth));
    for (const named of [inner.url, inner.url.replace("127.0.0.1", "localhost")]) {
      crm.state.authorizationServer = named;
      await expect(ada.beginConnection("crm")).rejects.toThrow("which is not a public address");
    }
  }
  expect(heard).toEqual([]);
});

test("the operator's own sign-in serves no user", async () => {
  const { crm, h, ada } = await setUp();
  const servers = { crm: { url: crm.url } };
  const signIn = mcpSignIn("crm", { servers, env: { LEGATO_HOME: h.home.path("state") } });
  await signIn.finish((await crm.consent(await signIn.begin("http://127.0.0.1/callback"), "operator")).search);
  await h.setTenant("acme", { mcpServers: servers });
  await expect(ada.run()).rejects.toThrow(/it needs a sign-in.*`oauth: true`.*`oauth: { crm: true }`/);
});

test("erasing a user revokes and removes their tokens, and says so if it can only remove them", async () => {
  const env = { LEGATO_SECRETS_KEY: "dummy-".repeat(6) };
  const { crm, h, ada, bea, connect, trail } = await setUp([], { env });
  await Promise.all([connect(ada, "ada@crm"), connect(bea, "bea@crm")]);
  const erase = (user: string, more = {}) =>
    launch(["audit", "erase", "--tenant", "acme", "--user", user, "--reason", "ticket 412", "--yes"], {
      cwd: h.home.root,
      env: { LEGATO_HOME: h.home.root, HOME: h.home.root, ...more },
    }).exited;
  const left = async () => [
    await h.database.all("SELECT user_name FROM legato_connections"),
    await crm.liveRefreshTokens(),
  ];

  expect(await erase("ada", env)).toMatchObject({ code: 0, stdout: expect.stringContaining("to crm"), stderr: "" });
  expect(await left()).toEqual([[{ user_name: "bea" }], 1]);
  expect((await trail()).at(-1)).toMatch(/ada disconnected from crm$/);
  expect((await erase("bea")).stderr).toContain("for crm are deleted, but could not be revoked");
  expect(await left()).toEqual([[], 1]);
});

test("a registry's remote in the tenant's lock takes each user's own account, once an admin has approved its tools", async () => {
  const { crm, h, ada, bea, connect, settings } = await setUp([...calling("whoami"), ...calling("whoami")]);
  const [registry, cli] = [await mcpRegistry(), await cliHarness()];
  registry.publish({ name: "com.example/crm", remotes: [{ type: "streamable-http", url: crm.url }] });
  const signIn = mcpSignIn("crm", { servers: { crm: { url: crm.url } }, env: { LEGATO_HOME: cli.home.root } });
  await signIn.finish((await crm.consent(await signIn.begin("http://127.0.0.1/callback"), "operator")).search);
  await cli.legato(["tools", "add", "com.example/crm", "--registry", registry.url, "--yes"]);
  const locked = { rules: settings().rules, lock: cli.path("legato.lock") };

  cli.put("acme.yaml", JSON.stringify({ ...locked, oauth: { cmr: true } }));
  expect((await cli.legato(["tenants", "add", "acme", "--config", "acme.yaml"])).stderr).toContain(
    "the lock has no remote MCP server of that name",
  );
  await h.setTenant("acme", { ...locked, oauth: { crm: { issuer: crm.issuer } } });
  await Promise.all([connect(ada, "ada@crm"), connect(bea, "bea@crm")]);
  expect((await ada.run()).outcomes).toEqual(["denied"]);
  const [version] = (await h.admin.toolVersions("mcp__crm__whoami")).versions;
  expect(version.source).toMatchObject({ kind: "registry", origin: "com.example/crm" });
  await h.admin.approveTools([version.id]);
  expect([(await bea.run()).outcomes, crm.calls]).toEqual([["ok"], ["bea@crm whoami"]]);
});

test("in a session that two users share, each job is polled and cancelled with the account that started it", async () => {
  const { crm, h, ada, bea, connect } = await setUp(({ text }) =>
    /Export\.\s*$/.test(text) ? [call("mcp__crm__export", { nonce: text.length })] : "Done.",
  );
  await Promise.all([connect(ada, "ada@crm"), connect(bea, "bea@crm")]);
  const [asked, done] = [new Set<string>(), new Set<string>()];
  const task = {
    createdAt: "2026-01-01T00:00:00Z",
    lastUpdatedAt: "2026-01-01T00:00:00Z",
    ttlMs: null,
    pollIntervalMs: 10,
  };
  const cached = { ttlMs: 60_000, cacheScope: "private" };
  crm.state.answer = (who, { method, params }) => {
    if (params.taskId) asked.add(`${who} ${method} ${params.taskId}`);
    const { extensions } = params._meta["io.modelcontextprotocol/clientCapabilities"];
    const status = done.has(who) ? { status: "completed", result: { content: [] } } : { status: "working" };
    return {
      "server/discover": { supportedVersions: ["2026-07-28"], capabilities: { tools: {}, extensions }, ...cached },
      "tools/list": { tools: [{ name: "export", inputSchema: { type: "object" } }], ...cached },
      "tools/call": { resultType: "task", taskId: `of-${who}`, ...task, ...status },
      "tasks/get": { taskId: params.taskId, ...task, ...status },
    }[method];
  };
  const { session } = await ada.run({ prompt: "Export." });
  await ada.share(session, "bea", "write");
  await bea.run({ session, prompt: "Export." });
  expect((await ada.jobs()).jobs.map(({ user }) => user).sort()).toEqual(["ada", "bea"]);

  done.add("bea@crm");
  await eventually(async () => expect((await ada.call(session, "c2")).outcome).toBe("ok"));
  await bea.cancelJob(session, "c1");
  expect([...asked].sort()).toEqual([
    ...["ada@crm tasks/cancel of-ada@crm", "ada@crm tasks/get of-ada@crm", "bea@crm tasks/get of-bea@crm"],
  ]);
  expect(h.logs.filter(({ level }) => level !== "info")).toEqual([]);
});

describePostgres("connections on two nodes", (postgres) => {
  test("one begins and the other finishes, and both share one refresh", async () => {
    const { crm, h, ada, answerFor } = await setUp([], { databaseUrl: await postgres().createDatabase() });
    const other = await h.startNode();
    await createClient({ url: other.url, key: ada.key }).finishConnection("crm", await answerFor(ada, "ada@crm"));
    await crm.expire();
    const before = crm.refused.length;
    crm.state.beforeToken = () => expect.poll(() => crm.refused.length, { timeout: 30_000 }).toBe(before + 2);
    const namesOn = async ({ url }) => {
      const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });
      const json = { "content-type": "application/json", accept: "application/json, text/event-stream" };
      const headers = { authorization: `Bearer ${ada.key}`, ...json };
      return (await fetch(`${url}/mcp`, { method: "POST", headers, body })).text();
    };
    for (const names of await Promise.all([namesOn(h), namesOn(other)])) expect(names).toContain("mcp__crm__whoami");
    expect(crm.grants).toEqual(["authorization_code", "refresh_token"]);
  });
});

describeChromium("connections in the console", (browser) => {
  test("a member connects through the provider's page, and disconnects", async () => {
    const port = await freePort();
    const { h, ada, trail } = await setUp([], { publicUrl: `http://127.0.0.1:${port}` });
    const { page, visit, button, sees, dialog, shot } = await openConsole(
      browser(),
      (await h.startNode(port)).url,
      ada.key,
    );
    await visit("connections");
    await button("Connect").click();
    await page.getByLabel("Name").fill("ada@crm");
    await button("Allow").click();
    await button("Connect again").waitFor();
    expect(page.url()).toBe(`http://127.0.0.1:${port}/#/connections`);
    await sees("read offline_access");
    await shot("connections");
    await button("Disconnect…").click();
    await dialog.getByRole("button", { name: "Disconnect" }).click();
    await button("Connect").waitFor();
    expect(await trail()).toEqual(["ada: ada connected to crm", "ada: ada disconnected from crm"]);
  });
});
