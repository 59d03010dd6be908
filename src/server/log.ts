import type { Secrets } from "../core/secrets.ts";

export type Log = (level: "info" | "warn" | "error", message: string, fields?: Record<string, unknown>) => void;

/** One JSON object for each line. Callers pass ids and outcomes, never prompts, bodies or keys. */
export function jsonLog(write: (value: unknown) => void): Log {
  return (level, message, fields) => write({ time: new Date().toISOString(), level, message, ...fields });
}

/** The cause of a failure is other people's text, and may quote a key. */
export function maskedLog(log: Log, secrets: Secrets): Log {
  const masked = (value: unknown) => (typeof value === "string" ? secrets.mask(value) : value);
  return (level, message, fields) =>
    log(
      level,
      secrets.mask(message),
      fields && Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, masked(value)])),
    );
}
