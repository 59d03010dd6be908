import { isDeepStrictEqual } from "node:util";
import { LegatoError } from "../core/errors.ts";
import { isWaiting } from "../core/executor/approval.ts";
import { asText } from "../core/executor/output.ts";
import type { Call } from "../core/journal/call.ts";
import type { CallLog } from "../core/journal/call-log.ts";
import type { JsonObject } from "../core/json.ts";
import { viewOf } from "../core/json-view.ts";
import { type KeysOf, refuseUnknownKeys } from "../core/known-keys.ts";
import { LARGEST_LIMIT } from "../core/limits.ts";
import type { Approval } from "../core/policy.ts";
import { invalid } from "../core/refusals.ts";
import { type SessionCallResult, sessionCallResult } from "../core/session/call-result.ts";
import { asksTheSame } from "../core/session/outside-calls.ts";
import { listOf } from "../core/text.ts";
import type { ExecutingTool, Tool, ToolContext } from "../core/tool.ts";
import { callWords } from "../core/wording/calls.ts";
import type { Session } from "../runtime/options.ts";
import { INTERNALS, type SessionInternals, type Submission, type WiredSession } from "../runtime/session-calls.ts";
import { type ToolDefinition, toTool } from "../tools/define-tool.ts";
import { idIn, keyFor } from "./call-keys.ts";

/** What a framework's tool cannot say of itself. */
export type ToolTraits<Input = Record<string, unknown>, Output = unknown> = Pick<
  ToolDefinition<Input, { output: Output }>,
  | "version"
  | "risk"
  | "parallelSafe"
  | "recovery"
  | "timeoutMs"
  | "effects"
  | "preview"
  | "reconcile"
  | "undo"
  | "targets"
>;

const TRAITS: KeysOf<ToolTraits> = {
  ...{ version: true, risk: true, parallelSafe: true, recovery: true, timeoutMs: true },
  ...{ effects: true, preview: true, reconcile: true, undo: true, targets: true },
};

/** The framework has checked the arguments. Parsing them again could convert a value twice. */
function asGiven(schema: JsonObject) {
  const validate = (value: unknown) => ({ value });
  return { "~standard": { version: 1, vendor: "legato", validate, jsonSchema: { input: () => schema } } } as const;
}

/** One call, as the framework hands it over. */
export interface FrameworkCall {
  tool: string;
  id: string;
  /** The model has just asked for it, and this is the first that Legato hears of it. */
  isNew?: boolean;
  input: unknown;
  signal?: AbortSignal;
  heard?: Submission["heard"];
  /** The tool's own predicate. */
  needsApproval(): Promise<boolean>;
}

/** Puts one framework's calls through a session. */
export class Governor {
  private readonly internals: SessionInternals;
  private readonly tools: Map<string, ExecutingTool<never>>;

  constructor(
    private readonly session: Pick<Session, "id">,
    private readonly agent: string,
    names: string[],
    traits: Record<string, ToolTraits | undefined>,
    /** Asked only about a tool with targets, which are checked against it. */
    schemaOf: (name: string) => JsonObject,
  ) {
    this.internals = (session as WiredSession | undefined)?.[INTERNALS] ?? refuseSession();
    const stray = Object.keys(traits).find((name) => !names.includes(name));
    if (stray) throw new LegatoError("usage", `There is no tool ${stray} to govern. Name one of ${listOf(names)}.`);
    this.tools = new Map(names.map((name) => [name, toolOf(name, traits[name], schemaOf)]));
    this.internals.lend([...this.tools.values()] as Tool[]);
  }

  /** Judges the call without running it. True if it waits for an answer. */
  async asks(call: FrameworkCall): Promise<boolean> {
    const request = { ...this.requestOf(call), onlyDecides: true };
    return this.internals.submit(request, async ({ clock }, judged) => isWaiting(judged, clock.now()));
  }

  /** Runs the call, unless it has run before. `isApproved` says whether the framework's user said yes to its question. */
  async run(
    call: FrameworkCall,
    execute: (context: ToolContext) => Promise<unknown>,
    isApproved: (question: Approval, wasAsked: boolean) => boolean,
  ): Promise<SessionCallResult> {
    let returned: unknown;
    const asked = { tool: call.tool, args: viewOf(call.input).args };
    const wasAsked = (await this.internals.waiting()).some(
      (one) => idIn(one.key) === call.id && asksTheSame(one, asked),
    );
    const request = this.requestOf(call, async (context) => {
      returned = await this.internals.within(() => execute(context));
      return returned;
    });
    let result = await this.internals.submit(request, sessionCallResult);
    if (result.outcome === "pending" && isApproved(result.approval, wasAsked)) {
      await this.answer("approve", result.call);
      result = await this.internals.submit(request, sessionCallResult);
    }
    // The tool's own value keeps its types, such as dates. The stored one is given if a secret was masked in it.
    const isAsStored = result.outcome === "ok" && returned !== undefined && asText(returned) === asText(result.output);
    return isAsStored ? ({ ...result, output: returned } as SessionCallResult) : result;
  }

  /** Closes the questions to which the framework's user has said no. A framework tells its tools nothing of that. */
  async recordDenials(noteFor: (id: string, call: Pick<Call, "tool" | "args">) => string | undefined): Promise<void> {
    for (const { id, tool, args, key } of await this.internals.waiting()) {
      const note = noteFor(idIn(key), { tool, args });
      if (note === undefined || !this.tools.has(tool)) continue;
      await this.answer("deny", id, note);
      // Only the gate gives a call its outcome.
      await this.asks({ tool, id: idIn(key), input: args, needsApproval: async () => true });
    }
  }

  /** A rule may want another person, several, or one with a certain role. The call then goes on waiting for them. */
  private async answer(verb: "approve" | "deny", call: string, note?: string): Promise<void> {
    const { approvals, principal } = this.internals;
    await approvals[verb](this.session.id, call, { principal, note }).catch((error: unknown) => {
      if (!(error instanceof LegatoError && ["own-call", "forbidden", "not-waiting", "usage"].includes(error.code)))
        throw error;
    });
  }

  private requestOf(call: FrameworkCall, execute?: (context: ToolContext) => Promise<unknown>) {
    const { tool, id, input, signal, heard, isNew = false } = call;
    const { args } = viewOf(input);
    const using: ExecutingTool = {
      ...(this.tools.get(tool) as ExecutingTool),
      validate(given: JsonObject) {
        if (!isDeepStrictEqual(given, args)) throw invalid(callWords.cannotBeEdited);
        return input;
      },
      needsApproval: call.needsApproval,
      execute: async (_input, context) => ({ output: await execute?.(context) }),
    };
    const keyIn = (calls: CallLog) => keyFor(calls, id, { tool, args }, isNew);
    return {
      tool,
      args,
      key: id,
      keyIn,
      using,
      heard,
      abortSignal: signal,
      agent: this.agent,
      origin: "agent",
    } as const;
  }
}

function toolOf(name: string, traits: ToolTraits = {}, schemaOf: (name: string) => JsonObject): ExecutingTool<never> {
  refuseUnknownKeys(`Tool ${name}`, traits, TRAITS);
  const inputSchema = asGiven(traits.targets ? schemaOf(name) : {});
  // Neither framework limits a tool's time unless it is asked to.
  return toTool({ timeoutMs: LARGEST_LIMIT, ...traits, name, description: "", inputSchema, execute() {} });
}

function refuseSession(): never {
  throw new LegatoError("usage", "governTools takes a session first, as in governTools(runtime.session(id), tools).");
}
