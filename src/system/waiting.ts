/** Waits until the work settles, the time is up or the signal aborts. True in the first case. */
export function settlesWithin(work: Promise<unknown>, ms: number, signal?: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    const end = (settled: boolean) => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", giveUp);
      resolve(settled);
    };
    const [finish, giveUp] = [() => end(true), () => end(false)];
    const timer = setTimeout(giveUp, Math.max(0, ms));
    signal?.addEventListener("abort", giveUp);
    if (signal?.aborted) giveUp();
    work.then(finish, finish);
  });
}

/** Nothing if the signal comes first. The work is not stopped, only left behind. */
export function unlessAborted<Value>(work: Promise<Value>, signal: AbortSignal): Promise<Value | undefined> {
  return new Promise((settle, fail) => {
    const giveUp = () => settle(undefined);
    if (signal.aborted) giveUp();
    signal.addEventListener("abort", giveUp);
    work.then(settle, fail).finally(() => signal.removeEventListener("abort", giveUp));
  });
}

/**
 * `AbortSignal.timeout` for use in `AbortSignal.any`. Node 20 holds such a signal only weakly, so after a garbage
 * collection it would never abort. It does not keep the process alive.
 */
export function timeoutSignal(ms: number): AbortSignal {
  const signal = AbortSignal.timeout(ms);
  // A signal that has a listener is kept.
  signal.addEventListener("abort", () => {});
  return signal;
}
