import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  type ClientCapabilities,
  inputRequired,
  ProtocolError,
  ProtocolErrorCode,
  Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import manifest from "../../package.json" with { type: "json" };
import { nestsTooDeep } from "../core/arguments.ts";
import { LegatoError, messageOf } from "../core/errors.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { LARGEST_LIMIT } from "../core/limits.ts";
import { oneLine } from "../core/text.ts";
import { gatewayWords } from "../core/wording/gateway.ts";
import { syntaxProblems } from "../core/wording/syntax.ts";
import { agentName } from "../runtime/call-input.ts";
import { type CallsOptions, ClientCalls, type Exchange } from "./calls.ts";
import { formFor } from "./elicitation.ts";
import { Progress } from "./progress.ts";
import { MADE_UP } from "./sessions.ts";
import { ToolList } from "./tool-list.ts";

/** Clients commonly give up after 60 seconds. */
export const DEFAULT_WAIT_MS = 45_000;
/** Long enough for a client's next request to find the session still held. */
export const LINGER_MS = 10;
/** In the 2026 revision a closed stream means cancel, but so does one that broke, and that request is sent again. */
const RESEND_GRACE_MS = 2000;
const MOST_CLIENT_NAMES = 100;

export interface GatewayOptions extends CallsOptions {
  isStopped?(tool: string): Promise<boolean>;
  warn(message: string): void;
  /** What a client is told of broken machinery. By default, the error's own message. */
  explain?(error: unknown): string;
}

/** Serves one runtime's tools over MCP to one principal, on any number of connections. */
export class Gateway {
  readonly tools: ToolList;
  private readonly clients = new Map<string | undefined, ClientCalls>();
  private readonly closing = new AbortController();

  constructor(private readonly options: GatewayOptions) {
    this.tools = new ToolList({ ...options, calls: options.runtime.calls, signal: this.closing.signal });
  }

  /** An SDK server for one connection or request. `knownAs` names a client whose greeting went to another process. */
  server(era: "legacy" | "modern", knownAs?: string): Server {
    const server = new Server(
      { name: "legato", version: manifest.version },
      { capabilities: { tools: { listChanged: true } }, instructions: gatewayWords.instructions },
    );
    server.setRequestHandler("tools/list", async ({ params }) => {
      if (params?.cursor) throw invalidParams("There is only one page of tools, and so no cursor.");
      return { tools: await this.explained(this.tools.list()) };
    });
    server.setRequestHandler("tools/call", async ({ params }, context) => {
      const args = (params.arguments ?? {}) as JsonObject;
      if (nestsTooDeep(args)) throw invalidParams(syntaxProblems.tooDeep);
      const key = context.mcpReq._meta?.["legato/key"];
      if (key !== undefined && (typeof key !== "string" || key.startsWith(MADE_UP)))
        throw invalidParams(`legato/key must be text that does not start with ${MADE_UP}`);
      const tool = await this.explained(this.tools.find(params.name));
      if (!tool) throw invalidParams(gatewayWords.unknownTool(oneLine(params.name, 100)));

      const envelope: Record<string, unknown> = context.mcpReq.envelope ?? {};
      const client = envelope[CLIENT_INFO_META_KEY] ?? server.getClientVersion();
      const capabilities = envelope[CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities();
      const exchange = this.exchangeOf(context, era, capabilities as ClientCapabilities | undefined);
      const calls = this.callsOf(agentName(isObject(client) ? client.name : knownAs));
      const ending = await this.explained(calls.call({ tool: tool.name, args, key }, exchange)).finally(() =>
        exchange.progress.stop(),
      );
      if ("result" in ending) return server.projectCallToolResult(ending.result, tool.outputSchema);
      const inputRequests = { approval: inputRequired.elicit(formFor(ending.ask)) };
      // The state only says which question was seen. Whether this client may answer it is checked again.
      return inputRequired({ inputRequests, requestState: ending.ask.id });
    });
    return server;
  }

  /** Some call is running, or some request waits. */
  get isBusy(): boolean {
    return [...this.clients.values()].some(({ turns }) => !turns.isEmpty);
  }

  /** For a server that lasts as long as its connection. */
  announcingChanges(server: Server): Server {
    const stop = this.tools.onChange(() => server.sendToolListChanged().catch(() => {}));
    server.onclose = stop;
    return server;
  }

  /** Cancels the calls that are running. Those that wait for approval go on waiting in the store. */
  close(): Promise<void> {
    this.closing.abort();
    return this.options.runtime.close();
  }

  private exchangeOf({ mcpReq, http }: ServerContext, era: "legacy" | "modern", given?: ClientCapabilities): Exchange {
    const { elicitation } = given ?? {};
    // A client that names no mode has forms.
    const hasForms = elicitation && (elicitation.form !== undefined || elicitation.url === undefined);
    const form: Exchange["form"] =
      era === "modern"
        ? { question: mcpReq.requestState<string>(), response: mcpReq.inputResponses?.approval }
        : {
            send: (question, signal) =>
              mcpReq.send(
                { method: "elicitation/create", params: formFor(question) },
                { signal, timeout: LARGEST_LIMIT },
              ),
          };
    return {
      cancelled: mcpReq.signal,
      gone: http?.req ? AbortSignal.any([mcpReq.signal, http.req.signal]) : mcpReq.signal,
      graceMs: http && era === "modern" ? RESEND_GRACE_MS : 0,
      progress: new Progress(mcpReq),
      form: hasForms ? form : undefined,
    };
  }

  private callsOf(agent: string | undefined): ClientCalls {
    const calls = this.clients.get(agent) ?? new ClientCalls(this.options, agent);
    if (!this.clients.has(agent) && this.clients.size >= MOST_CLIENT_NAMES)
      throw invalidParams(`One caller may use up to ${MOST_CLIENT_NAMES} client names.`);
    this.clients.set(agent, calls);
    return calls;
  }

  private explained<Result>(work: Promise<Result>): Promise<Result> {
    const { explain = messageOf } = this.options;
    return work.catch((error: unknown) => {
      const isCallers = error instanceof LegatoError && error.code === "usage";
      throw isCallers
        ? invalidParams(error.message)
        : new ProtocolError(ProtocolErrorCode.InternalError, explain(error));
    });
  }
}

function invalidParams(message: string): ProtocolError {
  return new ProtocolError(ProtocolErrorCode.InvalidParams, message);
}
