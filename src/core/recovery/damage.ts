import { ToolError } from "../errors.ts";
import type { SessionContext } from "../executor/context.ts";
import { requireWorkspace } from "../executor/effects.ts";
import type { CallLog } from "../journal/call-log.ts";
import { inTurns } from "../pacing.ts";
import {
  type Blobs,
  type Entry,
  type FileChange,
  folderOf,
  sameEntry,
  takesTwoSteps,
  type Workspace,
} from "../workspace.ts";
import { differInFolderMode } from "./landing.ts";

/** Disks write whole sectors. */
const SECTOR_BYTES = 512;
const USUAL_UMASK = 0o022;
const NEWLINE = 0x0a;
/** A file's time may be rounded, or come from a file server's clock. */
const CLOCK_SKEW_MS = 5000;

/** Changes that may not have reached the disk. `open`: nobody knows whether they were made. */
interface Write {
  changes: FileChange[];
  outcome: "made" | "not-made" | "open";
  /** It could also change paths that the journal does not name. */
  isUnconfined?: boolean;
  isUnsettledCall?: boolean;
}

interface PathHistory {
  /** What the journal says stands there. */
  expected: Entry | null;
  /** What open changes may have put there instead. */
  possible: (Entry | null)[];
  /** All that has stood there since the last flush. */
  versions: (Entry | null)[];
  lastWrite: number;
}

export interface Damage {
  /** From what should stand at each path to what does. */
  lost: FileChange[];
  /** Paths that look lost, but that a person or a tool is as likely to have put back. */
  doubtful: string[];
}

export function unflushedWrites(log: CallLog): Write[] {
  const writes = [...log.unflushed].flatMap(({ intent, settlement, decision }): Write | [] => {
    const { plan, contained } = intent ?? {};
    if (plan?.onLayer || (!plan && (contained || decision?.risk === "read"))) return [];
    if (!plan) return { changes: settlement?.changes ?? [], outcome: "made", isUnconfined: true };
    const isOpen = !settlement || settlement.outcome === "unknown";
    const outcome = isOpen ? "open" : settlement.outcome === "ok" ? "made" : "not-made";
    return { changes: plan.changes, outcome, isUnsettledCall: !settlement };
  });
  const undo = log.undos.at(-1);
  const isOnLayer = log.unreviewed.some(({ id }) => undo?.restores.includes(id));
  if (undo && undo.applied === undefined && !isOnLayer) writes.push({ changes: undo.changes, outcome: "open" });
  if (log.reviewing) writes.push({ changes: log.reviewing.changes, outcome: "open" });
  return writes;
}

/**
 * Finds what a power cut has done to unflushed writes. Anything that it could not have left is someone's edit. An
 * earlier version or a missing file could be either: it counts as lost if the machine has restarted, or if the user
 * `wantsWrites`, unless its time shows that it was written after the session's last change.
 */
export async function findDamage(session: SessionContext, writes: Write[], wantsWrites: boolean): Promise<Damage> {
  const workspace = requireWorkspace(session.workspace);
  const histories = await historiesOf(session, writes);
  const differing = new Map<string, Entry | null>();
  await workspace.examineEach(histories, ([path, history]) => {
    const now = unlessUnreadable(() => workspace.entry(path));
    if (now !== undefined && !isSound(now, history)) differing.set(path, now);
  });

  const damage: Damage = { lost: [], doubtful: [] };
  const lastUnconfined = writes.findLastIndex(({ isUnconfined }) => isUnconfined);
  const startedAt = session.calls.lastStartedAt;
  const suspects: [string, Entry | null, Sign][] = [];
  const edited: [string, Entry][] = [];
  await workspace.examineEach(differing, ([path, now]) => {
    const { versions } = histories.get(path) as PathHistory;
    const folder = folderOf(path);
    // A power cut does not take away a folder that was there all along.
    const isOrphan = !now && folder !== "" && !histories.has(folder) && workspace.entry(folder)?.kind !== "folder";
    if (isOrphan) return;
    if (now && !versions.some((version) => wasOnce(now, version))) {
      if (now.kind === "file") edited.push([path, now]);
    } else if (workspace.writtenAfter(path, startedAt + CLOCK_SKEW_MS)) damage.doubtful.push(path);
    else suspects.push([path, now, "ambiguous"]);
  });
  for (const [path, now] of edited) {
    const sign = await signOfTearing(session, path, histories.get(path) as PathHistory);
    if (sign) suspects.push([path, now, sign]);
  }
  await workspace.examineEach(suspects, ([path, now, sign]) => {
    const { expected, lastWrite } = histories.get(path) as PathHistory;
    const isLost =
      sign === "torn" || (wantsWrites && lastWrite > lastUnconfined) || workspace.predatesRestart(path, startedAt);
    if (isLost) damage.lost.push({ path, before: expected, after: now });
    else damage.doubtful.push(path);
  });
  return { ...damage, lost: [...damage.lost, ...(await outOfOrder(workspace, writes, damage.lost))] };
}

