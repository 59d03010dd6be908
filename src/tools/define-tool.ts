import type { StandardSchemaV1 } from "@standard-schema/spec";
import { propertiesOf } from "../core/arguments.ts";
import { messageOf, ToolError } from "../core/errors.ts";
import { asText, DEFAULT_OUTPUT_POLICY } from "../core/executor/output.ts";
import { parseOutput } from "../core/journal/call.ts";
import type { JsonObject } from "../core/json.ts";
import { targetProblem } from "../core/targets.ts";
import type {
  Effect,
  ExecutingTool,
  Execution,
  Feedback,
  OutputPolicy,
  Recovery,
  Risk,
  ToolContext,
  ToolResult,
} from "../core/tool.ts";
import { callWords } from "../core/wording/calls.ts";
import { checkDefinition, unusable } from "./check-definition.ts";
import { checkedEffects } from "./declared-effects.ts";
import { type JobDefinition, jobStartIn, toJobControl } from "./define-job.ts";
import type { SourcePrompt } from "./prompts.ts";
import { resultOf } from "./results.ts";
import { compileSchema, type JsonSchema, type SchemaChecker } from "./schema.ts";

/** The JSON form of what a tool returns: a ToolResult's `output`, or else the value itself. A stream becomes text. */
export type OutputOf<Returned> = [HandleOf<Returned>] extends [never]
  ? JsonForm<Unwrapped<Awaited<Returned>>>
  : unknown;
type HandleOf<Returned> = JsonForm<Extract<Awaited<Returned>, { job: unknown }>["job"]>;
type Unwrapped<Value> = Value extends { output: infer Output }
  ? keyof Value extends keyof ToolResult
    ? Output
    : Value
  : Value;
type JsonForm<Value> = Value extends { toJSON(): infer Form }
  ? Form
  : Value extends bigint | AsyncIterable<unknown>
    ? string
    : Value extends object
      ? { [Key in keyof Value]: JsonForm<Value[Key]> }
      : Value;

/** `Args` are the arguments as a caller writes them, and `Input` what the schema makes of them. */
export interface ToolDefinition<
  Input = Record<string, unknown>,
  Returned = unknown,
  Context = unknown,
  Args = unknown,
  Name extends string = string,
> {
  name: Name;
  /** Default "1". Change it when old calls should no longer be finished or undone by this code. */
  version?: string;
  description: string;
  inputSchema: StandardSchemaV1<Args, Input> | (JsonSchema & { "~standard"?: undefined });
  /** What the tool needs of the host's `context`. That is checked before the tool runs, and passed on as it is. */
  contextSchema?: StandardSchemaV1<Context, unknown>;
  /** A JSON Schema for the value that it returns, which the MCP gateway shows its clients. It is not checked. */
  outputSchema?: JsonSchema;
  /** Default `critical`. */
  risk?: Risk;
  /** Default `informative`. A `predictable` tool runs mid-stream, and its success costs no request. */
  feedback?: Feedback;
  /** Lets adjacent calls overlap, if the risk is `read`. */
  parallelSafe?: boolean;
  source?: "local" | "mcp" | "openapi";
  outputPolicy?: Partial<OutputPolicy>;
  /** What is safe after a crash or a transient error. Default `reconcile` if that function is given, else `never`. */
  recovery?: Recovery;
  /** Default one minute. */
  timeoutMs?: number;
  /** Arguments that travel as raw text inside the tag. */
  body?: NoInfer<keyof Input & string>[];
  /**
   * The arguments that say whom or what it acts on, such as `to` or `flights.*.number`. A call asks for approval if
   * such a value stood only in free text that a tool returned, or nowhere.
   */
  targets?: readonly string[];
  effects?(input: Input): Effect[];
  /** True makes the call ask for approval, even where a rule or the mode would allow it. */
  needsApproval?(input: Input, context: ToolContext<Context>): boolean | Promise<boolean>;
  /** Returns a ToolResult, or any other value, which is then taken as its `output`. */
  execute(input: Input, context: ToolContext<Context>): Returned;
  /**
   * Says whether a result tells the model something new. The tool then runs mid-stream, unless its risk is `critical`.
   * After news, nothing that the model wrote behind the call runs or is shown.
   */
  isNews?(input: Input, output: OutputOf<NoInfer<Returned>>): boolean;
  /** What an approver is shown. */
  preview?(input: Input, context: ToolContext<Context>): string | Promise<string>;
  /** Did the call happen? Return its result (or `true`) if so, and `false` or nothing if not. Throw if unsure. */
  reconcile?(input: Input, context: ToolContext<Context>): unknown;
  /** `output` is what the call returned, in its JSON form. */
  undo?(input: Input, context: ToolContext<Context>, output: OutputOf<NoInfer<Returned>>): unknown;
  /** Lets `execute` and `reconcile` return `{ job: handle, message? }` for work that ends later, and says how to follow it. */
  job?: JobDefinition<HandleOf<NoInfer<Returned>>, Context>;
}

/** A definition whose input type no longer matters, so that different tools fit in one list. */
export interface AnyToolDefinition
  extends Omit<ToolDefinition<never>, "inputSchema" | "body" | "undo" | "isNews" | "job"> {
  job?: JobDefinition<never>;
  /** Only for MCP tools: the risk of one call, if that can be above the tool's own. */
  riskOf?(input: never, context: ToolContext): Promise<Risk>;
  isNews?(input: never, output: never): boolean;
  undo?(input: never, context: ToolContext, output: never): unknown;
  inputSchema: StandardSchemaV1 | JsonSchema;
  body?: string[];
}

/** What a source says about using some of its tools. The model is told that it is a third party's text. */
export interface SourceInstructions {
  /** A name or a pattern, such as `mcp__notes__*`. */
  tools: string;
  text: string;
}

