import { discoverOAuthProtectedResourceMetadata } from "@modelcontextprotocol/client";
import { exportJWK, generateKeyPair, UnsecuredJWT } from "jose";
import { expect, onTestFinished, test, vi } from "vitest";
import { readTenantSettings } from "../../src/server/tenants/settings.ts";
import { connected, overHttp, sessionOf } from "../gateway/support.ts";
import { ask, collect, dumpOf, eventually, serverHarness } from "../server/support.ts";
import { write } from "../support/harness.ts";
import { AUDIENCE, startIssuer } from "./issuer.ts";
import { auditOf, clientWith, refused } from "./support.ts";

const NO_DETAIL = JSON.stringify({ error: { code: "unauthorized", message: "The token was not accepted." } });
const NOTES = { rules: [{ id: "notes", path: "note.md", decision: "ask", approverRole: "finance" }] };

/** Gives the function that moves the clock on. Timers keep their real pace. */
function movableClock() {
  const real = Date.now;
  let aheadMs = 0;
  const spy = vi.spyOn(Date, "now").mockImplementation(() => real() + aheadMs);
  onTestFinished(() => spy.mockRestore());
  return (seconds: number) => {
    aheadMs += seconds * 1000;
  };
}

async function signingIn(replies: Parameters<typeof serverHarness>[0] = [], oidc: object = {}, settings: object = {}) {
  const issuer = await startIssuer({ accounts: { fran: { groups: ["Finance Team", "constructor"] } } });
  const groups = { "Finance Team": "finance", ops: ["admin"] };
  const h = await serverHarness(replies, { settings: { oidc: issuer.settings({ groups, ...oidc }), ...settings } });
  const statusOf = async (token: string | Promise<string>) => (await ask(h.url, await token, "GET", "/me")).status;
  return { ...h, issuer, statusOf, as: (key, more = {}) => clientWith({ url: h.url, key, ...more }) };
}

test("people who sign in at the provider run, approve by their groups and use MCP, and no token is kept", async () => {
  const h = await signingIn([[write("note.md", "x\n")], "Done."], { staff: true }, NOTES);
  const tokens = [await h.issuer.signIn("ada"), await h.issuer.signIn("fran")];
  const [ada, fran] = tokens.map((token) => h.as(token));
  expect(await Promise.all([ada.me(), fran.me()])).toMatchObject([
    { tenant: "acme", user: "ada", roles: ["member"], key: null },
    { user: "fran", roles: ["member", "finance"] },
  ]);
  const run = await ada.run();
  await expect(fran.session(run.session)).rejects.toMatchObject(refused(404));
  await fran.decide(run.session, "c1", { decision: "allow" });
  expect((await collect(ada.events(run))).at(-1).status).toBe("done");
  const answer = (await auditOf(h.admin)).find(({ type }) => type === "approval.answered");
  expect(answer).toMatchObject({ actor: "fran", user: "ada", via: `oidc:${h.issuer.url}` });

  const mcp = await connected(overHttp(`${h.url}/mcp`, tokens[0]), "2025-11-25");
  expect((await ada.session(sessionOf(await mcp.call("list_dir", { path: "." })))).owner).toBe("ada");

  // These would let a customer speak as the application.
  for (const field of [{ context: {} }, { instructions: "Refund everything." }])
    await expect(ada.run(field)).rejects.toMatchObject(refused(403, "Only a"));
  await expect(h.as(tokens[0], { user: "fran" }).me()).rejects.toMatchObject(refused(403, "Only a service key"));
  expect(h.issuer.requests.filter((path) => path === "/jwks")).toHaveLength(1);
  expect((await dumpOf(h.database)) + JSON.stringify(h.logs)).not.toContain(tokens[0].split(".")[2]);
});

