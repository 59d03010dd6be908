import { isIP, type Socket } from "node:net";
import { networkWords } from "../../core/wording/web.ts";
import { authorityOf } from "../../policy/host-names.ts";
import { bareHost, proxyHeaders } from "../../system/proxy.ts";
import type { Endpoint } from "./host.ts";

/** Opens a tunnel through the user's own proxy. */
export async function tunnelThrough(proxy: URL, target: Endpoint, signal: AbortSignal): Promise<Socket> {
  const { request } = proxy.protocol === "https:" ? await import("node:https") : await import("node:http");
  const host = bareHost(proxy);
  const authority = authorityOf(target);
  return new Promise((resolve, reject) => {
    request({
      method: "CONNECT",
      host,
      port: proxy.port,
      // Otherwise the proxy's own certificate would be checked against the Host header.
      servername: isIP(host) ? "" : host,
      path: authority,
      headers: { host: authority, ...proxyHeaders(proxy) },
      agent: false,
      signal,
    })
      .on("error", reject)
      .on("connect", ({ statusCode = 0 }, socket, head) => {
        socket.on("error", () => {});
        if (statusCode !== 200) {
          socket.destroy();
          return reject(new Error(networkWords.upstreamRefused(statusCode)));
        }
        if (head.length > 0) socket.unshift(head);
        resolve(socket);
      })
      .end();
  });
}
