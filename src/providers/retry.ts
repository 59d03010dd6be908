import type { IncomingHttpHeaders } from "node:http";

export const DEFAULT_MAX_RETRIES = 4;
/** A provider that asks for a longer wait than this is reported instead: the user may have better things to do. */
export const MAX_WAIT_MS = 60_000;

export function isRetryable(status: number, headers: IncomingHttpHeaders): boolean {
  const advice = headers["x-should-retry"];
  if (advice === "true" || advice === "false") return advice === "true";
  return status === 408 || status === 409 || status === 429 || status >= 500;
}

/** The wait that the provider asks for, if it does. */
export function requestedWaitMs(headers: IncomingHttpHeaders, nowMs: number): number | undefined {
  const exact = amount(headers["retry-after-ms"]);
  if (exact !== undefined) return Math.ceil(exact);
  const after = headers["retry-after"] ?? "";
  const seconds = amount(after);
  if (seconds !== undefined) return Math.ceil(seconds * 1000);
  const dateMs = /[a-z]/i.test(after) ? Date.parse(after) : Number.NaN;
  return Number.isNaN(dateMs) ? undefined : Math.max(0, dateMs - nowMs);
}

/** Doubles from half a second, less up to a quarter at random, so that clients refused together come back apart. */
export function backoffMs(retriesSoFar: number): number {
  return Math.round(Math.min(500 * 2 ** retriesSoFar, 8000) * (1 - Math.random() / 4));
}

function amount(header: string | string[] | undefined): number | undefined {
  return typeof header === "string" && /^\d+(\.\d+)?$/.test(header) ? Number(header) : undefined;
}
