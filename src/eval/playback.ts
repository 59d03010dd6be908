import { setImmediate as nextTurn, setTimeout as pause } from "node:timers/promises";
import type { RunEvent } from "../core/journal/events.ts";
import type { Model, ModelEvent } from "../core/model.ts";
import type { RecordedResponse, Script } from "./responses.ts";

export const PLAYBACK_MODEL = "recording/playback";

/** How long today's gate has to cut a call that was cut at its target then. The rest of it was never written. */
const TIME_TO_CUT_MS = 250;
const POLL_MS = 5;

/** A model that gives a session's responses again, whatever it is asked. Show it the run's events. */
export class Playback implements Model {
  readonly id = PLAYBACK_MODEL;
  readonly startsInReasoning: boolean;
  /** The runtime asked for a response that the recording does not have. */
  ranOut = false;
  private waiting: RecordedResponse[] = [];
  private settled = 0;

  constructor(private readonly script: Script) {
    this.startsInReasoning = script.startsInReasoning;
  }

  beginRun(index: number): void {
    this.waiting = [...(this.script.runs[index]?.responses ?? [])];
  }

  observe({ type }: RunEvent): void {
    if (type === "round.started") this.settled = 0;
    if (type === "call.settled") this.settled++;
  }

  /**
   * For the policy to wait on. A call that was slow to fail let those behind it arrive, and a later `redo` names them by
   * number, so they must arrive again. A response is given within one turn of the event loop.
   */
  readonly hasArrived = () => nextTurn(undefined);

  async *stream(_request: unknown, signal: AbortSignal): AsyncIterable<ModelEvent> {
    const response = this.waiting.shift();
    if (!response) {
      this.ranOut = true;
      const message = "Today's runtime asks for a further response, and the recording has no more.";
      yield { type: "failure", failure: { kind: "rejected", message } };
      return;
    }
    yield { type: "usage", usage: { inputTokens: 0, outputTokens: 0 } };
    yield* response.events;
    if (response.rejectedAfter !== undefined) {
      while (this.settled < response.rejectedAfter && !signal.aborted) await pause(POLL_MS);
      await pause(TIME_TO_CUT_MS, undefined, { signal }).catch(() => {});
    }
    yield { type: "stop", reason: response.stop, raw: "recorded" };
  }
}
