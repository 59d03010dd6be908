import { dirname, join, resolve } from "node:path";
import { LegatoError } from "../core/errors.ts";
import { readSettingsBytes } from "../settings/document.ts";
import type { LoadedSettings } from "../settings/index.ts";
import { MCP_FILE, userFile } from "../settings/places.ts";
import type { Privilege } from "../settings/privileges.ts";
import { type McpServer, readMcpConfig, writtenServers } from "../tools/mcp/index.ts";
import { confinementOf } from "../tools/mcp/sandbox.ts";
import type { Host } from "./host.ts";

interface ConfigFile {
  path: string;
  bytes: Uint8Array;
  isNamed?: boolean;
}

/** For one name, a file given to `--mcp-config` wins over the project's, and that over the user's. */
export function configuredServers(
  host: Host,
  project: LoadedSettings["project"],
  mcpConfigs: string[],
  onlyNamed = false,
) {
  const userPath = join(dirname(userFile(host.env)), MCP_FILE);
  const userBytes = onlyNamed ? undefined : readSettingsBytes(userPath);
  const user: ConfigFile[] = userBytes ? [{ path: userPath, bytes: userBytes }] : [];
  const named = mcpConfigs.map((given): ConfigFile => {
    const path = resolve(host.cwd(), given);
    const bytes = readSettingsBytes(path);
    if (!bytes) throw new LegatoError("usage", `The MCP configuration ${path} does not exist. Check the path.`);
    return { path, bytes, isNamed: true };
  });

  const warnings: string[] = [];
  const own: ConfigFile[] = [];
  if (project?.mcp && !onlyNamed) {
    const [path, bytes] = [join(project.root, MCP_FILE), project.mcp];
    if (project.trust === "trusted") own.push({ path, bytes });
    else if (![...user, ...named].some((file) => Buffer.compare(file.bytes, bytes) === 0)) {
      const state = project.trust === "changed" ? "has changed since you trusted it" : "is not trusted";
      warnings.push(
        `This project ${state}, so the MCP servers in ${path} are not started. Read it, then run \`legato trust\`.`,
      );
    }
  }

  const servers = new Map<string, { server: McpServer; namedFile?: string }>();
  const secrets: Record<string, string> = {};
  const mistakes: string[] = [];
  for (const file of [...user, ...own, ...named]) {
    const config = readMcpConfig(file, host.env);
    mistakes.push(...config.warnings);
    Object.assign(secrets, config.secrets);
    const namedFile = file.isNamed ? file.path : undefined;
    for (const [name, server] of Object.entries(config.servers)) servers.set(name, { server, namedFile });
  }
  return { servers, secrets, mistakes, warnings: [...new Set([...warnings, ...mistakes])] };
}

/** Each server as it is written, so that the user sees which of their variables it would be given. */
export function serversToTrust(host: Host, root: string, bytes: Uint8Array): Privilege[] {
  const path = join(root, MCP_FILE);
  const config = readMcpConfig({ path, bytes }, host.env);
  const secrets = Object.values(config.secrets).filter((value) => value.length >= 8);
  const masked = (text: string) => secrets.reduce((rest, secret) => rest.replaceAll(secret, "[secret]"), text);
  const checked = new Map(Object.entries(config.servers));
  return writtenServers({ path, bytes }).map(([name, written]) => {
    const server = checked.get(name);
    const confinement = server && !("url" in server) ? ` (${confinementOf(server)})` : "";
    return { key: `MCP server ${name}`, detail: masked(JSON.stringify(written) + confinement) };
  });
}
