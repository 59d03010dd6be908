import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { createClient, type RunRequest } from "../../src/client/index.ts";
import { controlOf } from "../../src/server/control/index.ts";
import type { Role } from "../../src/server/control/keys.ts";
import { openServerStorage } from "../../src/server/control/storage.ts";
import { startServer } from "../../src/server/server.ts";
import { readTenantSettings } from "../../src/server/tenants/settings.ts";
import type { ScriptedProviderOptions } from "../../src/testing/index.ts";
import { scripted, temporaryFolder } from "../support/harness.ts";

interface Setup {
  /** More of the settings of the tenant `acme`, whose model is the scripted one. */
  settings?: object;
  /** The server's own environment. */
  env?: Record<string, string>;
  /** Where callbacks are said to reach it. */
  publicUrl?: string;
  /** Default: SQLite in a temporary folder. */
  databaseUrl?: string;
  provider?: Omit<ScriptedProviderOptions, "replies">;
}

export const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 30_000, interval: 20 });

/** A piece of a script that holds the stream until it is opened. */
export function gate() {
  let isOpen = false;
  return {
    until: () => isOpen,
    open() {
      isOpen = true;
    },
  };
}

export async function collect(events: AsyncIterable<unknown>) {
  const all = [];
  for await (const event of events) all.push(event);
  return all;
}

/** A real server in this process, with a scripted provider and a tenant `acme` in `edit` mode. */
export async function serverHarness(replies: ScriptedProviderOptions["replies"] = [], setup: Setup = {}) {
  const home = temporaryFolder();
  const provider = await scripted({ replies, ...setup.provider });
  const logs = [];
  const env = { PATH: process.env.PATH, ...setup.env };
  const defaults = readTenantSettings({ text: "workspaces: true", file: home.path("default.yaml") }, env);
  const premises = {
    env,
    defaults,
    organisation: [],
    publicUrl: setup.publicUrl,
    stateFolder: home.path("state"),
    workspaces: home.path("workspaces"),
  };

  function open() {
    const storage = openServerStorage(
      setup.databaseUrl ? { url: setup.databaseUrl } : { path: home.path("legato.db") },
    );
    return { ...storage, control: controlOf(storage.database) };
  }
  /** The database, with no server. */
  function connect() {
    const storage = open();
    onTestFinished(() => storage.store.close());
    return storage;
  }
  /** Another node on the same database. */
  async function startNode(port = 0, stallMs?: number) {
    const storage = open();
    const log = (level, message, fields) => void logs.push({ level, message, ...fields });
    const server = await startServer({ ...storage, premises, log, host: "127.0.0.1", port, stallMs });
    let stopping: Promise<void> | undefined;
    const stop = (graceMs = 0) => (stopping ??= server.close(graceMs).then(() => storage.store.close()));
    onTestFinished(() => stop());
    return { ...storage, ...server, stop };
  }
  const node = await startNode();

  async function setTenant(tenant: string, settings: object = {}) {
    const all = { model: "compatible/scripted", baseUrl: provider.url, mode: "edit", workspaces: true, ...settings };
    const text = { text: JSON.stringify(all), file: home.path(`${tenant}.yaml`) };
    if (!(await node.control.tenants.add(tenant, text))) await node.control.tenants.configure(tenant, text);
  }
  async function clientOf(user: string, roles: Role[], tenant = "acme") {
    const { key, id } = await node.control.keys.create({ tenant, user, roles });
    const client = createClient({ url: node.url, key });
    return {
      ...client,
      key,
      keyId: id,
      /** Starts a run, and follows it until it ends or parks. */
      async run(request: Partial<RunRequest> = {}) {
        const started = await client.start({ prompt: "Do the task.", ...request });
        return { ...started, ...(await untilItStops(client, started)) };
      },
    };
  }
  await setTenant("acme", setup.settings);
  const inWorkspace = (name: string, workspace = "default", tenant = "acme") =>
    join("workspaces", tenant, workspace, name);

  return {
    ...{ ...node, home, provider, logs, connect, startNode, setTenant, clientOf },
    admin: await clientOf("root", ["admin"]),
    has: (...where: Parameters<typeof inWorkspace>) => home.has(inWorkspace(...where)),
    read: (...where: Parameters<typeof inWorkspace>) => home.read(inWorkspace(...where)),
    put: (name: string, content: string) => home.put(inWorkspace(name), content),
  };
}

export async function untilItStops(client, from: { session: string; after?: string }) {
  const events = [];
  for await (const event of client.events(from)) {
    events.push(event);
    if (event.type === "run.parked") break;
  }
  const last = events.findLast(({ type }) => type !== "live");
  const outcomes = events.flatMap((event) => (event.type === "call.settled" ? event.outcome : []));
  const text = events.map((event) => (event.type === "text" ? event.text : "")).join("");
  return {
    events,
    last,
    outcomes,
    text,
    status: last?.type === "run.parked" ? "parked" : (last?.status ?? last?.type),
  };
}

/** A request as it is written, for what the client would not send. */
export async function ask(url: string, key: string | undefined, method: string, path: string, body?: unknown) {
  const response = await fetch(`${url}/v1${path}`, {
    method,
    headers: key === undefined ? {} : { authorization: `Bearer ${key}` },
    body: body === undefined || typeof body === "string" ? body : JSON.stringify(body),
  });
  const text = await response.text();
  const isJson = response.headers.get("content-type")?.startsWith("application/json");
  return {
    status: response.status,
    headers: response.headers,
    text,
    json: isJson && text ? JSON.parse(text) : undefined,
  };
}

/** One line of `/metrics`, by its name and labels. */
export async function metric(url: string, series: string): Promise<number | undefined> {
  const lines = (await (await fetch(`${url}/metrics`)).text()).split("\n");
  const line = lines.find((candidate) => candidate.startsWith(`${series} `));
  return line === undefined ? undefined : Number(line.slice(series.length));
}

/** Every row of every table, as text. */
export async function dumpOf(database): Promise<string> {
  const tables = [
    "tenants",
    "keys",
    "stops",
    "jobs",
    "inbox",
    "requests",
    "outbox",
    "sessions",
    "records",
    "contents",
    "ledger",
  ];
  const rows = await Promise.all(tables.map((table) => database.all(`SELECT * FROM legato_${table}`)));
  const readable = (value) => (value instanceof Uint8Array ? Buffer.from(value).toString() : value);
  return JSON.stringify(rows.flat().map((row) => Object.values(row).map(readable)));
}
