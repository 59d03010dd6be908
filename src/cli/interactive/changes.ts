import { LegatoError } from "../../core/errors.ts";
import { alwaysShown } from "../../core/generated.ts";
import { DEFAULT_TENANT } from "../../core/session/hold.ts";
import type { RollbackResult } from "../../core/session/rollback.ts";
import { listOf, oneLine, plural } from "../../core/text.ts";
import { type FileChange, sameEntry } from "../../core/workspace.ts";
import { diffOf } from "../../trace/diffs.ts";
import { callsOf, findCall } from "../../trace/index.ts";
import type { TraceCall } from "../../trace/model.ts";
import { blobIfAny } from "../../trace/reading.ts";
import { localUser } from "../place.ts";
import { withheldText } from "../trace/words.ts";
import type { App } from "./app.ts";
import { Menu } from "./dialogs.ts";
import { changesStand, commitWarning, pathsChangedBy } from "./staying.ts";

/** What a rollback leaves as it is, for the user to read before agreeing. */
export interface Staying {
  commits?: string;
  paths?: string[];
  /** Where the changes to `paths` came from. */
  whose?: string;
}

/** `/diff`: each file as the session found it, against how the session left it. */
export async function showDiff({ ui, conversation, masking }: App): Promise<void> {
  const net = new Map<string, FileChange>();
  const trace = await conversation.trace();
  const calls = trace ? callsOf(trace).filter(changesStand) : [];
  for (const call of calls) {
    for (const change of call.changes)
      net.set(change.path, { ...(net.get(change.path) ?? change), after: change.after });
  }
  const changes = [...net.values()].filter(({ before, after }) => !sameEntry(before, after));
  if (changes.length === 0) return ui.view.note("This session has changed no file.", "dim");
  const blobOf = (hash: string) => blobIfAny(conversation.store, DEFAULT_TENANT, hash);
  const { diff, morePaths, generated } = await diffOf(blobOf, changes, alwaysShown(calls), masking);
  for (const file of diff) {
    ui.view.note(file.title, "bold");
    const shown = withheldText(file) ?? file.lines.join("\n");
    if (shown !== "") ui.screen.diff(shown);
  }
  if (morePaths) ui.view.note(`And ${plural(morePaths, "more file")}.`, "dim");
  if (generated) ui.view.note(generated, "dim");
}

/** `/undo`: takes back the last run, or the last of the user's own commands, whose changes still stand. */
export async function undo(app: App, signal: AbortSignal): Promise<void> {
  const trace = await app.conversation.trace();
  const last = trace && callsOf(trace).findLast(isUndoable);
  if (!trace || !last) return app.ui.view.note("There is nothing to undo.", "dim");
  const run = findCall(trace, last.call)?.run;
  const first = run?.rounds.flatMap(({ calls }) => calls)[0] ?? last;
  const title = `To undo “${oneLine(app.masked((run ? run.prompt : last.target) ?? ""), 60)}”:`;
  const calls = callsOf(trace);
  const commits = commitWarning(calls.slice(calls.indexOf(first)));
  if (!(await restoreFiles(app, signal, trace.session, { before: first.call }, title, { commits }))) return;
  app.ui.view.note(`\`legato rollback ${trace.session} --undo\` takes this back.`, "dim");
  // Only a session's last rollback can be taken back, and that is now this one.
  app.rewinds = app.rewinds.filter(({ from, restoredFiles }) => from !== trace.session || !restoredFiles);
}

/** A rollback leaves git's records alone, so a call that changed nothing else has nothing to undo. */
function isUndoable(call: TraceCall): boolean {
  return pathsChangedBy([call]).length > 0;
}

export function showStaying({ view }: App["ui"], { commits, paths = [], whose }: Staying): void {
  if (commits) view.note(commits, "yellow");
  if (paths.length > 0) view.note(`These changes, ${whose}, stay: ${listOf(paths)}.`, "yellow");
}

/** Shows what a rollback would do, and does it if the user agrees. False if nothing was changed. */
export async function restoreFiles(
  { ui, conversation, masked }: App,
  signal: AbortSignal,
  session: string,
  extent: { before: string } | { undo: true },
  title: string,
  staying: Staying,
): Promise<boolean> {
  const kept = "before" in extent ? Number(extent.before.slice(1)) - 1 : 0;
  const takesBack = "undo" in extent;
  const options = {
    to: kept > 0 ? `c${kept}` : undefined,
    undo: takesBack,
    abortSignal: signal,
    principal: localUser(),
  };
  const { runtime } = conversation.wired;

  const preview = await runtime.rollback(session, { ...options, dryRun: true });
  const { diff, files, conflicts, notUndone, previewId } = preview;
  ui.view.note(title, "bold");
  if (diff !== "") ui.screen.diff(masked(diff));
  for (const { tool, target, reason } of notUndone)
    ui.view.note(`${tool} ${target} cannot be undone: ${reason}.`, "yellow");
  if (preview.status === "refused") return showOutcome(ui, preview, takesBack);
  showStaying(ui, { ...staying, paths: staying.paths?.filter((path) => !files.some((file) => file.path === path)) });
  const force = conflicts.length > 0;
  const known = conflicts.filter((path) => staying.paths?.includes(path));
  const foreign = conflicts.filter((path) => !known.includes(path));
  if (known.length > 0)
    ui.view.note(`These changes, ${staying.whose}, would be overwritten: ${listOf(known)}.`, "yellow");
  if (foreign.length > 0) ui.view.note(`Changed by someone else since: ${listOf(foreign)}.`, "yellow");
  const choices = [
    {
      value: true,
      label: force ? "Yes, and overwrite those changes (they are saved first)" : "Yes",
      key: "y" as const,
    },
    { value: false, label: "No", key: "n" as const },
  ];
  const question = new Menu(`Put ${plural(files.length, "path")} back?`, choices, { selected: Number(force) });
  if (!(await ui.ask(question, signal, true))) {
    ui.view.note("Nothing was changed.", "dim");
    return false;
  }

  try {
    return showOutcome(ui, await runtime.rollback(session, { ...options, force, previewId }), takesBack);
  } catch (error) {
    if (!(error instanceof LegatoError && error.code === "stale-preview")) throw error;
    ui.view.note("Something changed meanwhile, so nothing was undone. Try again to see how things stand now.", "red");
    return false;
  }
}

function showOutcome({ view }: App["ui"], result: RollbackResult, takesBack: boolean): boolean {
  const { status, calls, files, refused, notUndone } = result;
  for (const { tool, target, reason } of refused) view.note(`${tool} ${target} may not be undone: ${reason}`, "red");
  for (const { tool, target, reason } of status === "incomplete" ? notUndone : [])
    view.note(`${tool} ${target} was not undone: ${reason}`, "red");
  const [verb, extent] = [
    takesBack ? "Redid" : "Undid",
    `${plural(calls.length, "call")}, ${plural(files.length, "path")}`,
  ];
  if (status === "done") view.note(`${verb} ${extent}.`, "green");
  else view.note(status === "incomplete" ? `${verb} only ${extent}.` : "Nothing was changed.", "red");
  return status === "done" || status === "incomplete";
}
