import { once } from "node:events";
import type { Server as HttpServer, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as pause } from "node:timers/promises";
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

interface Listener {
  url: string;
  /** Gives the answers that are under way `graceMs` to end. */
  close(graceMs?: number): Promise<void>;
}

export async function listen(
  { host, port, stallMs = STALL_MS }: Address,
  fetch: (request: Request) => Promise<Response>,
): Promise<Listener> {
  const serverOptions = {
    headersTimeout: 10_000,
    requestTimeout: 60_000,
    connectionsCheckingInterval: 5000,
    keepAliveTimeout: 65_000,
  };
  const http = createAdaptorServer({ fetch, serverOptions, overrideGlobalObjects: false }) as HttpServer;
  const answering = new Set<ServerResponse>();
  http.on("request", ({ socket }, response) => {
    answering.add(response);
    response.on("close", () => answering.delete(response));
    // With nothing waiting to be sent, it is the answer that is slow. A reset also frees what the kernel holds.
    response.setTimeout(stallMs, () => socket.writableLength > 0 && socket.resetAndDestroy());
  });
  async function close(graceMs = 0): Promise<void> {
    const closed = once(http.close(), "close");
    // Node would also wait for a connection that has never sent a request, which clients keep in reserve.
    for (const giveUpAt = Date.now() + graceMs; answering.size > 0 && Date.now() < giveUpAt; ) await pause(10);
    http.closeAllConnections();
    await closed;
  }
  try {
    await once(http.listen({ host, port, backlog: 2048 }), "listening");
    return { url: urlOf(http), close };
  } catch (error) {
    const isTaken = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
    const problem = isTaken
      ? "it is in use. Give another --port, or 0 for any"
      : `${messageOf(error)}. Check --host and --port`;
    throw new LegatoError("usage", `Cannot listen on ${host}:${port}: ${problem}.`);
  }
}

function urlOf(http: HttpServer): string {
  const { address, family, port } = http.address() as AddressInfo;
  return `http://${family === "IPv6" ? `[${address}]` : address}:${port}`;
}
