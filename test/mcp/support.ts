import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { join } from "node:path";
import { Readable } from "node:stream";
import { createMcpHandler, WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/server";
import { onTestFinished } from "vitest";
import { type McpOptions, mcpTools } from "../../src/tools/mcp/index.ts";
import { harness, temporaryFolder } from "../support/harness.ts";
import { createServer } from "./server.mjs";

export const cleanEnv = { PATH: process.env.PATH };
export const patiently = { timeout: 30_000 };
export const installed = (name: string) =>
  join(import.meta.dirname, "../../node_modules/@modelcontextprotocol", name, "dist/index.js");
export const call = (name: string, args: object = {}) => ({ call: name, args });
export const tool = (name: string, inputSchema: unknown = { type: "object" }) => ({ name, inputSchema });

export function source(options: McpOptions) {
  const tools = mcpTools({ env: cleanEnv, startTimeoutMs: 40_000, ...options });
  onTestFinished(() => tools.close());
  return tools;
}

export async function listed(tools) {
  const list = await tools.list(new AbortController().signal);
  return { ...list, names: list.tools.map(({ name }) => name) };
}

/** The real runtime with these servers, and a user who approves everything. */
export async function withServers(options: McpOptions, replies, setup = {}) {
  const [tools, asked] = [source(options), []];
  const onApproval = (request) => asked.push(request) > 0;
  return { ...(await harness(replies, { tools: [tools], onApproval, ...setup })), tools, asked };
}

export function plainServer(plan: object) {
  const folder = temporaryFolder({ "plan.json": JSON.stringify(plan) });
  return { command: process.execPath, args: [join(import.meta.dirname, "plain-server.mjs"), folder.path("plan.json")] };
}

export function stdioServer(env = {}) {
  const folder = temporaryFolder({ log: "" });
  const args = [join(import.meta.dirname, "server.mjs")];
  return {
    config: { command: process.execPath, args, env: { LOG: folder.path("log"), ...env } },
    log: () => folder.read("log").split("\n"),
  };
}

/** `older` keeps sessions, and forgets them when it restarts. */
export async function httpServer(generation: "older" | "newer") {
  const [lines, sessions] = [[], new Map()];
  const restart = () => {
    sessions.clear();
    http.closeAllConnections();
  };
  const parts = { log: (line) => lines.push(line), crash: restart, state: {} };
  const newer = createMcpHandler(() => createServer({ ...parts, onGrow: () => newer.notify.toolsChanged() }), {
    legacy: "reject",
  });
  async function older(request: Request) {
    const id = request.headers.get("mcp-session-id");
    if (id) return sessions.get(id)?.handleRequest(request) ?? new Response("No such session", { status: 404 });
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (made) => void sessions.set(made, transport),
    });
    await createServer(parts).connect(transport);
    return transport.handleRequest(request);
  }
  const { http, url, stop, requests } = await serve(generation === "older" ? older : newer.fetch);
  return { config: { type: "http" as const, url }, log: () => lines, requests, stop };
}

export async function serve(handle: (request: Request) => Promise<Response>) {
  const requests = [];
  const { http, url, stop } = await listen(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    requests.push({ method, headers });
    const gone = new AbortController();
    outgoing.on("close", () => outgoing.writableFinished || gone.abort());
    const body = method === "POST" ? Buffer.concat(await incoming.toArray()) : undefined;
    const request = new Request(url, { method, headers, body, signal: gone.signal });
    const response = await handle(request);
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).flushHeaders();
    if (!response.body) return outgoing.end();
    const stream = Readable.fromWeb(response.body).on("error", () => outgoing.destroy());
    gone.signal.addEventListener("abort", () => stream.destroy());
    stream.pipe(outgoing);
  });
  return { http, url, stop, requests };
}

export async function listen(handler) {
  const http = createHttpServer(handler).listen(0, "127.0.0.1");
  await once(http, "listening");
  const stop = () => new Promise((resolve) => http.close(resolve).closeAllConnections());
  onTestFinished(async () => void (await stop()));
  return { http, url: `http://127.0.0.1:${http.address().port}/mcp`, stop };
}
