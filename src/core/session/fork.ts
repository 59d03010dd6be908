import type { Clock } from "../clock.ts";
import type { HeldSession } from "../conversation/context.ts";
import { LegatoError } from "../errors.ts";
import { settle } from "../executor/settle.ts";
import type { JournalRecord } from "../journal/records.ts";
import { isModelCall } from "../journal/rounds.ts";
import { SessionState } from "../journal/state.ts";
import { settleJob } from "../loop/jobs.ts";
import { cutBehind } from "../loop/pending.ts";
import { settleModelCall } from "../loop/settle-call.ts";
import { stoppedByCut } from "../loop/stops.ts";
import type { ChainPage, Lease, NewRecord, SessionInfo, SessionKey, Store } from "../store.ts";
import { jobWords } from "../wording/jobs.ts";
import { forkWords } from "../wording/tasks.ts";
import type { Blobs } from "../workspace.ts";

// A fork starts as a copy of its source's records, each marked as inherited. Contents and snapshots are stored once.

export interface ForkPoint {
  /** Keep this call and all before it. Calls that had started beside it are kept too. */
  at?: string;
  /** Keep all that came before the message that started this run. Runs count from 1. */
  beforeRun?: number;
}

/** Who may see a session, and what it has been granted, are not inherited. */
const LEFT_OUT = ["session.shared", "grant.revoked"];

/** The number of the last record that a fork at this point keeps. */
export async function findForkPoint(store: Store, source: SessionInfo, { at, beforeRun }: ForkPoint): Promise<number> {
  if (at !== undefined && beforeRun !== undefined)
    throw new LegatoError("usage", "Give either a call to fork at or a run to fork before, not both.");
  const state = new SessionState();
  let restedAt = 0;
  for await (const page of store.readPages?.(source, 0) ?? [await store.read(source)]) {
    for (const stored of page) {
      const record = stored as JournalRecord;
      if (record.type === "run.started" && record.facts.run === beforeRun) return restedAt;
      state.fold(record, stored.time);
      if (!canForkAt(state)) continue;
      restedAt = stored.seq;
      const call = state.calls.all.get(at ?? "");
      if (call?.settlement ?? call?.job) return restedAt;
    }
  }
  if (at === undefined && beforeRun === undefined) {
    const started = [...state.calls.open].find(({ intent }) => intent);
    if (!started) return restedAt;
    const remedy = "Let it finish, or fork at an earlier call.";
    throw new LegatoError(
      "usage",
      `Session ${source.session} is in the middle of ${started.id} ${started.tool}. ${remedy}`,
    );
  }
  const problem =
    at === undefined
      ? `has no run ${beforeRun}. Its last is ${state.conversation.run?.number ?? 0}.`
      : state.calls.all.has(at)
        ? `has not finished with ${at}. Resume it first, or fork at an earlier call.`
        : `has no call ${at}. Its last is c${state.calls.all.size}.`;
  throw new LegatoError("usage", `Session ${source.session} ${problem}`);
}

/** Nothing is half done, so the fork has nothing to recover that its source will recover too. */
function canForkAt({ calls, conversation: { round, run } }: SessionState): boolean {
  const isUndoing = calls.undos.length > 0 && calls.undos.at(-1)?.applied === undefined;
  if ((round && !round.end) || run?.summarising || isUndoing || calls.reviewing) return false;
  return ![...calls.open].some(({ intent }) => intent);
}

export async function copyRecords(store: Store, source: SessionKey, through: number, lease: Lease, clock: Clock) {
  let copied = 0;
  for await (const { records, problems } of store.chain(source)) {
    const damage = problems.find(({ seq }) => seq <= through);
    if (damage) throw new LegatoError("store-damaged", `Session ${source.session} is damaged: ${damage.message}.`);
    const copies: NewRecord[] = [];
    for (const record of records.filter(({ seq, type }) => seq <= through && !LEFT_OUT.includes(type)))
      copies.push(await copyOf(store, source.tenant, record));
    if (copies.length > 0) await store.append(lease, copied, copies);
    copied += copies.length;
    if ((records.at(-1)?.seq ?? 0) >= through) break;
  }
  const facts = { from: source.session, through };
  await store.append(lease, copied, [{ type: "session.forked", time: clock.now(), actor: "legato", facts }]);
}

async function copyOf(store: Store, tenant: string, record: ChainPage["records"][number]): Promise<NewRecord> {
  const { type, time, actor, facts, content, envelope } = record;
  const blobs: Blobs = new Map();
  for (const hash of JSON.parse(envelope).blobs as string[]) {
    const bytes = await store.readBlob(tenant, hash);
    if (bytes) blobs.set(hash, bytes);
  }
  return { type, time, actor, facts: { ...facts, inherited: true }, content, blobs };
}

/** Whatever had yet to run at the fork point is the source's to run, and must not happen twice. */
export function closeInheritedWork(fork: HeldSession): void {
  const { journal, calls, conversation } = fork;
  const { round, run } = conversation;
  if (round?.calls.some((call) => !call.settlement && !call.pending))
    journal.record({ type: "round.cut", facts: { round: round.number, cause: "fork", ...cutBehind(fork, []) } });
  const leftBehind = { outcome: "skipped", output: forkWords.leftBehind } as const;
  for (const call of [...calls.open]) {
    if (!isModelCall(call)) settle(fork, call, leftBehind);
    else settleModelCall(fork, call, stoppedByCut(conversation.roundOf(call), call) ?? leftBehind);
  }
  for (const call of [...calls.jobs])
    settleJob(fork, call, { outcome: "unknown", output: jobWords.forked, harmless: true });
  if (run && !run.end) {
    const error = { code: "cancelled", message: "The session was forked here." };
    journal.record({
      type: "run.ended",
      facts: { run: run.number, status: "cancelled" },
      content: { text: "", error },
    });
  }
  if (run) journal.record({ type: "notice", facts: { kind: "fork" }, content: { text: forkWords.notice } });
}