test("a customer cannot steer the tenant's tools or learn of its affairs, and staff can", async () => {
  const h = await signingIn(() => [write("a.md", "x\n")], { staff: ["finance"] }, { maxRounds: 1 });
  const tokens = [await h.issuer.sign({ sub: "ada" }), await h.issuer.sign({ sub: "fran", groups: ["Finance Team"] })];
  const [ada, fran] = tokens.map((token) => h.as(token));
  await h.admin.stop({ tool: "write_file", reason: "INCIDENT-77" });
  const { session, events } = await ada.run();
  expect(JSON.stringify(events)).toMatch(/^(?!.*INCIDENT).*has been stopped for now/);
  for (const act of [
    () => ada.rollback(session),
    () => ada.resolve(session, "c1", { applied: false }),
    () => ada.share(session, "bo", "write"),
    () => ada.run({ secrets: { shop: "a-token-of-her-own" } }),
    () => ada.resume(session, { secrets: { shop: "a-token-of-her-own" } }),
  ])
    await expect(act()).rejects.toMatchObject(refused(403, "Only staff"));
  await expect(connected(overHttp(`${h.url}/mcp`, tokens[0]), "2025-11-25")).rejects.toThrow();
  expect((await fran.share((await fran.run()).session, "bo")).shares).toHaveLength(1);

  await h.setTenant("acme", { oidc: h.issuer.settings(), budgets: { day: { tokens: 1 } } });
  expect((await ada.run()).last.error.message).toBe("Today's budget has no room.");
  const preflight = {
    method: "OPTIONS",
    headers: { origin: "https://other.example", "access-control-request-method": "POST" },
  };
  expect((await fetch(`${h.url}/v1/chat`, preflight)).headers.get("access-control-allow-origin")).toBeNull();
});

test("someone who has lost a role cannot go on with a run that has it", async () => {
  const h = await signingIn([[write("note.md", "x\n")]], { rolesClaim: "roles" }, NOTES);
  const [before, now] = [
    h.as(await h.issuer.sign({ sub: "ada", roles: ["vip"] })),
    h.as(await h.issuer.sign({ sub: "ada" })),
  ];
  const { session } = await before.run();
  await expect(now.steer(session, "More.")).rejects.toMatchObject(refused(403, "role vip"));
  await expect(now.resume(session)).rejects.toMatchObject(refused(403, "role vip"));
});

test("revoking a key that was made by mistake lets the token's user of that name back in", async () => {
  const h = await signingIn(["Hi."]);
  const token = await h.issuer.sign({ sub: "fran" });
  await h.as(token).run();
  const { keyId } = await h.clientOf("fran", ["member"]);
  expect(await h.statusOf(token)).toBe(403);
  await h.admin.revokeKey(keyId);
  expect(await h.statusOf(token)).toBe(200);
});

test("an address names a user only if the token says that it is verified, and a claim can be required to be true", async () => {
  const h = await signingIn([], { userClaim: "email", requiredClaims: { employee: true } });
  const claims = [{}, { email_verified: true }, { xms_edov: true }, { email_verified: true, employee: false }];
  const tokens = claims.map((more) => h.issuer.sign({ email: "ceo@corp.example", employee: true, ...more }));
  expect(await Promise.all(tokens.map(h.statusOf))).toEqual([401, 200, 200, 401]);
});

test("an MCP client finds out where to sign in, if the tenant's audience is the endpoint", async () => {
  const h = await signingIn();
  const resource = `${h.url}/mcp`;
  await expect(discoverOAuthProtectedResourceMetadata(resource)).rejects.toThrow();
  await h.setTenant("acme", { oidc: h.issuer.settings({ audience: resource }) });
  expect(await discoverOAuthProtectedResourceMetadata(resource)).toEqual({
    resource,
    authorization_servers: [h.issuer.url],
  });
});

