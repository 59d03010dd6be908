import { localhostAllowedOrigins, originValidationResponse, ProtocolErrorCode } from "@modelcontextprotocol/server";
import * as v from "valibot";
import type { Gateways, McpQuery } from "../gateways.ts";
import { REFUSALS, Refusal } from "../refusal.ts";
import { digits, text, workspaceName } from "../routes/fields.ts";
import { refusalOf } from "./input.ts";
import type { Route } from "./route.ts";

const LONGEST_WAIT_SECONDS = 3600;

const query = v.strictObject({
  workspace: v.optional(workspaceName),
  session: v.optional(text(128)),
  wait: v.optional(v.pipe(digits, v.maxValue(LONGEST_WAIT_SECONDS))),
});

/** `/mcp` passes the same checks as every other route, but is not part of the OpenAPI document. */
export function mcpRoute(gateways: Gateways, request: Request): Route<unknown, McpQuery> {
  const method = request.method as Route["method"];
  return {
    ...{ name: "mcp", path: "/mcp", summary: "", method, returns: "application/json", roles: ["member"] },
    staffOnly: "call tools directly",
    query,
    body: method === "POST" ? v.unknown() : undefined,
    // The protocol wants the pages of other sites turned away, whatever key they hold.
    async handle(call) {
      const isAllowed = call.tenant.settings.allowedOrigins.includes(call.header("origin") ?? "");
      const refusal = isAllowed ? undefined : originValidationResponse(request, localhostAllowedOrigins());
      return refusal ?? gateways.serve(call, request);
    },
  };
}

/** A refusal in the protocol's own form. Anything else is rethrown, to be logged. */
export function asProtocolError(error: unknown): Response {
  const refusal = refusalOf(error);
  const { code, message, retryAfterSeconds } = refusal;
  if (!(error instanceof Refusal) && REFUSALS[code] >= 500) throw error;
  const headers = {
    ...(retryAfterSeconds && { "retry-after": String(retryAfterSeconds) }),
    ...(code === "unauthorized" && { "www-authenticate": "Bearer" }),
  };
  const number = message.startsWith("The body is not JSON")
    ? ProtocolErrorCode.ParseError
    : ProtocolErrorCode.InvalidRequest;
  return Response.json(
    { jsonrpc: "2.0", id: null, error: { code: number, message } },
    { status: REFUSALS[code], headers },
  );
}
