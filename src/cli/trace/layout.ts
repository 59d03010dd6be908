import { plural } from "../../core/text.ts";
import { callsOf } from "../../trace/index.ts";
import type { OutsideCalls, Trace, TraceCall, TraceEvent, TraceRound, TraceRun } from "../../trace/model.ts";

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
  | { kind: "outside-call"; call: TraceCall }
  | { kind: "event"; event: TraceEvent }
  | { kind: "gap"; text: string };

export interface RunSection {
  run: TraceRun;
  durationMs: number;
  rows: Row[];
}

export interface Layout {
  /** A section with no run holds the outside calls between two runs. */
  sections: (RunSection | { run?: undefined; rows: Row[] })[];
  /** What the limit left out. */
  omitted: { runs: number; calls: number };
}

/** Keeps the first quarter and the last three of `limit` calls, rounds and runs, and each of those runs' causes. */
export function layoutOf(trace: Trace, limit: number): Layout {
  const runs = ends(trace.runs, limit);
  const rounds = runs.flatMap((run) => run.rounds);
  const kept = new Set<TraceCall | TraceRound>(ends(callsOf(trace), limit));
  const callless = rounds.filter((round) => round.calls.length === 0);
  for (const round of ends(callless, limit)) kept.add(round);
  for (const { cause, rounds } of runs) {
    const round = rounds.find((candidate) => candidate.round === cause?.round);
    if (round) kept.add(round.calls.find(({ call }) => call === cause?.call) ?? round);
  }
  const groups = trace.outside.toReversed();
  const outsideBefore = (run: number) => {
    const rows: Row[][] = [];
    while ((groups.at(-1)?.afterRun ?? Infinity) < run) rows.push(outsideRows(groups.pop() as OutsideCalls, kept));
    return rows.length > 0 ? [{ rows: rows.flat() }] : [];
  };
  const sections: Layout["sections"] = [
    ...runs.flatMap((run) => [
      ...outsideBefore(run.run),
      { run, durationMs: elapsed(run, run.lastAt), rows: rowsOf(run, kept) },
    ]),
    ...outsideBefore(Infinity),
  ];
  const shown = sections.flatMap(({ rows }) => rows).filter((row) => "call" in row).length;
  return { sections, omitted: { runs: trace.runs.length - runs.length, calls: trace.totals.calls - shown } };
}

/** They may be days apart, so they share no axis. */
function outsideRows({ calls, events }: OutsideCalls, kept: Set<TraceCall | TraceRound>): Row[] {
  const rows = callRows(calls, kept, (call) => ({ kind: "outside-call", call }));
  return [...rows, ...events.map((event): Row => ({ kind: "event", event }))];
}

function callRows(calls: TraceCall[], kept: Set<TraceCall | TraceRound>, rowOf: (call: TraceCall) => Row): Row[] {
  return groupsOf(calls, (call) => kept.has(call)).flatMap((group) => {
    if (kept.has(group[0] as TraceCall)) return group.map(rowOf);
    return {
      kind: "gap",
      text: `${plural(group.length, "call")} not shown (${group[0]?.call} to ${group.at(-1)?.call})`,
    };
  });
}

export function ends<Item>(items: Item[], limit: number): Item[] {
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

  for (const group of groupsOf(run.rounds, isShown)) {
    const [first, last] = [group[0], group.at(-1)] as [TraceRound, TraceRound];
    addEvents(first.round);
    if (!isShown(first)) {
      const calls = group.reduce((sum, round) => sum + round.calls.length, 0);
      rows.push({ kind: "gap", text: `${plural(group.length, "round")} with ${plural(calls, "call")} not shown` });
      continue;
    }
    const endOf = (round: TraceRound) =>
      round.calls.reduce((end, call) => Math.max(end, call.settledAt ?? run.lastAt), round.endedAt ?? run.lastAt);
    const [fromMs, toMs] = [elapsed(run, first.startedAt), elapsed(run, endOf(last))];
    const place = (at = run.lastAt) =>
      Math.min(1, Math.max(0, (elapsed(run, at) - fromMs) / Math.max(1, toMs - fromMs)));
    rows.push({ kind: "axis", fromMs, toMs });
    for (const round of group) {
      addEvents(round.round);
      const stream: Bar = { kind: "streaming", from: place(round.startedAt), to: place(round.endedAt) };
      const cut = round.cut ? place(round.cut.at) : round.stop === "over-budget" ? stream.to : undefined;
      const durationMs = elapsed(run, round.endedAt ?? run.lastAt) - elapsed(run, round.startedAt);
      rows.push({ kind: "round", round, bars: [stream], cut, durationMs });
      const rowOf = (call: TraceCall): Row => ({ kind: "call", call, bars: barsOf(call, place), stream, cut });
      for (const row of callRows(round.calls, kept, rowOf)) rows.push(row);
    }
  }
  addEvents(Infinity);
  return rows;
}

/** Groups of consecutive items that are all shown, and fit on one axis, or are all left out. */
function groupsOf<Item>(items: Item[], isShown: (item: Item) => boolean): Item[][] {
  const groups: Item[][] = [];
  let wasShown: boolean | undefined;
  for (const item of items) {
    const [shown, last] = [isShown(item), groups.at(-1)];
    if (last && shown === wasShown && !(shown && last.length >= ROUNDS_ON_AN_AXIS)) last.push(item);
    else groups.push([item]);
    wasShown = shown;
  }
  return groups;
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
