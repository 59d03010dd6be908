import { Steering, type SteerOptions } from "../conversation/steering.ts";
import type { RunEvent, RunResult } from "../journal/events.ts";

/** A run that has begun. It goes on whether or not anyone reads its events. */
export interface Run<Output = unknown> extends AsyncIterable<RunEvent> {
  /** Rejects only if the run could not start; once it has, any failure is a status. */
  readonly result: Promise<RunResult & { output?: Output }>;
  /**
   * Cuts the response, skips the calls that have not started, and gives the model these words. Calls that wait for
   * approval go on waiting. Resolves to true once the words are stored, and to false if the run ended or parked first.
   */
  steer(text: string, options?: SteerOptions): Promise<boolean>;
}

/** Starts `work`, and keeps its events until they are read. */
export function runHandle<Output = unknown>(
  work: (emit: (event: RunEvent) => void, steering: Steering) => Promise<RunResult>,
): Run<Output> {
  let unread: RunEvent[] = [];
  let over = false;
  let wake = () => {};
  const emit = (event: RunEvent) => {
    if (over) return;
    unread.push(event);
    wake();
  };
  const steering = new Steering();
  const result = work(emit, steering)
    .then((ended) => {
      emit({ type: "run.ended", ...ended });
      // The loop has checked the answer against the schema that the type comes from.
      return ended as RunResult & { output?: Output };
    })
    .finally(() => {
      over = true;
      steering.close();
      wake();
    });
  // Someone who only iterates gets the error there, and must not also get an unhandled rejection.
  result.catch(() => {});

  async function* read(): AsyncGenerator<RunEvent> {
    while (!over || unread.length > 0) {
      if (unread.length === 0) await new Promise<void>((resolve) => (wake = resolve));
      const batch = unread;
      unread = [];
      yield* batch;
    }
    await result;
  }
  const events = read();
  return { result, steer: (text, options) => steering.add(text, options), [Symbol.asyncIterator]: () => events };
}
