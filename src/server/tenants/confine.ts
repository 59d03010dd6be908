import type { Environment } from "../../core/environment.ts";
import { serverPolicyOf } from "../../runtime/server-policy.ts";
import type { ToolSource } from "../../tools/define-tool.ts";
import type { Confinable } from "../../tools/mcp/sandbox.ts";
import type { TenantSettings } from "./settings.ts";

/** A tenant's MCP servers start before any of its runs, so they are told here what its policy hides. */
export function confineServers(sources: (ToolSource & Confinable)[], settings: TenantSettings, env: Environment): void {
  const { layers, folder = process.cwd(), workspaces } = settings;
  const policy = () => serverPolicyOf(layers, folder, env, { workspaces: [...(workspaces?.values() ?? [])] });
  for (const source of sources) source.confineBy?.(policy);
}
