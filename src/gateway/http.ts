import { randomUUID } from "node:crypto";
import {
  createMcpHandler,
  isInitializeRequest,
  isLegacyRequest,
  legacyStatelessFallback,
  type McpHttpHandler,
  ProtocolErrorCode,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { agentName } from "../runtime/call-input.ts";
import type { Gateway } from "./index.ts";

/** Clients seldom end their sessions, so the least recently used is closed. Its client is then served without one. */
const MOST_SESSIONS = 100;

/** One gateway over Streamable HTTP, in both revisions. Whoever calls it has checked who the request is from. */
export class HttpGateway {
  private readonly modern: McpHttpHandler;
  /** The older revision needs a session to elicit, to cancel and to announce changes. */
  private readonly sessions = new Map<string, WebStandardStreamableHTTPServerTransport>();
  /** The latest that their clients have ended. */
  private ended: string[] = [];

  constructor(readonly gateway: Gateway) {
    this.modern = createMcpHandler(() => gateway.server("modern"), { legacy: "reject" });
    gateway.tools.onChange(() => this.modern.notify.toolsChanged());
  }

  async fetch(request: Request, parsedBody: unknown): Promise<Response> {
    if (!(await isLegacyRequest(request, parsedBody))) return this.modern.fetch(request, { parsedBody });
    if (isInitializeRequest(parsedBody))
      return (await this.open(parsedBody.params.clientInfo.name)).handleRequest(request, { parsedBody });
    const id = request.headers.get("mcp-session-id") ?? "";
    const transport = this.sessions.get(id);
    if (transport) {
      this.sessions.delete(id);
      this.sessions.set(id, transport);
      return transport.handleRequest(request, { parsedBody });
    }
    if (this.ended.includes(id)) {
      const error = { code: ProtocolErrorCode.InvalidRequest, message: "The session has been ended." };
      return Response.json({ jsonrpc: "2.0", id: null, error }, { status: 404 });
    }
    // Few clients initialize again after a restart, or on reaching another node. Their calls need no state but their name.
    const name = Buffer.from(id.split(".")[1] ?? "", "base64url").toString();
    return legacyStatelessFallback(() => this.gateway.server("legacy", name))(request, { parsedBody });
  }

  async close(): Promise<void> {
    await Promise.all([this.modern.close(), ...[...this.sessions.values()].map((transport) => transport.close())]);
    await this.gateway.close();
  }

  private async open(client: string): Promise<WebStandardStreamableHTTPServerTransport> {
    const id = `${randomUUID()}.${Buffer.from(agentName(client) ?? "").toString("base64url")}`;
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => id,
      onsessionclosed: () => {
        this.ended = [...this.ended.slice(-MOST_SESSIONS), id];
      },
    });
    transport.onclose = () => this.sessions.delete(id);
    await this.gateway.announcingChanges(this.gateway.server("legacy")).connect(transport);
    const [oldest] = this.sessions.values();
    if (this.sessions.size >= MOST_SESSIONS) await oldest?.close();
    this.sessions.set(id, transport);
    return transport;
  }
}
