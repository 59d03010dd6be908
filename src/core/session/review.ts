import type { HeldSession } from "../conversation/context.ts";
import { LegatoError, ToolError } from "../errors.ts";
import { requireWorkspace } from "../executor/effects.ts";
import { withWorkspaceLock } from "../executor/locks.ts";
import { changesBetween, loadBlobs, reversed } from "../executor/snapshots.ts";
import { sumUp } from "../generated.ts";
import type { CallLog } from "../journal/call-log.ts";
import type { StagedWork } from "../journal/events.ts";
import { abandonRun } from "../loop/interrupted.ts";
import { isWithin } from "../paths.ts";
import { applyChanges, classifyChanges } from "../recovery/landing.ts";
import { flushFiles, repairFiles } from "../recovery/power-cut.ts";
import { planRestoration } from "../recovery/restore.ts";
import { listOf } from "../text.ts";
import { previewIdOf, stalePreview } from "../undo/preview.ts";
import { alwaysShownIn } from "../undo/rollback-report.ts";
import { noticeWords } from "../wording/receipts.ts";
import { type Entry, type FileChange, folderOf } from "../workspace.ts";

export interface ReviewOptions {
  /** The files or folders whose changes to apply. The rest are rejected. Default: all of them. */
  accept?: string[];
  /** Overwrite files that have changed since the dry run. Their contents are saved first. */
  force?: boolean;
  /** From the dry run's `staged`, or from a `conflict`. The review is refused if it would apply or overwrite more. */
  previewId?: string;
}

export interface ReviewResult {
  session: string;
  /** After a `conflict`, nothing has changed. */
  status: "done" | "conflict";
  accepted: string[];
  rejected: string[];
  conflicts: string[];
  /** With a `conflict`: give it with `force`, to overwrite these contents and no others. */
  previewId?: string;
}

/** What dry runs have changed on their layer, in order, that nobody has accepted or rejected. */
export function stagedChanges({ unreviewed }: CallLog): FileChange[] {
  return unreviewed.flatMap((call) => (call.undo === "done" ? [] : (call.intent?.plan?.changes ?? [])));
}

/** The one diff that stands for all of those. */
export async function stagedWork(session: HeldSession): Promise<StagedWork> {
  const history = stagedChanges(session.calls);
  const all = netOf(history);
  const { shown: changes, generated } = await sumUp(
    session.clock,
    all,
    alwaysShownIn(session.calls),
    session.workspace?.ignored,
  );
  await session.journal.commit();
  const blobs = await loadBlobs(session, [...changes, ...reversed(changes)]);
  const diff = changes.length > 0 ? requireWorkspace(session.workspace).describe({ changes, blobs }, "person") : "";
  return {
    files: leavesOf(all),
    diff: session.secrets.mask([diff, generated].filter(Boolean).join("\n")),
    previewId: await previewIdOf(session, [], history),
  };
}

/** A layer lives in memory, so a run that carries a dry run on starts by filling a new one from the journal. */
export async function restoreLayer(session: HeldSession): Promise<void> {
  const history = stagedChanges(session.calls);
  if (history.length === 0) return;
  const { changes, blobs, conflicts } = await planRestoration(requireWorkspace(session.workspace), reversed(history));
  if (conflicts.length > 0) {
    const remedy = "Accept or reject what it staged first.";
    throw new LegatoError(
      "usage",
      `${listOf(conflicts)} changed since the dry run of session ${session.lease.session}. ${remedy}`,
    );
  }
  await withWorkspaceLock(session, () => applyChanges(session, changes, "layer", blobs));
}

