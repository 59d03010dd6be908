import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Transcript } from "../chat/messages.ts";
import type { Clock } from "../core/clock.ts";
import type { Compaction } from "../core/compaction/on-request.ts";
import type { Elicitor } from "../core/elicitation.ts";
import type { LegatoError } from "../core/errors.ts";
import type { Callbacks } from "../core/job.ts";
import type { Flow } from "../core/journal/conversation-records.ts";
import type { JsonObject } from "../core/json.ts";
import type { Limits } from "../core/limits.ts";
import type { Run } from "../core/loop/run-handle.ts";
import type { Model, ReasoningEffort } from "../core/model.ts";
import type { Approval, ApprovalDecision, Approver, Oversight } from "../core/policy.ts";
import type { Price } from "../core/price.ts";
import type { Secrets } from "../core/secrets.ts";
import type { SessionCallResult } from "../core/session/call-result.ts";
import type { ForkPoint } from "../core/session/fork.ts";
import type { Resolution } from "../core/session/resolve.ts";
import type { ReviewOptions, ReviewResult } from "../core/session/review.ts";
import type { RollbackOptions, RollbackResult } from "../core/session/rollback.ts";
import type { Share, Store } from "../core/store.ts";
import type { Amount, Principal } from "../core/tool.ts";
import type { Mode } from "../policy/modes.ts";
import type { CheckOptions } from "../settings/checks.ts";
import type { HookOptions } from "../settings/hooks.ts";
import type { PolicyOptions, SettingsLayer } from "../settings/index.ts";
import type { AnyToolDefinition, ToolSource } from "../tools/define-tool.ts";
import type { FilledPrompt, PromptInfo } from "../tools/prompts.ts";
import type { JsonSchema } from "../tools/schema.ts";
import type { Attachment } from "../workspace/attachments.ts";
import type { Disk } from "../workspace/disk.ts";
import type { Sandbox } from "../workspace/sandbox/index.ts";
import type { CallbackOptions } from "./callbacks.ts";
import type { ChatOptions, MessagesOptions } from "./chat.ts";
import type { Jobs } from "./jobs.ts";
import type { ArgsOf, ContextOf, NameOf, ResultOf } from "./tool-types.ts";

export interface RuntimeOptions extends RuntimeSetup {
  store?: Store;
}

/** The options but the store, which users see only as a handle. */
export interface RuntimeSetup<Tools = AnyToolDefinition | ToolSource> {
  /** `provider/model`, or a model from `createModel`. Without one the runtime takes only calls from `session`. */
  model?: string | Model;
  /** These take over in turn, for the rest of a run, when the model is down. */
  fallback?: (string | Model)[];
  reasoningEffort?: ReasoningEffort;
  /** The start of the system prompt. With a workspace it replaces the short coding prompt. */
  instructions?: string;
  /** The folder that the file and shell tools work in. Without one there are no such tools. */
  workspace?: string;
  /** Several versions of one tool may be given: a session keeps to the one that it began with. */
  tools?: Tools[];
  /** Reads the user's and the project's `AGENTS.md` and skills. */
  guidance?: boolean;
  /** Gives the model a `todo` tool, with which it keeps a list that outlasts compaction. */
  todos?: boolean;
  /** Gives the model a `task` tool, which runs a sub-agent in a fresh context. */
  subagents?: boolean | SubagentOptions;
  /** Commands that are run on the model's changes. A failure goes back to the model, and a pass costs no request. */
  checks?: CheckOptions[];
  /** Commands that rewrite the files which the model has changed. They run before the checks. */
  formatters?: CheckOptions[];
  /** These run before a call, after it, or at the end of a run. They can refuse, add a note or notify. */
  hooks?: HookOptions[];
  policy?: PolicyOptions;
  /** Answers whatever policy asks about. Without it, such calls are refused. */
  onApproval?: Approver;
  /** Puts an MCP server's form or link to the call's user. Without it, the server's question is declined. */
  onElicitation?: Elicitor;
  /** Given to every tool as `secrets`. They are masked, like the variables of `env` that are named as keys, tokens or passwords. */
  secrets?: Record<string, string>;
  /** Lets tools give other systems a signed URL on which to report that a job has ended. */
  callbacks?: CallbackOptions;
  /** Default `inline`, or `native` for a model that would lose tags, which then replaces `inline` too. */
  flow?: Flow;
  /** Lets tags in the model's reasoning run. */
  reasoningCalls?: boolean;
  limits?: Partial<Limits>;
  /** By `provider/model`. These come before Legato's own table. */
  prices?: Record<string, Price>;
  /** Where keys and `LEGATO_HOME` are read, and what commands inherit. Default `process.env`. */
  env?: Record<string, string | undefined>;
}

