import type { Agent, ClientRequest, IncomingMessage, RequestOptions } from "node:http";
import { bareHost, proxyHeaders } from "./proxy.ts";
import { HttpResponse } from "./response.ts";
import { openTunnel } from "./undici.ts";

const CONNECT_LIMIT_MS = 10_000;
/** `timeout` closes only idle sockets. A silent response is the caller's to time out. */
const POOL = { keepAlive: true, noDelay: true, timeout: 60_000 };

/** Node hands an agent every option of a request except its `signal`, so the signal travels under another name. */
type TunnelOptions = RequestOptions & { tunnelSignal: AbortSignal; servername?: string };

interface Route {
  request(options: RequestOptions): ClientRequest;
  agent: Agent;
  /** Where the request is handed over: the target, or a proxy that relays plain HTTP. */
  hop: URL;
}

/**
 * Sends requests to one URL over kept-alive connections. It follows no redirects, which could carry the key elsewhere.
 * It uses `node:http` because every run starts here, and loading undici would delay the first request by 50 ms or more.
 */
export class Transport {
  private route: Promise<Route> | undefined;

  constructor(
    private readonly target: URL,
    private readonly headers: Record<string, string>,
    private readonly proxy: URL | undefined,
  ) {}

  /** Resolves when the headers have come. Aborting destroys the socket, then or later. */
  post(body: Buffer, signal: AbortSignal, lists: Record<string, string> = {}): Promise<HttpResponse> {
    return this.ask(body, signal, lists);
  }

  get(signal: AbortSignal): Promise<HttpResponse> {
    return this.ask(undefined, signal, {});
  }

  private async ask(
    body: Buffer | undefined,
    signal: AbortSignal,
    lists: Record<string, string>,
  ): Promise<HttpResponse> {
    this.route ??= this.findRoute();
    const route = await this.route;
    const headers = { ...this.headers };
    for (const [name, list] of Object.entries(lists)) headers[name] = headers[name] ? `${headers[name]},${list}` : list;
    for (;;) {
      signal.throwIfAborted();
      const { request, answered } = this.open(route, headers, body?.length, signal);
      request.end(body);
      const response = await answered;
      if (response) return new HttpResponse(response, signal);
    }
  }

  /** Modules load on first use: TLS costs start-up time that a local model or `--help` never needs. */
  private async findRoute(): Promise<Route> {
    const { target, proxy } = this;
    const hop = proxy && target.protocol === "http:" ? proxy : target;
    const { request, Agent } = hop.protocol === "https:" ? await import("node:https") : await import("node:http");
    const agent = new Agent(POOL);
    if (proxy && hop !== proxy) {
      // Through a tunnel, the proxy sees neither the key nor the conversation.
      const tls = await import("node:tls");
      agent.createConnection = (options, done) => {
        const { tunnelSignal, servername } = options as TunnelOptions;
        openTunnel(proxy, `${target.hostname}:${target.port || 443}`, tunnelSignal)
          .then((socket) => tls.connect({ socket, host: bareHost(target), servername }))
          .then((socket) => done?.(null, socket), done as (error: Error) => void);
        return undefined;
      };
    }
    return { request, hop, agent };
  }

  /**
   * `answered` gives undefined if a pooled connection turns out to have been closed by the server while it lay idle.
   * The body stays out of here, since the listeners would keep it in memory for as long as the response streams.
   */
  private open(
    route: Route,
    headers: Record<string, string>,
    bodyBytes: number | undefined,
    signal: AbortSignal,
  ): { request: ClientRequest; answered: Promise<IncomingMessage | undefined> } {
    const { target } = this;
    const relayed = route.hop !== target;
    const connecting = new AbortController();
    const options: TunnelOptions = {
      method: bodyBytes === undefined ? "GET" : "POST",
      agent: route.agent,
      host: bareHost(route.hop),
      port: route.hop.port,
      path: `${relayed ? target.origin : ""}${target.pathname}${target.search}`,
      headers: {
        host: target.host,
        ...(relayed && proxyHeaders(route.hop)),
        ...headers,
        ...(bodyBytes !== undefined && { "content-length": bodyBytes }),
      },
      tunnelSignal: connecting.signal,
    };

    const request = route.request(options);
    const answered = new Promise<IncomingMessage | undefined>((resolve, reject) => {
      const giveUp = (error: Error) => {
        reject(error);
        stopWatching();
        connecting.abort();
        request.destroy();
      };
      const onAbort = () => giveUp(new Error("aborted"));
      const timer = setTimeout(
        () => giveUp(Object.assign(new Error("no answer"), { code: "CONNECT_TIMEOUT" })),
        CONNECT_LIMIT_MS,
      );
      const stopWatching = () => {
        clearTimeout(timer);
        signal.removeEventListener("abort", onAbort);
      };
      signal.addEventListener("abort", onAbort);
      request.on("socket", (socket) => {
        if (socket.connecting) socket.once("connect", () => clearTimeout(timer));
        else clearTimeout(timer);
      });
      request.on("response", (response) => {
        stopWatching();
        resolve(response);
      });
      request.on("error", (error: NodeJS.ErrnoException) => {
        stopWatching();
        if (request.reusedSocket && (error.code === "ECONNRESET" || error.code === "EPIPE")) resolve(undefined);
        else reject(error);
      });
    });
    return { request, answered };
  }
}
