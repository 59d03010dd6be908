import { CHECK, FORMAT } from "../../core/project-checks.ts";
import { oneLine } from "../../core/text.ts";
import { BUILT_IN } from "../../policy/sample.ts";
import { route } from "../http/route.ts";
import type { Tenant } from "../tenants/tenant.ts";

export interface ToolSummary {
  name: string;
  source: "built-in" | "pack" | "mcp";
  /** Its start, on one line. A built-in tool has none here. */
  description?: string;
}

export const listToolsRoute = route({
  name: "listTools",
  method: "GET",
  path: "/tools",
  summary: "List the tenant's tools, by the names that a stop takes",
  roles: [],
  returns: "Tools",
  async handle({ tenant }) {
    const { tools, problems } = await tenant.listTools();
    const supplied = tools.map(
      ({ name, source, description }): ToolSummary => ({
        name,
        source: source === "mcp" ? "mcp" : "pack",
        description: oneLine(tenant.secrets.mask(description), 200),
      }),
    );
    const builtIn = builtInOf(tenant).map((name): ToolSummary => ({ name, source: "built-in" }));
    // A pack may hold several versions of one tool.
    return { tools: [...new Map([...supplied, ...builtIn].map((tool) => [tool.name, tool])).values()], problems };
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
