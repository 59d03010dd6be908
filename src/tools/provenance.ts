import type { AnyToolDefinition, ToolSource } from "./define-tool.ts";
import type { LockEntry } from "./lock/entry.ts";
import type { HttpServer } from "./mcp/servers.ts";

/** A pack or an MCP server that settings name, or an entry of a lock, which also says what its code is. */
export type Provenance = { kind: "pack" | "mcp"; name: string } | LockEntry;

/** The tools of one pack, server or API, as a server's catalogue needs to know them. */
export interface TracedSource extends ToolSource {
  provenance: Provenance;
  /** Its settings, if it is a remote MCP server, to which each user may have to connect. */
  remote?: HttpServer;
  /** The operator has deployed or accepted whatever it lists. */
  isVouchedFor?: boolean;
  /** Of the tools that a server lists first, those that differ from what the operator once accepted on this machine. */
  heldAmong?(tools: AnyToolDefinition[]): AnyToolDefinition[];
}