/** Applies some or all of what dry runs staged to the real workspace, and tells the model what was left out. */
export async function review(session: HeldSession, options: ReviewOptions): Promise<ReviewResult> {
  const { journal, lease, principal } = session;
  const { accept, force, previewId } = options;
  // An id is that of what is staged, followed after a conflict by that of the contents in the way.
  const staged = await previewIdOf(session, [], stagedChanges(session.calls));
  if (session.calls.reviewing) await repairFiles(session, true);
  else {
    if (previewId !== undefined && previewId.split(".")[0] !== staged) throw stalePreview(session);
    await repairFiles(session, false);
    await abandonRun(session, "review");
  }
  return withWorkspaceLock(session, async () => {
    if (session.calls.reviewing) return finishReview(session);
    const history = stagedChanges(session.calls);
    if (session.calls.unreviewed.length === 0)
      throw new LegatoError("usage", `Session ${lease.session} has no staged changes.`);

    const isChosen = chosenBy(session, accept, history);
    const { changes, blobs, conflicts, unreachable } = await planRestoration(
      requireWorkspace(session.workspace),
      reversed(history.filter(isChosen)),
    );
    const files = leavesOf(netOf(history));
    const accepted = files.filter((path) => isChosen({ path }) && !unreachable.includes(path));
    const taken = new Set(accepted);
    const rejected = files.filter((path) => !taken.has(path));
    if (conflicts.length > 0) {
      const shown = `${staged}.${await previewIdOf(session, conflicts, changes)}`;
      if (!force)
        return { session: lease.session, status: "conflict", accepted: [], rejected: [], conflicts, previewId: shown };
      if (previewId !== undefined && previewId !== shown) throw stalePreview(session);
    }

    await checkNotStopped(session, changes);
    await loadBlobs(session, changes, blobs);
    journal.record({
      type: "review.started",
      actor: principal.user ?? "user",
      facts: { changes, accepted, rejected, ...(unreachable.length > 0 && { unreachable }) },
      blobs,
    });
    await journal.commit();
    return { ...(await finishReview(session)), conflicts };
  });
}

/** Accepting makes a call's changes for real, perhaps long after its tool was allowed to stage them. */
async function checkNotStopped({ calls, oversight }: HeldSession, changes: FileChange[]): Promise<void> {
  const paths = new Set(changes.map(({ path }) => path));
  const tools = calls.unreviewed.flatMap(({ intent }) =>
    intent?.plan?.changes.some(({ path }) => paths.has(path)) ? intent.tool : [],
  );
  for (const tool of new Set(tools)) {
    const stop = await oversight?.stopOn?.(tool);
    if (stop !== undefined) throw new LegatoError("stopped", `Nothing was applied. ${stop}`);
  }
}

/** Safe to repeat, so the same command completes a review that a crash interrupted. */
async function finishReview(session: HeldSession): Promise<ReviewResult> {
  const { journal, lease, identity } = session;
  const workspace = requireWorkspace(session.workspace);
  const { changes = [], accepted = [], rejected = [] } = session.calls.reviewing ?? {};
  await workspace.sweep(
    changes.map(({ path }) => path),
    identity,
  );
  await applyChanges(session, (await classifyChanges(workspace, changes)).pending, "review");
  await flushFiles(session);
  journal.record({ type: "review.ended", facts: {} });
  journal.record({
    type: "notice",
    facts: { kind: "review" },
    content: { text: noticeWords.reviewed(listOf(accepted), listOf(rejected)) },
  });
  await journal.commit();
  return { session: lease.session, status: "done", accepted, rejected, conflicts: [] };
}

/** A chosen path brings along what lies under it, and the new folders above it. */
function chosenBy({ workspace }: HeldSession, accept: string[] | undefined, history: FileChange[]) {
  const chosen = (accept ?? ["."]).map((given) => {
    const path = history.some((change) => change.path === given)
      ? given
      : resolved(requireWorkspace(workspace).resolve, given);
    if (path === "." || history.some((change) => isWithin(change.path, path))) return itemOf(path);
    throw new LegatoError("usage", `Nothing is staged at ${given}. These are: ${listOf(leavesOf(netOf(history)))}.`);
  });
  const made = new Set(netOf(history).flatMap(({ path, after }) => (after?.kind === "folder" ? path : [])));
  return ({ path }: { path: string }) =>
    chosen.some((pick) => isWithin(path, pick) || (made.has(path) && isWithin(pick, path)));
}

function resolved(resolve: (path: string, access: "read") => string, given: string): string {
  try {
    return resolve(given, "read");
  } catch (error) {
    throw error instanceof ToolError ? new LegatoError("usage", error.message) : error;
  }
}

function netOf(history: FileChange[]): FileChange[] {
  const [before, after] = [new Map<string, Entry | null>(), new Map<string, Entry | null>()];
  for (const change of history) {
    if (!before.has(change.path)) before.set(change.path, change.before);
    after.set(change.path, change.after);
  }
  return changesBetween(before, after);
}

/** Files, links and empty folders: what a person chooses among. */
function leavesOf(changes: FileChange[]): string[] {
  const parents = new Set(changes.map(({ path }) => folderOf(path)));
  return [...new Set(changes.flatMap(({ path }) => (parents.has(path) ? [] : itemOf(path))))].sort();
}

/** Git's records make sense only together, so a `.git` folder is one item. */
function itemOf(path: string): string {
  return path.replace(/(^|\/)\.git\/.*/, "$1.git");
}
