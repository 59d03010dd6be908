import { LegatoError } from "../../core/errors.ts";
import { alwaysShown } from "../../core/generated.ts";
import { isGitRecord } from "../../core/paths.ts";
import { DEFAULT_TENANT } from "../../core/session/hold.ts";
import type { RollbackResult } from "../../core/session/rollback.ts";
import { listOf, oneLine, plural } from "../../core/text.ts";
import { type FileChange, sameEntry } from "../../core/workspace.ts";
import { diffOf } from "../../trace/diffs.ts";
import { callsOf } from "../../trace/index.ts";
import type { TraceCall } from "../../trace/model.ts";
import { blobIfAny } from "../../trace/reading.ts";
import { localUser } from "../place.ts";
import { withheldText } from "../trace/words.ts";
import type { App } from "./app.ts";
import { Menu } from "./dialogs.ts";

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

/** `/undo`: takes back the last run whose changes still stand. */
export async function undo({ ui, conversation, masking }: App, signal: AbortSignal): Promise<void> {
  const trace = await conversation.trace();
  // A rollback leaves git's records alone, so a run that changed nothing else has nothing to undo.
  const isUndoable = ({ changes }: TraceCall) => changes.some(({ path }) => !isGitRecord(path));
  const run = trace?.runs.findLast((candidate) =>
    candidate.rounds.some(({ calls }) => calls.filter(changesStand).some(isUndoable)),
  );
  const first = run?.rounds.flatMap(({ calls }) => calls)[0];
  if (!trace || !first) return ui.view.note("There is nothing to undo.", "dim");
  const kept = Number(first.call.slice(1)) - 1;
  const options = { to: kept > 0 ? `c${kept}` : undefined, abortSignal: signal, principal: localUser() };
  const { runtime } = conversation.wired;

  const preview = await runtime.rollback(trace.session, { ...options, dryRun: true });
  const { diff, files, conflicts, notUndone, previewId } = preview;
  ui.view.note(`To undo “${oneLine(run.prompt ?? "", 60)}”:`, "bold");
  if (diff !== "") ui.screen.diff(masking.secrets?.mask(diff) ?? diff);
  for (const { tool, target, reason } of notUndone)
    ui.view.note(`${tool} ${target} cannot be undone: ${reason}.`, "yellow");
  if (preview.status === "refused") return showOutcome(ui, preview);
  const force = conflicts.length > 0;
  if (force) ui.view.note(`Changed by someone else since: ${listOf(conflicts)}.`, "yellow");
  const choices = [
    {
      value: true,
      label: force ? "Yes, and overwrite those changes (they are saved first)" : "Yes",
      key: "y" as const,
    },
    { value: false, label: "No", key: "n" as const },
  ];
  const question = new Menu(`Put ${plural(files.length, "path")} back?`, choices, { selected: Number(force) });
  if (!(await ui.ask(question, signal, true))) return ui.view.note("Nothing was changed.", "dim");

  try {
    showOutcome(ui, await runtime.rollback(trace.session, { ...options, force, previewId }));
  } catch (error) {
    if (!(error instanceof LegatoError && error.code === "stale-preview")) throw error;
    ui.view.note("Something changed meanwhile, so nothing was undone. /undo shows how things stand now.", "red");
  }
}

function showOutcome({ view }: App["ui"], { session, status, calls, files, refused, notUndone }: RollbackResult): void {
  for (const { tool, target, reason } of refused) view.note(`${tool} ${target} may not be undone: ${reason}`, "red");
  for (const { tool, target, reason } of status === "incomplete" ? notUndone : [])
    view.note(`${tool} ${target} was not undone: ${reason}`, "red");
  const extent = `${plural(calls.length, "call")}, ${plural(files.length, "path")}`;
  if (status === "done") view.note(`Undid ${extent}. \`legato rollback ${session} --undo\` takes this back.`, "green");
  else view.note(status === "incomplete" ? `Undid only ${extent}.` : "Nothing was changed.", "red");
}

function changesStand({ changes, undone, restored, outcome, observed }: TraceCall): boolean {
  return changes.length > 0 && !undone && !restored && (outcome === "ok" || observed === true);
}
