import { type IncomingMessage, request, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";

/** These describe one connection, and end with it. */
const HOP_HEADERS = [
  ...["connection", "proxy-connection", "keep-alive", "proxy-authorization", "proxy-authenticate"],
  ...["te", "trailer", "upgrade", "expect"],
];

/** Passes one request on, and its response back. Rejects if no response came. */
export function relayRequest(
  incoming: IncomingMessage,
  outgoing: ServerResponse,
  upstream: Socket,
  { host, path }: { host: string; path: string },
): Promise<void> {
  return new Promise((resolve, reject) => {
    // A server that holds many sites picks one by the Host header, so it must name the host that was judged.
    const headers = ["Host", host, ...endToEnd(incoming, "host"), "Connection", "close"];
    const options = { method: incoming.method, path, headers, createConnection: () => upstream };
    const onward = request(options as Omit<typeof options, "headers">, (answer) => {
      try {
        outgoing.writeHead(answer.statusCode ?? 0, endToEnd(answer, "transfer-encoding"));
        pipeline(answer, outgoing, () => resolve());
      } catch (error) {
        reject(error);
      }
    });
    onward.on("error", reject).on("close", () => outgoing.headersSent || reject(new Error("socket hang up")));
    incoming.pipe(onward);
  });
}

/** Names and values in turn, as they came. A body's length always stays: without it, it would read as a request. */
function endToEnd({ rawHeaders, headers }: IncomingMessage, replaced: string): string[] {
  const named = (headers.connection ?? "").toLowerCase().split(/\s*,\s*/);
  const dropped = [
    ...HOP_HEADERS,
    replaced,
    ...named.filter((name) => !/^(content-length|transfer-encoding)$/.test(name)),
  ];
  return rawHeaders.filter((_, at) => !dropped.includes(rawHeaders[at - (at % 2)]?.toLowerCase() ?? ""));
}

/** Joins two connections. Each may finish sending while the other goes on. */
export function splice(client: Duplex, upstream: Socket): void {
  client.pipe(upstream).pipe(client);
  upstream.on("close", () => (upstream.readableEnded ? client.end(() => client.destroy()) : client.destroy()));
}
