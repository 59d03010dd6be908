import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { attempt } from "../../../system/errors.ts";
import { entriesOf } from "../host-paths.ts";
import type { Membership } from "./shared-network.ts";

const everyMs = 200;
const mostPorts = 32;
const mostConnectionsToAPort = 128;
/** A row of `/proc/net/tcp` or `tcp6` for a socket that listens: its address, port and inode. */
const listeningRow = /^\s*\d+: (\w+):(\w{4}) \S+ 0A(?:\s+\S+){5}\s+(\d+)/gm;

/** Opens each port that a job listens on at this machine's `127.0.0.1` too, so that the user's browser can reach it. */
export class PublishedPorts {
  private readonly servers = new Map<number, Promise<Server | undefined>>();
  private readonly clients = new Set<Socket>();
  private readonly timer = setInterval(() => attempt(() => this.update()), everyMs);
  /** The listening sockets as last seen. Finding out whose they are is slow, so it is done only when they change. */
  private seen = "";

  constructor(
    private readonly pid: number,
    private readonly network: Membership,
    private readonly socat: string,
  ) {}

  /** Each of the job's ports, and where it is on this machine. They differ if the port was taken there. */
  async list(): Promise<{ port: number; published: number }[]> {
    attempt(() => this.update());
    const opened = await Promise.all([...this.servers].map(async ([port, server]) => ({ port, server: await server })));
    return opened.flatMap(({ port, server }) =>
      server?.listening ? { port, published: (server.address() as AddressInfo).port } : [],
    );
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    for (const server of await Promise.all(this.servers.values())) server?.close();
    this.servers.clear();
    for (const client of this.clients) client.destroy();
  }

  private update(): void {
    const tables = ["tcp", "tcp6"].map((name) => `/proc/${this.pid}/net/${name}`).filter((path) => fs.existsSync(path));
    const rows = tables.flatMap((path) => [...fs.readFileSync(path, "latin1").matchAll(listeningRow)]);
    const seen = rows.map(([, , , inode]) => inode).join();
    if (seen === this.seen) return;
    this.seen = seen;

    const own = socketsOf(this.pid);
    const hosts = new Map<number, string>();
    for (const [, address = "", port = "", inode] of rows) {
      const isIPv6Only = address.length > 8 && address.endsWith("01000000");
      if (own.has(`socket:[${inode}]`))
        hosts.set(Number.parseInt(port, 16), isIPv6Only ? "TCP6:[::1]" : "TCP4:127.0.0.1");
    }
    hosts.delete(this.network.proxyPort);
    for (const [port, server] of this.servers) {
      if (hosts.has(port)) continue;
      this.servers.delete(port);
      void server.then((open) => open?.close());
    }
    for (const [port, host] of hosts) {
      if (!this.servers.has(port) && this.servers.size < mostPorts) this.servers.set(port, this.publish(host, port));
    }
  }

  private async publish(host: string, port: number): Promise<Server | undefined> {
    // A low port is where the machine's own services are expected, even if Legato runs as root and could take it.
    for (const wanted of port < 1024 ? [0] : [port, 0]) {
      const server = createServer({ allowHalfOpen: true }, (client) => this.relay(client, `${host}:${port}`));
      server.maxConnections = mostConnectionsToAPort;
      const opened = once(server.listen(wanted, "127.0.0.1"), "listening");
      if (await opened.then(Boolean, () => false)) return server.on("error", () => {});
    }
    return undefined;
  }

  private relay(client: Socket, target: string): void {
    const [program = "", ...args] = [...this.network.enter, this.socat, "-t", "30", "STDIO", target];
    const relay = spawn(program, args, { env: {}, stdio: ["pipe", "pipe", "ignore"] });
    this.clients.add(client);
    for (const end of [client, relay, relay.stdin, relay.stdout]) end?.on("error", () => client.destroy());
    client.on("close", () => {
      this.clients.delete(client);
      relay.kill("SIGKILL");
    });
    if (relay.pid === undefined) return;
    client.pipe(relay.stdin);
    relay.stdout.pipe(client);
  }
}

/** What the processes of one sandbox have open. */
function socketsOf(pid: number): Set<string> {
  const proc = `/proc/${pid}/root/proc`;
  const targets = new Set<string>();
  for (const { name } of entriesOf(proc).filter((entry) => /^\d+$/.test(entry.name))) {
    for (const file of entriesOf(`${proc}/${name}/fd`))
      attempt(() => targets.add(fs.readlinkSync(`${proc}/${name}/fd/${file.name}`)));
  }
  return targets;
}
