import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { describe, expect, test } from "vitest";
import { createModel } from "../../src/providers/index.ts";
import { proxyFor } from "../../src/system/http/proxy.ts";
import { ask, hear, instantClock, scripted, serve } from "./harness.ts";

const ANSWER = 'data: {"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n';
const local = (baseUrl: string) => createModel("compatible/m", { baseUrl, env: {}, maxRetries: 0 });

test("rounds share one connection, also after an HTTP error", async () => {
  const sockets = new Set<Socket>();
  let count = 0;
  const { url } = await serve((request, response) => {
    sockets.add(request.socket);
    response.writeHead(count++ === 1 ? 400 : 200).end(ANSWER);
  });
  const model = local(url);
  for (let turn = 0; turn < 4; turn++) {
    await hear(model);
    await new Promise(setImmediate);
  }
  expect([count, sockets.size]).toEqual([4, 1]);
});

test("a pooled connection that has gone stale is replaced without counting as a retry", async () => {
  const used = new Set<Socket>();
  const { url } = await serve((request, response) => {
    if (used.has(request.socket)) request.socket.destroy();
    else response.end(ANSWER);
    used.add(request.socket);
  });
  const model = local(url);
  await hear(model);
  await new Promise(setImmediate);
  expect((await hear(model)).last?.type).toBe("stop");
  expect(used.size).toBe(2);
});

test("a finished response does not wait for a server that keeps its body open", async () => {
  const { url } = await serve((_, response) => response.write(ANSWER));
  expect((await hear(local(url))).last?.type).toBe("stop");
});

test("comments are signs of life; CRLF, a byte order mark and a missing last blank line do no harm", async () => {
  const body = '\ufeff: waiting\r\n\r\ndata: {"choices":[{"delta":{"content":"汉😀"},"finish_reason":"stop"}]}';
  for (const splitBytes of [1, 1000]) {
    const heard = await hear((await scripted([{ status: 200, body, splitBytes }])).model());
    expect(heard.events[0]).toEqual({ type: "alive" });
    expect(heard).toMatchObject({ parts: [{ text: "汉😀" }], last: { type: "stop" } });
  }
});

describe("proxies", () => {
  const viaProxy = (baseUrl: string, env: Record<string, string>) =>
    createModel("compatible/m", { baseUrl, apiKey: "dummy-key", env, clock: instantClock() });

  test.each<[string, string, boolean]>([
    ["https://api.model.test", "", true],
    ["https://api.model.test", "*", false],
    ["https://api.model.test", "other.test, .MODEL.test", false],
    ["https://api.model.test", "*.model.test", false],
    ["https://api.model.test", "del.test", true],
    ["https://api.model.test", "model.test:443", false],
    ["https://api.model.test", "model.test:8443", true],
    ["https://192.0.2.9", "192.0.2.0/24", false],
    ["https://192.0.2.9", "198.51.100.0/24,192.0.2.0/99", true],
    ["https://[2001:db8::1]", "2001:db8::1", false],
    ["https://localhost:1", "", false],
    ["https://127.1.2.3", "", false],
    ["https://[::1]", "", false],
    ["https://127.0.0.1.model.test", "", true],
    ["http://api.model.test", "", false],
  ])("for %s with NO_PROXY=%j, HTTPS_PROXY applies: %s", (address, NO_PROXY, applies) => {
    expect(proxyFor(new URL(address), { HTTPS_PROXY: "proxy.test:3128", NO_PROXY })?.host).toBe(
      applies ? "proxy.test:3128" : undefined,
    );
  });

  test("plain HTTP is relayed, with the proxy's login", async () => {
    let seen: IncomingMessage | undefined;
    const proxy = await serve((request, response) => {
      seen = request;
      response.end(ANSWER);
    });
    const heard = await hear(viaProxy("http://model.test/v1", { http_proxy: proxy.url.replace("//", "//me:p%40ss@") }));
    expect(heard.last?.type).toBe("stop");
    expect(seen?.url).toBe("http://model.test/v1/chat/completions");
    expect(seen?.headers).toMatchObject({ host: "model.test", "proxy-authorization": `Basic ${btoa("me:p@ss")}` });
  });

  test("HTTPS is tunnelled: the proxy sees the host, then only TLS, and an abort closes the tunnel", async () => {
    const proxy = await serve(() => {});
    const controller = new AbortController();
    const heard = hear(viaProxy("https://model.test/v1", { HTTPS_PROXY: proxy.url }), ask(), controller.signal);
    const [request, socket] = (await once(proxy.server, "connect")) as [IncomingMessage, Socket];
    expect(request.url).toBe("model.test:443");
    expect(request.headers.authorization).toBeUndefined();
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    const [hello] = (await once(socket, "data")) as [Buffer];
    expect([hello[0], hello.includes("model.test")]).toEqual([0x16, true]);
    controller.abort();
    await once(socket, "end");
    socket.destroy();
    expect((await heard).events).toEqual([]);
  });

  test("a proxy's refusal is reported without its login", async () => {
    const proxy = await serve(() => {});
    proxy.server.on("connect", (_, socket) => socket.end("HTTP/1.1 407 No\r\n\r\n"));
    const { failure } = await hear(
      viaProxy("https://model.test", { HTTPS_PROXY: proxy.url.replace("//", "//me:hidden@") }),
    );
    expect(failure).toMatch(/through the proxy 127\.0\.0\.1:\d+: the proxy answered 407\. Check HTTPS_PROXY/);
  });
});
