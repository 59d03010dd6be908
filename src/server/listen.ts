import { once } from "node:events";
import type { Server as HttpServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createAdaptorServer } from "@hono/node-server";
import { LegatoError, messageOf } from "../core/errors.ts";

export interface Address {
  host: string;
  port: number;
}

export async function listen(
  { host, port }: Address,
  fetch: (request: Request) => Promise<Response>,
): Promise<HttpServer> {
  const serverOptions = {
    headersTimeout: 10_000,
    requestTimeout: 60_000,
    connectionsCheckingInterval: 5000,
    keepAliveTimeout: 65_000,
  };
  const http = createAdaptorServer({ fetch, serverOptions, overrideGlobalObjects: false }) as HttpServer;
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
