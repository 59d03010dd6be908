/** How a request can end early. */
export interface Endings {
  /** Its answer can no longer be sent. */
  gone: AbortSignal;
  /** The client may no longer want the call. */
  cancelled: AbortSignal;
  /** How long a call goes on after that, in case the request only broke and is sent again. */
  graceMs: number;
}

interface Line {
  last: Promise<unknown>;
  /** Those of its requests that are not `gone`. */
  listening: Set<Endings>;
  running?: AbortController;
}

/**
 * Identical requests take turns. By the time that the second has its turn, the first one's result has either been
 * delivered, and the second is meant anew, or has not, and the second takes it.
 */
export class Turns {
  private readonly lines = new Map<string, Line>();

  get isEmpty(): boolean {
    return this.lines.size === 0;
  }

  /** The signal that `work` gets aborts once no request in the line wants its result. */
  take<Result>(name: string, endings: Endings, work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    const line = this.lines.get(name) ?? { last: Promise.resolve(), listening: new Set() };
    this.lines.set(name, line);
    const { gone, cancelled, graceMs } = endings;
    line.listening.add(endings);
    const cancelIfUnwanted = () => [...line.listening].every((one) => one.gone.aborted) && line.running?.abort();
    const onCancel = () => setTimeout(cancelIfUnwanted, graceMs).unref();
    cancelled.addEventListener("abort", onCancel);

    const result = line.last.then(() => {
      gone.throwIfAborted();
      line.running = new AbortController();
      return work(line.running.signal);
    });
    const last = result
      .catch(() => {})
      .then(() => {
        cancelled.removeEventListener("abort", onCancel);
        line.listening.delete(endings);
        if (line.last === last) this.lines.delete(name);
      });
    line.last = last;
    return result;
  }
}
