import { plural } from "../../core/text.ts";
import type { Trace, TraceCall, TraceEvent, TraceRound, TraceRun } from "../../trace/model.ts";

/** The timeline goes on at a new scale after this many rounds, or a long run's bars would have no width. */
const ROUNDS_ON_AN_AXIS = 5;

/** From 0 to 1 along an axis. */
export interface Bar {
  kind: "streaming" | "writing" | "waiting" | "running";
  from: number;
  to: number;
}

/** `cut` is where the round was cut, and `stream` how long the call's round was streaming. */
export type Row =
  | { kind: "axis"; fromMs: number; toMs: number }
  | { kind: "round"; round: TraceRound; bars: Bar[]; cut?: number; durationMs: number }
  | { kind: "call"; call: TraceCall; bars: Bar[]; stream: Bar; cut?: number }
  | { kind: "event"; event: TraceEvent }
  | { kind: "gap"; text: string };

export interface Layout {
  runs: { run: TraceRun; durationMs: number; rows: Row[] }[];
  /** What the limit left out. */
  omitted: { runs: number; calls: number };
}

/** Keeps the first quarter and the last three of `limit` calls, rounds and runs, and each of those runs' causes. */
export function layoutOf(trace: Trace, limit: number): Layout {
  const runs = ends(trace.runs, limit);
  const rounds = runs.flatMap((run) => run.rounds);
  const calls = rounds.flatMap((round) => round.calls);
  const kept = new Set<TraceCall | TraceRound>(ends(calls, limit));
  const callless = rounds.filter((round) => round.calls.length === 0);
  for (const round of ends(callless, limit)) kept.add(round);
  for (const { cause, rounds } of runs) {
    const round = rounds.find((candidate) => candidate.round === cause?.round);
    if (round) kept.add(round.calls.find(({ call }) => call === cause?.call) ?? round);
  }
  const shown = calls.filter((call) => kept.has(call)).length;
  return {
    runs: runs.map((run) => ({ run, durationMs: elapsed(run, run.lastAt), rows: rowsOf(run, kept) })),
    omitted: { runs: trace.runs.length - runs.length, calls: trace.totals.calls - shown },
  };
}

function ends<Item>(items: Item[], limit: number): Item[] {
  const first = Math.floor(limit / 4);
  return items.length <= limit ? items : [...items.slice(0, first), ...items.slice(first - limit)];
}

/** Time since the run began, without its pauses. */
function elapsed({ startedAt, pauses }: TraceRun, at: number): number {
  return pauses.reduce((ms, { from, to }) => ms - Math.max(0, Math.min(at, to) - from), at - startedAt);
}

function rowsOf(run: TraceRun, kept: Set<TraceCall | TraceRound>): Row[] {
  const rows: Row[] = [];
  const isShown = (round: TraceRound) => kept.has(round) || round.calls.some((call) => kept.has(call));
  const events = run.events.toReversed();
  const addEvents = (beforeRound: number) => {
    for (let event = events.at(-1); event && event.afterRound < beforeRound; event = events.at(-1)) {
      rows.push({ kind: "event", event });
      events.pop();
    }
  };

  for (const stretch of stretchesOf(run.rounds, isShown)) {
    const [first, last] = [stretch[0], stretch.at(-1)] as [TraceRound, TraceRound];
    addEvents(first.round);
    if (!isShown(first)) {
      const calls = stretch.reduce((sum, round) => sum + round.calls.length, 0);
      rows.push({ kind: "gap", text: `${plural(stretch.length, "round")} with ${plural(calls, "call")} not shown` });
      continue;
    }
    const endOf = (round: TraceRound) =>
      round.calls.reduce((end, call) => Math.max(end, call.settledAt ?? run.lastAt), round.endedAt ?? run.lastAt);
    const [fromMs, toMs] = [elapsed(run, first.startedAt), elapsed(run, endOf(last))];
    const place = (at = run.lastAt) =>
      Math.min(1, Math.max(0, (elapsed(run, at) - fromMs) / Math.max(1, toMs - fromMs)));
    rows.push({ kind: "axis", fromMs, toMs });
    for (const round of stretch) {
      addEvents(round.round);
      const stream: Bar = { kind: "streaming", from: place(round.startedAt), to: place(round.endedAt) };
      const cut = round.cut ? place(round.cut.at) : round.stop === "over-budget" ? stream.to : undefined;
      const durationMs = elapsed(run, round.endedAt ?? run.lastAt) - elapsed(run, round.startedAt);
      rows.push({ kind: "round", round, bars: [stream], cut, durationMs });
      for (const calls of stretchesOf(round.calls, (call) => kept.has(call))) {
        if (kept.has(calls[0] as TraceCall))
          for (const call of calls) rows.push({ kind: "call", call, bars: barsOf(call, place), stream, cut });
        else {
          const range = `${calls[0]?.call} to ${calls.at(-1)?.call}`;
          rows.push({ kind: "gap", text: `${plural(calls.length, "call")} not shown (${range})` });
        }
      }
    }
  }
  addEvents(Infinity);
  return rows;
}

/** Unbroken stretches of items that are all shown, and fit on one axis, or are all left out. */
function stretchesOf<Item>(items: Item[], isShown: (item: Item) => boolean): Item[][] {
  const stretches: Item[][] = [];
  let wasShown: boolean | undefined;
  for (const item of items) {
    const [shown, last] = [isShown(item), stretches.at(-1)];
    if (last && shown === wasShown && !(shown && last.length >= ROUNDS_ON_AN_AXIS)) last.push(item);
    else stretches.push([item]);
    wasShown = shown;
  }
  return stretches;
}

/** Later bars are drawn over earlier ones. */
function barsOf(call: TraceCall, place: (at?: number) => number): Bar[] {
  const bar = (kind: Bar["kind"], from: number, to?: number): Bar => ({ kind, from: place(from), to: place(to) });
  const waits = call.verdicts.flatMap(({ decision, question }) =>
    question ? bar("waiting", question.at, decision === "ask" ? call.settledAt : question.answers.at(-1)?.at) : [],
  );
  const running = call.startedAt === undefined ? [] : [bar("running", call.startedAt, call.settledAt)];
  // A command waits for its second verdict after it has run.
  const [before, after] = [true, false].map((early) =>
    waits.filter(({ from }) => from <= (running[0]?.from ?? 1) === early),
  ) as [Bar[], Bar[]];
  return [bar("writing", call.openedAt, call.receivedAt), ...before, ...running, ...after];
}
