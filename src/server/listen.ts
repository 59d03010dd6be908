import { once } from "node:events";
import type { Server as HttpServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createAdaptorServer } from "@hono/node-server";
import { LegatoError, messageOf } from "../core/errors.ts";

/** Node looks twice before it calls a write stalled, so a reader gets between one and two of these. */
const STALL_MS = 30_000;

export interface Address {
  host: string;
  port: number;
  /** How long a reader may take nothing before it loses its connection. */
  stallMs?: number;
}

export async function listen(
  { host, port, stallMs = STALL_MS }: Address,
  fetch: (request: Request) => Promise<Response>,
): Promise<HttpServer> {
  const serverOptions = {
    headersTimeout: 10_000,
    requestTimeout: 60_000,
    connectionsCheckingInterval: 5000,
    keepAliveTimeout: 65_000,
  };
  const http = createAdaptorServer({ fetch, serverOptions, overrideGlobalObjects: false }) as HttpServer;
  http.on("request", ({ socket }, response) =>
    // With nothing waiting to be sent, it is the answer that is slow. A reset also frees what the kernel holds.
    response.setTimeout(stallMs, () => socket.writableLength > 0 && socket.resetAndDestroy()),
  );
  try {
    await once(http.listen({ host, port, backlog: 2048 }), "listening");
    return http;
  } catch (error) {
    const isTaken = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
    const problem = isTaken
      ? "it is in use. Give another --port, or 0 for any"
      : `${messageOf(error)}. Check --host and --port`;
    throw new LegatoError("usage", `Cannot listen on ${host}:${port}: ${problem}.`);
  }
}

export function urlOf(http: HttpServer): string {
  const { address, family, port } = http.address() as AddressInfo;
  return `http://${family === "IPv6" ? `[${address}]` : address}:${port}`;
}
