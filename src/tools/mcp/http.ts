import {
  isJSONRPCRequest,
  type JSONRPCMessage,
  SdkHttpError,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import type { Environment } from "../../core/environment.ts";
import { isObject } from "../../core/json.ts";
import { mcpCauses } from "../../core/wording/mcp.ts";
import { type ProxiedFetch, proxiedFetch } from "../../system/http/undici.ts";
import { settlesWithin } from "../../system/waiting.ts";
import { bufferOf } from "../../workspace/encoding.ts";
import { NotSent, SessionExpired } from "./failures.ts";
import { MCP_LIMITS } from "./limits.ts";
import type { HttpServer } from "./servers.ts";

/** The code of an error that we put in place of an answer that can no longer come. */
export const ANSWER_LOST = -1_000_001;

const FAREWELL_MS = 1000;
const BEFORE_SENDING =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ERR_TLS_CERT_ALTNAME_INVALID|CERT_\w+|\w*SELF_SIGNED\w+|UNABLE_TO_\w+)$/;

type SendOptions = Parameters<StreamableHTTPClientTransport["send"]>[1];

export class HttpTransport extends StreamableHTTPClientTransport {
  isOpen = true;
  ending: string | undefined;
  readonly lastWords = "";
  private closing: Promise<void> | undefined;
  private readonly route: ProxiedFetch;

  constructor(server: HttpServer, env: Environment) {
    const route = proxiedFetch(new URL(server.url), env);
    super(new URL(server.url), {
      requestInit: { headers: server.headers },
      fetch: async (url, init) => bounded(await route.fetch(url, init), () => this.refuseLargeMessage()),
    });
    this.route = route;
  }

  override async send(message: JSONRPCMessage, options?: SendOptions): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    // Left alone, the client would wait out its timeout. It ignores this if the real answer came first.
    const onRequestStreamEnd = () => {
      options?.onRequestStreamEnd?.();
      this.onmessage?.({ jsonrpc: "2.0", id: message.id, error: { code: ANSWER_LOST, message: mcpCauses.closed } });
    };
    const isCall = message.method === "tools/call" || message.method === "tools/list";
    try {
      await super.send(message, isCall ? { ...options, onRequestStreamEnd } : options);
    } catch (error) {
      throw (isCall && this.proofOfNotSent(error)) || error;
    }
  }

  override close(): Promise<void> {
    this.isOpen = false;
    this.closing ??= settlesWithin(this.terminateSession(), FAREWELL_MS)
      .then(() => super.close())
      .finally(this.route.close);
    return this.closing;
  }

  private proofOfNotSent(error: unknown): NotSent | undefined {
    const code = connectionFailureOf(error);
    if (code) return new NotSent(mcpCauses.unreachable(code));
    if (!(error instanceof SdkHttpError) || error.status >= 500 || error.status === 408) return undefined;
    // The specification says 404, and many servers say 400.
    const isExpired = this.sessionId !== undefined && (error.status === 404 || error.status === 400);
    return new (isExpired ? SessionExpired : NotSent)(mcpCauses.status(error.status));
  }

  private refuseLargeMessage(): void {
    this.ending = mcpCauses.tooLarge(MCP_LIMITS.messageBytes);
    void this.close();
  }
}

/** The code of a failure that came before any byte was sent. */
export function connectionFailureOf(error: unknown): string | undefined {
  for (let cause = error, depth = 0; isObject(cause) && depth < 5; depth++) {
    if (BEFORE_SENDING.test(String(cause.code))) return String(cause.code);
    cause = cause.cause ?? (isObject(cause.data) ? cause.data.cause : undefined);
  }
  return undefined;
}

/** Limits the size of a body, or of each event in a stream. */
function bounded(response: Response, onExcess: () => void): Response {
  if (!response.body) return response;
  const isStream = /^text\/event-stream/i.test(response.headers.get("content-type") ?? "");
  let bytes = 0;
  const meter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      bytes += chunk.length;
      if (bytes > MCP_LIMITS.messageBytes) {
        onExcess();
        throw new Error(mcpCauses.tooLarge(MCP_LIMITS.messageBytes));
      }
      const view = bufferOf(chunk);
      if (isStream && (view.includes("\n\n") || view.includes("\n\r\n"))) bytes = 0;
      output.enqueue(chunk);
    },
  });
  return new Response(response.body.pipeThrough(meter), response);
}
