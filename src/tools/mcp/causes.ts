import { ProtocolError, SdkError, SdkErrorCode, SdkHttpError } from "@modelcontextprotocol/client";
import { messageOf } from "../../core/errors.ts";
import { mcpCauses } from "../../core/wording/mcp.ts";
import { ANSWER_LOST, connectionFailureOf, HttpTransport, notSentIn } from "./http.ts";
import type { StdioTransport } from "./stdio.ts";

// What the library's errors mean.

/** The server itself answered with an error, so the request is over. */
export function isRefusal(error: unknown): error is ProtocolError {
  return error instanceof ProtocolError && error.code !== ANSWER_LOST;
}

/** Why a request failed or, with no error, why the connection ended. It may quote the server, and is not yet masked. */
export function causeOf(error: unknown, transport: StdioTransport | HttpTransport, idleTimeoutMs: number): string {
  const code = error instanceof SdkError ? error.code : undefined;
  const notSent = notSentIn(error);
  if (notSent) return notSent.message;
  if (code === SdkErrorCode.RequestTimeout) return mcpCauses.silent(idleTimeoutMs);
  if (isRefusal(error)) return error.message;
  if (error instanceof SdkHttpError) return mcpCauses.status(error.status);
  const isMalformed = code === SdkErrorCode.InvalidResult || code === SdkErrorCode.ClientHttpUnexpectedContent;
  if (isMalformed || (error instanceof Error && /^(Syntax|\$?Zod)Error$/.test(error.name))) return mcpCauses.malformed;
  const failure = connectionFailureOf(error);
  if (failure) return mcpCauses.unreachable(failure);
  const isHttpProbe = code === SdkErrorCode.EraNegotiationFailed && transport instanceof HttpTransport;
  if (isHttpProbe && /unusable reply/.test(messageOf(error))) return mcpCauses.malformed;
  const isCut = error === undefined || code === SdkErrorCode.ConnectionClosed || error instanceof TypeError;
  return transport.ending ?? (isCut ? mcpCauses.closed : messageOf(error));
}
