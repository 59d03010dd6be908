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
