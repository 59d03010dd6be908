import { sleep } from "../clock.ts";
import type { RunContext, SessionContext } from "../context.ts";
import { type RunResult, resultOf } from "../journal/events.ts";
import type { CallState, RunState } from "../journal/state.ts";
import { canonicalJson, type JsonObject } from "../json.ts";
import { abandonRun, finishInterruptedRound } from "../recovery/recovery.ts";
import { undoShortBody } from "../recovery/short-body.ts";
import { finishInterruptedUndo } from "../recovery/undo.ts";
import type { Sighting } from "../tool.ts";
import { noticeWords } from "../wording/receipts.ts";
import type { Blobs } from "../workspace.ts";
import { type Ending, endingOf, endingOfReply, finishMessage } from "./progress.ts";
import { playRound } from "./round.ts";

const RECONNECT_WAIT_MS = 500;

export interface RunInput {
  prompt: string;
  attachments: string[];
  /** Attachments that are files of the workspace, and their contents. */
  saw: Sighting[];
  blobs?: Blobs;
  /** The host's own note of how the run was set up, kept so that it can set up a resume the same way. */
  settings: JsonObject;
}

export async function startRun(run: RunContext, { saw, blobs, ...content }: RunInput): Promise<RunResult> {
  const { journal, principal } = run;
  const number = (journal.state.run?.number ?? 0) + 1;
  run.emit({ type: "run.started", session: run.lease.session, run: number });
  await closeUnfinishedWork(run);
  const actor = principal.user ?? "user";
  journal.record({
    type: "run.started",
    actor,
    facts: { run: number, principal, saw, dryRun: run.dryRun || undefined },
    content,
    blobs,
  });
  return carryOn(run);
}

export async function closeUnfinishedWork(session: SessionContext): Promise<void> {
  await finishInterruptedUndo(session);
  await abandonRun(session, "new-input");
}

/** Picks the session's last run up where its journal ends. One that is done stays done. */
export async function resumeRun(run: RunContext, last: RunState, settings: JsonObject): Promise<RunResult> {
  const { journal, principal, lease } = run;
  const { end } = last;
  run.emit({ type: "run.started", session: lease.session, run: last.number, resumed: true });
  if (end?.status === "done") {
    await finishInterruptedUndo(run);
    return resultOf(lease.session, last, end);
  }
  const actor = principal.user ?? "user";
  journal.record({ type: "run.resumed", actor, facts: { run: last.number, principal }, content: { settings } });
  await finishInterruptedUndo(run);
  if (end && last.rounds.length > 0) {
    journal.record({ type: "notice", facts: { kind: "resumed" }, content: { text: noticeWords.resumed } });
  }
  await finishInterruptedRound(run);
  return carryOn(run);
}

/** The loop. Every decision in it is read from the journal, so it is the same after a crash as before. */
async function carryOn(run: RunContext): Promise<RunResult> {
  const { journal, signal } = run;
  const current = journal.state.run as RunState;
  for (;;) {
    const parked = journal.state.round?.calls.find((call) => !call.settlement);
    if (parked) return parkRun(run, current, parked);
    await undoShortBody(run);
    const ending = run.singleRound ? endingOfReply(current) : endingOf(current, run.limits);
    if (signal.aborted && ending?.status !== "done") return endRun(run, current, cancelled);
    if (ending) return endRun(run, current, ending);

    const broke = current.rounds.length > current.attemptStart ? journal.state.round?.end?.error : undefined;
    if (broke) {
      run.emit({ type: "notice", kind: "retry", message: `${broke.message} Carrying on from what had arrived.` });
      await sleep(run.clock, RECONNECT_WAIT_MS, signal);
      if (signal.aborted) continue;
    }
    startEpochIfChanged(run);
    await playRound(run);
  }
}

const cancelled: Ending = {
  status: "cancelled",
  text: "",
  error: { code: "cancelled", message: "The run was cancelled." },
};

function startEpochIfChanged({ journal, model, flow, system, toolSpecs, tools }: RunContext): void {
  const versions = [...tools.values()].map(({ name, version }) => ({ name, version }));
  const { epoch } = journal.state;
  const wanted = [model.id, flow, system, toolSpecs, versions];
  if (
    epoch &&
    canonicalJson(wanted) === canonicalJson([epoch.model, epoch.flow, epoch.system, epoch.tools, epoch.versions])
  )
    return;
  journal.record({
    type: "epoch.started",
    facts: { epoch: (epoch?.epoch ?? 0) + 1, model: model.id, flow, versions },
    content: { system, tools: toolSpecs },
  });
}

/** The run stays open, as after a crash, so that resuming it and abandoning it need nothing new. */
async function parkRun(run: RunContext, current: RunState, { call, approval }: CallState): Promise<RunResult> {
  await run.workspace?.sync();
  run.journal.record({ type: "run.parked", facts: { run: current.number } });
  await run.journal.commit();
  const error = { code: "parked", message: `${call} ${approval?.tool} is waiting for approval. ${approval?.reason}` };
  return resultOf(run.lease.session, current, { status: "needs-approval", text: "", error });
}

async function endRun(run: RunContext, current: RunState, ending: Ending): Promise<RunResult> {
  const { status, text, error } = ending;
  const last = current.rounds.at(-1);
  const message = last && finishMessage(last);
  if (message && message === text && last.end?.prose.trim() !== message) run.emit({ type: "text", text: message });
  if (status === "done" && text === "" && current.rounds.every((round) => round.calls.length === 0)) {
    run.emit({ type: "notice", kind: "empty", message: "The model's reply was empty." });
  }
  await run.workspace?.sync();
  run.journal.record({ type: "run.ended", facts: { run: current.number, status }, content: { text, error } });
  await run.journal.commit();
  return resultOf(run.lease.session, current, ending);
}
