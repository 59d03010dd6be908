// Most of a long session is the steps of calls that went well, and a timeline draws few of those. For the totals it is
// enough to know where such a call arrived and started, and how it ended. So only the other calls are read in full.
import type { RecordType } from "../core/journal/records.ts";
import type { SessionInfo, Store } from "../core/store.ts";
import { hasFailed } from "./failures.ts";
import { type ErasableRecord, isDamageOrErasure } from "./reading.ts";

/** A shorter session is read whole, which also checks its whole chain. */
const LEAST_RECORDS = 4000;
const RECORDS_AT_ONCE = 8000;

const STEPS: RecordType[] = [
  ...(["call.received", "call.submitted", "call.decided"] as const),
  ...(["call.started", "call.staged", "call.settled"] as const),
];
/** Every other type that `TraceFold` reads. */
const OUTLINE: RecordType[] = [
  ...(["epoch.started", "run.started", "run.resumed", "run.parked", "run.steered", "run.ended"] as const),
  ...(["round.started", "round.cut", "round.ended", "summary.attempted", "context.compacted"] as const),
  ...([
    "provider.called",
    "notice",
    "approval.requested",
    "approval.answered",
    "call.resolved",
    "session.forked",
    "hook.ran",
    "job.started",
    "elicitation.requested",
    "elicitation.answered",
  ] as const),
  ...(["undo.started", "undo.refused", "call.undone", "undo.ended", "review.started", "review.ended"] as const),
];

/** The first and last record of a call. */
interface Span {
  from: number;
  to: number;
}

/**
 * Records that fold to the same totals, causes and events as the whole journal, and to the same calls where `only` picks
 * them. Nothing if the session is better read whole: it is short, erased, or damaged in what was read.
 */
export async function readAbridged(
  store: Store,
  info: SessionInfo,
  only: (calls: string[]) => string[],
  leastRecords = LEAST_RECORDS,
): Promise<ErasableRecord[] | undefined> {
  if (info.seq < leastRecords || !store.locate) return undefined;
  const { tenant, session, seq: head } = info;
  // By number. Where a record is read twice, the second reading has more of it.
  const records = new Array<ErasableRecord | undefined>(head + 1);
  const keep = (found: { seq: number }[]) => {
    for (const record of found) records[record.seq] = record as ErasableRecord;
  };
  const excerpt = async (types: RecordType[], afterSeq = 0, throughSeq = head) =>
    keep(await store.excerpt(info, { types, afterSeq, throughSeq }));

  try {
    await excerpt(OUTLINE);
    for (let afterSeq = 0; afterSeq < head; afterSeq += RECORDS_AT_ONCE) {
      const range = { afterSeq, throughSeq: Math.min(afterSeq + RECORDS_AT_ONCE, head) };
      const located = await store.locate(info, {
        ...range,
        types: ["call.received", "call.submitted", "call.started"],
      });
      keep(located.map(({ seq, type, call }) => ({ seq, type, time: 0, actor: "", facts: { call } })));
      keep(await store.scan({ ...range, tenant, sessions: [session], types: ["call.settled"] }));
    }
    const survey = surveyOf(records);
    if (!survey) return undefined;
    const { spans, unusual, firstFailure } = survey;
    // Whether a later call repaired a failure depends on that call's target and changes.
    if (firstFailure) await excerpt(["call.started", "call.settled"], firstFailure);
    const wanted = [...unusual, ...only([...spans.keys()])].flatMap((call) => spans.get(call) ?? []);
    for (const { from, to } of merged(wanted)) await excerpt(STEPS, from - 1, to);
  } catch (error) {
    if (isDamageOrErasure(error)) return undefined;
    throw error;
  }
  return records.filter((record) => record !== undefined);
}

/** A call is `unusual` if it did not succeed, or was open during something like a question, a cut or a crash. */
function surveyOf(records: (ErasableRecord | undefined)[]) {
  const spans = new Map<string, Span>();
  const [open, unusual] = [new Set<string>(), new Set<string>()];
  let firstFailure: number | undefined;
  for (const record of records) {
    if (!record || record.type === "call.started" || record.type === "round.ended") continue;
    if (record.type === "call.received" || record.type === "call.submitted") {
      // Ids count up, so a gap shows damage.
      if (record.facts.call !== `c${spans.size + 1}`) return undefined;
      spans.set(record.facts.call, { from: record.seq, to: records.length - 1 });
      open.add(record.facts.call);
    } else if (record.type === "call.settled") {
      const { call, outcome } = record.facts;
      const span = spans.get(call);
      if (!span) return undefined;
      span.to = record.seq;
      open.delete(call);
      if (hasFailed(record.facts)) firstFailure = Math.min(firstFailure ?? Infinity, span.from);
      if (hasFailed(record.facts) || outcome === "skipped") unusual.add(call);
    } else {
      for (const call of open) unusual.add(call);
      open.clear();
    }
  }
  return { spans, unusual: [...unusual, ...open], firstFailure };
}

function merged(spans: Span[]): Span[] {
  const result: Span[] = [];
  for (const { from, to } of spans.toSorted((a, b) => a.from - b.from)) {
    const last = result.at(-1);
    if (last && from <= last.to + 1) last.to = Math.max(last.to, to);
    else result.push({ from, to });
  }
  return result;
}
