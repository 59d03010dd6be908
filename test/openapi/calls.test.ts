import { readFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { openApiTools, sqliteStore } from "../../src/index.ts";
import { definitionsOf } from "../../src/tools/openapi/definitions.ts";
import { parseDocument } from "../../src/tools/openapi/document.ts";
import { systemNetwork } from "../../src/workspace/network/network.ts";
import { temporaryFolder } from "../support/harness.ts";
import { api, documentOf, json, listed, mock, one } from "./support.ts";

const securitySchemes = {
  header: { type: "apiKey", in: "header", name: "X-Key" },
  query: { type: "apiKey", in: "query", name: "key" },
  cookie: { type: "apiKey", in: "cookie", name: "sid" },
  bearer: { type: "http", scheme: "Bearer" },
  basic: { type: "http", scheme: "basic" },
};
const secured = (scheme: string, method = "get", operation = {}) =>
  one(method, "/a", operation, { components: { securitySchemes }, security: [{ [scheme]: [] }] });
const SECRET = "ann:dummy+pass/7";
const withSecret = (scheme: string) => ({ credentials: { [scheme]: "KEY" }, runtime: { secrets: { KEY: SECRET } } });
const everyMethod = documentOf({ "/a": { get: {}, post: {}, put: {}, patch: {}, delete: {} } });

test.each([
  ["header", { headers: { "x-key": SECRET } }],
  ["query", { url: `/a?key=${encodeURIComponent(SECRET)}` }],
  ["cookie", { headers: { cookie: `sid=${SECRET}` } }],
  ["bearer", { headers: { authorization: `Bearer ${SECRET}` } }],
  ["basic", { headers: { authorization: `Basic ${btoa(SECRET)}` } }],
])("a %s credential is sent, and is in no preview, result, error or journal", async (scheme, sent) => {
  const folder = temporaryFolder();
  const previews: string[] = [];
  const { call, requests } = await api(secured(scheme), {
    credentials: { [scheme]: "KEY" },
    runtime: {
      secrets: { KEY: SECRET },
      store: sqliteStore(folder.path("a.db")),
      policy: { mode: "ask" },
      onApproval: ({ preview }) => Boolean(previews.push(preview)),
    },
    answer(response, { url, headers }, index) {
      const echo = JSON.stringify({ url, headers, password: scheme === "basic" && SECRET.slice(4) });
      response.writeHead(index === 0 ? 200 : 400, { link: url }).end(echo.replaceAll("+", "\\u002B"));
    },
  });
  const results = [await call(), await call()];
  expect(requests[0]).toMatchObject(sent);
  expect(results.map(({ outcome }) => outcome)).toEqual(["ok", "failed"]);
  expect(previews[0]).toMatch(/^GET http:\/\/127.0.0.1:\d+\/a\n/);
  const stored = folder.list().map((name) => readFileSync(folder.path(name), "latin1"));
  expect(stored.join()).toContain("[secret:KEY]");
  expect(JSON.stringify([results, previews, stored])).not.toMatch(new RegExp(`dummy|${btoa(SECRET).slice(0, 16)}`));
});

test("a model is not offered a parameter that carries a credential", async () => {
  const parameters = [
    { in: "header", name: "x-key" },
    { in: "query", name: "key" },
    { in: "query", name: "q" },
  ];
  const { schemas } = await listed(secured("query", "get", { parameters }));
  expect(Object.keys(schemas[0].properties)).toEqual(["q"]);
});

test("a credential goes only to operations that take it, or to all if the document names no scheme", async () => {
  const open = await api(secured("bearer", "get", { security: [] }), withSecret("bearer"));
  const silent = await api(one("get", "/a"), withSecret("bearer"));
  await Promise.all([open.call(), silent.call()]);
  expect([open, silent].map(({ requests }) => requests[0].headers.authorization)).toEqual([
    undefined,
    `Bearer ${SECRET}`,
  ]);
});

test("a missing credential is explained", async () => {
  const unset = await api(secured("bearer"), { credentials: { bearer: "KEY" } });
  expect((await unset.call()).output).toContain("the secret KEY is not set");
  expect(unset.requests).toEqual([]);
  const none = await api(secured("bearer"), { answer: (response) => json(response, {}, 401) });
  expect((await none.call()).output).toContain("The user can give some for bearer.");
  expect((await listed(secured("bearer"), { credentials: { token: "KEY" } })).problems[0]).toContain(
    "has no security scheme token",
  );
  expect(() => openApiTools({ name: "a", document: "a.json", credentials: { bearer: "KEY" } })).toThrow(
    "need a baseUrl",
  );
});

test("a read follows a redirect within its origin, and nothing follows one to another", async () => {
  const other = await mock();
  const answer = (response, { url }) =>
    response.writeHead(307, { location: url.startsWith("/a") ? "/b" : `${other.url}${url}` }).end();
  const read = await api(secured("query"), { ...withSecret("query"), answer });
  expect(await read.call()).toMatchObject({
    outcome: "failed",
    output: expect.stringContaining(`${other.url}/b?key=[secret:KEY]`),
  });
  expect(read.requests).toHaveLength(2);
  const write = await api(secured("header", "post"), { ...withSecret("header"), answer });
  expect((await write.call()).outcome).toBe("failed");
  expect([write.requests.length, other.requests.length]).toEqual([1, 0]);
});

test("policy sees the host, and listing it lets reads through but no write", async () => {
  const { call, requests } = await api(everyMethod, {
    runtime: { policy: { mode: "auto", network: { allow: ["127.0.0.1"] } } },
  });
  const outcomes = [];
  for (const method of ["get", "post", "put", "patch", "delete"])
    outcomes.push((await call({}, `${method}_a`)).outcome);
  expect(outcomes.map((outcome) => outcome === "ok")).toEqual([true, false, false, false, false]);
  expect(requests).toHaveLength(1);
});

test("policy can deny the host, or the address that it leads to", async () => {
  const server = await mock();
  for (const host of ["127.0.0.1", "localhost"]) {
    const rules = [
      { id: "shop", tool: "api__shop__*", decision: "allow" as const },
      { id: "local", host: ["127.0.0.1", "::1"], decision: "deny" as const },
    ];
    const { call } = await api(one("get", "/a"), {
      baseUrl: server.url.replace("127.0.0.1", host),
      runtime: { policy: { rules } },
    });
    expect((await call()).outcome).toBe("denied");
  }
  expect(server.requests).toEqual([]);
});

/** Every name leads to this address, and no connection is made. Gives the addresses that would have been tried. */
function withoutNetwork(address: string): string[] {
  const tried = [];
  const resolve = vi.spyOn(systemNetwork, "resolve").mockResolvedValue([address]);
  const connect = vi.spyOn(systemNetwork, "connect").mockImplementation((to) => {
    tried.push(to);
    throw new Error("no network");
  });
  onTestFinished(() => {
    resolve.mockRestore();
    connect.mockRestore();
  });
  return tried;
}

test.each(["127.0.0.1", "10.0.0.7"])("a name may lead to %s only if the user wrote it", async (address) => {
  const tried = withoutNetwork(address);
  const url = "https://shop.test";
  const document = one("get", "/a", {}, { servers: [{ url }] });
  expect(await (await api(document, { baseUrl: undefined })).call()).toMatchObject({
    outcome: "denied",
    output: expect.stringContaining(`address ${address}.`),
  });
  expect(tried).toEqual([]);
  await (await api(document, { baseUrl: url })).call();
  expect(tried).toEqual([address]);
});

test("a key goes over plain HTTP only to a base URL that the user wrote", async () => {
  const tried = withoutNetwork("127.0.0.1");
  const url = "http://shop.test";
  const document = await parseDocument({ ...secured("header"), servers: [{ url }] }, "shop.json");
  const callWith = (baseUrl?: string) => {
    const credentials = new Map([["header", "KEY"]]);
    const { tools } = definitionsOf(document, {
      name: "shop",
      baseUrl,
      credentials,
      secretsOf: () => ({ KEY: SECRET }),
    });
    return tools[0].execute({}, { signal: new AbortController().signal, env: {} } as never);
  };
  await expect(callWith()).rejects.toThrow(`${url} would get its credentials unencrypted`);
  expect(tried).toEqual([]);
  await expect(callWith(url)).rejects.toThrow("no network");
  expect(tried).toEqual(["127.0.0.1"]);
});

test("the document's server is used, and no operation can lead to another host", async () => {
  const [usual, other] = [await mock(), await mock()];
  const paths = {
    "/a": { get: {} },
    "/b": { servers: [{ url: "/v3" }], get: {} },
    "/c": { get: { servers: [{ url: other.url }] } },
    [`@${other.host}/d`]: { get: {} },
    "/../e": { get: {} },
  };
  const document = documentOf(paths, { servers: [{ url: `${usual.url}/{v}/`, variables: { v: { default: "v2" } } }] });
  const { names, problems } = await listed(document, { baseUrl: undefined });
  expect(names).toEqual(["get_a", "get_b"]);
  expect(problems).toEqual([
    expect.stringContaining(`Left out GET /c: it is on another server, ${other.url}.`),
    expect.stringContaining("/d, GET /../e: its path"),
  ]);
  const { call } = await api(document, { baseUrl: undefined });
  for (const name of names) await call({}, name);
  expect(usual.requests.map(({ url }) => url)).toEqual(["/v2/a", "/v3/b"]);
});

test("a lost answer is asked for again only where the method allows, and leaves a POST unknown", async () => {
  const seen = new Set<string>();
  const answer = (response, { method }) =>
    seen.has(method) ? json(response, {}) : seen.add(method) && response.destroy();
  const { call, requests } = await api(everyMethod, { answer });
  const outcomes = [];
  for (const method of ["get", "put", "post", "patch"]) outcomes.push((await call({}, `${method}_a`)).outcome);
  expect(outcomes).toEqual(["ok", "ok", "unknown", "unknown"]);
  expect(requests.map(({ method }) => method).join()).toBe("GET,GET,PUT,PUT,POST,PATCH");
});

test("a write that cannot have been sent fails plainly", async () => {
  const server = await mock();
  const { call } = await api(one("post", "/a"), { baseUrl: `https://${server.host}` });
  expect((await call()).outcome).toBe("failed");
});

test.each([
  [201, "ok"],
  [303, "ok"],
  [422, "failed"],
  [503, "failed"],
  [500, "unknown"],
  [504, "unknown"],
])("a POST that is answered %i is %s", async (status, outcome) => {
  const { call, requests } = await api(one("post", "/a"), {
    answer: (response) => json(response, {}, status, { location: "/a/1" }),
  });
  expect([(await call()).outcome, requests.length]).toEqual([outcome, 1]);
});

test("answers and errors are bounded, and say what the next call needs", async () => {
  const answers = [
    (response) => json(response, [1], 200, { link: '</a?page=2>; rel="next"', "set-cookie": "sid=1" }),
    (response) => response.writeHead(200, { "content-type": "image/png" }).end(Buffer.alloc(2048)),
    (response) => response.end("a ".repeat(3_000_000)),
    (response) => json(response, { message: `Slow down. ${"x".repeat(9000)}` }, 429, { "retry-after": "60" }),
  ];
  const { call } = await api(one("get", "/a"), { answer: (response, _, index) => answers[index](response) });
  expect((await call()).output).toEqual({ status: 200, headers: { link: '</a?page=2>; rel="next"' }, body: [1] });
  expect((await call()).output).toMatchObject({ body: expect.stringContaining("image/png, which cannot be shown") });
  expect((await call()).output).toMatchObject({ note: expect.stringContaining("Only the first 5") });
  expect((await call()).output).toMatch(
    /^The server answered 429: \{"message":"Slow down\. x{1900,2000}…\nRetry-After: 60$/,
  );
});

test("a base URL stands in for a server that has no scheme, or that only the operations name", async () => {
  const servers = [{ url: "https://127.0.0.1:1/v1" }];
  for (const root of [{}, { servers: [{ url: "//127.0.0.1:1/v1" }] }]) {
    const { call, requests } = await api(one("get", "/a", { servers }, root));
    await call();
    expect(requests.map(({ url }) => url)).toEqual(["/a"]);
  }
});