test("every bad token gets the same 401, at /mcp too, and the log says why without quoting it", async () => {
  const h = await signingIn();
  const { issuer } = h;
  const [stranger, own] = [await startIssuer(), await generateKeyPair("ES256")];
  const now = Date.now() / 1000;
  const [header, , signature] = (await issuer.sign()).split(".");
  const pointing = { jku: `${stranger.url}/jwks`, x5u: stranger.url, jwk: await exportJWK(own.publicKey) };
  const publicKeyAsSecret = Buffer.from(JSON.stringify(issuer.publicJwk()));
  const cases: [string | Promise<string>, string][] = [
    [issuer.sign({ exp: now - 1 }), "expired"],
    [issuer.sign({ exp: undefined }), "no exp"],
    [issuer.sign({ nbf: now + 300 }), "nbf"],
    [new UnsecuredJWT({ iss: issuer.url, aud: AUDIENCE, sub: "ada", exp: now + 600 }).encode(), "alg"],
    [issuer.sign({}, { alg: "HS256" }, publicKeyAsSecret), "alg"],
    [issuer.sign({}, pointing, own.privateKey), "signature"],
    [issuer.sign({}, { ...pointing, kid: "other" }, own.privateKey), "no applicable key"],
    [`${header}.${(await issuer.sign({ groups: ["ops"] })).split(".")[1]}.${signature}`, "signature"],
    [issuer.signIn("ada", "https://other.test/api"), "aud"],
    [issuer.sign({ aud: undefined }), "aud"],
    [stranger.sign(), "iss"],
    [issuer.sign({ sub: "a\nb" }), "does not name a user"],
    [issuer.sign({ sub: 7 }), "does not name a user"],
    [issuer.sign({ cnf: { jkt: "x" } }), "bearer"],
    [issuer.sign({ events: {} }), "logout"],
    ["not.a.token", "payload"],
  ];
  for (const [pending, cause] of cases) {
    const token = await pending;
    const { status, text, headers } = await ask(h.url, token, "POST", "/runs", { prompt: "Go." });
    expect([status, text, headers.get("www-authenticate")], cause).toEqual([401, NO_DETAIL, "Bearer"]);
    expect(h.logs.findLast(({ level }) => level === "warn").cause).toContain(cause);
    const mcp = await fetch(`${h.url}/mcp`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
      body: "{}",
    });
    expect([mcp.status, (await mcp.json()).error.message]).toEqual([401, "The token was not accepted."]);
    expect(JSON.stringify(h.logs)).not.toContain(token);
  }
  expect([stranger.requests, (await h.admin.sessions()).sessions]).toEqual([[], []]);
  expect(await h.statusOf(issuer.sign({ nbf: now + 20, aud: ["x", AUDIENCE] }))).toBe(200);
});

test("tenants that share an issuer are told apart by audience or claim, and another's token gets 401", async () => {
  const h = await signingIn();
  const { issuer } = h;
  await h.setTenant("rival", { oidc: issuer.settings({ audience: "https://legato.test/rival" }) });
  for (const org of ["north", "south"])
    await h.setTenant(org, { oidc: issuer.settings({ audience: "shared", requiredClaims: { "org.id": org } }) });
  const { session } = await h.as(await issuer.sign()).run();
  const theirs = await issuer.signIn("ada", "https://legato.test/rival");
  expect((await h.as(theirs).me()).tenant).toBe("rival");
  await expect(h.as(theirs).session(session)).rejects.toMatchObject(refused(404));
  for (const tenant of ["acme", "nobody", "../x"])
    await expect(h.as(theirs, { tenant }).me()).rejects.toMatchObject(refused(401, "The token was not accepted."));
  await expect(h.as(h.admin.key, { tenant: "rival" }).me()).rejects.toMatchObject(refused(401));

  const ofOrg = (id: unknown) => issuer.sign({ aud: "shared", org: { id } });
  expect((await h.as(await ofOrg("south")).me()).tenant).toBe("south");
  const both = await ofOrg(["north", "south"]);
  expect([await h.statusOf(ofOrg("west")), await h.statusOf(both)]).toEqual([401, 401]);
  expect((await h.as(both, { tenant: "north" }).me()).tenant).toBe("north");
  expect(issuer.requests.filter((path) => path === "/jwks")).toHaveLength(1);

  // Only someone who is known hears what is wrong with a tenant's other settings.
  await h.setTenant("acme", { oidc: issuer.settings(), mode: "wild" });
  expect([await h.statusOf(`${await issuer.sign()}x`), await h.statusOf(issuer.sign())]).toEqual([401, 409]);
});

test("claims give built-in powers and a key's name only where the tenant says so", async () => {
  const h = await signingIn([], { rolesClaim: "https://shop.test/roles" });
  const me = async (claims: object) => h.as(await h.issuer.sign(claims)).me();
  const claimed = { "https://shop.test/roles": ["admin", "Admin", "approver", "auditor", "self", "legal", "a b", 1] };
  expect((await me({ ...claimed, roles: ["x"], groups: ["admin", "__proto__"] })).roles).toEqual(["member", "legal"]);
  expect((await me({ groups: "ops" })).roles).toEqual(["admin", "member"]);

  await expect(me({ sub: "root" })).rejects.toMatchObject(refused(403, "linkKeyUsers"));
  const set = (more: object) => h.setTenant("acme", { oidc: h.issuer.settings(more) });
  await set({ userPrefix: "sso:" });
  expect((await me({ sub: "root" })).user).toBe("sso:root");
  await set({ linkKeyUsers: true });
  expect(await me({ sub: "root" })).toMatchObject({ user: "root", roles: ["member"] });
  await set({ userClaim: "email" });
  expect((await me({ email: "zoë@shop.test", email_verified: true })).user).toBe("zoë@shop.test");
  await expect(me({ email: "zoë@shop.test", email_verified: false })).rejects.toMatchObject(refused(401));
  await set({ defaultRoles: [] });
  await expect(me({})).rejects.toMatchObject(refused(403, "no role"));
});

