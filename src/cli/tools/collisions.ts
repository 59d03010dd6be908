import { join } from "node:path";
import { WITHDRAW } from "../../core/control-tools.ts";
import { LegatoError } from "../../core/errors.ts";
import { MCP_FILE } from "../../settings/places.ts";
import { deferralTools } from "../../tools/deferred.ts";
import type { LockEntry } from "../../tools/lock/entry.ts";
import { writtenServers } from "../../tools/mcp/index.ts";
import { prefixOf } from "../../tools/mcp/names.ts";
import { labelOf } from "../../tools/packs/hold.ts";
import { builtInTools, type Setup } from "../commands/tools-inventory.ts";
import type { Host } from "../host.ts";

/** Throws if a rule about one of the entry's names could be meant for something else. */
export function checkNames(host: Host, setup: Setup, entry: LockEntry, locked: LockEntry[]): void {
  const isPack = entry.kind === "pack";
  const refuse = (problem: string): never => {
    throw new LegatoError("usage", `${problem}. ${isPack ? "Rename yours" : "Choose another name with --as"}.`);
  };
  const personal = setup.installed.flatMap(({ entry, acceptance }) => (acceptance?.personal ? entry : []));
  const others = [...locked, ...personal].filter(({ name }) => name !== entry.name);

  for (const server of serversOf(setup)) {
    const prefix = prefixOf(server);
    if ((!isPack && prefix === prefixOf(entry.name)) || entry.tools.some(({ name }) => name.startsWith(prefix)))
      refuse(`An MCP server that you have configured is named ${server}`);
  }
  const twin = others.find(({ name }) => !isPack && name.toLowerCase() === entry.name.toLowerCase());
  if (twin) refuse(`The ${labelOf(twin)} has that name`);

  const builtIn = new Set(
    [...builtInTools(host, setup), ...deferralTools([]), { name: WITHDRAW }].map(({ name }) => name),
  );
  // Two packs may give two versions of one tool.
  const idOf = (tool: { name: string; version: string }, owner: LockEntry) =>
    isPack && owner.kind === "pack" ? `${tool.name}@${tool.version}` : tool.name;
  for (const { name } of entry.tools) if (builtIn.has(name)) refuse(`${name} is a built-in tool's name`);
  for (const other of others) {
    const taken = new Set(other.tools.map((tool) => idOf(tool, other)));
    const clash = entry.tools.find((tool) => taken.has(idOf(tool, other)));
    if (clash) refuse(`The ${labelOf(other)} already has a tool named ${clash.name}`);
  }
}

/** The project's servers count even while it is not trusted. */
function serversOf({ suppliers, loaded: { project } }: Setup): string[] {
  const written = project?.mcp ? writtenServers({ path: join(project.root, MCP_FILE), bytes: project.mcp }) : [];
  return [...suppliers.flatMap(({ kind, name }) => (kind === "mcp" ? name : [])), ...written.map(([name]) => name)];
}
