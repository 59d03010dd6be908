import { LegatoError } from "../core/errors.ts";
import { alwaysShown } from "../core/generated.ts";
import type { Damage, SessionInfo, Store } from "../core/store.ts";
import { causeOf } from "./cause.ts";
import { diffOf, type Masking } from "./diffs.ts";
import { TraceFold } from "./fold.ts";
import type { CallDetail, Trace, TraceCall, TraceRound, TraceRun } from "./model.ts";
import { blobIfAny, type ErasableRecord, type RecordPages, readSurviving } from "./reading.ts";
import { savingsByRun } from "./saved.ts";
import { totalsOf } from "./totals.ts";

export type { Masking } from "./diffs.ts";
export type * from "./model.ts";

/** One reading of a session, from which any number of its calls can be looked at in full. */
export interface OpenTrace {
  trace: Trace;
  detailOf(call: TraceCall): Promise<CallDetail>;
}

/** What a session has done so far. It takes no lease, and gives what is left of one that is damaged or erased. */
export async function traceOf(store: Store, info: SessionInfo): Promise<Trace> {
  return (await openTrace(store, info, undefined, () => false)).trace;
}

/** Only the calls that `isWanted` picks can be looked at, and only their arguments and output are kept in memory. */
export async function openTrace(
  store: Store,
  info: SessionInfo,
  masking?: Masking,
  isWanted: (call: string) => boolean = () => true,
): Promise<OpenTrace> {
  const { fold, records, problems, received, settled } = await readSurviving(store, info, (pages) =>
    gather(pages, isWanted),
  );
  const { runs } = fold;
  const savings = problems.some(({ part }) => part !== "blob") ? undefined : savingsByRun(records);
  for (const run of runs)
    Object.assign(run, { totals: totalsOf([run]), cause: causeOf(run), saved: savings?.get(run.run) });

  const trace: Trace = {
    session: info.session,
    workspace: info.workspace?.root ?? null,
    createdAt: info.createdAt,
    seq: records.at(-1)?.seq ?? 0,
    erased: records.some((record) => record.erased),
    problems,
    totals: totalsOf(runs),
    runs,
  };
  // What an erased session wrote may live on for another session's sake, but is no longer this one's to show.
  const blobOf = async (hash: string) => (trace.erased ? undefined : blobIfAny(store, info.tenant, hash));
  async function detailOf({ call, tool, changes }: TraceCall): Promise<CallDetail> {
    const settlement = settled.get(call);
    return {
      args: received.get(call)?.content?.args ?? null,
      output: settlement && (settlement.content?.observation ?? null),
      sideEffects: settlement?.content?.sideEffects,
      ...(await diffOf(blobOf, changes, alwaysShown([{ tool, changes }]), masking)),
    };
  }
  return { trace, detailOf };
}

async function gather(pages: RecordPages, isWanted: (call: string) => boolean) {
  const fold = new TraceFold();
  const [records, problems] = [[] as ErasableRecord[], [] as Damage[]];
  const received = new Map<string, ErasableRecord<"call.received">>();
  const settled = new Map<string, ErasableRecord<"call.settled">>();
  for await (const page of pages) {
    for (const problem of page.problems) problems.push(problem);
    for (const record of page.records) {
      fold.add(record);
      if (record.type === "call.received" && isWanted(record.facts.call)) received.set(record.facts.call, record);
      if (record.type === "call.settled" && isWanted(record.facts.call)) settled.set(record.facts.call, record);
      const { type, seq, time, actor, facts, erased } = record;
      records.push({ type, seq, time, actor, facts, erased } as ErasableRecord);
    }
  }
  return { fold, records, problems, received, settled };
}

export interface PlacedCall {
  run: TraceRun;
  round: TraceRound;
  call: TraceCall;
}

export function findCall({ runs }: Pick<Trace, "runs">, id: string): PlacedCall | undefined {
  for (const run of runs) {
    for (const round of run.rounds) {
      const call = round.calls.find((candidate) => candidate.call === id);
      if (call) return { run, round, call };
    }
  }
  return undefined;
}

export function callNamed(trace: Trace, id: string): PlacedCall {
  const found = findCall(trace, id);
  if (found) return found;
  const last = trace.runs.flatMap(({ rounds }) => rounds).findLast(({ calls }) => calls.length > 0);
  const hint = last ? `Its last is ${last.calls.at(-1)?.call}.` : "It has made none.";
  throw new LegatoError("usage", `Session ${trace.session} has no call ${id}. ${hint}`);
}

/** The same trace with only one of its runs. */
export function onlyRun(trace: Trace, number: number): Trace {
  const run = trace.runs.find((candidate) => candidate.run === number);
  if (run) return { ...trace, totals: run.totals, runs: [run] };
  const hint = trace.runs.length > 0 ? `Its last is ${trace.runs.at(-1)?.run}.` : "It has none.";
  throw new LegatoError("usage", `Session ${trace.session} has no run ${number}. ${hint}`);
}
