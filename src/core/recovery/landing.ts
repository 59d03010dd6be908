import type { SessionContext } from "../executor/context.ts";
import { requireWorkspace } from "../executor/effects.ts";
import { loadBlobs, reversed } from "../executor/snapshots.ts";
import { type Blobs, type Entry, type FileChange, sameEntry, takesTwoSteps, type Workspace } from "../workspace.ts";

const MOST_STAGINGS = 5;

/** True if both are folders and their modes differ, which `sameEntry` overlooks. */
export function differInFolderMode(a: Entry | null, b: Entry | null): boolean {
  return a?.kind === "folder" && b?.kind === "folder" && a.mode !== b.mode;
}

/**
 * Sorts interrupted changes into those made, those not yet made, and those whose path matches neither side. One that
 * stopped halfway is split between the first two.
 */
export async function classifyChanges(workspace: Workspace, changes: FileChange[]) {
  const sorted = { made: [] as FileChange[], pending: [] as FileChange[], foreign: [] as FileChange[] };
  const differ = (a: Entry | null, b: Entry | null) => !sameEntry(a, b) || differInFolderMode(a, b);
  await workspace.examineEach(changes, (change) => {
    const { path, before, after } = change;
    const found = workspace.entry(path);
    // The recorded entry also has its attributes.
    const now = [before, after].find((entry) => !differ(entry, found)) ?? found;
    const midway = now === null && takesTwoSteps(change);
    if (!sameEntry(now, before) && !sameEntry(now, after) && !midway) {
      sorted.foreign.push(change);
      return;
    }
    // A folder is open to its owner while its contents change, and gets its own mode last.
    if (differ(before, now)) sorted.made.push({ path, before, after: now });
    if (differ(now, after)) sorted.pending.push({ path, before: now, after });
  });
  return sorted;
}

/** Makes changes that a stored intent already covers. The caller holds the workspace lock. */
export async function applyChanges(
  session: SessionContext,
  changes: FileChange[],
  label: string,
  atHand?: Blobs,
): Promise<void> {
  if (changes.length === 0) return;
  const { store, lease, identity } = session;
  const workspace = requireWorkspace(session.workspace);
  const blobs = await loadBlobs(session, [...changes, ...reversed(changes)], atHand);
  for (let attempt = 1; ; attempt++) {
    const staged = await workspace.stage({ changes, blobs }, identity, `${label}-${lease.fence}`);
    try {
      // The store refuses this to a deposed writer. Any later successor finds the temporary files, and withdraws them.
      await store.lockWorkspace(lease, workspace.id);
      // A deposed writer that was itself recovering sweeps as it wakes, and takes this one's files for leftovers.
      if (attempt < MOST_STAGINGS && (await isAnyGone(workspace, staged.temps))) continue;
      return await staged.commit();
    } finally {
      await staged.discard();
    }
  }
}

async function isAnyGone(workspace: Workspace, temps: string[]): Promise<boolean> {
  let isGone = false;
  await workspace.examineEach(temps, (temp) => {
    isGone ||= !workspace.entry(temp);
  });
  return isGone;
}

/** Removes the temporary files of an earlier writer. If it was only deposed and wakes up, it has nothing left to land. */
export async function sweepLeftovers({ calls, workspace, identity }: SessionContext): Promise<void> {
  const unsettled = [...calls.open];
  const undoing = calls.undos.filter((undo) => undo.applied === undefined);
  const changes = [
    ...unsettled.flatMap((call) => call.intent?.plan?.changes ?? []),
    ...undoing.flatMap((undo) => undo.changes),
  ];
  const paths = [
    ...calls.foldersWritten.values(),
    ...unsettled.flatMap((call) => call.decision?.paths ?? []),
    ...changes.map((change) => change.path),
  ];
  if (paths.length > 0) await workspace?.sweep(paths, identity);
}
