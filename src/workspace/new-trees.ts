import { systemClock } from "../core/clock.ts";
import { inTurns } from "../core/pacing.ts";
import { parentOf } from "../core/paths.ts";
import type { FileChange } from "../core/workspace.ts";

/** With fewer entries than this, a temporary file for each costs nothing worth saving. */
const FEWEST_ENTRIES = 100;

/**
 * The large folders that these changes create, such as `node_modules`. Each can be built under one temporary name and
 * land in one rename. It gives the outermost new folder for every path in one, that folder included.
 */
export async function newTreesIn(changes: FileChange[]): Promise<Map<string, string>> {
  const tops = new Map<string, string>();
  const sizes = new Map<string, number>();
  await inTurns(systemClock, changes, ({ path, before, after }) => {
    const top = tops.get(parentOf(path)) ?? (after?.kind === "folder" ? path : undefined);
    if (before || !after || top === undefined) return;
    tops.set(path, top);
    sizes.set(top, (sizes.get(top) ?? 0) + 1);
  });
  for (const [path, top] of tops) if ((sizes.get(top) ?? 0) < FEWEST_ENTRIES) tops.delete(path);
  return tops;
}
