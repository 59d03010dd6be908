import { once } from "node:events";
import { request } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { untilHangUp } from "../support/harness.ts";
import { ask, eventually, metric, serverHarness, untilItStops } from "./support.ts";

const MB = 1024 * 1024;

/** A request whose body the test writes, or leaves unfinished. */
function open(h, method: string, path: string, headers = {}) {
  const sending = request(`${h.url}/v1${path}`, {
    method,
    agent: false,
    headers: { authorization: `Bearer ${h.admin.key}`, ...headers },
  });
  sending.on("error", () => {}).flushHeaders();
  onTestFinished(() => void sending.destroy());
  return { sending, response: once(sending, "response").then(([response]) => response) };
}

test("a malformed body gets its reason, and starts nothing", async () => {
  const h = await serverHarness();
  const withOutput = (output) => JSON.stringify({ prompt: "Go.", output });
  const doubling = Array.from({ length: 30 }, (_, n) => [n, { anyOf: Array(2).fill({ $ref: `#/$defs/${n + 1}` }) }]);
  for (const [body, status, reason] of [
    ['{"prompt": "Go.', 400, "not JSON"],
    ["prompt=Go", 400, "not JSON"],
    ["", 400, "prompt is missing"],
    ["[]", 400, "must be a JSON object"],
    ["null", 400, "The body"],
    ['{"prompt": 7}', 400, "prompt: Invalid type"],
    ['{"prompt": " "}', 400, "must not be empty"],
    ['{"prompt": "Go.", "promt": 1}', 400, "promt is not known. The body takes prompt,"],
    ['{"prompt": "Go.", "maxCost": 1e999}', 400, "maxCost"],
    ['{"prompt": "Go.", "maxRounds": 1.5}', 400, "maxRounds"],
    [`{"prompt": "Go.", "output": ${"[".repeat(100_000)}`, 400, "nested more than 64 deep"],
    [`{"prompt": "Go.", "output": [${"0,".repeat(60_000)}0]}`, 413, "more than 50000 values"],
    [withOutput([]), 400, "must be an object"],
    [withOutput({ type: "thing" }), 400, "not a usable JSON Schema"],
    [withOutput({ $async: true, required: ["a"] }), 400, "$async"],
    [withOutput({ properties: { a: { pattern: "^(a+)+$" } } }), 400, "pattern"],
    [withOutput({ $ref: "#/$defs/a", $defs: { a: { $ref: "#/$defs/a" } } }), 400, "refers to itself"],
    [withOutput({ $ref: "#/$defs/0", $defs: { ...Object.fromEntries(doubling), 30: {} } }), 400, "2000 values"],
  ]) {
    const { json, ...answer } = await ask(h.url, h.admin.key, "POST", "/runs", body);
    expect([answer.status, json.error?.message], body.slice(0, 80)).toEqual([status, expect.stringContaining(reason)]);
  }
  const latin1 = open(h, "POST", "/runs");
  latin1.sending.end(Buffer.from('{"prompt": "caf\xe9"}', "latin1"));
  expect((await (await latin1.response).toArray()).join("")).toContain("not UTF-8");
  expect([(await h.admin.sessions()).sessions, h.provider.requests]).toEqual([[], []]);
});

test("a body with a BOM is taken, as is a schema with definitions and a property named pattern", async () => {
  const h = await serverHarness(['{"pattern": 3}']);
  const output = { properties: { pattern: { $ref: "#/$defs/count" } }, $defs: { count: { type: "integer" } } };
  const { json } = await ask(h.url, h.admin.key, "POST", "/runs", `\ufeff${JSON.stringify({ prompt: "Go.", output })}`);
  expect((await untilItStops(h.admin, json)).last.output).toEqual({ pattern: 3 });
});

test("an oversized body gets 413 before it has all been sent, whether its size is declared or not", async () => {
  const h = await serverHarness();
  const [declared, chunked] = [open(h, "POST", "/runs", { "content-length": 900 * MB }), open(h, "POST", "/runs")];
  chunked.sending.write(Buffer.alloc(8 * MB + 1, " "));
  for (const response of await Promise.all([declared.response, chunked.response])) {
    const [first] = await once(response, "data");
    expect([response.statusCode, JSON.parse(first).error.message]).toEqual([413, expect.stringContaining("8 MB")]);
  }
});

test("a wrong route, method, query or header is named", async () => {
  const h = await serverHarness(["Done."]);
  const { session } = await h.admin.run();
  const answerTo = (method, path) => ask(h.url, h.admin.key, method, path);
  expect((await answerTo("GET", "/nothing")).json.error.code).toBe("not-found");
  expect((await answerTo("PUT", "/keys")).headers.get("allow")).toBe("GET, POST");
  expect((await ask(h.url, undefined, "GET", "/nothing")).status).toBe(401);
  for (const query of ["limit=0", "limit=201", "after=x", "page=2"])
    expect((await answerTo("GET", `/sessions?${query}`)).json.error.message).toContain(query.split("=")[0]);
  for (const [method, path, headers, status] of [
    ["GET", `/sessions/${session}/events`, { "last-event-id": "\xff%00" }, 400],
    ["GET", `/sessions/${session}/events`, { "last-event-id": "9999" }, 400],
    ["POST", "/runs", { "idempotency-key": "\xff" }, 400],
    ["POST", "/runs", { "idempotency-key": "k".repeat(256) }, 400],
    ["GET", "/me", { authorization: "Bearer \xff%00" }, 401],
    ["GET", "/me", { cookie: "c".repeat(20_000) }, 431],
  ]) {
    const { sending, response } = open(h, method, path, headers);
    sending.end(method === "POST" ? '{"prompt": "Go."}' : undefined);
    expect((await response).statusCode, Object.keys(headers)[0]).toBe(status);
  }
  for (const path of ["/%", "/%00", "/..%2fpackage.json", "/assets/../../package.json"])
    expect((await fetch(h.url + path)).status).toBe(404);
});

describe("an event stream's slot", () => {
  const openStreams = (h) => metric(h.url, "legato_event_streams_open");

  test("is freed when its reader hangs up, and is not taken by HEAD", async () => {
    const h = await serverHarness([[untilHangUp]]);
    const path = `/sessions/${(await h.admin.start({ prompt: "Go." })).session}/events`;
    expect([(await ask(h.url, h.admin.key, "HEAD", path)).status, await openStreams(h)]).toEqual([200, 0]);
    const { sending, response } = open(h, "GET", path);
    await response;
    expect(await openStreams(h)).toBe(1);
    sending.destroy();
    await eventually(async () => expect(await openStreams(h)).toBe(0));
  });
});
