import type { JsonObject } from "../../core/json.ts";
import type { ModelRequest, ProviderTool } from "../../core/model.ts";

/** The first version whose code can call the request's tools. The one before it runs on more models. */
const CALLING_CODE = "code_execution_20260120";

export function encodeTools({ tools, providerTools = [] }: ModelRequest, eagerInput: boolean): JsonObject[] {
  const codeCalls = providerTools.some((tool) => tool.kind === "code_execution" && tool.callsTools);
  const own = tools.map(({ name, description, inputSchema }) => ({
    name,
    description,
    input_schema: inputSchema,
    // Without this the server holds back each argument until it is complete, and a call cannot be rejected early.
    ...(eagerInput && { eager_input_streaming: true }),
    ...(codeCalls && { allowed_callers: ["direct", CALLING_CODE] }),
  }));
  return [...providerTools.map(declare), ...own];
}

function declare(tool: ProviderTool): JsonObject {
  switch (tool.kind) {
    case "web_search":
      return { type: "web_search_20250305", name: "web_search" };
    case "code_execution":
      return { type: tool.callsTools ? CALLING_CODE : "code_execution_20250825", name: "code_execution" };
    case "mcp":
      return { type: "mcp_toolset", mcp_server_name: tool.name };
  }
}

export function mcpServers({ providerTools = [] }: ModelRequest): JsonObject[] {
  return providerTools
    .filter((tool) => tool.kind === "mcp")
    .map(({ name, url, token }) => ({ type: "url", name, url, ...(token && { authorization_token: token }) }));
}

/** Search and code execution are out of beta. */
export function betaHeaders(request: ModelRequest, showsNotes = false): Record<string, string> {
  const betas = [
    ...(mcpServers(request).length > 0 ? ["mcp-client-2025-11-20"] : []),
    ...(showsNotes ? ["thinking-display-updates-2026-08-18"] : []),
  ];
  return betas.length > 0 ? { "anthropic-beta": betas.join(",") } : {};
}
