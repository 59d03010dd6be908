export interface Clock {
  /** Milliseconds since 1970. */
  now(): number;
  /** Calls `action` after the delay; the returned function calls it off. */
  after(delayMs: number, action: () => void): () => void;
  /** Resolves once the process's other work has had a turn. A clock that has no other work leaves it out. */
  nextTurn?(): Promise<void>;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after(delayMs, action) {
    const timer = setTimeout(action, delayMs);
    return () => clearTimeout(timer);
  },
  nextTurn: () => new Promise((resolve) => setImmediate(resolve)),
};

/** Resolves after the delay, or as soon as the signal aborts. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = () => {
      callOff();
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const callOff = clock.after(delayMs, wake);
    signal?.addEventListener("abort", wake);
  });
}
