import {
  type CallToolResult,
  type Client,
  ProtocolError,
  ProtocolErrorCode,
  type RequestOptions,
} from "@modelcontextprotocol/client";
import type { JsonObject } from "../../core/json.ts";
import { resourceWords } from "../../core/wording/mcp-content.ts";
import { MCP_LIMITS } from "./limits.ts";
import { printable } from "./printable.ts";

// These use `request`, since the library's own methods keep a cache that all users of a connection would share.

/** Reads a resource, or lists one page of them, and gives that as a tool's result. */
export async function askForResources(
  client: Client,
  tool: string,
  { uri, page = 1 }: JsonObject,
  options: RequestOptions,
): Promise<CallToolResult> {
  if (tool === "read_resource") {
    const { contents } = await client.request({ method: "resources/read", params: { uri: String(uri) } }, options);
    return { content: contents.map((resource) => ({ type: "resource", resource })) };
  }
  const lines: string[] = [];
  for await (const { number, resources, hasMore } of pagesOf(client, options)) {
    if (number !== page) continue;
    const templates = page === 1 ? await templatesOf(client, options) : [];
    lines.push(
      ...resources.map((resource) => lineOf(resource.uri, resource)),
      ...templates.map((template) => resourceWords.template(lineOf(template.uriTemplate, template))),
      ...(hasMore ? [resourceWords.more(number + 1)] : []),
    );
    break;
  }
  return { content: [{ type: "text", text: lines.join("\n") || resourceWords.none }] };
}

/** The server is asked afresh, so that every process and node judges a call alike. It is not sent the URI. */
export async function isListed(client: Client, uri: string, options: RequestOptions): Promise<boolean> {
  for await (const { resources } of pagesOf(client, options)) {
    if (resources.some((resource) => resource.uri === uri)) return true;
  }
  return false;
}

async function* pagesOf(client: Client, options: RequestOptions) {
  let cursor: string | undefined;
  for (let number = 1; number === 1 || cursor; number++) {
    const page = await client.request({ method: "resources/list", params: cursor ? { cursor } : {} }, options);
    cursor = number < MCP_LIMITS.pages ? page.nextCursor : undefined;
    yield { number, resources: page.resources, hasMore: Boolean(cursor) };
  }
}

async function templatesOf(client: Client, options: RequestOptions) {
  try {
    return (await client.request({ method: "resources/templates/list" }, options)).resourceTemplates;
  } catch (error) {
    if (error instanceof ProtocolError && error.code === ProtocolErrorCode.MethodNotFound) return [];
    throw error;
  }
}

function lineOf(uri: string, { name, description }: { name: string; description?: string }): string {
  return `${printable(uri, 2000)} ${printable(description ?? name, 200)}`;
}
