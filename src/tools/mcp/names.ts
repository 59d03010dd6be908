import { digest } from "../../core/digest.ts";

const LONGEST_NAME = 64;
const LONGEST_SERVER = 32;

/** The server's part never holds `__` or ends in `_`, so `mcp__a__*` cannot match the tools of a server `a__b`. */
export function prefixOf(server: string): string {
  const legal = (server.match(/[A-Za-z0-9-]+/g) ?? ["server"]).join("_");
  return `mcp__${fitted(server, legal, LONGEST_SERVER)}__`;
}

/** Depends on these two names alone, so that no other tool's coming or going renames it. */
export function nameOf(server: string, tool: string): string {
  const prefix = prefixOf(server);
  return prefix + fitted(tool, tool.replace(/[^\w-]+/g, "_"), LONGEST_NAME - prefix.length);
}

function fitted(original: string, legal: string, room: number): string {
  if (legal === original && legal.length <= room) return legal;
  const mark = `_${digest(original).slice(0, 6)}`;
  return legal.slice(0, room - mark.length).replace(/_+$/, "") + mark;
}
