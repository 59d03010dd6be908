import { type Clock, sleep } from "./clock.ts";
import { LegatoError } from "./errors.ts";

const BUSY_WAITS_MS = [10, 20, 50, 100, 200, 500, 1000, 1000];

export function isBusy(error: unknown): boolean {
  return error instanceof LegatoError && error.code === "session-busy";
}

/** Tries again for a few seconds while someone else holds the session, which is usually only for a moment. */
export async function whenFree<Result>(clock: Clock, hold: () => Promise<Result>): Promise<Result> {
  for (const waitMs of BUSY_WAITS_MS) {
    try {
      return await hold();
    } catch (error) {
      if (!isBusy(error)) throw error;
      await sleep(clock, waitMs);
    }
  }
  return hold();
}

/**
 * For a caller that can wait longer than `whenFree` does: repeats an attempt that waits in that way, until `isTimeUp`.
 * The session's being busy is then thrown.
 */
export async function untilFree<Result>(attempt: () => Promise<Result>, isTimeUp: () => boolean): Promise<Result> {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!isBusy(error) || isTimeUp()) throw error;
    }
  }
}
