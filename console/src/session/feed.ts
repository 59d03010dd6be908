import type { StreamEvent } from "../../../src/client/index.ts";
import type { Call } from "./shapes.ts";

export type Glimpse = Pick<Call, "call" | "tool" | "target" | "outcome" | "exitCode" | "halts" | "summary">;
export type Live = Extract<StreamEvent, { type: "live" }>;

export interface FeedRound {
  prose: string;
  /** As events tell of them, which is ahead of the trace. */
  calls: Map<string, Glimpse>;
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
      case "call.received":
        round?.calls.set(event.call, { ...event, target: null, outcome: "unsettled" });
        break;
      case "call.settled":
        round?.calls.set(event.call, event);
        break;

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
