import type { StreamEvent } from "../../../src/client/index.ts";
import type { Call } from "./shapes.ts";

export type CallSummary = Pick<
  Call,
  "call" | "tool" | "target" | "outcome" | "exitCode" | "halts" | "prediction" | "summary"
>;
export type Live = Extract<StreamEvent, { type: "live" }>;

export interface FeedRound {
  prose: string;
  /** From events, which run ahead of the trace. */
  calls: Map<string, CallSummary>;
}

/** What a session's events add to its trace: the model's words, and what has happened since the trace was read. */
export class Feed {
  live?: Live;
  /** For each run, its rounds from the first. */
  readonly runs = new Map<number, FeedRound[]>();
  private rounds: FeedRound[] = [];

  take(event: StreamEvent): void {
    const round = this.rounds.at(-1);
    switch (event.type) {
      case "run.started":
        this.rounds = this.runs.get(event.run) ?? [];
        this.runs.set(event.run, this.rounds);
        break;
      case "round.started":
        this.rounds.push({ prose: "", calls: new Map() });
        this.live = undefined;
        break;
      case "text":
        if (round) round.prose += event.text;
        break;
      // Arguments and outputs are not kept: the page fetches those of a call when it is opened.
      case "call.received": {
        const { call, tool, origin } = event;
        if (origin === "model") round?.calls.set(call, { call, tool, target: null, outcome: "unsettled" });
        break;
      }
      case "call.settled": {
        const { call, tool, target, outcome, exitCode, halts, prediction, summary } = event;
        if (round?.calls.has(call))
          round.calls.set(call, { call, tool, target, outcome, exitCode, halts, prediction, summary });
        break;
      }
      case "live":
        this.live = event;
        break;
      case "run.parked":
      case "run.ended":
        this.live = undefined;
        break;
    }
  }
}
