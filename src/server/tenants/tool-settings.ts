import { dirname, resolve } from "node:path";
import type { Environment } from "../../core/environment.ts";
import type { Field } from "../../core/field.ts";
import type { RuleOptions } from "../../settings/options.ts";
import { isFile, isInside, realPath } from "../../system/paths.ts";
import { readLock } from "../../tools/lock/file.ts";
import { openEntry } from "../../tools/lock/source.ts";
import { type McpOptions, mcpSource } from "../../tools/mcp/index.ts";
import { MCP_LIMITS } from "../../tools/mcp/limits.ts";
import { checkServer, type McpServer, secretsOf } from "../../tools/mcp/servers.ts";
import { type PackOptions, packName, packPath, packSource } from "../../tools/packs/load.ts";
import { ownPack, type TracedSource } from "../../tools/provenance.ts";
import { pathsIn } from "../../workspace/sandbox/server/grant.ts";
import { TOOL_REVIEWS, type ToolReview } from "../catalogue/reviewed-source.ts";
import { readLockOAuth } from "../connections/locked.ts";

export const TOOL_KEYS = ["mcpServers", "tools", "lock", "oauth", "toolReview"] as const;

/** What a tenant's file says of its packs, MCP servers and lock. */
export interface ToolSettings {
  /** The tool packs that its file names. */
  packs?: string[];
  /** The paths that its confined MCP servers are granted. */
  granted?: string[];
  /** Which versions of its tools wait for an admin. Default `changes`. */
  toolReview?: ToolReview;
  /** Starts nothing until a source is listed. `local` leaves out HTTP servers and the lock. */
  toolsIn(options: PackOptions, which?: "all" | "local"): NamedTools;
}

interface NamedTools {
  sources: TracedSource[];
  /** Those in the settings of its MCP servers. */
  secrets: Record<string, string>;
  rules?: RuleOptions[];
  /** The paths that the lock grants. */
  granted?: string[];
}

/** What the rest of the file has said. */
interface Context {
  base: string;
  home: string;
  workspaces: [name: string, folder: string][];
  secrets: Record<string, string>;
  mcpTools: McpOptions["tools"];
  /** Fills in the server's variables. */
  filled(value: string, field: Field): string;
  /** Those variables. Without them, no MCP server is started. */
  serverEnv?: Environment;
}

export function readToolSettings(
  fields: Partial<Record<(typeof TOOL_KEYS)[number], Field>>,
  { base, home, workspaces, secrets, mcpTools, filled, serverEnv }: Context,
): ToolSettings {
  const keepOutOfWorkspaces = (field: Field | undefined, given: string, path: string) => {
    const [name] = workspaces.find(([, folder]) => isInside(path, realPath(folder))) ?? [];
    if (name) field?.fail(`${given} lies in the workspace ${name}, whose users could change it. Move it out.`);
  };
  const servers = fields.mcpServers ? readServers(fields.mcpServers, filled) : [];
  const packs = (fields.tools?.texts() ?? []).map((pack) => packName(pack, base));
  for (const pack of packs) keepOutOfWorkspaces(fields.tools, pack, packPath(pack, base));
  const lock = fields.lock && realPath(resolve(base, fields.lock.text()));
  if (lock) keepOutOfWorkspaces(fields.lock, "the lock", lock);
  const root = lock ? dirname(lock) : base;
  const withOAuthIn = readLockOAuth(fields.oauth, secrets, filled);

  function toolsIn(options: PackOptions, which: "all" | "local" = "all"): NamedTools {
    if (lock && !isFile(lock)) fields.lock?.fail(`there is no file ${lock}. \`legato tools add\` writes one.`);
    const entries = lock ? readLock(lock) : [];
    const withOAuth = withOAuthIn(entries);
    const { env = {}, required } = options;
    // A tenant does not inherit the variables that name the operator's npm mirror and hold its token.
    const npmEnv = { ...serverEnv, ...env };
    const opening = { root, env, npmEnv, secrets: options.secrets, required, mcpTools, pack: options };
    const sourceOf = (name: string, server: McpServer) => ({
      ...mcpSource({ servers: { [name]: server }, tools: mcpTools, env: options.env, cwd: base }, true),
      remote: "url" in server ? server : undefined,
    });
    const ofLock = (which === "all" ? entries : []).map((entry) => {
      const remote = withOAuth.get(entry.name);
      // Not `entrySource`, which would hide a changed tool from the admins who are to review it.
      return { ...(remote ? sourceOf(entry.name, remote) : openEntry(entry, opening)), provenance: entry };
    });
    const ofServers = servers
      .filter(([, server]) => serverEnv && (which === "all" || !("url" in server)))
      .toSorted(([a], [b]) => (a < b ? -1 : 1))
      .map(([name, server]): TracedSource => ({ ...sourceOf(name, server), provenance: { kind: "mcp", name } }));
    return {
      sources: [...ofLock, ...packs.map((name) => ownPack(name, packSource(name, base, options))), ...ofServers],
      granted: entries.flatMap(({ grant }) => pathsIn(grant, root, home)),
      secrets: Object.assign({}, ...[...servers, ...withOAuth].map(([name, server]) => secretsOf(name, server))),
    };
  }

  return {
    packs,
    granted: servers.flatMap(([, server]) => ("url" in server ? [] : pathsIn(server.sandbox, base, home))),
    toolReview: fields.toolReview?.choice(TOOL_REVIEWS),
    toolsIn,
  };
}

function readServers(field: Field, filled: Context["filled"]): [string, McpServer][] {
  const servers = (field.value === null ? [] : field.entries()).flatMap(([name, given]): [string, McpServer][] => {
    const server = checkServer(given, filled);
    return server ? [[name, server]] : [];
  });
  if (servers.length > MCP_LIMITS.servers) field.fail(`there are more than ${MCP_LIMITS.servers} servers. Use fewer.`);
  return servers;
}
