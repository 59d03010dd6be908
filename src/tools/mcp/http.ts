import {
  extractWWWAuthenticateParams,
  isJSONRPCRequest,
  type JSONRPCMessage,
  SdkHttpError,
  StreamableHTTPClientTransport,
  type StreamableHTTPClientTransportOptions,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import type { Environment } from "../../core/environment.ts";
import { isObject } from "../../core/json.ts";
import { mcpCauses } from "../../core/wording/mcp.ts";
import { oauthCauses } from "../../core/wording/oauth.ts";
import { type ProxiedFetch, proxiedFetch } from "../../system/http/undici.ts";
import { settlesWithin } from "../../system/waiting.ts";
import { bufferOf } from "../../workspace/encoding.ts";
import { NotSent, SessionExpired, SignInNeeded } from "./failures.ts";
import { MCP_LIMITS } from "./limits.ts";
import type { Account } from "./oauth/account.ts";
import { TokenMask } from "./oauth/mask.ts";
import type { Challenge } from "./oauth/record.ts";
import type { HttpServer } from "./servers.ts";

/** The code of an error that we put in place of an answer that can no longer come. */
export const ANSWER_LOST = -1_000_001;

const FAREWELL_MS = 1000;
const BEFORE_SENDING =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ERR_TLS_CERT_ALTNAME_INVALID|CERT_\w+|\w*SELF_SIGNED\w+|UNABLE_TO_\w+)$/;

type SendOptions = Parameters<StreamableHTTPClientTransport["send"]>[1];

type Credentials = Pick<Account, "token" | "renew" | "refusal" | "settled" | "mask">;

export class HttpTransport extends StreamableHTTPClientTransport {
  isOpen = true;
  ending: string | undefined;
  readonly lastWords = "";
  private closing: Promise<void> | undefined;
  private readonly route: ProxiedFetch;
  private readonly mask: TokenMask;

  constructor(
    private readonly server: HttpServer,
    env: Environment,
    private readonly account?: Credentials,
  ) {
    super(new URL(server.url), {
      requestInit: { headers: server.headers },
      authProvider: server.authProvider as StreamableHTTPClientTransportOptions["authProvider"],
      fetch: async (url, init) => {
        const response = bounded(await this.authorized(url, init), () => this.refuseLargeMessage());
        // The client reads an error's body by itself, and may quote it.
        return response.ok || !response.body ? response : new Response(this.mask.text(await response.text()), response);
      },
    });
    this.route = proxiedFetch(new URL(server.url), env);
    this.mask = account?.mask ?? new TokenMask();
    // A server may echo its token anywhere: in a result, an error, a question or a tool's description. The client
    // sets this handler more than once, so it is wrapped as it is set.
    let masking: HttpTransport["onmessage"];
    Object.defineProperty(this, "onmessage", {
      get: () => masking,
      set: (handler: HttpTransport["onmessage"]) => {
        masking = handler && ((message, ...rest) => handler(this.mask.json(message), ...rest));
      },
    });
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
      if (error instanceof UnauthorizedError) throw new SignInNeeded(oauthCauses.providerRefused);
      throw (isCall && this.proofOfNotSent(error)) || error;
    }
  }

  override close(): Promise<void> {
    this.isOpen = false;
    this.closing ??= settlesWithin(this.terminateSession(), FAREWELL_MS)
      .then(() => super.close())
      .then(() => this.account?.settled())
      .finally(this.route.close);
    return this.closing;
  }

  /** Sends the account's token. If that is turned away, it tries once more with a new one. */
  private async authorized(url: string | URL, init?: RequestInit): Promise<Response> {
    const { account, server } = this;
    const headers = new Headers(init?.headers);
    if (server.authProvider) this.mask.add(headers.get("authorization")?.split(" ").at(-1));
    if (!account) return this.route.fetch(url, init);
    let token = await account.token();
    for (let isFirst = true; ; isFirst = false) {
      if (token) headers.set("authorization", `Bearer ${token}`);
      const response = await this.route.fetch(url, { ...init, headers });
      const challenge = challengeIn(response, Boolean(token || server.oauth));
      if (!challenge) return response;
      await response.body?.cancel();
      token = isFirst ? await account.renew(token, challenge) : undefined;
      if (!token) throw await account.refusal(challenge);
    }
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

/** A 401 with no word of bearer tokens is about some other credential, unless the server is known to use OAuth. */
function challengeIn(response: Response, usesOAuth: boolean): Challenge | undefined {
  if (response.status !== 401 && response.status !== 403) return undefined;
  const { scope, resourceMetadataUrl, error } = extractWWWAuthenticateParams(response);
  const challenge = { scope, resourceMetadataUrl: resourceMetadataUrl?.href };
  if (response.status === 403) return error === "insufficient_scope" ? { ...challenge, isStepUp: true } : undefined;
  return usesOAuth || /\bbearer\b/i.test(response.headers.get("www-authenticate") ?? "") ? challenge : undefined;
}

/** The client wraps whatever fails in its first request. */
export function notSentIn(error: unknown): NotSent | undefined {
  return [error, error instanceof Error && error.cause].find((cause) => cause instanceof NotSent);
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
