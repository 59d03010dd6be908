import { canonicalJson } from "../../core/json.ts";
import { differenceOf, textDifference } from "../packs/definition.ts";
import type { LockedTool } from "../packs/lock.ts";
import { type LockEntry, RIGHTS } from "./entry.ts";

export interface ToolChange {
  /** A tool's, or `instructions`. */
  name: string;
  change: "new" | "changed" | "removed";
  /** A unified diff of its description, risk and schema. */
  difference: string;
}

type Offer = Pick<LockEntry, "tools" | "instructions">;

/** How one entry differs from an earlier one. With none before it, everything is new. */
export function changesBetween(before: LockEntry | undefined, after: LockEntry) {
  const rights = RIGHTS.flatMap((right) => {
    const [old, now] = [before?.grant[right] ?? [], after.grant[right]];
    return [
      ...now.filter((value) => !old.includes(value)).map((value) => ({ right, value, change: "new" as const })),
      ...old.filter((value) => !now.includes(value)).map((value) => ({ right, value, change: "removed" as const })),
    ];
  });
  const settings = Object.keys({ ...before?.settings, ...after.settings })
    .map((name) => ({ name, before: before?.settings[name], after: after.settings[name] }))
    .filter((setting) => canonicalJson(setting.before ?? null) !== canonicalJson(setting.after ?? null));
  return { tools: toolChanges(before, after), rights, settings };
}

export function toolChanges(before: Offer | undefined, after: Offer): ToolChange[] {
  const [old, now] = [byName(before?.tools ?? []), byName(after.tools)];
  const changed = after.tools.flatMap(({ name, version, hash, definition }): ToolChange[] => {
    const was = old.get(name)?.find((tool) => tool.version === version) ?? old.get(name)?.at(-1);
    if (was?.hash === hash) return [];
    return [{ name, change: was ? "changed" : "new", difference: differenceOf(was?.definition, definition) }];
  });
  const removed = [...old.keys()].filter((name) => !now.has(name));
  const changes = [...changed, ...removed.map((name): ToolChange => ({ name, change: "removed", difference: "" }))];
  const [said, says] = [before?.instructions ?? "", after.instructions ?? ""];
  if (said === says) return changes;
  const difference = textDifference(said && `${said}\n`, says && `${says}\n`);
  return [...changes, { name: "instructions", change: said ? "changed" : "new", difference }];
}

/** Compares two sets of hashes by name. */
export function differences(
  before: Record<string, unknown>,
  after: Record<string, unknown>,
): [name: string, how: "new" | "gone" | "changed"][] {
  return Object.keys({ ...before, ...after })
    .filter((name) => before[name] !== after[name])
    .sort()
    .map((name) => [name, before[name] === undefined ? "new" : after[name] === undefined ? "gone" : "changed"]);
}

function byName(tools: LockedTool[]): Map<string, LockedTool[]> {
  const versions = new Map<string, LockedTool[]>();
  for (const tool of tools) versions.set(tool.name, [...(versions.get(tool.name) ?? []), tool]);
  return versions;
}
