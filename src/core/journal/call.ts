import type { JsonObject } from "../json.ts";
import { isGitRecord } from "../paths.ts";
import type { Principal } from "../tool.ts";
import type { FileChange } from "../workspace.ts";
import type { Maker, Origin, StoredParse } from "./call-records.ts";
import type { Content, Facts, RecordData, Settlement } from "./records.ts";

/** On whose behalf calls are made. The calls of one run share it. */
export interface Caller {
  principal: Principal;
  /** Who else has told the run what to do. */
  steeredBy: Set<string>;
  /** Neither a context nor secrets are stored, so whoever takes the call up later must give them again. */
  hasContext?: boolean;
  secrets?: string[];
}

export interface ToolVersion {
  name: string;
  version: string;
}

/** All that the journal says of one call, whoever made it. */
export interface Call extends Maker {
  /** `c1`, `c2` and so on. */
  id: string;
  number: number;
  /** As they were written. `requestOf` gives what they stand for. */
  tool: string;
  args: JsonObject;
  origin: Origin;
  parent?: string;
  /** The id of the project's check or formatter that it runs. */
  check?: string;
  /** The caller's own name for it. */
  key?: string;
  caller: Caller;
  /** For an MCP client's call: those that had ended by then, with their results unsent. */
  madeAfter?: string[];
  /** The versions of the tools that it was written for. */
  versions: readonly ToolVersion[];
  /** The latest question about it. */
  approval?: ApprovalState;
  /** Arguments that approvers have changed. */
  edits?: JsonObject;
  /** The arguments as they were judged, if its schema changed them. */
  parsed?: StoredParse;
  decision?: Facts<"call.decided">;
  intent?: Facts<"call.started">;
  /** Its place among the calls that have started. One that waited for approval may start after later ones. */
  startOrder?: number;
  /** For a command that has run on an overlay: its changes, which have yet to be judged, and its output. */
  overlay?: Facts<"call.staged"> & { result: Content<"call.staged"> };
  hooks?: RecordData<"hook.ran">[];
  /** How many questions its MCP server has asked, and the one that has no answer yet. */
  elicited?: number;
  elicitation?: RecordData<"elicitation.requested">;
  /** The job that it started. That is open for as long as the call has no settlement. */
  job?: RecordData<"job.started"> & { startedAt: number };
  settlement?: Settlement;
  /** For an `unknown` call, what a person found had happened, and how many calls the session had made by then. */
  resolvedApplied?: boolean;
  resolvedAfterCall?: number;
  undo?: "started" | "done";
  ownUndoRan?: boolean;
}

export interface ApprovalState extends RecordData<"approval.requested"> {
  answers: (Facts<"approval.answered"> & { by: string; note?: string; prefix?: string })[];
  /** Set if its last answer edited the arguments, so that it no longer describes the call: the edits that were new. */
  edited?: JsonObject;
}

export interface UndoState extends Facts<"undo.started"> {
  applied?: boolean;
}

/** Why a call is not undone. Only `irreversible` is final. An `unknown` one is not tried until a person resolves it. */
export interface Problem {
  outcome: "irreversible" | "failed" | "refused" | "unknown";
  reason: string;
}

export type CallStatus = "received" | "awaiting-approval" | "running" | "settled";

/** Each status is durable. A call is `awaiting-approval` until the gate has acted on the answer. */
export function callStatusOf({ settlement, approval, decision, intent }: Call): CallStatus {
  if (settlement) return "settled";
  if (approval && decision?.subject !== approval.subject) return "awaiting-approval";
  return intent ? "running" : "received";
}

/** Its agent has been told to go ahead, and has yet to report back. */
export function isWithHost({ hosted, intent, settlement }: Call): boolean {
  return Boolean(hosted && intent && !settlement);
}

export function hasOpenJob({ job, settlement }: Partial<Pick<Call, "job" | "settlement">>): boolean {
  return job !== undefined && !settlement;
}

export function isUnresolved({ settlement, resolvedApplied }: Call): boolean {
  return settlement?.outcome === "unknown" && resolvedApplied === undefined;
}

/** True for the model's calls, and for the checks that the loop makes of their changes. */
export function belongsToRun({ origin, check }: Call): boolean {
  return origin === "model" || check !== undefined;
}

/** True if the call's effect stands, or may. */
export function mayHaveApplied(call: Call): boolean {
  if (call.undo === "done") return false;
  const outcome = call.settlement?.outcome;
  return outcome === "ok" || (outcome === "unknown" && call.resolvedApplied !== false);
}

/** A file tool that failed has put its changes back by itself. Any other tool's were observed, whatever its outcome. */
export function changesMadeBy({
  intent,
  settlement,
  resolvedApplied,
}: Pick<Call, "intent" | "resolvedApplied"> & { settlement?: Facts<"call.settled"> }): FileChange[] {
  if (settlement?.unattributed && !resolvedApplied) return [];
  if (!intent?.plan) return settlement?.changes ?? [];
  if (intent.plan.onLayer && settlement?.outcome !== "ok") return [];
  const mayHaveLanded = !settlement || (settlement.outcome === "unknown" && resolvedApplied !== false);
  // Git's own records are left out: a commit may have been built on or pushed since, so it is for git to undo.
  return mayHaveLanded || settlement.outcome === "ok"
    ? intent.plan.changes.filter(({ path }) => !isGitRecord(path))
    : [];
}

/** What a tool returned, given the stored text of its output. */
export function parseOutput(text: string, isJson: boolean | undefined): unknown {
  if (!isJson) return text;
  try {
    return text === "" ? undefined : JSON.parse(text);
  } catch {
    // Masking or the limit on size has broken the JSON, and the text is all there is.
    return text;
  }
}
