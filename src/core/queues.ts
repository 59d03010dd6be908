/** One queue for each name, in which work runs one at a time. A queue takes no memory while it is empty. */
export class Queues {
  private readonly last = new Map<string, Promise<unknown>>();

  /** Runs `work` after all that was queued under this name. */
  async inTurn<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    const result = (this.last.get(name) ?? Promise.resolve()).then(work, work);
    this.last.set(name, result);
    try {
      return await result;
    } finally {
      if (this.last.get(name) === result) this.last.delete(name);
    }
  }

  /** Waits for a turn, or until the signal aborts. Gives the function that lets the next in the queue go on. */
  join(name: string, signal: AbortSignal): Promise<() => void> {
    return new Promise((resolve) => {
      let leave = () => {};
      const left = new Promise<void>((done) => {
        leave = done;
      });
      const stopWaiting = () => {
        signal.removeEventListener("abort", stopWaiting);
        resolve(leave);
        return left;
      };
      signal.addEventListener("abort", stopWaiting);
      if (signal.aborted) stopWaiting();
      void this.inTurn(name, stopWaiting);
    });
  }
}
