import http from "node:http";
import https from "node:https";
import type { Duplex } from "node:stream";
import tls from "node:tls";
import { bareHost, proxyHeaders } from "../../system/proxy.ts";

/** Node hands an agent every option of a request except its `signal`, so the signal travels under another name. */
export type TunnelOptions = https.RequestOptions & { tunnelSignal?: AbortSignal };

/** Reaches one HTTPS origin through a proxy's CONNECT, so that the proxy sees neither the key nor the conversation. */
export class TunnelAgent extends https.Agent {
  constructor(
    private readonly target: URL,
    private readonly proxy: URL,
    options: https.AgentOptions,
  ) {
    super(options);
  }

  override createConnection(options: TunnelOptions, done: (error: Error | null, socket?: Duplex) => void): undefined {
    const authority = `${this.target.hostname}:${this.target.port || 443}`;
    const request = (this.proxy.protocol === "https:" ? https : http).request({
      method: "CONNECT",
      host: bareHost(this.proxy),
      port: this.proxy.port,
      // Otherwise the proxy's own certificate would be checked against the Host header.
      servername: /^[\d.]+$|:/.test(this.proxy.hostname) ? "" : this.proxy.hostname,
      path: authority,
      headers: { host: authority, ...proxyHeaders(this.proxy) },
      agent: false,
      signal: options.tunnelSignal,
    });
    request.on("error", done);
    request.on("connect", ({ statusCode }, socket) => {
      if (statusCode === 200) {
        socket.setNoDelay(true);
        done(null, tls.connect({ socket, host: bareHost(this.target), servername: options.servername }));
      } else {
        socket.destroy();
        done(Object.assign(new Error(`the proxy answered ${statusCode}`), { code: "PROXY_REFUSED" }));
      }
    });
    request.end();
  }
}
