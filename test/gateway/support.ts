import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { onTestFinished } from "vitest";
import { eventually } from "../server/support.ts";
import { CLI, launch } from "../support/cli.ts";
import { temporaryFolder } from "../support/harness.ts";

export type Revision = "2025-11-25" | "2026-07-28";
export const REVISIONS: Revision[] = ["2025-11-25", "2026-07-28"];
export const WAYS = (["stdio", "http"] as const).flatMap((transport) =>
  REVISIONS.map((revision) => ({ transport, revision })),
);
export const PACK = join(import.meta.dirname, "pack.mjs");

export const textOf = (result) => result.content.flatMap((block) => block.text ?? []).join("\n");
export const outcomeOf = (result) => result._meta["legato/outcome"];
export const sessionOf = (result) => result._meta["legato/session"];

interface ClientSetup {
  /** Makes it a client that can show forms. */
  onForm?(params): unknown;
  onToolsChanged?(): void;
}

export async function connected(transport, revision: Revision, { onForm, onToolsChanged }: ClientSetup = {}) {
  const client = new Client(
    { name: "Test Client", version: "1.0.0" },
    {
      versionNegotiation: { mode: revision === "2026-07-28" ? { pin: revision } : "legacy" },
      capabilities: onForm ? { elicitation: { form: {} } } : {},
      ...(onToolsChanged && {
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: onToolsChanged } },
      }),
    },
  );
  if (onForm) client.setRequestHandler("elicitation/create", ({ params }) => onForm(params));
  await client.connect(transport);
  onTestFinished(() => client.close());
  const call = (name: string, args: object = {}, options = {}, _meta?: object) =>
    client.callTool({ name, arguments: args, _meta }, options);
  return Object.assign(client, { call });
}

export const overHttp = (url: string, key: string, options = {}) =>
  new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers: { authorization: `Bearer ${key}` } },
    ...options,
  });

interface Setup {
  rules?: object[];
  flags?: string[];
  files?: Record<string, string>;
  servers?: object;
}

/** The built command as a gateway: `legato mcp`, or `legato serve` and its first key. */
export async function deployed({ transport, revision }: (typeof WAYS)[number], setup: Setup = {}) {
  const { rules = [], files, servers } = setup;
  const folder = temporaryFolder(files);
  const home = temporaryFolder({ effects: "", "policy.yaml": JSON.stringify({ rules }) });
  const env = { PATH: process.env.PATH, HOME: home.root, LEGATO_HOME: home.root };
  if (servers) home.put("servers.json", JSON.stringify({ mcpServers: servers }));
  const flags = [
    ...["-C", folder.root, "--mode", "edit", "--policy", home.path("policy.yaml"), "--tools", PACK],
    ...(servers ? ["--mcp-config", home.path("servers.json")] : []),
    ...(setup.flags ?? []),
  ];
  const legato = (...args: string[]) => launch(args, { cwd: folder.root, env }).exited;
  const server = { url: "", key: "", running: undefined };
  let pid: number;

  async function serve() {
    const port = server.url ? new URL(server.url).port : "0";
    server.running = launch(["serve", "--json", "--port", port, ...flags], { cwd: folder.root, env });
    await eventually(() => Object.assign(server, { url: server.running.events()[0].url }));
    server.key ||= server.running.events()[0].key;
  }

  return {
    ...folder,
    home,
    legato,
    server,
    effects: () => home.read("effects").split("\n").slice(0, -1),
    /** Starts Legato if it is not running. A request waits `wait` seconds for approval. */
    async connect({ wait = 60, fetch, ...client }: ClientSetup & { wait?: number; fetch? } = {}) {
      if (transport === "http") {
        if (!server.running) await serve();
        return connected(overHttp(`${server.url}/mcp?wait=${wait}`, server.key, { fetch }), revision, client);
      }
      const args = [CLI, "mcp", "--wait", String(wait), ...flags];
      const stdio = new StdioClientTransport({ command: process.execPath, args, env, stderr: "ignore" });
      const made = await connected(stdio, revision, client);
      pid = stdio.pid;
      return made;
    },
    async kill() {
      if (transport === "stdio") {
        process.kill(pid, "SIGKILL");
        return eventually(() => {
          if (isAlive(pid)) throw new Error("It is still running.");
        });
      }
      server.running.child.kill("SIGKILL");
      await server.running.exited;
      server.running = undefined;
    },
    async question() {
      let found: { session: string; call: string };
      await eventually(async () => {
        [found] = (await legato("approvals", "--json")).events().flat();
        if (!found) throw new Error("Nothing waits.");
      });
      return found;
    },
  };
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
