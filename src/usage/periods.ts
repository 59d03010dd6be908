import { LegatoError } from "../core/errors.ts";
import { MS_PER } from "../core/field.ts";

/** Well within what a date can hold. */
const LONGEST_AGE_MS = 1e15;
const ISO = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|UTC|[+-]\d\d:\d\d)?)?$/i;

/** An amount such as `12h` or `500 MB`, in the measure of `units`. */
export function quantityIn(text: string, units: Record<string, number>): number | undefined {
  const [, amount, typed = ""] = /^(\d+(?:\.\d+)?) ?([a-z]*)$/i.exec(text.trim()) ?? [];
  // Whoever types 6M means months, and must not be given minutes.
  const unit = typed === "M" ? typed : typed.toLowerCase();
  return amount !== undefined && Object.hasOwn(units, unit) ? Number(amount) * (units[unit] ?? 0) : undefined;
}

/** A day, a time (in UTC unless it says otherwise), or an age such as `7d`. */
export function timeIn(text: string, name: string, now = Date.now()): number {
  const ageMs = quantityIn(text, MS_PER);
  if (ageMs !== undefined && ageMs < LONGEST_AGE_MS) return now - ageMs;
  const [, day, clock = "00:00", zone = "Z"] = ISO.exec(text.trim()) ?? [];
  const time = Date.parse(`${day}T${clock}${/^[+-]/.test(zone) ? zone : "Z"}`);
  // Date.parse takes 30 February for a day in March.
  if (!Number.isNaN(time) && new Date(`${day}`).toISOString().startsWith(`${day}`)) return time;
  const forms = "a day such as 2026-12-01, a time such as 2026-12-01T09:30, or an age such as 12h or 7d";
  throw new LegatoError("usage", `${name} must be ${forms}, not ${JSON.stringify(text)}.`);
}

export interface PeriodFlags {
  since?: string;
  until?: string;
}

/** From `--since`, up to but without `--until`. `prefix` is how errors spell the two names. */
export function periodIn(flags: PeriodFlags, prefix = "--"): { since?: number; until?: number } {
  const now = Date.now();
  const since = flags.since === undefined ? undefined : timeIn(flags.since, `${prefix}since`, now);
  const until = flags.until === undefined ? undefined : timeIn(flags.until, `${prefix}until`, now);
  if ((since ?? -Infinity) < (until ?? Infinity)) return { since, until };
  throw new LegatoError("usage", `${prefix}since is not before ${prefix}until. Swap them, or leave one out.`);
}
