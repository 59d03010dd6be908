import { mkdirSync } from "node:fs";
import { digest } from "../core/digest.ts";
import { LegatoError, messageOf, ToolError } from "../core/errors.ts";
import { reversed } from "../core/executor/snapshots.ts";
import { SessionState } from "../core/journal/state.ts";
import { isObject } from "../core/json.ts";
import { ancestorsOf, fold, isOutside } from "../core/paths.ts";
import { planRestoration } from "../core/recovery/restore.ts";
import { oneLine } from "../core/text.ts";
import { type Entry, type FileChange, sameEntry, withAttributesOf } from "../core/workspace.ts";
import { codeOf } from "../system/errors.ts";
import { type FileWorkspace, openWorkspace } from "../workspace/index.ts";
import { isGitName, problemWithName, problemWithPath, splitNames } from "../workspace/names.ts";
import type { Recording, Stored } from "./recording.ts";

export interface Reapplied {
  session: string;
  /** After a `conflict`, nothing has changed. */
  status: "done" | "conflict";
  files: { path: string; action: "create" | "change" | "remove" }[];
  /** Paths that are neither as the session found them nor as it left them. */
  conflicts: string[];
  /** Calls whose effect on files, or some of it, the journal does not hold or cannot vouch for. */
  leftOut: { call: string; tool: string; reason: string }[];
}

/** Brings another folder from where the session found its files to where it left them, all at once or not at all. */
export async function applyElsewhere(
  recording: Recording,
  folder: string,
  protectedFolders: string[] = [],
): Promise<Reapplied> {
  const { session } = recording.info;
  const { history, leftOut } = landedChanges(recording.records as Stored[]);
  const net = netOf(history);
  checkContained(net, session);
  const workspace = openFolder(folder, protectedFolders);
  try {
    const reserved = net.find(({ path }) => workspace.isReserved(path));
    if (reserved) throw unsafe(session, reserved.path, "is Legato's own");
    const plan = await planRestoration(workspace, reversed(net.map((change) => withLocalMode(workspace, change))));
    const conflicts = [...plan.conflicts, ...plan.unreachable];
    if (conflicts.length > 0) return { session, status: "conflict", files: [], conflicts, leftOut };

    for (const { path, after } of plan.changes) {
      if (after?.kind !== "file") continue;
      const bytes = await recording.blob(after.hash);
      if (!bytes || digest(bytes) !== after.hash)
        throw new LegatoError(
          "store-damaged",
          `The contents of ${path} are missing from session ${session}, so nothing was changed.`,
        );
      plan.blobs.set(after.hash, bytes);
    }
    if (plan.changes.length > 0) await (await workspace.stage(plan, "replay", String(process.pid))).commit();
    await workspace.sync();
    const files = plan.changes.map(
      ({ path, before, after }) => ({ path, action: !after ? "remove" : before ? "change" : "create" }) as const,
    );
    return { session, status: "done", files, conflicts, leftOut };
  } catch (error) {
    if (!(error instanceof ToolError)) throw error;
    throw new LegatoError("rollback-failed", `The changes could not be made in ${folder}: ${error.message}`);
  }
}

/** Every change that reached the real workspace, in order: by calls, by undos, and by accepting a dry run. */
function landedChanges(records: Stored[]) {
  const state = new SessionState();
  const { calls, conversation } = state;
  const history: FileChange[][] = [];
  for (const record of records) {
    if (record.type === "review.ended") history.push(calls.reviewing?.changes ?? []);
    state.fold(record, record.time);
    if (record.type === "undo.ended" && record.facts.applied) {
      const undo = calls.undos.at(-1);
      if (undo && !(undo.round && conversation.run?.dryRun)) history.push(undo.changes);
    }
    if (record.type !== "call.settled" && record.type !== "call.resolved") continue;
    const { intent, settlement } = calls.get(record.facts.call);
    const landed = record.type === "call.resolved" ? record.facts.applied : settlement?.outcome === "ok";
    if (intent?.plan) history.push(landed && !intent.plan.onLayer ? intent.plan.changes : []);
    else if (record.type === "call.settled") history.push(record.facts.changes ?? []);
  }

  const isInGit = ({ path }: FileChange) => String(path).split("/").some(isGitName);
  // Only a command can have changed the project around its workspace. In any other record such a path is refused.
  const around = new Set(
    [...calls.all.values()]
      .flatMap(({ overlay }) => overlay?.changes.map(({ path }) => String(path)) ?? [])
      .filter(isOutside),
  );
  const isAround = ({ path }: FileChange) => around.has(path);
  const leftOut = [...calls.all.values()].flatMap(
    ({ id: call, intent, settlement, decision, resolvedApplied, undo }) => {
      if (!intent || undo === "done" || intent.plan?.onLayer) return [];
      const because = (reason: string) => ({ call, tool: intent.tool, reason });
      const isInDoubt = !settlement || (settlement.outcome === "unknown" && resolvedApplied === undefined);
      if (intent.plan && isInDoubt) return because("nobody knows whether it took effect");
      if (intent.plan?.changes.some(isInGit)) return because("its changes to git's own records are not applied");
      if (intent.plan?.changes.some(isAround)) return because("its changes outside the workspace are not applied");
      const isUnseen = intent.snapshot
        ? !settlement?.changes
        : decision?.risk === "execute" && !intent.plan && !intent.contained;
      return isUnseen ? because("what it did to files was not recorded") : [];
    },
  );
  return { history: history.flat().filter((change) => !isInGit(change) && !isAround(change)), leftOut };
}

