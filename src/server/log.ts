export type Log = (level: "info" | "warn" | "error", message: string, fields?: Record<string, unknown>) => void;

/** One JSON object for each line. Callers pass ids and outcomes, never prompts, bodies or keys. */
export function jsonLog(write: (value: unknown) => void): Log {
  return (level, message, fields) => write({ time: new Date().toISOString(), level, message, ...fields });
}
