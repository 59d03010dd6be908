import { type Ending, exitOf } from "../core/ending.ts";
import { callStatusOf, isUnresolved } from "../core/journal/call.ts";
import type { Origin } from "../core/journal/call-records.ts";
import { readState } from "../core/journal/checkpoint.ts";
import type { JournalRecord, RecordType } from "../core/journal/records.ts";
import type { JsonObject } from "../core/json.ts";
import type { Damage, SessionInfo, Store } from "../core/store.ts";
import { oneLine } from "../core/text.ts";
import type { Outcome } from "../core/tool.ts";
import { TraceFold } from "./fold.ts";
import { callsOf } from "./index.ts";
import { type ErasableRecord, isDamageOrErasure } from "./reading.ts";
import { type RollbackSummary, rollbackIn } from "./rollbacks.ts";
import type { SESSION_STATUSES } from "./statuses.ts";
import { firstPromptOf, titleOf } from "./title.ts";

export interface SessionSummary {
  session: string;
  /** The start of its first prompt, or who makes its calls. */
  title: string;
  /**
   * `unfinished` is a run or an outside call that is going on now, or that a crash ended. `unresolved` is an
   * outside call of unknown outcome. After `partly-rolled-back` some effects stand, which were kept or have no undo.
   * `incomplete` is a rollback that failed to undo something, and can be tried again.
   */
  status: (typeof SESSION_STATUSES)[number];
  workspace: string | null;
  createdAt: string;
  updatedAt: string;
  /** The start of the last prompt. */
  prompt: string;
  /** Who made the last call, in a session that has only outside calls and so no prompt. */
  origin?: Exclude<Origin, "model">;
  agent?: string;
  /** Its latest call was judged under `--observe`, which blocks nothing. */
  observed?: boolean;
  /** If a rollback is the last thing that was done to it. */
  rollback?: RollbackSummary;
}

export interface SessionDetail extends SessionSummary {
  calls: ({ call: string; tool: string; origin?: Origin; parent?: string; target: string; undone: boolean } & Ending<
    Outcome | "unsettled"
  >)[];
  problems: Damage[];
}

type Numbered = { seq: number };

export async function summarise(store: Store, info: SessionInfo): Promise<SessionSummary> {
  const summary = {
    session: info.session,
    title: titleOf(info.session),
    workspace: info.workspace?.root ?? null,
    createdAt: new Date(info.createdAt).toISOString(),
    updatedAt: new Date(info.updatedAt).toISOString(),
  };
  try {
    const last = await lastOf(store, info, ["run.started", "run.resumed", "run.parked", "run.ended", "undo.started"]);
    const submitted = await lastOf(store, info, ["call.submitted"]);
    const revoked = last || submitted ? undefined : await lastOf(store, info, ["grant.revoked"]);
    if (revoked) {
      const prompt = `Revoke the grant ${revoked.facts.grant}`;
      return { ...summary, title: prompt, status: "done", prompt };
    }
    const started = last?.type === "run.started" ? last : await lastOf(store, info, ["run.started"]);
    const found = await (submitted
      ? statusWithOutsideCalls(store, info, last, submitted)
      : statusAfter(store, info, last));
    const ending = last?.type === "undo.started" ? await withRollback(store, info, last, found) : { status: found };
    if (!submitted || started) {
      const latest = started?.content.prompt ?? "";
      const prompt = started && started.facts.run > 1 ? await firstPromptOf(store, info) : latest;
      return { ...summary, ...ending, title: titleOf(info.session, { prompt }), prompt: oneLine(latest, 200) };
    }
    const { origin, agent } = submitted.facts;
    const observed = (await lastOf(store, info, ["call.decided"]))?.facts.observed && true;
    const title = titleOf(info.session, { origin, agent });
    return { ...summary, ...ending, title, prompt: "", origin, agent, observed };
  } catch (error) {
    if (!isDamageOrErasure(error)) throw error;
    return { ...summary, status: error.code === "session-erased" ? "erased" : "damaged", prompt: "" };
  }
}

