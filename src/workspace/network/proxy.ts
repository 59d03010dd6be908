import { once } from "node:events";
import { chmod } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { Environment } from "../../core/environment.ts";
import { LegatoError, messageOf, ToolError } from "../../core/errors.ts";
import { denied } from "../../core/refusals.ts";
import { networkWords } from "../../core/wording/web.ts";
import { authorityOf } from "../../policy/host-names.ts";
import { connectionFailure, dial, type HostAccess } from "./dial.ts";
import { type Endpoint, endpointOf, hostHeader, parseAuthority } from "./host.ts";
import type { Network } from "./network.ts";
import { relayRequest, splice } from "./relay.ts";

const LIMITS = { connections: 256, headerBytes: 32 * 1024, headerMs: 30_000, idleMs: 300_000, notedHosts: 1000 };
/** The least among the platforms. A longer path would be cut short without a word. */
const LONGEST_SOCKET_PATH = 103;

export interface ProxyOptions {
  socketPath: string;
  access: HostAccess;
  /** For the user's own HTTPS_PROXY, HTTP_PROXY and NO_PROXY. */
  env?: Environment;
  /** Hears of each refusal, and gives the reason that the client is told instead. */
  onRefused?(target: Endpoint, why: string): string;
  network?: Network;
  limits?: Partial<typeof LIMITS>;
}

export interface RunningProxy {
  /** Each `host:port` once, in the order first met. Both lists grow while the proxy runs. */
  connected: string[];
  refused: string[];
  /** Ends every connection, and removes the socket. */
  close(): Promise<void>;
}

/** An HTTP and CONNECT proxy on a Unix socket, through which only listed hosts can be reached. It keeps no process alive. */
export async function startProxy({
  socketPath,
  access,
  env = {},
  onRefused,
  network,
  ...rest
}: ProxyOptions): Promise<RunningProxy> {
  const limits = { ...LIMITS, ...rest.limits };
  const connected: string[] = [];
  const refused: string[] = [];
  const clients = new Set<Socket>();
  const exchanges = new Set<AbortController>();

  function note(hosts: string[], target: Endpoint): void {
    if (hosts.length < limits.notedHosts && !hosts.includes(authorityOf(target))) hosts.push(authorityOf(target));
  }

  /** A connection that lasts no longer than whatever it was opened for. */
  async function open(target: Endpoint, protocol: string, owner: Duplex | ServerResponse): Promise<Socket> {
    // One client can send many requests without waiting, so counting clients is not enough.
    if (exchanges.size >= limits.connections) throw new ToolError(networkWords.tooManyConnections(limits.connections));
    const exchange = new AbortController();
    const { signal } = exchange;
    exchanges.add(exchange);
    signal.addEventListener("abort", () => exchanges.delete(exchange));
    owner.once("close", () => exchange.abort());
    try {
      const upstream = await dial(target, { access, protocol, env, network, signal });
      note(connected, target);
      upstream.unref();
      upstream.once("close", () => exchanges.delete(exchange)).setTimeout(limits.idleMs, () => upstream.destroy());
      signal.addEventListener("abort", () => upstream.destroy());
      if (signal.aborted) upstream.destroy();
      return upstream;
    } catch (error) {
      exchange.abort();
      if (!isRefusal(error)) throw error;
      note(refused, target);
      throw onRefused ? denied(onRefused(target, messageOf(error))) : error;
    }
  }

  async function onRequest(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const [, origin = "", path = ""] = /^(http:\/\/[^/?#\\]+)([/?].*)?$/i.exec(incoming.url ?? "") ?? [];
    const target = URL.canParse(origin) ? endpointOf(new URL(origin)) : undefined;
    const answer = ({ status, reason, headers, body }: Answer) =>
      void outgoing.writeHead(status, reason, headers).end(body);
    if (!target) return answer(answerOf(400, networkWords.badRequest));
    try {
      const upstream = await open(target, "http:", outgoing);
      const asked = { host: hostHeader(target, "http:"), path: path.startsWith("/") ? path : `/${path}` };
      await relayRequest(incoming, outgoing, upstream, asked);
    } catch (error) {
      if (outgoing.headersSent) outgoing.destroy();
      else answer(failureAnswer(target, error));
    }
  }

  async function onConnect(incoming: IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
    const target = parseAuthority(incoming.url ?? "");
    if (!target) return endWith(client, answerOf(400, networkWords.badRequest));
    try {
      const upstream = await open(target, "https:", client);
      client.write("HTTP/1.1 200 Connection established\r\n\r\n");
      upstream.write(head);
      splice(client, upstream);
    } catch (error) {
      endWith(client, failureAnswer(target, error));
    }
  }

  const server = createServer({
    maxHeaderSize: limits.headerBytes,
    headersTimeout: limits.headerMs,
    connectionsCheckingInterval: limits.headerMs / 2,
    // An upload may take as long as it keeps moving.
    requestTimeout: 0,
  });
  server.maxConnections = limits.connections;
  server.timeout = limits.idleMs;
  server.on("request", onRequest).on("connect", onConnect);
  server.on("connection", (client) => {
    clients.add(client.unref());
    client.on("close", () => clients.delete(client));
    client.on("error", () => client.destroy()).on("timeout", () => client.destroy());
  });

  async function close(): Promise<void> {
    const closed = new Promise((resolve) => server.close(resolve));
    for (const exchange of exchanges) exchange.abort();
    for (const client of clients) client.destroy();
    await closed;
  }

  try {
    if (Buffer.byteLength(socketPath) > LONGEST_SOCKET_PATH) throw new Error("the path is too long for a socket");
    await once(server.listen(socketPath).unref(), "listening");
    await chmod(socketPath, 0o600);
  } catch (error) {
    await close();
    const finding = `The network proxy cannot listen at ${socketPath} (${messageOf(error)})`;
    throw new LegatoError("usage", `${finding}. Set TMPDIR to a writable folder with a short path.`, { cause: error });
  }
  // A failure to accept, for want of file descriptors, concerns that client alone.
  server.on("error", () => {});
  return { connected, refused, close };
}

interface Answer {
  status: number;
  reason: string;
  headers: Record<string, string | number>;
  body: string;
}

const isRefusal = (error: unknown) => error instanceof ToolError && error.outcome === "denied";

function failureAnswer(target: Endpoint, error: unknown): Answer {
  const { message } = error instanceof ToolError ? error : connectionFailure(target, error);
  return answerOf(isRefusal(error) ? 403 : 502, message);
}

/** The status line says why too, because that is all that most programs show of a failed CONNECT. */
function answerOf(status: number, message: string): Answer {
  const body = `${message}\n`;
  const headers = { "Content-Type": "text/plain; charset=utf-8", "Content-Length": Buffer.byteLength(body) };
  return { status, reason: message.replace(/[^ -~]/g, "?"), headers: { ...headers, Connection: "close" }, body };
}

function endWith(client: Duplex, { status, reason, headers, body }: Answer): void {
  const lines = [`HTTP/1.1 ${status} ${reason}`, ...Object.entries(headers).map((header) => header.join(": "))];
  client.end(`${lines.join("\r\n")}\r\n\r\n${body}`, () => client.destroy());
}
