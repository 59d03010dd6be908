import type { Clock } from "./clock.ts";
import type { RunEvent } from "./journal/events.ts";
import type { Journal } from "./journal/journal.ts";
import type { Flow, RecordShapes } from "./journal/records.ts";
import type { Limits } from "./limits.ts";
import type { Model, ProviderTool, ReasoningEffort, ToolSpec } from "./model.ts";
import type { Approver, Oversight, Policy } from "./policy.ts";
import type { Redactor } from "./redaction.ts";
import type { AnswerSchema } from "./run/answer.ts";
import type { Steering } from "./run/steering.ts";
import type { Channel, Scanner, TagCheck } from "./scanning.ts";
import type { Secrets } from "./secrets.ts";
import type { Budget } from "./spend/budget.ts";
import type { Lease, Store } from "./store.ts";
import type { Principal, Tool, ToolContext } from "./tool.ts";
import type { Workspace } from "./workspace.ts";

/** A session that this process holds: all that it takes to change, reconcile or undo its effects. */
export interface SessionContext {
  store: Store;
  lease: Lease;
  journal: Journal;
  /** A short name for the session that no other session has had, even under the same id. */
  identity: string;
  clock: Clock;
  tools: ReadonlyMap<string, Tool>;
  /** Absent if there is none, or if the session is held only to record an answer. */
  workspace?: Workspace;
  workspaceRoot: string | null;
  secrets: Secrets;
  redactor: Redactor;
  principal: Principal;
  hostContext: unknown;
  oversight?: Oversight;
  forTools?: Pick<ToolContext, "env" | "secrets">;
  /** The names of those secrets that came with the run. */
  runSecrets?: string[];
  signal: AbortSignal;
  emit(event: RunEvent): void;
}

/** What the model is shown and can call. It may change between rounds, which starts a new epoch. */
export interface Offer {
  tools: ReadonlyMap<string, Tool>;
  system: string;
  /** The tools that are declared natively. */
  toolSpecs: ToolSpec[];
  /** Where the scanner lets tags run. */
  tags: RecordShapes["epoch.started"]["content"]["tags"];
  /** The tools that are taught as tags. Absent only in the replay of a session that did not record them. */
  taught?: string[];
  createScanner(channel: Channel, check?: TagCheck): Scanner;
}

/** The instruction files of the folders at and above some resolved paths, each worded for the model. */
export type FolderInstructions = (wanted: {
  paths: string[];
  roomTokens: number;
  isKnown(file: string): boolean;
}) => { file: string; text: string }[];

export interface RunContext extends SessionContext, Offer {
  model: Model;
  /** These take over in turn when the model is down. */
  fallbacks: Model[];
  flow: Flow;
  reasoningEffort?: ReasoningEffort;
  /** Those that policy enables. A model is given the ones that its provider has. */
  providerTools: ProviderTool[];
  /** The offer as it stands now, in the versions that the session has pinned. */
  currentOffer(): Promise<Offer>;
  folderInstructions?: FolderInstructions;
  answerSchema?: AnswerSchema;
  limits: Limits;
  budget: Budget;
  /** The reply was written elsewhere, so there is no model to ask a second time. */
  singleRound: boolean;
  /** The workspace is a layer over the real one, and whatever cannot be staged on it does not run. */
  dryRun: boolean;
  policy: Policy;
  /** The mode that policy judges in, for the record. */
  mode: string;
  /** Absent when nobody can be asked now. */
  approver?: Approver;
  /** A question that nobody can answer now is stored for later, rather than refused. */
  parks: boolean;
  /** For replay: how many calls shared this one's commit, once they have all arrived. */
  chooseBatch?: (call: string) => number | Promise<number>;
  steering?: Steering;
  /** Once it aborts, the stream is closed and whole calls still run. The run is then left open, as by a crash. */
  suspend?: AbortSignal;
  /** Only a replay has this. It holds a call's outcome back until the place that it had among the records. */
  beforeSettling?(call: string): Promise<void>;
}
