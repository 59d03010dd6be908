import { CHECK, FORMAT } from "../../core/project-checks.ts";
import { oneLine } from "../../core/text.ts";
import { BUILT_IN } from "../../policy/sample.ts";
import { route } from "../http/route.ts";
import { covers } from "../stops.ts";
import type { Tenant } from "../tenants/tenant.ts";

export interface ToolSummary {
  name: string;
  source: "built-in" | "pack" | "mcp";
  /** Its start, on one line. A built-in tool has none here. */
  description?: string;
  /** By its name, by a pattern, or with the whole tenant. */
  isStopped: boolean;
}

export const listToolsRoute = route({
  name: "listTools",
  method: "GET",
  path: "/tools",
  summary: "List the tenant's tools, by the names that a stop takes",
  roles: [],
  returns: "Tools",
  async handle({ control, tenant }) {
    const { tools, problems } = await tenant.tools.list();
    const stops = (await control.tenants.stops(tenant.name)).map(covers);
    // By name, since a pack may hold several versions of one tool.
    const all = new Map<string, ToolSummary>();
    const add = (name: string, source: ToolSummary["source"], description?: string) =>
      all.set(name, { name, source, description, isStopped: stops.some((isCovered) => isCovered(name)) });
    for (const { name, source, description } of tools)
      add(name, source === "mcp" ? "mcp" : "pack", oneLine(tenant.secrets.mask(description), 200));
    for (const name of builtInOf(tenant)) add(name, "built-in");
    return { tools: [...all.values()], problems };
  },
});

/** Making the tools themselves would take a workspace, which a tenant may not have used yet. */
function builtInOf({ workspaces: { areOffered }, defaults: { search, checks, formatters } }: Tenant): string[] {
  const has: Record<string, unknown> = {
    read_artifact: true,
    fetch_url: areOffered || search,
    web_search: Boolean(search),
    [FORMAT]: areOffered && Boolean(formatters?.length),
    [CHECK]: areOffered && Boolean(checks?.length),
  };
  return [...Object.keys(BUILT_IN), "todo", FORMAT, CHECK].filter((name) => has[name] ?? areOffered);
}
