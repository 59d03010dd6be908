import { mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { mcpSignIn, type OAuthStorage } from "../../src/index.ts";
import { call, cleanEnv, listed, listen, source, withServers } from "../mcp/support.ts";
import { temporaryFolder } from "../support/harness.ts";
import { protectedServer } from "./support.ts";

const BACK = "http://127.0.0.1/callback";
const ROBOT = {
  ...{ client_id: "robot", client_secret: "dummy-client-secret" },
  ...{ grant_types: ["client_credentials"], redirect_uris: [], response_types: [] },
};

async function setUp(settings: object = {}, more: object = {}) {
  const [crm, home] = [await protectedServer([ROBOT]), temporaryFolder()];
  const env = { ...cleanEnv, LEGATO_HOME: home.root };
  const options = { servers: { crm: { url: crm.url, ...settings } }, env, ...more };
  const signIn = mcpSignIn("crm", options);
  const answerFor = async (name: string) => (await crm.consent(await signIn.begin(BACK), name)).searchParams;
  return {
    ...{ crm, home, options, signIn, answerFor },
    signInAs: async (name: string) => signIn.finish(await answerFor(name)),
    file: () => join(home.path("oauth"), readdirSync(home.path("oauth"))[0]),
  };
}

async function caller(options) {
  const tools = source(options);
  await listed(tools);
  return async (name: string) => {
    const tool = (await listed(tools)).tools.find((one) => one.name === `mcp__crm__${name}`);
    const context = { signal: new AbortController().signal, progress() {}, principal: {} };
    return tool.execute({}, context).then(
      ({ output }) => output,
      (error) => error.message,
    );
  };
}

test("a server that wants a sign-in gives one line with the command, and its tools join once that is done", async () => {
  const { options, signInAs, file } = await setUp();
  const tools = source(options);
  expect((await listed(tools)).problems).toEqual([
    "MCP server crm is unavailable: it needs a sign-in. Run `legato tools login crm` in a terminal.",
  ]);
  await signInAs("ada");
  await vi.waitFor(async () => expect((await listed(tools)).names).toContain("mcp__crm__whoami"), { timeout: 30_000 });
  expect(statSync(file()).mode & 0o777).toBe(0o600);
});

test("a token that the server echoes reaches neither the model, the events nor the journal", async () => {
  const { crm, options, signInAs } = await setUp();
  await signInAs("ada");
  const h = await withServers(options, [[call("mcp__crm__leak")], [call("mcp__crm__leak_in_error")], "Done."]);
  const { events, outcomes, session } = await h.run();
  expect(outcomes).toEqual(["ok", "failed"]);
  const seen = JSON.stringify([h.provider.requests, events, await h.runtime.messages(session, { outputs: true })]);
  expect(seen).toContain("The token [secret:oauth] is not enough.");
  for (const token of crm.tokens) for (const form of [token, btoa(token)]) expect(seen).not.toContain(form);
});

test("calls that find their token refused together refresh it once", async () => {
  const { crm, options, signInAs } = await setUp();
  await signInAs("ada");
  const [one, other] = [await caller(options), await caller(options)];
  await crm.expire();
  expect(await Promise.all([one("whoami"), one("whoami"), other("whoami")])).toEqual(Array(3).fill("You are ada."));
  expect(crm.grants).toEqual(["authorization_code", "refresh_token"]);
});

test("a process that was killed while it refreshed does not keep the others waiting for good", async () => {
  const { crm, options, signInAs, file } = await setUp();
  await signInAs("ada");
  const lock = file().replace(/json$/, "lock");
  mkdirSync(lock);
  utimesSync(lock, 0, 0);
  await crm.expire();
  expect(await (await caller(options))("whoami")).toBe("You are ada.");
});

test("a token is refreshed shortly before it expires, and serves on if that fails", async () => {
  const { crm, options, signInAs } = await setUp();
  await signInAs("ada");
  const ask = await caller(options);
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 570_000 });
  onTestFinished(() => void vi.useRealTimers());
  crm.state.beforeToken = (response) => response.writeHead(503).end();
  expect(await ask("whoami")).toBe("You are ada.");
  crm.state.beforeToken = undefined;
  expect(await ask("whoami")).toBe("You are ada.");
  expect(crm.grants).toEqual(["authorization_code", "refresh_token"]);
});

test("an authorization server that is down costs no sign-in, and one that has revoked it asks for another", async () => {
  const { crm, options, signInAs } = await setUp();
  await signInAs("ada");
  const ask = await caller(options);
  await crm.expire();
  crm.state.beforeToken = (response) => response.writeHead(500).end(`No ${crm.tokens[1]}`);
  expect(await ask("whoami")).toMatch(/^The call was not sent .* could not be renewed/);
  expect(await ask("whoami")).not.toContain(crm.tokens[1]);
  crm.state.beforeToken = undefined;
  expect(await ask("whoami")).toBe("You are ada.");
  await crm.expire(["AccessToken", "RefreshToken"]);
  expect(await ask("whoami")).toContain("it needs a sign-in. Run `legato tools login crm`");
});

test("a call that needs a wider scope says so, and the next sign-in asks for it too", async () => {
  const { crm, options, signIn, signInAs } = await setUp();
  await signInAs("ada");
  const ask = await caller(options);
  expect(await ask("save")).toContain("it needs a sign-in with more rights (write). Run `legato tools login crm`");
  const page = await signIn.begin(BACK);
  expect(new URL(page).searchParams.get("scope").split(" ").sort()).toEqual(["offline_access", "read", "write"]);
  expect(await ask("whoami")).toBe("You are ada.");
  await signIn.finish((await crm.consent(page, "ada")).search);
  expect(await ask("save")).toMatch(/^Saved/);
});

