import { LegatoError } from "../../core/errors.ts";
import type { JournalRecord } from "../../core/journal/records.ts";
import { DEFAULT_TENANT } from "../../core/session/hold.ts";
import type { SessionInfo, Store } from "../../core/store.ts";
import { plural } from "../../core/text.ts";
import { callsOf } from "../../trace/index.ts";
import { summarise } from "../../trace/sessions.ts";
import { openWorkspace } from "../../workspace/index.ts";
import { localUser, sessionNamed } from "../place.ts";
import { NO_TEXT } from "../trace/words.ts";
import type { App } from "./app.ts";
import { Menu } from "./dialogs.ts";
import { follow } from "./runs.ts";

const MOST_LISTED = 50;
const RUNS_RECALLED = 3;
const CALLS_RECALLED = 12;

/** `/resume`: turns to one of this workspace's sessions, and offers to carry on a run that did not finish. */
export async function resume(app: App, signal: AbortSignal, id: string): Promise<void> {
  const { ui, conversation } = app;
  const info = id ? await sessionNamed(conversation.store, id) : await pickSession(app, signal);
  if (!info) return;
  if (info.workspace?.root !== conversation.root)
    throw new LegatoError("usage", `Session ${id} is of another folder. Open it with \`legato --session ${id}\`.`);
  if (info.session !== conversation.session) {
    await turnTo(app, info);
    await recall(app);
  }
  const last = (await conversation.trace())?.runs.at(-1);
  const hasWaitingCall = (await summarise(conversation.store, info)).status === "needs-approval";
  if (!last || (last.status === "done" && !hasWaitingCall))
    return ui.view.note(`This is session ${info.session}.`, "dim");
  const choices = [
    { value: true, label: "Yes", key: "y" as const },
    { value: false, label: "No, I will say what to do", key: "n" as const },
  ];
  const unfinished =
    last.status === "done" ? "A call is still waiting" : `The last run did not finish (${last.status})`;
  if (!(await ui.ask(new Menu(`${unfinished}. Carry it on?`, choices), signal))) return;
  // With plan chosen on the screen, an earlier run must not go on to change things.
  const { mode = "read-only", reasoningEffort } = await conversation.choicesForRun();
  const started = await conversation.store.lastRecord(info, ["run.started"]);
  const plans =
    last.status !== "done" && (started as JournalRecord<"run.started"> | undefined)?.facts.setup?.plans === true;
  const options = { mode, reasoningEffort, abortSignal: signal, principal: localUser() };
  await follow(app, signal, conversation.wired.runtime.resume(info.session, options), plans);
}

/** Turns to another session, or with none to a new one. What was allowed or shown in the last stays behind. */
export async function turnTo(app: App, info?: SessionInfo): Promise<void> {
  const { conversation, approver, ui } = app;
  await conversation.turnTo(info);
  app.editedPlan = undefined;
  approver.allowsWrites = false;
  ui.view.todos = [];
  ui.view.lastOutput = undefined;
}

/** Shows how the session's last few runs went, and what is left to do. */
export async function recall({ ui: { view }, conversation, masked }: App, most = RUNS_RECALLED): Promise<void> {
  const trace = await conversation.trace();
  if (!trace) return;
  const { runs, session } = trace;
  if (runs.length > most)
    view.note(`${plural(runs.length - most, "earlier run")}: \`legato show ${session}\` has them.`, "dim");
  for (const { prompt, rounds, answer, status } of runs.slice(-most)) {
    view.prompt(prompt === null ? NO_TEXT : masked(prompt));
    const calls = rounds.flatMap((round) => round.calls).filter(({ todos }) => !todos);
    if (calls.length > CALLS_RECALLED) view.note(plural(calls.length - CALLS_RECALLED, "earlier call"), "dim");
    for (const { target, outcome, summary, undone, ...call } of calls.slice(-CALLS_RECALLED))
      view.settled({ ...call, target: target ?? "", outcome: undone ? "undone" : outcome, summary: summary ?? "" });
    view.answer(answer ?? "");
    if (status !== "done") view.note(`This run did not finish (${status}).`, "yellow");
  }
  view.todos = callsOf(trace).findLast(({ todos }) => todos)?.todos ?? [];
  if (view.todos.some(({ status }) => status !== "completed")) view.block(view.look.checklist(view.todos));
}

async function pickSession({ ui, conversation }: App, signal: AbortSignal): Promise<SessionInfo | undefined> {
  const { store, root, session } = conversation;
  const query = {
    tenant: DEFAULT_TENANT,
    workspace: openWorkspace(root).id,
    erased: false as const,
    children: false as const,
    limit: MOST_LISTED,
  };
  const choices = [];
  for (const info of await store.listSessions(query)) {
    const { prompt, status } = await summarise(store, info);
    const source = prompt && (await sourceOf(store, info));
    const age = info.session === session ? "this one" : ageOf(info.updatedAt);
    const detail = [source && `fork of ${source}`, age, status, info.session].filter(Boolean).join(" · ");
    if (prompt !== "") choices.push({ value: info, label: prompt, detail });
  }
  if (choices.length > 0) return ui.ask(new Menu("Resume a session", choices), signal);
  ui.view.note("This folder has no session yet.", "dim");
  return undefined;
}

async function sourceOf(store: Store, info: SessionInfo): Promise<string | undefined> {
  const forked = await store.lastRecord(info, ["session.forked"]);
  return (forked as JournalRecord<"session.forked"> | undefined)?.facts.from;
}

function ageOf(time: number): string {
  const minutes = Math.max(0, Math.floor((Date.now() - time) / 60_000));
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}
