import type { Client, RequestOptions } from "@modelcontextprotocol/client";
import { isObject } from "../../core/json.ts";
import { mcpCauses } from "../../core/wording/mcp.ts";
import { isRefusal } from "./causes.ts";
import { resultSchema } from "./client.ts";
import { MCP_LIMITS } from "./limits.ts";

interface ToolsPage {
  tools: unknown[];
  nextCursor?: unknown;
  ttlMs?: unknown;
}

export interface Listing {
  tools: unknown[];
  /** When any of its pages goes stale. Never, for an older server, which announces changes instead. */
  expiresAt: number;
}

/** The library's own schema would refuse a whole page over one bad tool. */
const TOOLS_PAGE = resultSchema((page): ToolsPage | undefined =>
  isObject(page) && Array.isArray(page.tools) ? { ...page, tools: page.tools } : undefined,
);

/** Every page of a server's tools. */
export async function listAllTools(client: Client, options: RequestOptions): Promise<Listing> {
  const request = (params: { cursor?: string }) =>
    client.request({ method: "tools/list", params }, TOOLS_PAGE, options);
  const listing: Listing = { tools: [], expiresAt: Infinity };
  const cursors = new Set<string>();
  for (let page: ToolsPage | undefined = await request({}); page; ) {
    listing.tools = listing.tools.concat(page.tools);
    if (typeof page.ttlMs === "number") listing.expiresAt = Math.min(listing.expiresAt, Date.now() + page.ttlMs);
    const cursor: unknown = page.nextCursor;
    if (typeof cursor !== "string" || listing.tools.length > MCP_LIMITS.toolsPerServer) break;
    if (cursor === "" && cursors.has(cursor)) break;
    if (cursors.has(cursor) || cursors.add(cursor).size >= MCP_LIMITS.pages) throw new Error(mcpCauses.endlessList);
    page = cursor === "" ? await pageAfterEmptyCursor(request({ cursor }), listing.tools) : await request({ cursor });
  }
  return listing;
}

/** An empty cursor is a valid one, but many servers mean "no more" by it. Those refuse it, or start again. */
async function pageAfterEmptyCursor(asked: Promise<ToolsPage>, listed: unknown[]): Promise<ToolsPage | undefined> {
  const nameOf = (tool: unknown) => (isObject(tool) ? tool.name : undefined);
  const names = new Set(listed.map(nameOf));
  try {
    const page = await asked;
    return page.tools.some((tool) => names.has(nameOf(tool))) ? undefined : page;
  } catch (error) {
    if (isRefusal(error)) return undefined;
    throw error;
  }
}
