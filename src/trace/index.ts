import { LegatoError } from "../core/errors.ts";
import { alwaysShown } from "../core/generated.ts";
import type { JsonObject } from "../core/json.ts";
import type { Damage, SessionInfo, Store } from "../core/store.ts";
import { parentOf } from "../core/task-ids.ts";
import { readAbridged } from "./abridged.ts";
import { causeOf } from "./cause.ts";
import { diffOf, type Masking } from "./diffs.ts";
import { TraceFold } from "./fold.ts";
import type { CallDetail, Trace, TraceCall, TraceRound, TraceRun } from "./model.ts";
import { blobIfAny, type ErasableRecord, type RecordPages, readSurviving } from "./reading.ts";
import { SavingsFold } from "./saved.ts";
import { totalsOf } from "./totals.ts";

export type { Masking } from "./diffs.ts";
export type * from "./model.ts";

/** One reading of a session, from which any number of its calls can be looked at in full. */
export interface OpenTrace {
  trace: Trace;
  detailOf(call: TraceCall): Promise<CallDetail>;
}

interface TraceOptions {
  masking?: Masking;
  /**
   * The calls that will be looked at, given the session's ids in order. A long session then has little more than the
   * outcomes of its other calls. Its totals, causes and events are complete. Default: all.
   */
  only?(calls: string[]): string[];
}

/** What a session has done so far. It takes no lease, and gives what is left of one that is damaged or erased. */
export async function traceOf(store: Store, info: SessionInfo): Promise<Trace> {
  return (await readSurviving(store, info, (pages) => foldPages(info, pages, () => false))).trace;
}

export async function openTrace(store: Store, info: SessionInfo, { masking, only }: TraceOptions): Promise<OpenTrace> {
  const abridged = only && (await readAbridged(store, info, only));
  const { trace, received, settled } = abridged
    ? await foldPages(info, [{ records: abridged, problems: [] }], ({ content }) => content !== undefined)
    : await readSurviving(store, info, (pages) => foldPages(info, pages, () => true));
  if (abridged) trace.seq = info.seq;
  // What an erased session wrote may live on for another session's sake, but is no longer this one's to show.
  const blobOf = async (hash: string) => (trace.erased ? undefined : blobIfAny(store, info.tenant, hash));
  async function detailOf({ call, tool, changes }: TraceCall): Promise<CallDetail> {
    const [arrival, settlement] = [received.get(call), settled.get(call)];
    return {
      args: arrival?.args ?? null,
      key: arrival?.key,
      output: settlement && (settlement.content?.observation ?? null),
      sideEffects: settlement?.content?.sideEffects,
      ...(await diffOf(blobOf, changes, alwaysShown([{ tool, changes }]), masking)),
    };
  }
  return { trace, detailOf };
}

/** Arguments and outputs are bulky, so only those of the records that are `kept` stay in memory. */
async function foldPages(info: SessionInfo, pages: RecordPages, isKept: (record: ErasableRecord) => boolean) {
  const [fold, savings] = [new TraceFold(), new SavingsFold()];
  const problems: Damage[] = [];
  const received = new Map<string, { args: JsonObject; key?: string } | undefined>();
  const settled = new Map<string, ErasableRecord<"call.settled">>();
  let [seq, erased] = [0, false];
  for await (const page of pages) {
    for (const problem of page.problems) problems.push(problem);
    for (const record of page.records) {
      fold.add(record);
      savings.add(record);
      seq = record.seq;
      erased ||= record.erased === true;
      if (!isKept(record)) continue;
      if (record.type === "call.received" || record.type === "call.submitted")
        received.set(record.facts.call, record.content);
      if (record.type === "call.settled") settled.set(record.facts.call, record);
    }
  }
  const { runs, outside } = fold;
  const hasLostRecords = problems.some(({ part }) => part !== "blob");
  for (const run of runs) {
    const saved = hasLostRecords ? undefined : savings.of(run.run);
    Object.assign(run, { totals: totalsOf([run]), cause: causeOf(run), saved });
  }
  const { session, createdAt } = info;
  const [workspace, totals] = [info.workspace?.root ?? null, totalsOf(runs, outside)];
  const trace: Trace = { session, workspace, createdAt, seq, erased, problems, totals, runs, outside };
  const [parent, { forkedFrom }] = [parentOf(session), fold];
  Object.assign(trace, parent && { parent }, forkedFrom && { forkedFrom });
  return { trace, received, settled };
}

/** An outside call has no run or round. */
export type PlacedCall = { call: TraceCall } & (
  | { run: TraceRun; round: TraceRound }
  | { run?: undefined; round?: undefined }
);

type Calls = Pick<Trace, "runs" | "outside">;

/** The model's and the others, in the order in which they were made. */
export function callsOf({ runs, outside }: Calls): TraceCall[] {
  const calls = [...runs.flatMap(({ rounds }) => rounds), ...outside].flatMap((group) => group.calls);
  return outside.length === 0 ? calls : calls.sort((a, b) => Number(a.call.slice(1)) - Number(b.call.slice(1)));
}

export function findCall({ runs, outside }: Calls, id: string): PlacedCall | undefined {
  const findIn = (calls: TraceCall[]) => calls.find((candidate) => candidate.call === id);
  for (const run of runs) {
    for (const round of run.rounds) {
      const call = findIn(round.calls);
      if (call) return { run, round, call };
    }
  }
  const call = findIn(outside.flatMap(({ calls }) => calls));
  return call && { call };
}

export function callNamed(trace: Trace, id: string): PlacedCall {
  const found = findCall(trace, id);
  if (found) return found;
  const last = callsOf(trace).at(-1);
  const hint = last ? `Its last is ${last.call}.` : "It has made none.";
  throw new LegatoError("usage", `Session ${trace.session} has no call ${id}. ${hint}`);
}

/** The same trace with only one of its runs. */
export function onlyRun(trace: Trace, number: number): Trace {
  const run = trace.runs.find((candidate) => candidate.run === number);
  if (run) return { ...trace, totals: run.totals, runs: [run], outside: [] };
  const hint = trace.runs.length > 0 ? `Its last is ${trace.runs.at(-1)?.run}.` : "It has none.";
  throw new LegatoError("usage", `Session ${trace.session} has no run ${number}. ${hint}`);
}
