import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { startProxy } from "../../src/workspace/network/proxy.ts";
import { tempFolder } from "../workspace/folders.ts";
import { listen, listing, serve, standIn } from "./world.ts";

async function proxyTo(server: { port: number }, options = {}) {
  const socketPath = join(tempFolder(), "p.sock");
  const network = standIn(server.port, { "inner.test": ["10.0.0.7"] });
  const access = listing(["a.test", "inner.test"], ["bad.test"]);
  const proxy = await startProxy({ socketPath, access, network, ...options });
  onTestFinished(() => proxy.close());
  const send = (bytes: string) => {
    const client = connect(socketPath).on("error", () => {});
    client.write(bytes);
    return client;
  };
  /** All that comes back until the proxy hangs up. */
  const ask = (bytes: string) =>
    new Promise<string>((resolve) => {
      let heard = "";
      send(bytes)
        .on("data", (data) => (heard += data))
        .on("close", () => resolve(heard));
    });
  return { proxy, network, socketPath, send, ask };
}

const get = (url: string, more = "") => `GET ${url} HTTP/1.1\r\nHost: other.test\r\n${more}Connection: close\r\n\r\n`;
const tunnel = (authority: string) => `CONNECT ${authority} HTTP/1.1\r\nHost: other.test\r\n\r\n`;
const echo = () => listen(createServer({ allowHalfOpen: true }, (socket) => socket.pipe(socket)));
const ESTABLISHED = "HTTP/1.1 200 Connection established\r\n\r\n";

describe("plain HTTP", () => {
  test("a request goes to its URL's host, whatever its Host header says", async () => {
    const seen: unknown[] = [];
    const server = await serve(({ url, headers }, response) => {
      seen.push({ url, headers });
      response.writeHead(201, ["Set-Cookie", "a=1", "Set-Cookie", "b=2"]).end("made");
    });
    const { proxy, network, ask } = await proxyTo(server);
    const answer = await ask(get("http://A.test.:8080/x/../%2f?q='", "Proxy-Authorization: dummy\r\nX-Kept: 1\r\n"));
    expect(answer).toMatch(/^HTTP\/1.1 201 .*a=1.*b=2.*made/s);
    expect(seen).toEqual([
      { url: "/x/../%2f?q='", headers: { host: "a.test:8080", "x-kept": "1", connection: "close" } },
    ]);
    expect(network.lookedUp).toEqual(["a.test"]);
    expect(proxy).toMatchObject({ connected: ["a.test:8080"], refused: [] });
  });

  test("each request on one connection is judged by itself", async () => {
    const { proxy, ask } = await proxyTo(await serve((_, response) => response.end("fine")));
    const answer = await ask(`GET http://a.test HTTP/1.1\r\nHost: a.test\r\n\r\n${get("http://b.test/")}`);
    expect(answer).toMatch(/^HTTP\/1.1 200 .*fineHTTP\/1.1 403 /s);
    expect(proxy).toMatchObject({ connected: ["a.test:80"], refused: ["b.test:80"] });
  });

  test.each([
    ["Transfer-Encoding: chunked", "2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"],
    ["Content-Length: 3\r\nConnection: content-length", "abc"],
  ])("a body stays a body under %j", async (framing, body) => {
    const { ask } = await proxyTo(await serve(async (request, response) => response.end(`<${await text(request)}>`)));
    expect(await ask(get("http://a.test/", `${framing}\r\n`) + body)).toContain("<abc>");
  });

  test.each([
    "",
    "nonsense\r\n\r\n",
    "HTTP/1.1 099 Low\r\n\r\n",
    "HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n",
  ])("a server that answers %j gives a 502", async (reply) => {
    const { ask } = await proxyTo(await listen(createServer((socket) => socket.once("data", () => socket.end(reply)))));
    expect(await ask(get("http://a.test/"))).toMatch(/^HTTP\/1.1 502 The connection to a.test:80 failed/);
  });
});

test("a tunnel carries bytes both ways, also those sent early and after one side has finished", async () => {
  const { proxy, send } = await proxyTo(await echo());
  const bytes = randomBytes(2_000_000);
  const heard = await buffer(send(`${tunnel("a.test:443")}early`).end(bytes));
  expect(heard.equals(Buffer.concat([Buffer.from(`${ESTABLISHED}early`), bytes]))).toBe(true);
  expect(proxy.connected).toEqual(["a.test:443"]);
});

