import { isGitRecord } from "../../core/paths.ts";
import { oneLine, plural } from "../../core/text.ts";
import { callsOf } from "../../trace/index.ts";
import type { Trace, TraceCall, TraceRun } from "../../trace/model.ts";
import { localUser, sessionNamed } from "../place.ts";
import { NO_TEXT } from "../trace/words.ts";
import type { App } from "./app.ts";
import { isUndoable, restoreFiles } from "./changes.ts";
import { Menu } from "./dialogs.ts";
import { recall, turnTo } from "./sessions.ts";

/** What it takes to take a rewind back. */
export interface Rewind {
  from: string;
  to: string;
  restoredFiles: boolean;
}

type Extent = { conversation: boolean; files: boolean };

/** `/rewind`: goes back to just before an earlier message. The conversation goes on in a fork, so nothing is erased. */
export async function rewind(app: App, signal: AbortSignal): Promise<void> {
  const { ui, conversation, lastRewind } = app;
  const trace = await conversation.trace();
  const messages = (trace?.runs ?? []).toReversed().map((run) => {
    const paths = trace ? pathsChangedFrom(trace, run) : 0;
    const detail = paths > 0 ? `${plural(paths, "path")} changed since` : "nothing changed since";
    return { value: run, label: app.masked(run.prompt ?? NO_TEXT), detail };
  });
  const back = lastRewind && lastRewind.to === conversation.session ? lastRewind : undefined;
  const choices = [...(back ? [{ value: back, label: "Take the last rewind back" }] : []), ...messages];
  if (choices.length === 0) return ui.view.note("There is no message to go back to.", "dim");
  const picked = await ui.ask(new Menu<TraceRun | Rewind>("Go back to before which message?", choices), signal);
  if (picked && "from" in picked) await takeBack(app, signal, picked);
  else if (picked && trace) await goBack(app, signal, trace, picked);
}

/** `/fork`. */
export async function fork(app: App): Promise<void> {
  const { ui, conversation } = app;
  const trace = await conversation.trace();
  if (!trace?.runs.length) return ui.view.note("There is no conversation to fork yet.", "dim");
  const branch = await branchOff(app, trace.session);
  ui.view.note(
    `This is now the fork ${branch}. /resume ${trace.session} goes back. Both work on the same files.`,
    "green",
  );
}

async function goBack(app: App, signal: AbortSignal, trace: Trace, run: TraceRun): Promise<void> {
  const { ui } = app;
  const { session: from } = trace;
  const extents = [
    { label: "The conversation and the files", value: { conversation: true, files: true } },
    { label: "Only the conversation", value: { conversation: true, files: false } },
    { label: "Only the files", value: { conversation: false, files: true } },
  ];
  const extent: Extent | undefined =
    pathsChangedFrom(trace, run) > 0
      ? await ui.ask(new Menu("Restore what?", extents), signal)
      : { conversation: true, files: false };
  if (!extent) return;

  const prompt = app.masked(run.prompt ?? "");
  const [first] = callsFrom(trace, run);
  if (extent.files && first) {
    const title = `To go back to before “${oneLine(prompt, 60)}”:`;
    if (!(await restoreFiles(app, signal, from, { before: first.call }, title))) return;
  }
  // If the fork fails, the files can still be put back.
  app.lastRewind = { from, to: from, restoredFiles: extent.files };
  if (extent.conversation) {
    app.lastRewind.to = await branchOff(app, from, run.run);
    ui.view.note("The conversation now stands as it did before that message.", "green");
    await recall(app, 1);
  }
  ui.view.note("Nothing is erased: /rewind can take this back.", "dim");
  ui.composer.restore(prompt);
}

async function takeBack(app: App, signal: AbortSignal, { from, to, restoredFiles }: Rewind): Promise<void> {
  if (restoredFiles && !(await restoreFiles(app, signal, from, { undo: true }, "To take the rewind back:"))) return;
  app.lastRewind = undefined;
  if (from === to) return;
  await turnTo(app, await sessionNamed(app.conversation.store, from));
  await recall(app, 1);
  app.ui.view.note(`This is session ${from} again. /resume ${to} goes to the fork.`, "green");
}

async function branchOff(app: App, from: string, beforeRun?: number): Promise<string> {
  const { wired, store } = app.conversation;
  const { session } = await wired.runtime.fork(from, { beforeRun, principal: localUser() });
  await turnTo(app, await sessionNamed(store, session));
  return session;
}

/** The calls of this run and all that came after, the user's own commands among them. */
function callsFrom({ runs, outside }: Trace, { run }: TraceRun): TraceCall[] {
  return callsOf({
    runs: runs.filter((later) => later.run >= run),
    outside: outside.filter(({ afterRun }) => afterRun >= run),
  });
}

function pathsChangedFrom(trace: Trace, run: TraceRun): number {
  const changes = callsFrom(trace, run)
    .filter(isUndoable)
    .flatMap((call) => call.changes);
  return new Set(changes.map(({ path }) => path).filter((path) => !isGitRecord(path))).size;
}
