import type { Elicit } from "./elicitation.ts";
import type { Exit } from "./ending.ts";
import type { Environment } from "./environment.ts";
import type { JobControl, JobStart } from "./job.ts";
import type { JsonObject } from "./json.ts";
import type { ImagePart } from "./model.ts";
import type { Todo } from "./todos.ts";
import type { Blobs, ChangeSet, Protection } from "./workspace.ts";

/** From the least to the most. */
export const RISKS = ["read", "write", "network", "execute", "critical"] as const;
export type Risk = (typeof RISKS)[number];
export type Feedback = "predictable" | "informative";
export type Recovery = "repeat" | "reconcile" | "never";
export type Outcome = "ok" | "invalid" | "denied" | "failed" | "skipped" | "incomplete" | "unknown";

export interface OutputPolicy {
  maxChars: number;
  modelSummary: "full" | "head_tail" | "summary_only";
}

/** What a call will touch. Policy judges these, and paths that change are snapshotted. */
export type Effect =
  /** A built-in read that `mayBeOutside` the workspace resolves to an absolute path there, and policy asks about it. */
  | { kind: "read" | "write" | "delete"; path: string; protection?: Protection; mayBeOutside?: boolean }
  /** `host` may end in `:port`. */
  | { kind: "network"; host: string }
  /**
   * A `direct` command writes straight to the workspace, so its changes can be neither judged nor undone. An
   * `unconfined` one runs outside the sandbox. `reads` are paths that the sandbox would otherwise keep from it: hidden
   * files of the workspace, or absolute paths outside it.
   */
  | { kind: "command"; command: string; direct?: boolean; unconfined?: boolean; reads?: string[] };

/** Whom a run acts for. */
export interface Principal {
  tenant?: string;
  user?: string;
  roles?: string[];
  /** Who vouches for the user, such as a service's key. The audit trail names it. */
  via?: string;
}

export interface ToolContext<Context = unknown> {
  /** Aborts on timeout and on cancel. */
  signal: AbortSignal;
  /** The same for every attempt at one call, and different for every other call. */
  idempotencyKey: string;
  session: string;
  call: string;
  principal: Principal;
  /** Whatever the host passed to `run` or `session`. */
  context: Context;
  /** The runtime's environment. On a server it is the tenant's, and `process.env` is not. */
  env: Readonly<Environment>;
  /** The runtime's or the tenant's, with the run's own on top. They are masked in whatever the tool gives back. */
  secrets: Readonly<Record<string, string>>;
  /** The workspace's absolute path, if there is one. */
  workspace?: string;
  /** Shows the user how a long call is getting on. */
  progress(message: string, amount?: Amount): void;
  /** The signed URL on which another system reports on this call's job. Throws if the host has no public URL. */
  callbackUrl(): string;
  /** What policy says of a host or an address that `effects` could not declare, such as the one that a name leads to. */
  hostAccess?(host: string, port: number): "listed" | "unlisted" | "denied";
  /** Only for MCP tools: puts their server's question to the call's user. */
  elicit?: Elicit;
}

/** How far a call has come, in any unit. */
export interface Amount {
  progress: number;
  total?: number;
}

export interface ToolResult {
  /** Text, a value to be shown as JSON, or an async iterable of text or bytes, of which only both ends are kept. */
  output: unknown;
  images?: Omit<ImagePart, "type">[];
  /** One line for people, and all that the model reads under `summary_only`. */
  summary?: string;
  /** What really happened, where that is more than `effects` declared. */
  sideEffects?: Effect[];
  /** This success is news after all, so the model sees it before going on. */
  informative?: boolean;
  /** What a client of the MCP gateway gets in place of `output` and `images`, such as audio or a resource. */
  mcp?: { content: unknown[]; structuredContent?: unknown };
}

/** The model saw lines `from` to `to` (from 1, inclusive) of a file of `total` lines. */
export interface LineRange {
  from: number;
  to: number;
  total: number;
}

/** What a call lets the model know about a file. A `null` hash says that it is gone. */
export interface SeenFile {
  path: string;
  hash: string | null;
  extent: "all" | "part" | LineRange;
}

export interface FileKnowledge {
  /** The content that the model last saw or wrote. */
  hash: string;
  /** It has all of that content in this epoch. */
  whole: boolean;
  /** A formatter has rewritten the file, and the model has not read it since. These are the hashes before and after. */
  formatted?: { from: string; to: string };
}

/** What built-in tools may know about the session. */
export interface SessionView {
  knowledge(path: string): FileKnowledge | undefined;
  /** Content that an earlier call stored, if it is still there. */
  blob(hash: string): Promise<Uint8Array | undefined>;
  /** The whole output of an earlier call whose observation was shortened. */
  artifact(call: string): Promise<string | undefined>;
  /** Whether the model has been shown this text in the output of a recent call. */
  wasShown(text: string): boolean;
  /** Whether the gate allowed this call for exactly this resolved path. */
  wasAllowed?(path: string): boolean;
  /** Shows the user the last lines that a running command has printed. They are masked, and not stored. */
  showTail?(tail: string): void;
}

