export const REFUSALS = {
  "bad-request": 400,
  unauthorized: 401,
  forbidden: 403,
  "tenant-stopped": 403,
  "not-found": 404,
  "method-not-allowed": 405,
  conflict: 409,
  "session-busy": 409,
  "not-waiting": 409,
  "stale-preview": 409,
  "not-configured": 409,
  erased: 410,
  "too-large": 413,
  "key-reused": 422,
  "rate-limited": 429,
  "too-many-runs": 429,
  internal: 500,
  "store-damaged": 500,
  unavailable: 503,
} as const;

export type RefusalCode = keyof typeof REFUSALS;

/** A request that is turned down. The caller reads the message. */
export class Refusal extends Error {
  override readonly name = "Refusal";

  constructor(
    readonly code: RefusalCode,
    message: string,
    readonly retryAfterSeconds?: number,
  ) {
    super(message);
  }
}
