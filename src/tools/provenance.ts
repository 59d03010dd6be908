import type { ToolSource } from "./define-tool.ts";
import type { LockEntry } from "./lock/entry.ts";
import type { HttpServer } from "./mcp/servers.ts";
import type { Baseline } from "./packs/hold.ts";

/** A pack or an MCP server that settings name, or an entry of a lock, which also says what its code is. */
export type Provenance = { kind: "pack" | "mcp"; name: string } | LockEntry;

/** The tools of one pack, server or API, as a server's catalogue needs to know them. */
export interface TracedSource extends ToolSource {
  provenance: Provenance;
  /** Its settings, if it is a remote MCP server, to which each user may have to connect. */
  remote?: HttpServer;
  /** The operator has deployed or accepted this release of it. */
  isVouchedFor?: boolean;
  /** It lists what one user may use, so a tool that it leaves out may still be there for another. */
  isPerUser?: boolean;
  /** What the command line has recorded of it. Whatever differs from that was not the operator's choice. */
  baseline?: Baseline;
}

/** A pack that the operator has named and deploys. Its code runs before anyone could review it. */
export function ownPack(name: string, source: ToolSource): TracedSource {
  return { ...source, provenance: { kind: "pack", name }, isVouchedFor: true };
}
