import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { type AddressInfo, connect, type Server, type Socket } from "node:net";
import { onTestFinished } from "vitest";
import { webTools } from "../../src/tools/web/index.ts";
import type { HostAccess } from "../../src/workspace/network/dial.ts";

/** Never contacted: it only passes through the stand-in network below. */
export const PUBLIC = "93.184.216.34";

/** Starts a server on loopback for the length of the test. */
export async function listen(server: Server) {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("error", () => {}).on("close", () => sockets.delete(socket));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return { port: (server.address() as AddressInfo).port, sockets };
}

export const serve = (listener: RequestListener) => listen(createServer(listener));

/** Names resolve by this table, and every connection, whatever its address, goes to the test's own server. */
export function standIn(serverPort: number, names: Record<string, string[]> = {}) {
  const network = {
    lookedUp: [] as string[],
    dialled: [] as string[],
    async resolve(name: string) {
      network.lookedUp.push(name);
      return names[name] ?? [PUBLIC];
    },
    connect(address: string, port: number) {
      network.dialled.push(`${address} ${port}`);
      return connect({ host: "127.0.0.1", port: serverPort, allowHalfOpen: true });
    },
  };
  return network;
}

/** Each entry is a host, or a host and a port with a space between. */
export function listing(listed: string[], denied: string[] = []): HostAccess {
  return (host, port) => {
    const isIn = (entries: string[]) => entries.includes(host) || entries.includes(`${host} ${port}`);
    return isIn(denied) ? "denied" : isIn(listed) ? "listed" : "unlisted";
  };
}

/** Calls the web tools as the gate would once it has allowed a call. `call` gives the output, or `outcome: message`. */
export function webOn(server: { port: number }, { listed = [], denied = [], names = {}, ...options } = {}) {
  const network = standIn(server.port, names);
  const tools = webTools({ boundaries: { hostAccess: listing(listed, denied) }, env: {}, network, ...options });
  const tool = (name: string) => tools.find((candidate) => candidate.name === name);
  const run = async (name: string, args, signal = new AbortController().signal) =>
    tool(name).execute(await tool(name).validate(args), { signal, principal: { user: "ada" } });
  const call = (name: string, args, signal?: AbortSignal): Promise<string> =>
    run(name, args, signal).then(
      ({ output }) => output,
      (error) => `${error.outcome}: ${error.message}`,
    );
  return { network, tools, tool, run, call };
}
