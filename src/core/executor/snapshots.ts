import { LegatoError } from "../errors.ts";
import { inTurns } from "../pacing.ts";
import { type Blobs, type Entry, type FileChange, hashesIn, sameEntry, type Workspace } from "../workspace.ts";
import type { SessionContext } from "./context.ts";

export function reversed(changes: FileChange[]): FileChange[] {
  return changes.map(({ path, before, after }) => ({ path, before: after, after: before })).reverse();
}

/** The changes that lead from one state of some paths to another, in an order in which they can be made. */
export function changesBetween(before: Map<string, Entry | null>, after: Map<string, Entry | null>): FileChange[] {
  const changes = [...new Set([...before.keys(), ...after.keys()])]
    .map((path) => ({ path, before: before.get(path) ?? null, after: after.get(path) ?? null }))
    .filter((change) => !sameEntry(change.before, change.after));
  return inWorkableOrder(changes);
}

/** Removals from the inside out, then the rest from the outside in. */
export function inWorkableOrder(unordered: FileChange[]): FileChange[] {
  const changes = unordered.toSorted((a, b) => a.path.length - b.path.length);
  return [...changes.filter(({ after }) => !after).reverse(), ...changes.filter(({ after }) => after)];
}

/** What a tool did to the paths that it declared, given how they stood before it ran. */
export function changesSince(
  snapshot: { paths: string[]; entries: [string, Entry][] },
  workspace: Workspace,
  blobs: Blobs,
): FileChange[] {
  return changesBetween(new Map(snapshot.entries), workspace.capture(snapshot.paths, blobs));
}

/** The stored contents and attributes that these changes lead to. Those `atHand` are not fetched again. */
export async function loadBlobs(
  { store, lease, clock }: Pick<SessionContext, "store" | "lease" | "clock">,
  changes: FileChange[],
  atHand?: Blobs,
): Promise<Blobs> {
  const blobs: Blobs = new Map();
  const wanted = new Map<string, string>();
  await inTurns(clock, changes, ({ path, after }) => {
    for (const hash of hashesIn(after)) {
      const bytes = atHand?.get(hash);
      if (bytes) blobs.set(hash, bytes);
      else if (!wanted.has(hash)) wanted.set(hash, path);
    }
  });
  const fetched = wanted.size > 1 ? await store.readBlobs?.(lease.tenant, [...wanted.keys()]) : undefined;
  await inTurns(clock, fetched ?? [], ([hash, bytes]) => {
    blobs.set(hash, bytes);
    wanted.delete(hash);
  });
  for (const [hash, path] of wanted) {
    const bytes = await store.readBlob(lease.tenant, hash);
    if (!bytes) {
      const message = `The snapshot of ${path} is missing from the store, so nothing was changed. Restore the store from a backup.`;
      throw new LegatoError("store-damaged", message);
    }
    blobs.set(hash, bytes);
  }
  return blobs;
}