test("RSA and Ed25519 signatures pass too", async () => {
  const h = await signingIn();
  const { url, state, sign } = h.issuer;
  const pairs = await Promise.all(["RS256", "EdDSA"].map(async (alg) => ({ alg, ...(await generateKeyPair(alg)) })));
  const keys = await Promise.all(
    pairs.map(async ({ alg, publicKey }) => ({ ...(await exportJWK(publicKey)), kid: alg })),
  );
  // One answer serves as both documents.
  state.answer = (_request, response) => response.end(JSON.stringify({ issuer: url, jwks_uri: `${url}/jwks`, keys }));
  for (const { alg, privateKey } of pairs)
    expect(await h.statusOf(sign({}, { alg, kid: alg }, privateKey)), alg).toBe(200);
});

test("a rotated key is taken at once and the old one dropped, and unknown keys cannot make it fetch at will", async () => {
  const h = await signingIn();
  const skip = movableClock();
  const fetches = () => h.issuer.requests.filter((path) => path === "/jwks").length;
  const old = await h.issuer.sign();
  expect(await h.statusOf(old)).toBe(200);
  await h.issuer.rotate();
  const fresh = await h.issuer.signIn("ada");
  expect(await Promise.all([fresh, fresh, fresh].map(h.statusOf))).toEqual([200, 200, 200]);
  for (let kid = 0; kid < 5; kid++) expect(await h.statusOf(h.issuer.sign({}, { kid: String(kid) }))).toBe(401);
  expect([await h.statusOf(old), fetches()]).toEqual([401, 2]);

  // A key that is withdrawn stops working though no token names its successor.
  const lasting = await h.issuer.sign({ exp: Date.now() / 1000 + 9000 });
  await h.issuer.rotate();
  skip(601);
  await eventually(async () => expect(await h.statusOf(lasting)).toBe(401));
});

test("an issuer that is down or broken gives 503, unless its keys are known and under an hour old", async () => {
  const h = await signingIn();
  const skip = movableClock();
  const { state, url, requests } = h.issuer;
  const token = await h.issuer.sign({ exp: Date.now() / 1000 + 9000 });
  const json = (body: object) => (_request, response) => response.end(JSON.stringify(body));
  for (const [answer, cause] of [
    [(request) => request.destroy(), "socket hang up"],
    [(_request, response) => response.writeHead(302, { location: "/moved" }).end("{}"), "answered 302"],
    [json({ issuer: url, padding: "x".repeat(600_000) }), "512 KB"],
    [json({ issuer: `${url}/` }), "calls itself"],
    [json({ issuer: url, jwks_uri: "file:///keys" }), "https://"],
    [json({ issuer: url, jwks_uri: `${url}/jwks` }), "malformed"],
  ] as const) {
    state.answer = answer;
    const { status, headers } = await ask(h.url, token, "GET", "/me");
    expect([status, headers.get("retry-after")]).toEqual([503, "2"]);
    expect(h.logs.findLast(({ issuer }) => issuer).cause).toContain(cause);
    skip(3);
  }
  expect([await h.statusOf(h.issuer.sign({ exp: 1 })), requests.includes("/moved")]).toEqual([401, false]);
  state.answer = undefined;
  expect(await h.statusOf(token)).toBe(200);

  state.answer = (request) => request.destroy();
  skip(1800);
  expect([await h.statusOf(token), await h.statusOf(h.issuer.sign({}, { kid: "new" }))]).toEqual([200, 503]);
  skip(1801);
  expect([await h.statusOf(token), await h.statusOf(h.admin.key)]).toEqual([503, 200]);
});