/** Calls that shared a commit landed in order, but a power cut can keep a later one and lose the one before it. */
async function outOfOrder(workspace: Workspace, writes: Write[], lost: FileChange[]): Promise<FileChange[]> {
  const batch = writes.filter(({ isUnsettledCall }) => isUnsettledCall);
  if (batch.length < 2) return [];
  const lostPaths = new Set(lost.map(({ path }) => path));
  const early: FileChange[] = [];
  let hasGap = false;
  for (const { changes } of batch) {
    const isBehindGap = hasGap;
    await workspace.examineEach(changes, (change) => {
      const now = lostPaths.has(change.path) ? change.before : unlessUnreadable(() => workspace.entry(change.path));
      if (now === undefined || sameEntry(change.before, change.after)) return;
      if (sameEntry(now, change.before)) hasGap = true;
      else if (isBehindGap && sameEntry(now, change.after)) early.push(change);
    });
  }
  return early;
}

async function historiesOf({ clock }: SessionContext, writes: Write[]): Promise<Map<string, PathHistory>> {
  const histories = new Map<string, PathHistory>();
  for (const [index, { changes, outcome }] of writes.entries()) {
    await inTurns(clock, changes, (change) => {
      const { path, before, after } = change;
      const { versions = [] } = histories.get(path) ?? {};
      versions.push(before, after);
      const expected = outcome === "made" ? after : before;
      const possible = outcome !== "open" ? [] : takesTwoSteps(change) ? [after, null] : [after];
      histories.set(path, { expected, possible, versions, lastWrite: index });
    });
  }
  return histories;
}

function isSound(now: Entry | null, { expected, possible }: PathHistory): boolean {
  // Whoever finishes an open change also sets its folders' modes.
  if (possible.length > 0) return [expected, ...possible].some((entry) => sameEntry(now, entry));
  return sameEntry(now, expected) && !differInFolderMode(now, expected);
}

/** A folder is open to its owner while its contents change, and a new one is subject to the umask until they have. */
function wasOnce(now: Entry, version: Entry | null): boolean {
  if (now.kind !== "folder" || version?.kind !== "folder") return sameEntry(now, version);
  const open = version.mode | 0o700;
  return [version.mode, open, open & ~USUAL_UMASK].includes(now.mode);
}

type Sign = "torn" | "ambiguous";

/** Whether the file is what is left of some version after parts of it failed to reach the disk. */
async function signOfTearing({ workspace, store, lease }: SessionContext, path: string, { versions }: PathHistory) {
  const blobs: Blobs = new Map();
  const now = requireWorkspace(workspace).entry(path, blobs);
  const found = now?.kind === "file" && blobs.get(now.hash);
  if (!found) return undefined;
  const couldBe = (version: Entry | null) =>
    version?.kind === "file" && version.size >= found.length && version.hash !== now.hash ? version.hash : [];
  for (const hash of new Set(versions.flatMap(couldBe).reverse())) {
    const whole = await store.readBlob(lease.tenant, hash);
    const sign = whole && compare(found, whole);
    if (sign) return sign;
  }
  return undefined;
}

function compare(found: Uint8Array, whole: Uint8Array): Sign | undefined {
  if (found.some((byte, at) => byte !== 0 && byte !== whole[at])) return undefined;
  if (found.length % SECTOR_BYTES === 0 || found.some((byte, at) => byte !== whole[at])) return "torn";
  // Someone has deleted the last lines, or the final newline.
  return found.at(-1) === NEWLINE || whole[found.length] === NEWLINE ? undefined : "ambiguous";
}

/** What cannot even be read is someone else's doing. */
function unlessUnreadable(read: () => Entry | null): Entry | null | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof ToolError) return undefined;
    throw error;
  }
}
