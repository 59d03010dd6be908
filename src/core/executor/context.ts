import type { Clock } from "../clock.ts";
import type { Elicitor } from "../elicitation.ts";
import type { Hook } from "../hook.ts";
import type { Callbacks } from "../job.ts";
import type { Call, Problem, UndoState } from "../journal/call.ts";
import type { CallLog } from "../journal/call-log.ts";
import type { RunEvent } from "../journal/events.ts";
import type { Journal } from "../journal/journal.ts";
import type { SourceLog } from "../journal/sources.ts";
import type { Approver, Oversight, Policy } from "../policy.ts";
import type { Redactor } from "../redaction.ts";
import type { Secrets } from "../secrets.ts";
import type { Lease, Store } from "../store.ts";
import type { FileKnowledge, Principal, TaskInput, Tool, ToolContext } from "../tool.ts";
import type { Workspace } from "../workspace.ts";
import type { Quota } from "./quotas.ts";
import type { CallRequest } from "./request.ts";
import type { CallResult } from "./result.ts";

/** A session that this process holds: all that it takes to change, recover or undo its effects. */
export interface SessionContext {
  store: Store;
  lease: Lease;
  journal: Pick<Journal, "record" | "commit">;
  calls: CallLog;
  sources: SourceLog;
  /** A short name for the session that no other session has had, even under the same id. */
  identity: string;
  clock: Clock;
  tools: ReadonlyMap<string, Tool>;
  /** What a call asks for. A client may write one as a reference to another. Throws if its tool is not among `tools`. */
  requestOf(call: Call, tools: ReadonlyMap<string, Tool>): CallRequest;
  /** What the maker of a call has seen of a file. */
  knowledgeOf(call: Pick<Call, "origin">, path: string): FileKnowledge | undefined;
  /** Absent if there is none, or if the session is held only to record an answer. */
  workspace?: Workspace;
  workspaceRoot: string | null;
  secrets: Secrets;
  redactor: Redactor;
  principal: Principal;
  /** The host's own `context`, `env` and `secrets`, as tools get them. */
  forTools: Pick<ToolContext, "context" | "env" | "secrets">;
  /** The names of those secrets that came with this run or call. */
  runSecrets: string[];
  oversight?: Oversight;
  tasks?: Tasks;
  callbacks?: Callbacks;
  /** Puts an MCP server's question to the user. Absent when nobody can be asked. */
  elicitor?: Elicitor;
  /** In a tree of sub-agents: the other sessions whose calls are not yet counted in a parent's. */
  relatives?(): SessionContext[];
  signal: AbortSignal;
  emit(event: Extract<RunEvent, { type: "call.running" | "call.output" | "notice" }>): void;
}

/** The same, with what it takes to let a new call through. */
export interface GateContext extends SessionContext {
  policy: Policy;
  quotas: readonly Quota[];
  hooks?: readonly Hook[];
  /** Words that the journal does not hold as such: the host's instructions, and what an outside agent's user said. */
  given?: { instructions?: string[]; userText?: string[] };
  /** For a sub-agent: the task that runs it. */
  parent?: { context: GateContext; call: Call };
  /** Absent when nobody can be asked now. */
  approver?: Approver;
  /** A question that nobody can answer now is stored for later, rather than refused. */
  parks: boolean;
  /** Verdicts are recorded, and none is enforced. */
  observes?: boolean;
  /** The agent that runs a call can put a question to its own user. */
  delegates?: boolean;
  /** The workspace is a layer over the real one, and whatever cannot be staged on it does not run. */
  dryRun: boolean;
  /** Runs a sub-agent until it ends or must wait for approval. */
  runTask?(call: Call, input: TaskInput, isResumed: boolean): Promise<CallResult>;
}

/** What recovery and rollback need of sub-agents, which takes the model loop's knowledge but no model. */
export interface Tasks {
  /** Closes a sub-agent that will not go on, and gives its task's outcome. */
  end(session: SessionContext, call: Call): Promise<CallResult>;
  /** Passes a person's finding on to the sub-agent's calls that left its task `unknown`. */
  resolve(session: SessionContext, call: Call, applied: boolean): Promise<void>;
  undo(session: SessionContext, request: NonNullable<UndoState["request"]>, call: Call): Promise<Problem | undefined>;
}
