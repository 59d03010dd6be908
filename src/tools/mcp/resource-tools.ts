import { resourceWords } from "../../core/wording/mcp-content.ts";
import type { AnyToolDefinition } from "../define-tool.ts";
import type { ListedTool } from "./definitions.ts";

/** The version of a server's own tool is a hash, so none can pose as one of these. */
export const RESOURCES_VERSION = "resources";

/** Listed beside the tools of a server that has resources, so that reading one passes the gate like any call. */
export const RESOURCE_TOOLS: readonly ListedTool[] = [
  {
    name: "list_resources",
    description: resourceWords.list,
    // Not the server's cursor, in which a model could send it any text unasked.
    inputSchema: { type: "object", properties: { page: { type: "integer", minimum: 1 } } },
  },
  {
    name: "read_resource",
    description: resourceWords.read,
    inputSchema: { type: "object", properties: { uri: { type: "string" } }, required: ["uri"] },
  },
];

export function readsResources({ source, version }: AnyToolDefinition): boolean {
  return source === "mcp" && version === RESOURCES_VERSION;
}
