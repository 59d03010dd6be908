import { Field } from "../../core/field.ts";
import { LARGEST_LIMIT } from "../../core/limits.ts";
import type { AnyToolDefinition, ToolSource } from "../define-tool.ts";
import { MCP_DEFAULTS, MCP_LIMITS } from "./limits.ts";
import { Link, type LinkOptions } from "./link.ts";
import type { OAuthStorage } from "./oauth/storage.ts";
import type { Confinable } from "./sandbox.ts";
import { checkServer, type McpServer } from "./servers.ts";
import { checkMcpToolSettings, type McpToolSettings } from "./tool-settings.ts";

// A source has one `Link` for each server. A link keeps the server's tools known, and opens a `Connection` whenever it
// needs one. A connection speaks the protocol, over `stdio.ts` or `http.ts`. Only a connection loads the MCP library.

export { readMcpConfig, writtenServers } from "./config.ts";
export type { McpServer, McpToolSettings };

export interface McpOptions {
  /** As under "mcpServers" in `.mcp.json`. */
  servers: Record<string, McpServer>;
  /** Your own word on tools, by `mcp__server__tool` name or glob. */
  tools?: Record<string, McpToolSettings>;
  /** Where a stdio server's PATH, HOME and locale come from, and an HTTP server's proxy. Default `process.env`. */
  env?: Record<string, string | undefined>;
  /** Where stdio servers start. Default the current folder. */
  cwd?: string;
  /** How long a run waits for a server before going on without it. Default 5 s. */
  startTimeoutMs?: number;
  /** How long a server may leave a request with neither an answer nor progress. Default one minute. */
  idleTimeoutMs?: number;
  /** Where sign-ins to remote servers are kept. Default the state folder, as for `legato tools login`. */
  oauthStorage?: OAuthStorage;
}

/** Past this many, a server that keeps finding new ways to fail is no longer reported. */
const MOST_PROBLEMS = 500;
const HOSTED_START_MS = 30_000;

/** The tools of MCP servers, for `createRuntime({ tools })`. Nothing starts until a run needs them. */
export function mcpTools(options: McpOptions): ToolSource {
  return mcpSource(options, false);
}

/**
 * The same, for Legato's own front ends. `isHosted` says that a Legato server runs the source. No run goes on without
 * its tools there, so they are waited for longer, and again after each failure.
 */
export function mcpSource(
  options: McpOptions,
  isHosted: boolean,
  extra: Pick<LinkOptions, "masked" | "beforeStart" | "policy" | "signInRemedy" | "hostRemedy"> = {},
): ToolSource & Confinable {
  const root = new Field(options, (path) => ["mcpTools", ...path].join("."));
  const given = root.keys(["servers", "tools", "env", "cwd", "startTimeoutMs", "idleTimeoutMs", "oauthStorage"]);
  const servers = given.servers?.entries() ?? root.fail("it needs servers, as under mcpServers in .mcp.json.");
  if (servers.length > MCP_LIMITS.servers) root.fail(`there are more than ${MCP_LIMITS.servers} servers. Use fewer.`);

  const settings = given.tools ? checkMcpToolSettings(given.tools) : {};
  const reported = new Set<string>();
  const problems: string[] = [];
  const listeners = new Set<() => void>();
  const shared: LinkOptions = {
    env: options.env ?? process.env,
    cwd: given.cwd?.text() ?? process.cwd(),
    startTimeoutMs:
      given.startTimeoutMs?.count(LARGEST_LIMIT) ?? (isHosted ? HOSTED_START_MS : MCP_DEFAULTS.startTimeoutMs),
    idleTimeoutMs: given.idleTimeoutMs?.count(LARGEST_LIMIT) ?? MCP_DEFAULTS.idleTimeoutMs,
    settings,
    isHosted,
    required: isHosted,
    oauthStorage: options.oauthStorage,
    ...extra,
    onChange() {
      for (const listener of listeners) listener();
    },
    report(problem) {
      if (reported.has(problem) || reported.size >= MOST_PROBLEMS) return;
      reported.add(problem);
      problems.push(problem);
    },
  };
  const links = servers.flatMap(([name, field]) => {
    const server = checkServer(field);
    return server ? [new Link(name, server, shared)] : [];
  });

  return {
    async list(signal) {
      await Promise.all(links.map((link) => link.refresh(signal)));
      const tools: AnyToolDefinition[] = links.flatMap((link) => [...link.tools.values()]);
      return {
        tools: tools.sort((a, b) => (a.name < b.name ? -1 : 1)),
        problems: problems.splice(0).sort(),
        missing: links.flatMap((link) => link.missing),
        instructions: links.flatMap((link) => link.instructions),
        prompts: async (signal) => (await Promise.all(links.map((link) => link.prompts(signal)))).flat(),
      };
    },
    watch(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    confineBy(policy) {
      shared.policy ??= policy;
    },
    async close() {
      await Promise.all(links.map((link) => link.close()));
    },
  };
}
