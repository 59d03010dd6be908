import {
  type CallToolResult,
  type Client,
  ProtocolError,
  ProtocolErrorCode,
  type RequestOptions,
} from "@modelcontextprotocol/client";
import type { JsonObject } from "../../core/json.ts";
import { resourceWords } from "../../core/wording/mcp-content.ts";
import { printable } from "./printable.ts";

// These use `request`, since the library's own methods keep a cache that all users of a connection would share.

/** Reads a resource, or lists one page of them, and gives that as a tool's result. */
export async function askForResources(
  client: Client,
  tool: string,
  { uri, cursor }: JsonObject,
  options: RequestOptions,
): Promise<CallToolResult> {
  if (tool === "read_resource") {
    const { contents } = await client.request({ method: "resources/read", params: { uri: String(uri) } }, options);
    return { content: contents.map((resource) => ({ type: "resource", resource })) };
  }
  const params = typeof cursor === "string" && cursor !== "" ? { cursor } : {};
  const { resources, nextCursor } = await client.request({ method: "resources/list", params }, options);
  const templates = params.cursor ? [] : await templatesOf(client, options);
  const lines = [
    ...resources.map((resource) => lineOf(resource.uri, resource)),
    ...templates.map((template) => resourceWords.template(lineOf(template.uriTemplate, template))),
    ...(nextCursor ? [resourceWords.more(nextCursor)] : []),
  ];
  return { content: [{ type: "text", text: lines.join("\n") || resourceWords.none }] };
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
