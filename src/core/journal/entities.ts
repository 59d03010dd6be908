import type { StoredParse } from "../gate/parsing.ts";
import type { JsonObject } from "../json.ts";
import type { UserPart } from "../model.ts";
import type { Price } from "../price.ts";
import type { Charge, Spending } from "../spend/spending.ts";
import type { Principal } from "../tool.ts";
import type { FileChange } from "../workspace.ts";
import type { Facts, RecordShapes, RunSetup, Said, Settlement } from "./records.ts";

/** A record's facts and content as one object. */
export type Both<Type extends "epoch.started" | "round.ended" | "run.ended" | "approval.requested"> = Facts<Type> &
  RecordShapes[Type]["content"];

export interface ApprovalState extends Both<"approval.requested"> {
  answers: (Facts<"approval.answered"> & { by: string; note?: string })[];
  /** Set if its last answer edited the arguments, so that it no longer describes the call: the edits that were new. */
  edited?: JsonObject;
}

export interface CallState extends Facts<"call.received"> {
  number: number;
  round: number;
  args: JsonObject;
  problem?: string;
  /** The provider's id, if this is a native call that history includes. */
  nativeId?: string;
  /** How much of the round's `said` reaches to the end of this call. */
  saidLength: number;
  /** The latest question about it. */
  approval?: ApprovalState;
  /** Set once it has outlasted its round by waiting for approval: whose call it is, and for which version of its tool. */
  pending?: {
    run: number;
    principal: Principal;
    version?: string;
    hasContext?: boolean;
    secrets?: string[];
    withdrawnByModel?: boolean;
  };
  /** Arguments that approvers have changed. */
  edits?: JsonObject;
  /** The arguments as they were judged, if its schema changed them. */
  parsed?: StoredParse;
  staged?: { changes: FileChange[]; result: RecordShapes["call.staged"]["content"] };
  decision?: Facts<"call.decided">;
  intent?: Facts<"call.started">;
  /** Whose run it started in, and what that run had been given. Only for a tool that executes. */
  startedIn?: Pick<RunState, "principal" | "hasContext" | "secrets">;
  /** Its place among the calls that have started. A pending call may start after calls with higher numbers. */
  startOrder?: number;
  settlement?: Settlement;
  /** This request with this result had not been seen in the run. */
  novel?: boolean;
  /** It left a longer draft for its target than any before it in the run. */
  grew?: boolean;
  /** The later call that holds a longer draft of this one's body. */
  extendedBy?: string;
  /** This call, and every other that redid or continued the same original. They share one list. */
  family?: CallState[];
  /** For an `unknown` call, what a person found had happened. */
  resolvedApplied?: boolean;
  /** The last round that was written without knowing that. */
  resolvedAfterRound?: number;
  undo?: "started" | "done";
  ownUndoRan?: boolean;
}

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
  said: Said[];
  calls: CallState[];
  cuts: Facts<"round.cut">[];
  nearMisses: string[];
  usedProviderTools?: boolean;
  /** One path from each folder in which a plan has been carried out. A successor looks there for temporary files. */
  plannedIn: Map<string, string>;
  /** Some call has a result that the model must see. */
  blocked?: boolean;
  /** A command exited with an error, so no further effect may start. */
  halted?: boolean;
  /** Someone spoke after it began, so the model must be asked again. */
  steered?: boolean;
  end?: Omit<Both<"round.ended">, "said">;
}

export interface RunState {
  number: number;
  principal: Principal;
  /** The names of its own secrets. */
  secrets?: string[];
  /** Who else has told it what to do. */
  steeredBy: Set<string>;
  dryRun: boolean;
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
  summaries: Charge[];
  /** A request for a summary that has yet to be charged. */
  summarising?: Facts<"summary.started">;
  spending: Spending;
  failuresInARow: Map<string, number>;
  fingerprints: Set<string>;
  longestDrafts: Map<string, number>;
  end?: Both<"run.ended">;
}

export interface UndoState extends Facts<"undo.started"> {
  applied?: boolean;
}

/** The cut that reaches furthest back, which is the one that explains the round. */
export function firstCut(round: RoundState): Facts<"round.cut"> | undefined {
  return round.cuts.reduce<Facts<"round.cut"> | undefined>((a, b) => (a && a.from <= b.from ? a : b), undefined);
}

/** True if the call's effect stands, or may. */
export function mayHaveApplied(call: CallState): boolean {
  if (call.undo === "done") return false;
  const outcome = call.settlement?.outcome;
  return outcome === "ok" || (outcome === "unknown" && call.resolvedApplied !== false);
}
