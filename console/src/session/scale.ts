import type { Call, Round, Run } from "./shapes.ts";

export interface Scale {
  /** Round numbers of milliseconds from its start. */
  ticks: { at: number; label: string }[];
  /** The last moment on it. */
  end: number;
  /** Where a moment lies, from 0 to 100. */
  at(time: number): number;
  /** Where time is left out, and how much. */
  gaps: { at: number; ms: number }[];
}

/** A job may go on for days, so on a timeline its call ends once it has started the job. */
export const endOf = ({ job, settledAt }: Partial<Call>) => job?.startedAt ?? settledAt;

/** A pause takes no room, or a night's wait for an approval would squeeze all the work into a line. */
export function scaleOf({ startedAt, endedAt, cut, calls }: Round, { pauses, lastAt }: Run, now = 0): Scale {
  const end = calls.reduce(
    (latest, call) => Math.max(latest, endOf(call) ?? call.startedAt ?? call.receivedAt),
    Math.max(startedAt, endedAt ?? 0, cut?.at ?? 0, now),
  );
  const within = pauses.filter(({ from }) => from >= startedAt && from < end);
  // A call that outlasted its run waited from the run's end until a later one took it up.
  let busyUntil = lastAt;
  for (const call of calls) {
    const [began, settledAt = 0] = [call.startedAt, endOf(call)];
    if (settledAt <= busyUntil) continue;
    within.push({ from: busyUntil, to: Math.max(busyUntil, began ?? settledAt) });
    busyUntil = settledAt;
  }
  const worked = (time: number) =>
    within.reduce((ms, { from, to }) => ms - Math.max(0, Math.min(time, to) - from), time - startedAt);
  // A little room at the end, for the last mark.
  const spanMs = Math.max(10, worked(end) * 1.06);
  const at = (time: number) => Math.min(100, Math.max(0, (worked(time) / spanMs) * 100));
  return { ticks: ticksOf(spanMs), end, at, gaps: within.map(({ from, to }) => ({ at: at(from), ms: to - from })) };
}

function ticksOf(spanMs: number): Scale["ticks"] {
  const [unit, unitMs] = spanMs > 300_000 ? ["min", 60_000] : spanMs > 1000 ? ["s", 1000] : ["ms", 1];
  const least = spanMs / unitMs / 5;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = ([1, 2, 5].find((factor) => factor * power >= least) ?? 10) * power;
  return Array.from({ length: Math.floor(spanMs / unitMs / step) + 1 }, (_, number) => ({
    at: ((number * step * unitMs) / spanMs) * 100,
    label: number === 0 ? "0" : `${Number((number * step).toPrecision(3))} ${unit}`,
  }));
}