function netOf(history: FileChange[]): FileChange[] {
  const net = new Map<string, FileChange>();
  for (const { path, before, after } of history)
    net.set(path, { path, before: net.has(path) ? (net.get(path)?.before ?? null) : before, after });
  return [...net.values()].filter(({ before, after }) => !sameEntry(before, after));
}

/** An export can say anything, so nothing is made that the workspace could not have resolved itself. */
function checkContained(changes: FileChange[], session: string): void {
  const { platform } = process;
  for (const { path, before, after } of changes) {
    const names = typeof path === "string" && !problemWithPath(path, platform) ? splitNames(path, platform) : [];
    const isPlain =
      names.length > 0 &&
      names.join("/") === path &&
      !names.some((name) => name === ".." || problemWithName(name, platform));
    if (!isPlain) throw unsafe(session, path, "is not a plain path inside the folder");
    if (!isEntry(before) || !isEntry(after))
      throw unsafe(session, path, "is not described as a file, a folder or a link");
  }
  const nonFolders = new Set(
    changes.flatMap(({ path, after }) => (after && after.kind !== "folder" ? fold(path) : [])),
  );
  const beneath = changes.find(
    ({ path, after }) => after && ancestorsOf(path).some((above) => nonFolders.has(fold(above))),
  );
  if (beneath) throw unsafe(session, beneath.path, "lies beneath a link or a file");
}

function isEntry(entry: unknown): boolean {
  if (!isObject(entry)) return entry === null;
  if (entry.kind === "symlink") return typeof entry.target === "string" && /^[^\0]+$/.test(entry.target);
  return (
    Number.isInteger(entry.mode) &&
    (entry.kind === "folder" || (entry.kind === "file" && typeof entry.hash === "string"))
  );
}

/** Another checkout has its own permissions. They stay, unless the session changed them, and none is ever set-id. */
function withLocalMode(workspace: FileWorkspace, { path, before, after }: FileChange): FileChange {
  const isReachable = ancestorsOf(path).every((above) => workspace.stat(above)?.kind === "folder");
  const found = isReachable && before?.kind === "file" ? workspace.stat(path) : undefined;
  // Owners and ACLs mean nothing on another machine.
  const withMode = (entry: Entry | null, mode?: number) =>
    entry && entry.kind !== "symlink" ? withAttributesOf(null, { ...entry, mode: mode ?? entry.mode & 0o777 }) : entry;
  if (found?.kind !== "file" || before?.kind !== "file") return { path, before, after: withMode(after) };
  const keepsMode = after?.kind === "file" && after.mode === before.mode;
  return { path, before: withMode(before, found.mode), after: withMode(after, keepsMode ? found.mode : undefined) };
}

function openFolder(folder: string, protectedFolders: string[]): FileWorkspace {
  try {
    mkdirSync(folder, { recursive: true });
  } catch (error) {
    throw new LegatoError(
      "usage",
      `${folder} cannot be used as a folder (${codeOf(error) ?? messageOf(error)}). Name another.`,
    );
  }
  return openWorkspace(folder, { protectedFolders });
}

function unsafe(session: string, path: unknown, problem: string): LegatoError {
  const named = oneLine(JSON.stringify(path) ?? "", 200);
  return new LegatoError(
    "usage",
    `Session ${session} changes ${named}, which ${problem}. Nothing was changed. Do not trust this export.`,
  );
}