export interface SubagentOptions {
  /** How many levels of sub-agents there may be. Default 2. */
  maxDepth?: number;
  /** How many sub-agents one run, or one sub-agent, may start. Default 10. */
  maxCount?: number;
}

export interface ForkOptions extends ForkPoint {
  /** The new session's id. By default a random one. */
  as?: string;
}

export interface SessionOptions<Context = unknown> {
  principal?: Principal;
  /** Passed to tools as it is, and never stored. */
  context?: Context;
  /** Passed to tools for this run alone, masked, and never stored. A resume needs them again. */
  secrets?: Record<string, string>;
  abortSignal?: AbortSignal;
}

/** For calls from outside the model loop. */
export interface CallerOptions<Context = unknown> extends SessionOptions<Context> {
  /** What the user has said to the calling agent. A target that it gives needs no approval. It is never stored. */
  userText?: string | string[];
}

export interface ResumeOptions<Output = unknown, Context = unknown> extends SessionOptions<Context> {
  /** A schema for the final answer, which is then the result's `output`. A resume remembers it as JSON Schema. */
  output?: StandardSchemaV1<unknown, Output> | JsonSchema;
  /**
   * All the tools of this run: names and globs of the runtime's, such as `"*"`, and definitions of its own. A resume
   * remembers the names, and needs the definitions again.
   */
  tools?: (string | AnyToolDefinition)[];
}

export interface RunOptions<Output = unknown, Context = unknown> extends ResumeOptions<Output, Context> {
  /** The session to continue, or to start under this id. By default a new one. */
  session?: string;
  attachments?: Attachment[];
  /** Follows the runtime's `instructions` in the system prompt, for this run. */
  instructions?: string;
  /** Stage every change instead of making it. `review` then applies some or all of them. */
  dryRun?: boolean;
  /** The run is read-only, and the model is told to end with a plan. A later run in the session can carry that out. */
  plan?: boolean;
}

/** What the terminal and an editor change from one run to the next, without a new runtime and so without losing its jobs. */
export interface RunOverrides {
  /** Commands reach listed hosts only if the runtime's own mode is not `read-only`. */
  mode?: Mode;
  reasoningEffort?: ReasoningEffort;
}

export interface CallOptions {
  /** Names the call within its session, such as by a provider's id for it. The same key always gives the same call. */
  key?: string;
  /** The id of the call on whose behalf this one is made. */
  parent?: string;
  /** Who makes it, for the record. Default `agent`. */
  origin?: "agent" | "hook";
  /** Your agent's name, for `legato show` and the console. */
  agent?: string;
  /** Told whenever the tool reports how it is getting on. */
  onProgress?(progress: { call: string; message: string } & Partial<Amount>): void;
  abortSignal?: AbortSignal;
}

/** A session whose calls come from your own code or agent. */
export interface Session<Tools = unknown> {
  readonly id: string;
  /** Checks, runs and records one call. Calls may be made side by side, and their effects keep the order of submission. */
  call<Name extends NameOf<Tools>>(
    tool: Name,
    args: ArgsOf<Tools, Name>,
    options?: CallOptions,
  ): Promise<SessionCallResult<ResultOf<Tools, Name>>>;
}

/** `Tools` is the union of its tools' definitions, from which arguments, results and `context` get their types. */
export interface Runtime<Tools = unknown> {
  /** Opens the session with this id, or starts one, at its first call. It needs no model. */
  session(id: string, options?: CallerOptions<ContextOf<Tools>>): Session<Tools>;
  run<Output = unknown>(prompt: string, options?: RunOptions<Output, ContextOf<Tools>>): Run<Output>;
  /** Carries the session's last run on, after a crash, a cancel or any other stop. */
  resume<Output = unknown>(session: string, options?: ResumeOptions<Output, ContextOf<Tools>>): Run<Output>;
  rollback(
    session: string,
    options?: RollbackOptions & SessionOptions<ContextOf<Tools>> & Pick<RunOptions, "tools">,
  ): Promise<RollbackResult>;
  /** Starts a new session from a point of this one, by default its end. Neither this session nor any file changes. */
  fork(session: string, options?: ForkOptions & Pick<SessionOptions, "principal">): Promise<{ session: string }>;
  /** Has the model summarise the session's history now, between runs. Gives nothing if there is too little. */
  compact(session: string, options?: SessionOptions): Promise<Compaction | undefined>;
  /** Applies what dry runs staged, or only some of it. */
  review(session: string, options?: ReviewOptions & SessionOptions): Promise<ReviewResult>;
  /** Records what became of a call whose outcome was `unknown`. */
  resolve(session: string, call: string, resolution: Resolution & SessionOptions): Promise<void>;
  /** Answers any request of `useChat` or an AG-UI client, for the user who has signed in. */
  chat(request: Request, options: ChatOptions<ContextOf<Tools>>): Promise<Response>;
  /** The session's latest runs as messages, with only what its end user may see. */
  messages(session: string, options?: MessagesOptions): Promise<Transcript>;
  approvals: Approvals;
  prompts: Prompts;
  jobs: Jobs<ContextOf<Tools>>;
  /** Lets another user read the session or, with `write`, work in it. Gives all of its shares. */
  share(
    session: string,
    user: string,
    options?: Partial<Pick<Share, "access">> & Pick<SessionOptions, "principal">,
  ): Promise<Share[]>;
  unshare(session: string, user: string, options?: Pick<SessionOptions, "principal">): Promise<Share[]>;
  /** Stops the session's background jobs, and removes its temporary folder. The session can still be continued. */
  endSession(session: string, options?: Pick<SessionOptions, "principal">): Promise<void>;
  /** Stops background jobs and tool sources, and closes the store unless it was given. */
  close(): Promise<void>;
}