test("a listed loopback server is reached over the real network", async () => {
  const server = await serve((_, response) => response.end("local"));
  const { ask } = await proxyTo(server, { network: undefined, access: listing([`127.0.0.1 ${server.port}`]) });
  expect(await ask(get(`http://127.1:${server.port}/`))).toMatch(/200 OK.*local$/s);
});

test.each([
  ["b.test:443", "b.test:443", "is not an allowed host"],
  ["BAD.test.:443", "bad.test:443", "Policy denies"],
  ["inner.test:443", "inner.test:443", "the private address 10.0.0.7"],
  ["0x7f.1:443", "127.0.0.1:443", "is not an allowed host"],
  ["[0::1]:443", "[::1]:443", "is not an allowed host"],
])("%s gets a 403 that says why", async (authority, noted, why) => {
  const { proxy, network, ask } = await proxyTo(await echo());
  for (const request of [tunnel(authority), get(`http://${authority}/`)]) {
    expect(await ask(request)).toMatch(new RegExp(`^HTTP/1.1 403 [^\r]*${why}.*\r\n\r\n.*${why}`, "s"));
  }
  expect(proxy).toMatchObject({ connected: [], refused: [noted] });
  expect(network.dialled).toEqual([]);
});

test("a request that names no target gets a 400", async () => {
  const { network, ask } = await proxyTo(await echo());
  for (const request of [get("/"), get("https://a.test/"), get("ftp://a.test/"), tunnel("a.test"), "\x16\x03\x01"]) {
    expect(await ask(request)).toMatch(/^HTTP\/1.1 400 /);
  }
  expect(network.dialled).toEqual([]);
});

describe("bounds", () => {
  test("large headers are refused", async () => {
    const { ask } = await proxyTo(await echo());
    expect(await ask(get("http://a.test/", `X: ${"x".repeat(40_000)}\r\n`))).toMatch(/^HTTP\/1.1 431 /);
  });

  test("headers that never end are given up on", async () => {
    const { ask } = await proxyTo(await echo(), { limits: { headerMs: 50 } });
    expect(await ask("GET http://a.test/ HTTP/1.1\r\n")).toMatch(/^HTTP\/1.1 408 /);
  });

  test("an idle tunnel is closed at both ends", async () => {
    const server = await echo();
    const { ask } = await proxyTo(server, { limits: { idleMs: 500 } });
    expect(await ask(tunnel("a.test:443"))).toBe(ESTABLISHED);
    await vi.waitUntil(() => server.sockets.size === 0, 10_000);
  });

  test("a client past the limit is dropped, and a place is free again afterwards", async () => {
    const server = await echo();
    const { send, ask } = await proxyTo(server, { limits: { connections: 1 } });
    const first = send(tunnel("a.test:443"));
    await once(first, "data");
    expect(await ask(tunnel("a.test:443"))).toBe("");
    first.destroy();
    await vi.waitUntil(async () => (await ask(tunnel("b.test:443"))).includes("403"), 10_000);
  });

  test("requests sent without waiting open no more connections than the limit", async () => {
    const { network, ask } = await proxyTo(await serve((_, response) => response.end()), {
      limits: { connections: 2 },
    });
    expect(await ask("GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n".repeat(9))).toContain(
      "at most 2 connections",
    );
    expect(network.dialled).toHaveLength(2);
  });
});

test("close() ends tunnels, waiting requests and silent clients, and removes the socket", async () => {
  const server = await listen(createServer((socket) => socket.resume()));
  const { proxy, socketPath, ask } = await proxyTo(server);
  expect(statSync(socketPath).mode & 0o777).toBe(0o600);
  const clients = [ask(""), ask(tunnel("a.test:443")), ask(get("http://a.test/"))];
  await vi.waitUntil(() => server.sockets.size === 2, 10_000);
  await proxy.close();
  await Promise.all(clients);
  await vi.waitUntil(() => server.sockets.size === 0, 10_000);
  expect(existsSync(socketPath)).toBe(false);
});

test("a socket path that cannot be used is explained", async () => {
  for (const name of ["missing/p.sock", "p".repeat(120)]) {
    const starting = startProxy({ socketPath: join(tempFolder(), name), access: listing([]) });
    await expect(starting).rejects.toThrow(/cannot listen at .* Set TMPDIR/);
  }
});