/** A result, with the facts that only built-in tools report. */
export interface Execution extends ToolResult, Exit {
  /** Counted only once the model has received the output in full. */
  saw?: SeenFile[];
  /** Contents to keep, so that a later conflict can show what changed. */
  blobs?: Blobs;
  /** What a command changed on its overlay. The gate judges, snapshots and commits it. */
  overlay?: ChangeSet;
  /** The values in a text output that came as whole fields, and so may be targets. */
  fields?: string[];
  /** The model's to-do list, from now on. */
  todos?: Todo[];
  /** The work goes on elsewhere, so the call has no outcome yet. */
  job?: JobStart;
}

/** What a file tool is going to do. The gate previews, snapshots and applies it. */
export interface Plan extends ChangeSet {
  result: Execution;
  /** Raises the call's risk above the tool's own. */
  risk?: Risk;
  /** Files whose content it takes from inside a folder that it names. */
  reads?: string[];
}

interface ToolBase<Input> {
  name: string;
  version: string;
  description: string;
  source: "local" | "mcp" | "openapi";
  schema: JsonObject;
  /** The `$schema` that it was written with, which models are not sent. */
  dialect?: string;
  /** Describes what `validate` gives, where that differs from what it takes. */
  parsedSchema?: JsonObject;
  /** Describes its structured result to clients of the MCP gateway. */
  outputSchema?: JsonObject;
  risk: Risk;
  feedback: Feedback;
  parallelSafe: boolean;
  outputPolicy: OutputPolicy;
  recovery: Recovery;
  timeoutMs: number;
  body: string[];
  /** The arguments that say whom or what it acts on, as dotted paths in which `*` is any key or index. */
  targets?: string[];
  /** Its output is the user's or the project's own instructions, and so is not marked as data. */
  instructs?: boolean;
  /**
   * The model is not told of it, since the run was not given it, policy would deny every call, or it has not passed
   * review. A call is denied.
   */
  leftOut?: "by-run" | "by-policy" | "by-review";
  /** Why this very version may not run now, such as its withdrawal. It is asked before each use of the tool's code. */
  whyWithheld?(): Promise<string | undefined>;
  /** Its arguments are only shown to people, so they may hold the placeholder of a masked value. */
  quotesPlaceholders?: boolean;
  /** Throws an `invalid` ToolError that names each wrong argument. `call` is given as a call passes the gate. */
  validate(args: JsonObject, call?: string): Input | Promise<Input>;
  /** What policy and approvers are shown, if the input holds more than the arguments. By default, the input. */
  judgedArguments?(args: JsonObject, call: string): JsonObject;
  effects(input: Input): Effect[];
  /** The risk of one call, if that can be above the tool's own. */
  riskOf?(input: Input, context: ToolContext): Promise<Risk>;
  /** True if this call must be approved, even where policy would allow it. */
  needsApproval?(input: Input, context: ToolContext): boolean | Promise<boolean>;
  /**
   * True if the result of this call will come with a `prediction`, so that the model need not wait for it. Where a tool
   * has this, it takes the place of `feedback`.
   */
  predicts?(input: Input): boolean;
  /**
   * Throws if the call must fail whatever its remaining arguments turn out to be. In `input`, only the arguments
   * that are `settled` mean anything.
   */
  precheck?(input: Input, settled: (argument: string) => boolean, session: SessionView): void | Promise<void>;
}

/** A tool that says which changes it wants, and so is exactly-once and undoable. `plan` changes nothing. */
export interface PlanningTool<Input = unknown> extends ToolBase<Input> {
  plan(input: Input, session: SessionView): Plan | Promise<Plan>;
}

export interface TaskInput {
  prompt: string;
  write?: boolean;
}

export interface ExecutingTool<Input = unknown> extends ToolBase<Input> {
  /** Its input is a `TaskInput`, and the run starts a sub-agent in place of `execute`. */
  delegates?: boolean;
  preview?(input: Input, context: ToolContext): string | Promise<string>;
  execute(input: Input, context: ToolContext, session: SessionView): Promise<Execution>;
  /** True if running it can change nothing but an overlay, so that an interrupted call may simply be run again. */
  isContained?(input: Input, context: ToolContext): boolean | Promise<boolean>;
  /** The call's result if it took effect, nothing if it did not. Throws if it cannot tell. */
  reconcile?(input: Input, context: ToolContext): Promise<Execution | undefined>;
  /** `output` is what the call returned, as far as the journal holds it. */
  undo?(input: Input, context: ToolContext, output: unknown): Promise<void>;
  /** Present if `execute` may start a job. */
  job?: JobControl;
  /** Its input names a call, whose job the gate cancels in place of `execute`. */
  cancelsJobs?: boolean;
}

/** A tool as the gate sees it, with every default filled in. */
export type Tool<Input = unknown> = PlanningTool<Input> | ExecutingTool<Input>;

/** The names that a model may be told of. */
export function namesOffered(tools: ReadonlyMap<string, Pick<Tool, "name" | "leftOut">>): string[] {
  return [...tools.values()].flatMap(({ name, leftOut }) => (leftOut ? [] : name));
}
