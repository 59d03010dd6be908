import type { Budget } from "../budget/budget.ts";
import type { GateContext, SessionContext } from "../executor/context.ts";
import type { Executor } from "../executor/executor.ts";
import type { Call } from "../journal/call.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { Flow } from "../journal/conversation-records.ts";
import type { RunEvent } from "../journal/events.ts";
import type { Journal } from "../journal/journal.ts";
import type { Content } from "../journal/records.ts";
import { isModelCall } from "../journal/rounds.ts";
import type { Limits } from "../limits.ts";
import type { Model, ProviderTool, ReasoningEffort, ToolSpec } from "../model.ts";
import type { ProjectChecks } from "../project-checks.ts";
import type { Channel, Scanner, TagCheck } from "../scanning.ts";
import type { Tool } from "../tool.ts";
import type { AnswerSchema } from "./answer.ts";
import type { Steering } from "./steering.ts";

/** A held session, as the model loop sees it: with the conversation, and the executor that runs its calls. */
export interface HeldSession extends SessionContext {
  journal: Journal;
  conversation: Conversation;
  executor: Executor;
  relatives?(): HeldSession[];
  emit(event: RunEvent): void;
  /** The context and secrets of an earlier run of this session, if the host has kept them. */
  givenToRun?(run: number): Pick<SessionContext, "forTools" | "secrets" | "runSecrets"> | undefined;
}

/** What the model is shown and can call. It may change between rounds, which starts a new epoch. */
export interface ToolPrompt {
  tools: ReadonlyMap<string, Tool>;
  system: string;
  /** The tools that are declared natively. */
  toolSpecs: ToolSpec[];
  /** Where the scanner lets tags run. */
  tags: Content<"epoch.started">["tags"];
  /** The tools that are taught as tags. */
  taught: string[];
  createScanner(channel: Channel, check?: TagCheck): Scanner;
}

/** All that it takes to read a reply and run its calls. */
export interface ReplyContext extends HeldSession, Omit<GateContext, keyof SessionContext>, ToolPrompt {
  /** Absent if the reply was written elsewhere and pasted in. */
  model?: Model;
  flow: Flow;
  limits: Limits;
  /** The mode that policy judges in, for the record. */
  mode: string;
  answerSchema?: AnswerSchema;
  steering?: Steering;
  /** The run may change nothing, and is to end with a plan. */
  plans?: boolean;
}

/** For a call that has outlasted its run. One that this run was started for has been given its own again already. */
export function withGivenTo<Run extends HeldSession>(run: Run, call: Call): Run {
  if (!isModelCall(call) || run.conversation.run?.followsUp?.includes(call.id)) return run;
  return { ...run, ...run.givenToRun?.(call.run) };
}

/** The same, with what it takes to ask a model for replies. */
export interface RunContext extends ReplyContext {
  model: Model;
  /** These take over in turn when the model is down. */
  fallbacks: Model[];
  reasoningEffort?: ReasoningEffort;
  /** Those that policy enables. A model is given the ones that its provider has. */
  providerTools: ProviderTool[];
  budget: Budget;
  /** The tools as they stand now, in the versions that the session has pinned. */
  refreshTools(): Promise<ToolPrompt>;
  folderInstructions?: FolderInstructions;
  checks?: ProjectChecks;
  /** Once it aborts, the stream is closed and whole calls still run. The run is then left open, as by a crash. */
  suspend?: AbortSignal;
  /** The model is asked again only once the run's jobs have ended, since no later run would tell it of them. */
  waitsForJobs?: boolean;
}

/** The instruction files of the folders at and above some resolved paths, each worded for the model. */
export type FolderInstructions = (wanted: {
  paths: string[];
  roomTokens: number;
  isKnown(file: string): boolean;
}) => { file: string; text: string }[];
