import { ToolError } from "../../core/errors.ts";
import type { JsonObject } from "../../core/json.ts";
import { Secrets } from "../../core/secrets.ts";
import type { ToolContext, ToolResult } from "../../core/tool.ts";
import { openApiWords } from "../../core/wording/openapi.ts";
import { fetchWords } from "../../core/wording/web.ts";
import { bareHost, isLoopback } from "../../system/http/proxy.ts";
import { timeoutSignal } from "../../system/waiting.ts";
import type { RequestOptions, WebRequest, WebResponse } from "../web/request.ts";
import { OPENAPI_LIMITS } from "./limits.ts";
import type { Operation } from "./operation.ts";
import { requestOf, withCredentials } from "./request.ts";
import { resultOf } from "./response.ts";
import { type Credential, credentialsFor, type SecretOf } from "./security.ts";

export interface Caller {
  secretOf: SecretOf;
  /** The user wrote the base URL, so it may be private or unencrypted. One from the document may be neither. */
  isConfigured: boolean;
}

/** HTTP calls these methods safe: they change nothing. */
export const onlyReads = (method: string) => ["GET", "HEAD", "OPTIONS"].includes(method);

export async function call(
  operation: Operation,
  input: JsonObject,
  context: ToolContext,
  { secretOf, isConfigured }: Caller,
): Promise<ToolResult> {
  const request = requestOf(operation, input);
  const { credentials, hidden } = credentialsFor(operation.security, secretOf);
  const isExposed = request.url.protocol === "http:" && !isLoopback(bareHost(request.url));
  if (credentials.length > 0 && isExposed && !isConfigured)
    throw new ToolError(openApiWords.unencrypted(request.url.origin));

  const isRead = onlyReads(operation.method);
  const deadline = timeoutSignal(OPENAPI_LIMITS.callMs);
  const options: RequestOptions = {
    access: (host, port) => context.hostAccess?.(host, port) ?? "unlisted",
    // The gate has judged the host, as the call's effect.
    standing: isConfigured ? "configured" : "approved",
    env: context.env,
    signal: AbortSignal.any([context.signal, deadline]),
    maxBytes: OPENAPI_LIMITS.responseBytes,
  };
  let isSent = false;
  const onConnected = () => {
    isSent = true;
  };
  const response = await exchange({ ...request, onConnected }, credentials, options, isRead).catch(
    (error: ToolError) => {
      const stopped = deadline.aborted ? fetchWords.timedOut(OPENAPI_LIMITS.callMs) : fetchWords.stopped;
      throw new ToolError(options.signal.aborted ? stopped : error.message, {
        outcome: isSent && !isRead ? "unknown" : error.outcome,
        transient: error.transient && !options.signal.aborted,
      });
    },
  );

  const secrets = new Secrets({});
  secrets.add(hidden);
  const lacking = credentials.length > 0 ? [] : operation.security.map((all) => all.map(({ id }) => id).join(" with "));
  return resultOf(response, { isRead, secrets, lacking });
}

/** Only a read follows a redirect, and only within its origin, so no credential and no write ever goes elsewhere. */
async function exchange(
  first: WebRequest,
  credentials: Credential[],
  options: RequestOptions,
  isRead: boolean,
): Promise<WebResponse> {
  // TLS and zlib cost start-up time that most runs never need.
  const { send } = await import("../web/request.ts");
  let { url } = first;
  for (let redirects = 0; ; redirects++) {
    const response = await send(withCredentials({ ...first, url }, credentials), options);
    // A body that ends with its connection looks whole when the connection is cut.
    if (options.signal.aborted) throw new ToolError(fetchWords.stopped);
    const { location } = response;
    if (location === undefined || !isRead || redirects === OPENAPI_LIMITS.redirects) return response;
    if (!URL.canParse(location, url.href)) return response;
    url = new URL(location, url);
    if (url.origin !== first.url.origin) return response;
  }
}
