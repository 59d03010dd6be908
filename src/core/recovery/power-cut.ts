import { LegatoError, ToolError } from "../errors.ts";
import type { SessionContext } from "../executor/context.ts";
import { requireWorkspace } from "../executor/effects.ts";
import { StoreLock } from "../executor/locks.ts";
import { loadBlobs } from "../executor/snapshots.ts";
import { ancestorsOf, lastNameOf, parentOf } from "../paths.ts";
import { listOf } from "../text.ts";
import { powerCutWords } from "../wording/power-cut.ts";
import { type FileChange, hashesIn, type Workspace } from "../workspace.ts";
import { findDamage, unflushedWrites } from "./damage.ts";
import { applyChanges } from "./landing.ts";
import { planRestoration, type Restoration } from "./restore.ts";

/** Makes all that the journal says of files durable, including what a process that died had left unflushed. */
export async function flushFiles(session: SessionContext): Promise<void> {
  await session.workspace?.sync(unflushedPaths(session));
}

/**
 * Puts back what a power cut took from unflushed files, and gives their paths. It must come before anything else looks at
 * the workspace. A resume or a rollback `wantsWrites`, while a new prompt may follow the user's own `git checkout`.
 */
export async function repairFiles(session: SessionContext, wantsWrites: boolean): Promise<string[]> {
  if (!mayBeDamaged(session)) return [];
  const { journal, identity } = session;
  const workspace = requireWorkspace(session.workspace);
  const lock = new StoreLock(session);
  try {
    await lock.take();
    // A temporary file is back if its rename was lost, and a deposed writer must have none left to land.
    await workspace.sweep([...unflushedPaths(session)], identity);
    const { lost, doubtful } = await findDamage(session, unflushedWrites(session.calls), wantsWrites);
    const { changes, blobs } = await planRepair(session, lost);
    const repaired = changes.map(({ path }) => path);
    if (repaired.length + doubtful.length === 0) return [];
    const text = [
      repaired.length > 0 && powerCutWords.repaired(listOf(repaired)),
      doubtful.length > 0 && powerCutWords.left(listOf(doubtful)),
    ];
    // What is about to be overwritten is saved with it.
    journal.record({
      type: "notice",
      facts: { kind: "repair", changes },
      content: { text: text.filter(Boolean).join(" ") },
      blobs,
    });
    await journal.commit();
    await applyChanges(session, changes, "repair", blobs);
    await flushFiles(session);
    return repaired;
  } catch (error) {
    if (!(error instanceof ToolError)) throw error;
    const message = `The files of session ${session.lease.session} could not be checked and repaired: ${error.message}`;
    throw new LegatoError("rollback-failed", `${message} Remove the cause and try again.`, { cause: error });
  } finally {
    await lock.release();
  }
}

/** For a preview, which may change nothing: the session with a workspace that looks as it will once repaired. */
export async function asRepaired<Session extends SessionContext>(session: Session): Promise<Session> {
  if (!mayBeDamaged(session)) return session;
  const real = requireWorkspace(session.workspace);
  const { lost } = await findDamage(session, unflushedWrites(session.calls), true);
  const { changes, blobs: present } = await planRepair(session, lost);
  const stored = await loadBlobs(session, changes, present);
  const entries = new Map(changes.map(({ path, after }) => [path, after]));
  const children = new Map<string, FileChange[]>();
  for (const change of changes) {
    if (!children.get(parentOf(change.path))?.push(change)) children.set(parentOf(change.path), [change]);
  }
  const workspace: Workspace = {
    ...real,
    entry(path, blobs) {
      const entry = entries.get(path);
      if (entry === undefined) return real.entry(path, blobs);
      for (const hash of hashesIn(entry)) blobs?.set(hash, stored.get(hash) as Uint8Array);
      return entry;
    },
    list(folder) {
      const names = new Set(real.entry(folder)?.kind === "folder" ? real.list(folder) : []);
      for (const { path, after } of children.get(folder) ?? []) names[after ? "add" : "delete"](lastNameOf(path));
      return [...names];
    },
  };
  return { ...session, workspace };
}

function mayBeDamaged({ workspace, calls }: SessionContext): boolean {
  return workspace !== undefined && unflushedWrites(calls).some(({ changes }) => changes.length > 0);
}

function* unflushedPaths({ calls }: SessionContext): Generator<string> {
  for (const { changes } of unflushedWrites(calls)) for (const { path } of changes) yield path;
}

/** Leaves out whatever could only be repaired by removing something of someone else's. */
async function planRepair(session: SessionContext, lost: FileChange[]): Promise<Restoration> {
  const plan = await planRestoration(requireWorkspace(session.workspace), lost);
  const blocked = new Set(plan.conflicts);
  const isFree = ({ path }: FileChange) => ![path, ...ancestorsOf(path)].some((at) => blocked.has(at));
  return blocked.size > 0 ? planRepair(session, lost.filter(isFree)) : plan;
}
