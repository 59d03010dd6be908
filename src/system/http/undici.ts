// All use of undici. It is imported on first use, since loading it takes over 100 ms.
import type { Socket } from "node:net";
import type { Client, Dispatcher } from "undici";
import type { Environment } from "../../core/environment.ts";
import { proxyFor, proxyHeaders } from "./proxy.ts";

export interface ProxiedFetch {
  fetch(url: string | URL, init?: RequestInit): Promise<Response>;
  close(): Promise<void>;
}

/** `fetch` for one origin, through the proxy that the environment names for it. `ca` replaces the usual authorities. */
export function proxiedFetch(target: URL, env: Environment, ca?: string): ProxiedFetch {
  const proxy = proxyFor(target, env);
  if (!proxy && !ca) return { fetch, close: async () => {} };
  const opening = import("undici").then(({ fetch, Agent, ProxyAgent }) => ({
    fetch,
    // Plain HTTP is relayed, as many proxies tunnel only to port 443.
    dispatcher: proxy
      ? new ProxyAgent({
          uri: proxy.origin,
          headers: proxyHeaders(proxy),
          proxyTunnel: false,
          ...(ca && { requestTls: { ca } }),
        })
      : new Agent({ connect: { ca } }),
  }));
  return {
    async fetch(url, init) {
      const { fetch, dispatcher } = await opening;
      // Node's types for these are a copy of undici's.
      return (await fetch(url, { ...(init as object), dispatcher })) as unknown as Response;
    },
    close: async () => (await opening).dispatcher.destroy(),
  };
}

/** Opens a CONNECT tunnel to `host:port`. If the proxy refuses, the error's code is `PROXY_REFUSED`. */
export function openTunnel(proxy: URL, authority: string, signal: AbortSignal): Promise<Socket> {
  return withClient(proxy, { connect: { signal } }, signal, async (client) => {
    // Without a `servername`, the proxy's own certificate would be checked against the Host header.
    const request = { origin: proxy.origin, path: authority, servername: "" };
    const { statusCode, socket } = await client.connect({
      ...request,
      headers: { host: authority, ...proxyHeaders(proxy) },
    });
    // Whoever uses the socket hears of a failure by its closing.
    socket.on("error", () => {});
    if (statusCode === 200) return socket as Socket;
    socket.destroy();
    throw Object.assign(new Error(`the proxy answered ${statusCode}`), { code: "PROXY_REFUSED", statusCode });
  });
}

export interface PinnedRequest {
  /** Default GET, or POST if there is a body. */
  method?: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
  signal: AbortSignal;
  /** Called once the connection and its TLS stand. From then on, the server may have received the request. */
  onConnected?(): void;
}

/**
 * One request on a socket that `dial` opens, so that the caller decides which address is reached. The certificate is
 * still checked against the URL's host. No redirect is followed, and the socket is closed once `read` has finished.
 */
export async function pinnedRequest<Result>(
  url: URL,
  dial: () => Promise<Socket>,
  { signal, onConnected, ...request }: PinnedRequest,
  read: (response: Dispatcher.ResponseData) => Promise<Result>,
): Promise<Result> {
  const startTls = (await import("undici")).buildConnector({ timeout: 0 });
  let socket: Socket | undefined;
  const connect: typeof startTls = (options, done) =>
    dial()
      .then((opened) => {
        socket = opened;
        if (url.protocol === "https:") startTls({ ...options, httpSocket: opened }, done);
        else done(null, opened);
      })
      .catch((error) => done(error, null));
  const method = request.method ?? (request.body === undefined ? "GET" : "POST");
  return withClient(url, { connect }, signal, async (client) => {
    client.once("connect", () => onConnected?.());
    const response = await client.request({ ...request, method, path: `${url.pathname}${url.search}`, reset: true });
    // A body that is left unread fails when the socket is closed.
    response.body.on("error", () => {});
    return read(response);
  }).finally(() => socket?.destroy());
}

/** A client for one exchange. Only `signal` limits its time. */
async function withClient<Result>(
  { origin }: URL,
  options: Client.Options,
  signal: AbortSignal,
  use: (client: Client) => Promise<Result>,
): Promise<Result> {
  const undici = await import("undici");
  signal.throwIfAborted();
  const client = new undici.Client(origin, { ...options, headersTimeout: 0, bodyTimeout: 0 });
  // undici notices a request's own signal only once it has connected.
  const destroy = () => void client.destroy();
  signal.addEventListener("abort", destroy);
  try {
    return await use(client);
  } finally {
    signal.removeEventListener("abort", destroy);
    destroy();
  }
}