type AnswerOptions = Omit<ApprovalDecision, "decision" | "withdrawn"> & Pick<SessionOptions, "principal">;

interface ListOptions extends Pick<SessionOptions, "principal"> {
  /** Told of each waiting session that is too damaged to read. The list goes on without it. */
  onUnreadable?(session: string, error: LegatoError): void;
}

/** Stored questions and standing grants. An answer takes effect when the session is resumed. */
export interface Approvals {
  list(options?: ListOptions): Promise<Approval[]>;
  approve(session: string, call: string, options?: AnswerOptions): Promise<Approval>;
  deny(session: string, call: string, options?: Omit<AnswerOptions, "scope" | "prefix" | "args">): Promise<Approval>;
  /** Takes back a call that its requester no longer wants. */
  withdraw(
    session: string,
    call: string,
    options?: Omit<AnswerOptions, "scope" | "prefix" | "args">,
  ): Promise<Approval>;
  grants(options?: Pick<SessionOptions, "principal">): Promise<GrantSummary[]>;
  /** It holds at once, also for the next call of a run that is going. */
  revoke(id: string, options?: Pick<SessionOptions, "principal">): Promise<void>;
}

/** The prompts that MCP servers offer. */
export interface Prompts {
  list(options?: Pick<SessionOptions, "abortSignal">): Promise<PromptInfo[]>;
  /** Gives the `prompt` and `attachments` to pass to `run`. */
  get(
    name: string,
    args?: Record<string, string>,
    options?: Pick<SessionOptions, "abortSignal">,
  ): Promise<FilledPrompt>;
}

/** A yes for one session, or for always: that holds for one user in one workspace. */
export interface GrantSummary {
  id: string;
  tool: string;
  rule: string;
  scope: string;
  /** The only session in which it holds. `null` if it is for always. */
  session: string | null;
  user: string | null;
  workspace: string | null;
  by: string;
  grantedAt: number;
}

/** What the command line and the simulator set, and the library's users do not. */
export interface Internals {
  clock?: Clock;
  disk?: Disk;
  sandbox?: Sandbox;
  /** A server's stops, and its say on who approves. */
  oversight?: Omit<Oversight, "policy">;
  suspend?: AbortSignal;
  /** What a server has kept for a run of the session that it drives, whose calls may still wait. */
  givenToRun?(run: number): Pick<SessionOptions, "context" | "secrets"> | undefined;
  /** A server's, in place of the option. */
  callbacks?: Callbacks;
  /** No later run would tell the model how a job ended, so a run waits for its jobs. */
  waitsForJobs?: boolean;
  /** A command that cannot be confined is denied, unless settings chose that. No approver can allow it. */
  mustConfine?: boolean;
  /** Principals are held to their own sessions. The server checks for itself, and the command line owns the store. */
  checksAccess?: boolean;
  /** Two tools of one name stop a run, where otherwise the later is left out. */
  refusesClashes?: boolean;
  /** The workspace lies beside other people's, so no guidance is read from outside it. */
  standsAlone?: boolean;
  /** Shared by a runtime and its dry runs. */
  secrets?: Secrets;
  /** Other people's, which are masked too. */
  outerSecrets?: Secrets;
  /** Settings files that the host has found, above the options' own. */
  layers?: SettingsLayer[];
  /** Outside calls are judged and recorded, and none is refused or asked about. */
  observes?: boolean;
  /** How long a session stays held after its last outside call. */
  lingerMs?: number;
  /** Stored with each run, for a later resume to read. */
  settings?: JsonObject;
}
