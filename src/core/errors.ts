export type ErrorCode =
  | "usage"
  | "missing-key"
  | "unknown-session"
  | "forbidden"
  | "tools-missing"
  | "session-busy"
  | "session-erased"
  | "not-waiting"
  | "own-call"
  | "lease-lost"
  | "rollback-failed"
  | "stale-preview"
  | "stopped"
  | "store-unavailable"
  | "store-damaged"
  | "store-too-new";

/** Wrong settings or broken machinery. The message is one line: the cause, then the remedy. */
export class LegatoError extends Error {
  override readonly name = "LegatoError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export interface ToolErrorOptions extends ErrorOptions {
  /** `failed` (the default), `invalid` and `denied` all say that nothing happened; `unknown` says nobody can tell. */
  outcome?: "failed" | "invalid" | "denied" | "unknown";
  /** Another try may work. It is made only if the tool's `recovery` allows. */
  transient?: boolean;
}

/** Thrown by a tool to end its call. The model reads the message. */
export class ToolError extends Error {
  override readonly name = "ToolError";
  readonly outcome: NonNullable<ToolErrorOptions["outcome"]>;
  readonly transient: boolean;

  constructor(message: string, options: ToolErrorOptions = {}) {
    super(message, options);
    this.outcome = options.outcome ?? "failed";
    this.transient = options.transient ?? false;
  }
}

/** Machinery that is down says nothing about a call, so it must never be taken for a refusal. */
export function isStoreFailure(error: unknown): boolean {
  return error instanceof LegatoError && (error.code.startsWith("store-") || error.code === "lease-lost");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
