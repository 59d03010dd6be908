import type { McpServer } from "@agentclientprotocol/sdk";
import { LegatoError } from "../core/errors.ts";
import { Field } from "../core/field.ts";
import { checkServer, secretsOf } from "../tools/mcp/servers.ts";
import type { EditorServers } from "./backend.ts";

/** One server's mistake is a warning, and leaves the session and the other servers working. */
export function editorServers(given: McpServer[]): EditorServers & { warnings: string[] } {
  const warnings: string[] = [];
  const checked = given.flatMap((entry) => {
    try {
      const server = checkServer(
        new Field(settingsOf(entry), () => `The editor's MCP server ${entry.name} is left out`),
      );
      return server ? [[entry.name, server] as const] : [];
    } catch (error) {
      if (!(error instanceof LegatoError)) throw error;
      warnings.push(error.message);
      return [];
    }
  });
  const secrets = checked.flatMap(([name, server]) => Object.entries(secretsOf(name, server)));
  return { servers: Object.fromEntries(checked), secrets: Object.fromEntries(secrets), warnings };
}

function settingsOf(server: McpServer) {
  const byName = (pairs: { name: string; value: string }[]) =>
    Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
  return "url" in server
    ? { type: server.type, url: server.url, headers: byName(server.headers) }
    : { command: server.command, args: server.args, env: byName(server.env) };
}