/** Tells a partial rollback from a whole one. Taking one back can leave an earlier one in force. */
async function withRollback(
  store: Store,
  info: SessionInfo,
  last: JournalRecord<"undo.started"> & Numbered,
  status: SessionSummary["status"],
): Promise<Pick<SessionSummary, "status" | "rollback">> {
  const isTakenBack = last.facts.reverts !== undefined && status !== "needs-approval" && status !== "unfinished";
  if (!isTakenBack && status !== "rolled-back" && status !== "incomplete") return { status };
  const work = await lastOf(store, info, ["run.ended", "call.submitted"]);
  const earlier = work && (await lastOf(store, info, ["undo.started"], work.seq));
  if (work && work.seq > last.seq) return { status };
  const tried = isTakenBack ? [] : last.facts.calls;
  const rollback = await readState(store, info, ({ calls }) => rollbackIn(calls, tried, earlier?.facts.undo));
  if (!rollback || status === "incomplete") return { status, rollback };
  return { status: rollback.kept.length + rollback.left.length > 0 ? "partly-rolled-back" : "rolled-back", rollback };
}

/** A run that has not ended well has the first say, since it can be resumed. */
async function statusWithOutsideCalls(
  store: Store,
  info: SessionInfo,
  last: (JournalRecord & Numbered) | undefined,
  submitted: Numbered,
): Promise<SessionSummary["status"]> {
  const isPastRollback = last?.type === "undo.started" && last.facts.round === undefined;
  const undidNothing =
    isPastRollback &&
    last.facts.undo === 1 &&
    last.facts.calls.length + last.facts.changes.length === 0 &&
    (await statusAfter(store, info, last)) === "rolled-back";
  const latest =
    isPastRollback && (last.seq < submitted.seq || last.facts.reverts !== undefined || undidNothing)
      ? await lastOf(store, info, ["run.ended"])
      : last;
  const status = latest ? await statusAfter(store, info, latest) : "done";
  if (status !== "done" && status !== "rolled-back" && status !== "incomplete") return status;
  return readState(store, info, ({ calls }) => {
    if ([...calls.open].map(callStatusOf).includes("awaiting-approval")) return "needs-approval";
    if (calls.open.size > 0) return "unfinished";
    const isInDoubt = [...calls.all.values()].some((call) => call.origin !== "model" && isUnresolved(call));
    return isInDoubt && status === "done" ? "unresolved" : status;
  });
}

async function statusAfter(
  store: Store,
  info: SessionInfo,
  last: (JournalRecord & Numbered) | undefined,
): Promise<SessionSummary["status"]> {
  if (last?.type === "run.parked") return "needs-approval";
  if (last?.type === "run.ended") return statusAfterEnd(store, info, last);
  if (last?.type !== "undo.started" || last.facts.round !== undefined) return "unfinished";
  if (last.facts.reverts !== undefined) return statusAfter(store, info, await lastOf(store, info, ["run.ended"]));
  const end = (await lastOf(store, info, ["undo.ended"]))?.facts;
  return end?.undo === last.facts.undo && end.applied && !end.incomplete ? "rolled-back" : "incomplete";
}

/** A session is not done while a call waits for approval. Such a call can also be skipped with no run going. */
async function statusAfterEnd(
  store: Store,
  { tenant, session }: SessionInfo,
  end: JournalRecord<"run.ended"> & Numbered,
) {
  const { status, waiting } = end.facts;
  if (!waiting || (status !== "done" && status !== "needs-approval")) return status;
  const settled = await store.scan({ tenant, sessions: [session], types: ["call.settled"], afterSeq: end.seq });
  const ended = new Set(settled.map(({ facts }) => (facts as { call?: string }).call));
  if (waiting.some((call) => !ended.has(call))) return "needs-approval";
  return status === "done" ? "done" : "cancelled";
}

/** Whatever a damaged session has left is still shown. */
export async function detail(store: Store, info: SessionInfo): Promise<SessionDetail> {
  const { records, problems } = await store.inspect(info);
  const fold = new TraceFold();
  for (const record of records) fold.add(record as ErasableRecord);
  const calls = callsOf(fold).map(({ call, tool, origin, parent, target, outcome, undone = false, ...rest }) => ({
    call,
    tool,
    origin,
    parent,
    target: target ?? "",
    outcome: outcome === "waiting" ? "unsettled" : outcome,
    ...exitOf(rest),
    undone,
  }));
  const summary = await summarise(store, info);
  return { ...summary, status: problems.length > 0 ? "damaged" : summary.status, calls, problems };
}

/** How the host set up the session's last run. */
export async function lastSettings(store: Store, info: SessionInfo): Promise<JsonObject> {
  return (await lastOf(store, info, ["run.started", "run.resumed"]))?.content.settings ?? {};
}

async function lastOf<Type extends RecordType>(store: Store, info: SessionInfo, types: Type[], throughSeq?: number) {
  return (await store.lastRecord(info, types, throughSeq)) as (JournalRecord<Type> & Numbered) | undefined;
}
