import { listOf, oneLine, plural } from "../../core/text.ts";
import { callsOf } from "../../trace/index.ts";
import type { Trace, TraceCall, TraceRun } from "../../trace/model.ts";
import { localUser, sessionNamed } from "../place.ts";
import { NO_TEXT } from "../trace/words.ts";
import type { App } from "./app.ts";
import { restoreFiles, showStaying } from "./changes.ts";
import { type Choice, Menu } from "./dialogs.ts";
import { jobsOf } from "./jobs.ts";
import { recall, turnTo } from "./sessions.ts";
import { commitWarning, madeCommit, pathsChangedBy, pathsOfOtherBranches } from "./staying.ts";

/** What it takes to take a rewind back. */
export interface Rewind {
  from: string;
  to: string;
  restoredFiles: boolean;
  /** How many runs and calls `to` had just afterwards. Any more are new work. */
  runs: number;
  calls: number;
}

type Extent = { conversation: boolean; files: boolean };

/** `/rewind`: goes back to just before an earlier message. The conversation goes on in a fork, so nothing is erased. */
export async function rewind(app: App, signal: AbortSignal): Promise<void> {
  const { ui, conversation } = app;
  const trace = await conversation.trace();
  if (!trace) return ui.view.note("There is no message to go back to.", "dim");
  const choices: Choice<TraceRun | Rewind>[] = trace.runs.toReversed().map((run) => {
    return { value: run, label: app.masked(run.prompt ?? NO_TEXT), detail: whatChanged(callsFrom(trace, run)) };
  });
  const last = app.rewinds.at(-1);
  if (last?.to === trace.session) {
    const back = { value: last, label: "Take the last rewind back" };
    // After new work, a hasty Enter must not leave it behind.
    if (trace.runs.length > last.runs) choices.push(back);
    else choices.unshift(back);
  }
  if (choices.length === 0) return ui.view.note("There is no message to go back to.", "dim");
  const picked = await ui.ask(new Menu("Go back to before which message?", choices), signal);
  if (picked && "from" in picked) await takeBack(app, signal, trace, picked);
  else if (picked) await goBack(app, signal, trace, picked);
}

/** `/fork`. */
export async function fork(app: App): Promise<void> {
  const { ui, conversation } = app;
  const trace = await conversation.trace();
  if (!trace?.runs.length) return ui.view.note("There is no conversation to fork yet.", "dim");
  const { editedPlan } = app;
  const branch = await branchOff(app, trace.session);
  app.editedPlan = editedPlan;
  ui.view.note(
    `This is now the fork ${branch}. /resume ${trace.session} goes back. Both work on the same files.`,
    "green",
  );
  await showRunningJobs(app);
}

async function goBack(app: App, signal: AbortSignal, trace: Trace, run: TraceRun): Promise<void> {
  const { ui, conversation } = app;
  const { session: from } = trace;
  const calls = callsFrom(trace, run);
  const paths = await pathsOfOtherBranches(conversation, trace);
  const staying = { commits: commitWarning(calls), paths, whose: "from another branch of the conversation" };
  const hasFiles = pathsChangedBy(calls).length > 0;
  if (!hasFiles) showStaying(ui, staying);
  const extent = await chooseExtent(app, signal, hasFiles, staying.commits !== undefined);
  if (!extent) return;

  const prompt = app.masked(run.prompt ?? "");
  const [first] = calls;
  if (extent.files && first) {
    const title = `To go back to before “${oneLine(prompt, 60)}”:`;
    if (!(await restoreFiles(app, signal, from, { before: first.call }, title, staying))) return;
  }
  // If the fork fails, the files can still be put back.
  const done = { from, to: from, restoredFiles: extent.files, ...sizeOf(trace) };
  if (extent.files) app.rewinds.push(done);
  if (extent.conversation) {
    done.to = await branchOff(app, from, run.run);
    const branch = await conversation.trace();
    Object.assign(done, branch && sizeOf(branch));
    if (!extent.files) app.rewinds.push(done);
    ui.view.note("The conversation now stands as it did before that message.", "green");
    await recall(app, 1);
    await showRunningJobs(app);
  }
  const later = [extent.files && `\`legato rollback ${from} --undo\``, extent.conversation && `\`/resume ${from}\``];
  ui.view.note(
    `Nothing is erased: /rewind takes this back. After you quit, use ${later.filter(Boolean).join(" and ")}.`,
    "dim",
  );
  ui.composer.restore(prompt);
}

async function chooseExtent(
  { ui }: App,
  signal: AbortSignal,
  hasFiles: boolean,
  hasCommit: boolean,
): Promise<Extent | undefined> {
  const onlyConversation = { conversation: true, files: false };
  if (hasFiles) {
    const extents = [
      { label: "The conversation and the files", value: { conversation: true, files: true } },
      { label: "Only the conversation", value: onlyConversation },
      { label: "Only the files", value: { conversation: false, files: true } },
    ];
    return ui.ask(new Menu("Restore what?", extents), signal);
  }
  const answers = [
    { value: true, label: "Yes", key: "y" as const },
    { value: false, label: "No", key: "n" as const },
  ];
  const agrees = !hasCommit || (await ui.ask(new Menu("Go back all the same?", answers), signal));
  return agrees ? onlyConversation : undefined;
}

async function takeBack(app: App, signal: AbortSignal, trace: Trace, taken: Rewind): Promise<void> {
  const { ui, conversation } = app;
  const { from, to, restoredFiles } = taken;
  const since = callsOf(trace).slice(taken.calls);
  const staying = { commits: commitWarning(since), paths: pathsChangedBy(since), whose: "made since the rewind" };
  if (!restoredFiles) showStaying(ui, staying);
  else if (!(await restoreFiles(app, signal, from, { undo: true }, "To take the rewind back:", staying))) return;
  app.rewinds.pop();
  if (from === to) return;
  await turnTo(app, await sessionNamed(conversation.store, from));
  await recall(app, 1);
  ui.view.note(`This is session ${from} again. /resume ${to} goes to the fork.`, "green");
}

async function showRunningJobs({ ui, conversation }: App): Promise<void> {
  const names = (await jobsOf(conversation)).flatMap(({ name, ending }) => (ending ? [] : name));
  if (names.length === 0) return;
  const limit = "The model in this fork cannot see them, and its sandboxed commands cannot reach them.";
  ui.view.note(`Still running: ${listOf(names)}. /jobs lists and stops background jobs. ${limit}`, "dim");
}

function sizeOf(trace: Trace): Pick<Rewind, "runs" | "calls"> {
  return { runs: trace.runs.length, calls: callsOf(trace).length };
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

function whatChanged(calls: TraceCall[]): string {
  const { length } = pathsChangedBy(calls);
  const changes = [length > 0 && `${plural(length, "path")} changed`, calls.some(madeCommit) && "committed"];
  return `${changes.filter(Boolean).join(" and ") || "nothing changed"} since`;
}