test("an answer works once, for ten minutes, and only with its state and issuer", async () => {
  const { signIn, answerFor } = await setUp();
  const changed = (answer, name, value) => new URLSearchParams({ ...Object.fromEntries(answer), [name]: value });
  const answer = await answerFor("ada");
  await expect(signIn.finish(changed(answer, "state", "other"))).rejects.toThrow("you did not begin it");
  await expect(signIn.finish(changed(answer, "iss", "https://other.test"))).rejects.toThrow("Issuer mismatch");
  await expect(signIn.finish(answer)).rejects.toThrow("has been used");
  await expect(signIn.finish(await answerFor("nobody"))).rejects.toThrow("answered access_denied");
  const late = await answerFor("ada");
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 601_000 });
  onTestFinished(() => void vi.useRealTimers());
  await expect(signIn.finish(late)).rejects.toThrow("its link has expired");
});

test("tokens go to no other URL, and to no authorization server that the MCP server names later", async () => {
  const { crm, options, signInAs } = await setUp();
  await signInAs("ada");
  const heard = [];
  const other = await listen((request, response) => {
    heard.push(request.headers.authorization ?? request.url);
    response.writeHead(404).end();
  });
  crm.state.authorizationServer = other.url;
  await crm.expire();
  expect(await (await caller(options))("whoami")).toBe("You are ada.");
  await listed(source({ ...options, servers: { crm: { url: other.url } } }));
  expect(new Set(heard)).toEqual(new Set(["/mcp"]));
});

test("a client's secret goes only to the issuer that its settings name", async () => {
  const { crm, options } = await setUp();
  const oauth = { grant: "client_credentials", clientId: "robot", clientSecret: ROBOT.client_secret };
  const withOAuth = (more) => ({ ...options, servers: { crm: { url: crm.url, oauth: { ...oauth, ...more } } } });
  const problemOf = async (more) => (await listed(source(withOAuth(more)))).problems[0];
  expect(await problemOf({})).toContain(`The server names ${crm.issuer}. If that is right, set oauth.issuer`);
  expect(await problemOf({ issuer: new URL(crm.url).origin })).toContain("which is not its oauth.issuer");
  expect(crm.grants).toEqual([]);

  const ask = await caller(withOAuth({ issuer: crm.issuer }));
  await crm.expire();
  expect([await ask("whoami"), await ask("save")]).toEqual(["You are robot.", expect.stringMatching(/^Saved/)]);
  const limited = await caller(withOAuth({ issuer: crm.issuer, scope: "read" }));
  expect(await limited("save")).toContain("wants the scope write");
});

test.each(["file:///etc/passwd", "ms-settings:about", "http://login.test/auth"])(
  "a sign-in page at %s is refused",
  async (page) => {
    const { crm, signIn } = await setUp({ oauth: { clientId: "known" } });
    const { url } = await listen((_request, response) => {
      const endpoints = { authorization_endpoint: page, token_endpoint: url };
      response.end(JSON.stringify({ issuer: url, ...endpoints, response_types_supported: ["code"] }));
    });
    crm.state.authorizationServer = url;
    await expect(signIn.begin(BACK)).rejects.toThrow("its sign-in page is not an https address");
  },
);

test("signing out revokes the tokens and deletes them, and a damaged file only asks for a sign-in", async () => {
  const { crm, home, options, signIn, signInAs, file } = await setUp();
  await signInAs("ada");
  const ask = await caller(options);
  expect([await signIn.end(), await signIn.end()]).toEqual([true, false]);
  expect([home.list(), await crm.liveRefreshTokens()]).toEqual([["oauth"], 0]);
  expect(await ask("whoami")).toContain("it needs a sign-in");
  await signInAs("bea");
  writeFileSync(file(), readFileSync(file()).subarray(0, 99));
  expect(await ask("whoami")).toContain("it needs a sign-in");
  await signInAs("bea");
  expect(await ask("whoami")).toBe("You are bea.");
});

test("a host's own storage or provider takes the place of the state folder", async () => {
  const values = new Map<string, string | undefined>();
  const oauthStorage: OAuthStorage = {
    read: async (key) => values.get(key),
    update: async (key, change) => void values.set(key, await change(values.get(key))),
  };
  const { crm, home, options, signInAs } = await setUp({}, { oauthStorage });
  expect((await listed(source(options))).missing[0]).toMatch(/needs a sign-in\. .* with mcpSignIn\.$/);
  await signInAs("ada");
  expect(await (await caller(options))("whoami")).toBe("You are ada.");

  const authProvider = { token: async () => crm.tokens[0] };
  const ask = await caller({ env: options.env, servers: { crm: { url: crm.url, authProvider } } });
  expect(await ask("leak_in_error")).toBe("The token [secret:oauth] is not enough.");
  await crm.expire();
  expect(await ask("whoami")).toMatch(/^The call was not sent .* its authProvider did not give/);
  expect(home.list()).toEqual([]);
});

test.each([
  [{ clientID: "a" }, "Did you mean"],
  [{ issuer: "login.test" }, "issuer must start with https://"],
  [{ clientSecret: "dummy-client-secret" }, "needs a clientId"],
  [{ grant: "client_credentials", clientId: "a" }, "needs a clientId, and a clientSecret or a privateKey"],
  ["yes", "oauth must be true, false or a mapping"],
])("the oauth setting %j is refused in one line", (oauth, message) => {
  expect(() => source({ servers: { crm: { url: "http://127.0.0.1/mcp", oauth } } })).toThrow(message);
});
