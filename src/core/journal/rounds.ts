import type { JsonObject } from "../json.ts";
import type { UserPart } from "../model.ts";
import type { Price } from "../price.ts";
import type { Principal } from "../tool.ts";
import type { Call } from "./call.ts";
import type { CheckLog } from "./check-log.ts";
import type { ResponsePart, RunSetup } from "./conversation-records.ts";
import type { Facts, RecordData } from "./records.ts";
import type { Charge, Spending } from "./spending.ts";

/** A call that our own model wrote: the executor's own object, with what only the conversation knows added to it. */
export interface ModelCall extends Call, Omit<Facts<"call.received">, "call"> {
  round: number;
  run: number;
  /** Why it is malformed. */
  problem?: string;
  /** The provider's id, if this is a native call that history includes. */
  nativeId?: string;
  /** How much of the round's `said` reaches to the end of this call. */
  saidLength: number;
  /** It has outlasted its round by waiting for approval, or by starting a job. */
  pending?: boolean;
  /** This request with this result had not been seen in the run. */
  novel?: boolean;
  /** It left a longer draft for its target than any before it in the run. */
  grew?: boolean;
  /** The later call that holds a longer draft of this one's body. */
  extendedBy?: string;
  /** This call, and every other that redid or continued the same original. They share one list. */
  family?: ModelCall[];
}

export function isModelCall(call: Call): call is ModelCall {
  return call.origin === "model";
}

/** One model request and its response. */
export interface RoundState {
  number: number;
  epoch: number;
  run: number;
  estimate: number;
  /** A hash of what was new in its request. */
  request: string;
  price?: Price;
  allowance?: number;
  /** Its user message: what Legato reported, then what the user wrote. */
  receipts: UserPart[];
  inputs: UserPart[];
  /** The response, exactly as it arrived. */
  said: ResponsePart[];
  calls: ModelCall[];
  cuts: Facts<"round.cut">[];
  nearMisses: string[];
  usedProviderTools?: boolean;
  /** Some call has a result that the model must see. */
  blocked?: boolean;
  /** A command exited with an error, so no further effect may start. */
  halted?: boolean;
  /** Someone spoke after it began, so the model must be asked again. */
  steered?: boolean;
  /** It ended with a final answer that did not match the run's schema. */
  hasWrongAnswer?: boolean;
  end?: Omit<RecordData<"round.ended">, "said">;
}

/** One input of the user's, and the rounds that answer it. */
export interface RunState {
  number: number;
  principal: Principal;
  /** The names of its own secrets. */
  secrets?: string[];
  dryRun: boolean;
  plans?: boolean;
  /** What its sub-agents have used. */
  tasks: Charge[];
  /** Its one reply was written elsewhere. */
  isPasted: boolean;
  followsUp?: string[];
  /** Of the core that started it, or last resumed it. */
  revision?: number;
  settings: JsonObject;
  rounds: RoundState[];
  /** Rounds before this index belong to an attempt that has already ended, and no longer count against it. */
  attemptStart: number;
  answerSchema?: JsonObject;
  answerForm?: RunSetup["answerForm"];
  hasContext?: boolean;
  wrongAnswers: number;
  checks: CheckLog;
  /** The hooks that have seen an ending of it, how often they have reopened it, and the refusal that it ends on. */
  hooks: { ran: Set<string>; reopenings: number; refusal?: string };
  summaries: Charge[];
  /** A request for a summary that has yet to be charged. */
  summarising?: Facts<"summary.started">;
  spending: Spending;
  failuresInARow: Map<string, number>;
  fingerprints: Set<string>;
  longestDrafts: Map<string, number>;
  end?: RecordData<"run.ended">;
}

/** The cut that reaches furthest back, which is the one that explains the round. */
export function firstCut(round: RoundState): Facts<"round.cut"> | undefined {
  return round.cuts.reduce<Facts<"round.cut"> | undefined>((a, b) => (a && a.from <= b.from ? a : b), undefined);
}

/** What the user has said in this run that a request has carried. */
export function saidIn(run: RunState | undefined): UserPart[] {
  return run?.rounds.flatMap((round) => round.inputs) ?? [];
}