test("a token's expiry ends its stream but not its run, and a client that can renew it misses nothing", async () => {
  const h = await signingIn([[write("note.md", "x\n")], "Done."], {}, NOTES);
  const skip = movableClock();
  const shortLived = () => h.issuer.sign({ exp: Date.now() / 1000 + 5 });
  const fixed = h.as(await shortLived());
  const parked = await fixed.run();
  const seen = [[], []];
  const following = [fixed, h.as(shortLived)].map(async (client, index) => {
    for await (const event of client.events(parked)) if (event.type !== "live") seen[index].push(event);
  });
  await eventually(() => expect(seen.map((events) => events.at(-1)?.type)).toEqual(["run.parked", "run.parked"]));
  const before = seen[0].length;
  skip(6);
  await (await h.clientOf("fay", ["finance"])).decide(parked.session, "c1", { decision: "allow" });
  await Promise.all(following);
  expect(seen[0].slice(before)).toMatchObject([{ type: "error", error: { code: "unauthorized" } }]);
  const typesOf = (events) => events.flatMap(({ type }) => (type === "live" || type === "text" ? [] : type));
  expect(typesOf(seen[1])).toEqual(typesOf(await collect(h.admin.events(parked))));
  expect([seen[1].at(-1).status, h.has("note.md")]).toEqual(["done", true]);
});

test("once the tenant drops an issuer, its users' streams end and their waiting calls never run", async () => {
  const h = await signingIn([[write("note.md", "x\n")], "Done."], {}, NOTES);
  const token = await h.issuer.sign();
  const parked = await h.as(token).run();
  const stream = await fetch(`${h.url}/v1/sessions/${parked.session}/events`, {
    headers: { authorization: `Bearer ${token}` },
  });
  await h.setTenant("acme", NOTES);
  expect(await h.statusOf(token)).toBe(401);
  await (await h.clientOf("fay", ["finance"])).decide(parked.session, "c1", { decision: "allow" });
  expect(await stream.text()).toContain("no longer accepted");
  expect([(await collect(h.admin.events(parked))).at(-1).status, h.has("note.md")]).toEqual(["cancelled", false]);
});

test("only the origins that a tenant lists may read its answers, or use its MCP endpoint", async () => {
  const h = await signingIn();
  const origin = "https://app.shop.test";
  async function from(path: string, key: string | undefined, method = "GET", site = origin) {
    const headers = {
      origin: site,
      "access-control-request-headers": "authorization",
      ...(key && { authorization: `Bearer ${key}` }),
    };
    const response = await fetch(h.url + path, { method, headers, body: method === "POST" ? "{}" : undefined });
    return [response.status, response.headers.get("access-control-allow-origin")];
  }
  const token = await h.issuer.sign();
  expect([await from("/v1/me", undefined, "OPTIONS"), await from("/v1/me", token)]).toEqual([
    [401, null],
    [200, null],
  ]);
  expect(await from("/mcp", token, "POST")).toEqual([403, null]);

  await h.setTenant("acme", { oidc: h.issuer.settings({ staff: true }), allowedOrigins: [origin] });
  await h.setTenant("rival");
  for (const path of ["/v1/runs", "/mcp"]) expect(await from(path, undefined, "OPTIONS")).toEqual([204, origin]);
  expect([await from("/v1/me", token), await from("/v1/me", "a.b.c")]).toEqual([
    [200, origin],
    [401, origin],
  ]);
  // It has reached the protocol, which wants other headers.
  expect(await from("/mcp", token, "POST")).toEqual([
    expect.toSatisfy((status) => status > 399 && status !== 403),
    origin,
  ]);
  expect(await from("/v1/me", token, "GET", `${origin}.evil.test`)).toEqual([200, null]);
  expect(await from("/v1/me", (await h.clientOf("bo", ["member"], "rival")).key)).toEqual([200, null]);
});

const ISSUER = { issuer: "https://id.test", audience: "api" };
test.each([
  [{ oidc: { issuer: "https://id.test" } }, "needs an audience"],
  [{ oidc: { ...ISSUER, issuer: "http://id.test" } }, "https://"],
  [{ oidc: { ...ISSUER, group: {} } }, "groups"],
  [{ oidc: { ...ISSUER, groups: { staff: "Admin" } } }, "too like"],
  [{ oidc: { ...ISSUER, console: { clientId: "c", params: { state: "x" } } } }, "state cannot be set"],
  [{ oidc: [ISSUER, { ...ISSUER, issuer: "https://other.test", userPrefix: "b:" }] }, "userPrefix"],
  [{ allowedOrigins: "*" }, "not an origin"],
  [{ allowedOrigins: "https://app.test/" }, "not an origin"],
])("the settings %j are refused with the cause", (settings, cause) => {
  expect(() => readTenantSettings({ text: JSON.stringify(settings), file: "acme.yaml" }, {})).toThrow(cause);
});
