import { LegatoError } from "../core/errors.ts";

const MS_PER: Record<string, number> = { m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
const ISO = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/i;

/** A day, a time (in UTC unless it says otherwise), or an age such as `7d`. */
export function timeIn(text: string, name: string, now = Date.now()): number {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?([mhdw])$/.exec(text.trim()) ?? [];
  if (amount) return now - Number(amount) * (MS_PER[unit] ?? 0);
  const [, day, clock = "00:00", zone = "Z"] = ISO.exec(text.trim()) ?? [];
  const time = Date.parse(`${day}T${clock}${zone.toUpperCase()}`);
  // Date.parse takes 30 February for a day in March.
  if (!Number.isNaN(time) && new Date(`${day}`).toISOString().startsWith(`${day}`)) return time;
  const forms = "a day such as 2026-12-01, a time such as 2026-12-01T09:30, or an age such as 12h or 7d";
  throw new LegatoError("usage", `${name} must be ${forms}, not ${JSON.stringify(text)}.`);
}
