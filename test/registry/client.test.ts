import type { ServerResponse } from "node:http";
import { expect, test } from "vitest";
import { RegistryClient } from "../../src/tools/mcp-registry/client.ts";
import { searchRegistry } from "../../src/tools/mcp-registry/search.ts";
import { loopback, mcpRegistry, sendJson } from "../support/registries.ts";
import { entryOf, market, NOTES, signal } from "./support.ts";

const search = (url: string, words: string, more = {}) =>
  searchRegistry(new RegistryClient({ env: {}, url, ...more }), words, signal);
const remotes = [{ type: "streamable-http", url: "https://mcp.example.com/mcp" }];

test("a search follows the pages, matches every word, and shows only the latest of what is not deleted", async () => {
  const registry = await mcpRegistry({ pageSize: 2 });
  registry.publish({ name: "com.example/old-weather", description: "Forecasts", remotes }, { status: "deprecated" });
  registry.publish({
    name: "com.weather/maps",
    description: "Forecasts",
    packages: [{ registryType: "pypi", identifier: "a" }],
  });
  registry.publish({ name: "org.example/weather", description: "Forecasts", remotes });
  registry.publish({ name: "org.example/weather", description: "Forecasts", remotes, version: "2.0.0" });
  registry.publish({ name: "com.example/weather-history", description: "The past", remotes });
  registry.publish({ name: "com.example/bad-weather", description: "Forecasts", remotes }, { status: "deleted" });
  registry.publish({ name: "com.example/broken-weather", packages: "none" });
  expect(await search(`${registry.url}/v0.1/servers/`, "Weather forecast")).toMatchObject({
    hasMore: false,
    malformed: 1,
    servers: [
      { name: "org.example/weather", version: "2.0.0", forms: ["remote"], installable: true, deprecated: false },
      { name: "com.weather/maps", forms: ["pypi"], installable: false },
      { name: "com.example/old-weather", deprecated: true },
    ],
  });
});