/** Tools that come from elsewhere and may change, such as those of MCP servers. */
export interface ToolSource {
  /**
   * Asked before every round, so it must be quick once it has connected. It gives the same objects in the same order
   * while nothing has changed, never rejects, and reports each problem once. `instructions` go into the system
   * prompt, so a change to them costs the provider's cache. `missing` says, for as long as it is so, why tools that
   * should be there are not.
   */
  list(signal: AbortSignal): Promise<{
    tools: AnyToolDefinition[];
    problems: string[];
    missing?: string[];
    instructions?: SourceInstructions[];
    /** Lists an MCP server's prompts. Whatever holds back a source's tools leaves this out. */
    prompts?(signal: AbortSignal): Promise<SourcePrompt[]>;
  }>;
  /** Calls `listener` whenever `list` may give something new, until the returned function is called. */
  watch?(listener: () => void): () => void;
  close(): Promise<void>;
}

/** Checks a definition at once, and gives its functions their types from its schemas. */
export function defineTool<
  Input = Record<string, unknown>,
  Returned = unknown,
  Context = unknown,
  Args = unknown,
  Name extends string = string,
>(
  definition: ToolDefinition<Input, Returned, Context, Args, Name>,
): ToolDefinition<Input, Returned, Context, Args, Name> {
  checkDefinition(definition);
  return definition;
}

export function toTool(definition: AnyToolDefinition, checker?: SchemaChecker): ExecutingTool<never> {
  checkDefinition(definition);
  const { name, description, body = [] } = definition;
  let compiled: ReturnType<typeof compileSchema>;
  try {
    compiled = compileSchema(definition.inputSchema, checker);
  } catch (error) {
    throw unusable(name, `its inputSchema cannot be used: ${messageOf(error)}`);
  }
  const stray = body.find((field) => !Object.hasOwn(propertiesOf(compiled.schema), field));
  if (stray !== undefined) throw unusable(name, `body names ${stray}, which is not in its inputSchema`);
  for (const target of definition.targets ?? []) {
    const problem = targetProblem(target, compiled.schema);
    if (problem) throw unusable(name, `its target ${target} ${problem}`);
  }

  const { preview, reconcile, undo, isNews, needsApproval } = definition;
  const checked = (context: ToolContext) => withContextChecked(definition, context);
  return {
    name,
    description,
    body,
    targets: definition.targets?.length ? [...definition.targets] : undefined,
    schema: compiled.schema,
    dialect: compiled.dialect,
    parsedSchema: compiled.parsedSchema,
    outputSchema: definition.outputSchema as JsonObject | undefined,
    validate: compiled.validate as () => never,
    version: definition.version ?? "1",
    source: definition.source ?? "local",
    risk: definition.risk ?? "critical",
    feedback: definition.feedback ?? (isNews ? "predictable" : "informative"),
    predicts: isNews && (() => true),
    parallelSafe: definition.parallelSafe ?? false,
    outputPolicy: {
      maxChars: definition.outputPolicy?.maxChars ?? DEFAULT_OUTPUT_POLICY.maxChars,
      modelSummary: definition.outputPolicy?.modelSummary ?? DEFAULT_OUTPUT_POLICY.modelSummary,
    },
    recovery: definition.recovery ?? (reconcile ? "reconcile" : "never"),
    timeoutMs: definition.timeoutMs ?? 60_000,
    effects: (input) => checkedEffects(definition.effects?.(input) ?? []),
    riskOf: definition.source === "mcp" ? definition.riskOf : undefined,
    needsApproval:
      needsApproval && (async (input, context) => needsApproval.call(definition, input, await checked(context))),
    preview: preview && (async (input, context) => preview.call(definition, input, await checked(context))),
    job: definition.job && toJobControl(definition.job, checked),
    execute: async (input, context) =>
      executionOf(definition, input, await definition.execute(input, await checked(context)), context.signal),
    reconcile:
      reconcile &&
      (async (input, context) => {
        const found = await reconcile.call(definition, input, await checked(context));
        if (found === false || found === undefined || found === null) return undefined;
        // A job that has started is not done, and without its handle nobody can tell how it ends.
        if (found === true && definition.job) throw new ToolError(callWords.interrupted, { outcome: "unknown" });
        // A bare yes gives no output to check, so the model is told before it goes on.
        return found === true ? resultOf("", context.signal) : executionOf(definition, input, found, context.signal);
      }),
    undo:
      undo &&
      (async (input, context, output) =>
        void (await undo.call(definition, input, await checked(context), output as never))),
  };
}

async function executionOf(definition: AnyToolDefinition, input: never, returned: unknown, signal: AbortSignal) {
  const job = definition.job && jobStartIn(returned);
  return job ? { output: "", job } : withPrediction(definition, input, await resultOf(returned, signal));
}

function withPrediction(definition: AnyToolDefinition, input: never, result: ToolResult): Execution {
  if (!definition.isNews) return result;
  try {
    const output = parseOutput(asText(result.output), typeof result.output !== "string");
    return { ...result, prediction: definition.isNews(input, output as never) === false ? "held" : "missed" };
  } catch {
    // The call has taken effect, so a broken check must not fail it. The model reads the result itself.
    return { ...result, prediction: "missed" };
  }
}

async function withContextChecked(
  { name, contextSchema }: AnyToolDefinition,
  given: ToolContext,
): Promise<ToolContext> {
  const [issue] = (await contextSchema?.["~standard"].validate(given.context))?.issues ?? [];
  if (!issue) return given;
  const path = ["context", ...(issue.path ?? []).map((step) => String(typeof step === "object" ? step.key : step))];
  throw new ToolError(callWords.unfitContext(name, `${path.join(".")}: ${issue.message}`));
}