const next = (url: URL) => ({ nextCursor: `${url.searchParams.get("cursor") ?? ""}x` });
test.each<[string, (response: ServerResponse, url: URL) => unknown, RegExp]>([
  ["fails", (response) => sendJson(response, {}, 503), /answered HTTP 503\. Try again later/],
  ["hangs up", (response) => response.destroy(), /cannot be reached/],
  ["sends nothing", (response) => response.end(), /did not answer as the MCP Registry's API does/],
  ["sends a web page", (response) => response.end("<html>"), /did not answer as the MCP/],
  ["sends other JSON", (response) => sendJson(response, { items: [] }), /did not answer as the MCP/],
  ["has no such route", (response) => sendJson(response, {}, 404), /did not answer as the MCP/],
  ["sends a huge page", (response) => response.end(Buffer.alloc(9 * 1024 * 1024, " ")), /sent more than 8/],
  ["repeats a cursor", (response) => sendJson(response, { servers: [], metadata: { nextCursor: "a" } }), /nothing new/],
  [
    "has endless empty pages",
    (response, url) => sendJson(response, { servers: [], metadata: next(url) }),
    /nothing new/,
  ],
])("a registry that %s gets one line", async (_name, answer, line) => {
  const { url } = await loopback((asked, response) => answer(response, asked));
  await expect(search(url, "weather")).rejects.toThrow(line);
});

test("a registry that is down, silent or stalls in its body gets one line", async () => {
  const down = await loopback(() => {});
  await down.stop();
  await expect(search(down.url, "notes")).rejects.toThrow(/cannot be reached \(ECONNREFUSED\)/);
  for (const start of ["", "{"]) {
    const { url } = await loopback((_url, response) => start && response.write(start));
    await expect(search(url, "notes", { timeoutMs: 100 })).rejects.toThrow(/did not answer within 0.1 s/);
  }
});

test("endless pages of new servers are cut short, and the result says so", async () => {
  const { url, requests } = await loopback((asked, response) => {
    const server = { name: `com.example/notes${next(asked).nextCursor}`, version: "1" };
    sendJson(response, { servers: [{ server }], metadata: next(asked) });
  });
  expect(await search(url, "notes")).toMatchObject({ hasMore: true, servers: { length: 5 } });
  expect(requests).toHaveLength(5);
});

test("a token goes only to the registry that the setting names, and follows no redirect", async () => {
  const [own, other] = [await mcpRegistry({ token: "dummy-token" }), await mcpRegistry()];
  const moved = await loopback((_url, response) => response.writeHead(302, { location: other.url }).end());
  const given = (url: string) => ({ env: { OURS: "dummy-token" }, setting: { url, tokenVariable: "OURS" } });
  expect((await search(`${own.url}/`, "notes", given(own.url))).servers).toEqual([]);
  await search(other.url, "notes", given(own.url));
  await expect(search(moved.url, "notes", given(moved.url))).rejects.toThrow(/HTTP 302\. Legato follows no redirect/);
  expect(other.requests.map(({ authorization }) => authorization)).toEqual([undefined]);
  await expect(search(own.url, "notes")).rejects.toThrow(/HTTP 401.*tokenVariable/);
  await expect(search(own.url, "notes", { ...given(own.url), env: {} })).rejects.toThrow(/needs a token in OURS/);
});

test.each(["http://registry.example", "file:///etc", "https://me:dummy-password@registry.example", "registry"])(
  "the address %s is refused without being quoted",
  (url) => expect(() => new RegistryClient({ env: {}, url })).toThrow(/^A registry's address (?!.*dummy)/),
);

test("an answer about another server than was asked for is refused", async () => {
  const { url } = await loopback((_url, response) =>
    sendJson(response, { server: { name: "com.other/b", version: "1" } }),
  );
  await expect(new RegistryClient({ env: {}, url }).latest("com.example/a", signal)).rejects.toThrow(
    /gave com.other\/b/,
  );
});

test("a deleted version is never installed, a deprecated one is marked, and both are reported for a locked one", async () => {
  const m = await market();
  const first = m.publish().standing;
  const entry = entryOf(await m.fetch());
  expect(await m.installer.newer(entry, signal)).toBeUndefined();
  const second = m.publish({}, { version: "2.0.0" }).standing;
  expect(await m.installer.newer(entry, signal)).toEqual({ version: "2.0.0" });

  Object.assign(second, { status: "deleted", statusMessage: "Malware" });
  first.status = "deprecated";
  await expect(m.fetch(NOTES.mcpName, { version: "2.0.0" })).rejects.toThrow(/version 2.0.0 as deleted \(Malware\)/);
  expect(await m.fetch()).toMatchObject({
    version: "1.0.0",
    notes: ["The registry marks version 1.0.0 as deprecated."],
  });
  first.status = "deleted";
  expect(await m.installer.newer(entry, signal)).toEqual({
    version: "1.0.0",
    note: expect.stringMatching(/1.0.0 as deleted/),
  });
  await expect(m.fetch()).rejects.toThrow(/cannot be installed/);
  await expect(m.fetch("com.example/none")).rejects.toThrow(/does not list com.example\/none/);
});

test("a word that is too short for the registry only narrows a search", async () => {
  const registry = await mcpRegistry();
  for (const name of ["com.example/s3-files", "com.example/files"]) registry.publish({ name, remotes });
  expect((await search(registry.url, "s3 files")).servers).toMatchObject([{ name: "com.example/s3-files" }]);
  await expect(search(registry.url, "s3")).rejects.toThrow(/three or more letters/);
});

test("a locked version is held once it is known to be deleted, and is not downloaded, until it is restored", async () => {
  const m = await market();
  const { standing } = m.publish();
  const entry = entryOf(await m.fetch());
  Object.assign(standing, { status: "deleted", statusMessage: "Malware" });
  const held = { tools: [], problems: [expect.stringMatching(/held.*deleted \(Malware\).*tools update notes/)] };
  const other = m.machine();
  expect([await other.open(entry).list(signal), other.trees()]).toMatchObject([held, []]);
  await m.installer.newer(entry, signal);
  expect(await m.open(entry).list(signal)).toMatchObject(held);

  standing.status = "active";
  await m.installer.newer(entry, signal);
  expect((await m.open(entry).list(signal)).tools).toHaveLength(1);
});
