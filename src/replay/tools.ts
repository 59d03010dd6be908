import { FINISH } from "../core/control-tools.ts";
import { ToolError } from "../core/errors.ts";
import { riskOf } from "../core/executor/effects.ts";
import type { ToolTraits } from "../core/journal/conversation-records.ts";
import type { JsonObject } from "../core/json.ts";
import { LARGEST_LIMIT } from "../core/limits.ts";
import type { Effect, Execution, Risk, Tool } from "../core/tool.ts";
import { callWords } from "../core/wording/calls.ts";
import { type Calls, declaredBy, never } from "./calls.ts";
import { doomOf } from "./response.ts";
import type { Taped } from "./tape.ts";
import type { RecordedWorkspace } from "./workspace.ts";

/** A stand-in's input is only the name of its call. The early check and an undo do not give one. */
type Input = { call?: string };

/** Stands in for one tool: it has the recorded traits, touches nothing, and answers as the journal says the tool did. */
export function recordedTool(
  { has, ...traits }: ToolTraits,
  version: string,
  calls: Calls,
  workspace: RecordedWorkspace,
): Tool {
  const { tape, director } = calls;

  async function validate(_args: unknown, call?: string): Promise<Input> {
    const settled = call === undefined ? undefined : calls.endOf(call);
    if (!call) return {};
    if (settled && settled === tape.earliest && wasCancelledWhilePending(settled)) {
      director.cancel();
      throw calls.errorOf(settled);
    }
    if (!settled || !isRefusal(settled)) return { call };
    await calls.failureOf(settled);
    // Any other refusal is left until the paths are resolved, so that the gate's own rules have their say first.
    const { round, run, unknown } = director.state;
    const mayBeLeftOut = round?.halted || run?.dryRun || unknown.size > 0 || traits.name === FINISH;
    if (
      calls.wasStopped(settled) ||
      calls.stateOf(call)?.staged ||
      (settled.facts.outcome === "invalid" && mayBeLeftOut)
    )
      throw calls.errorOf(settled);
    return { call };
  }

  /** The schema's code is not recorded, but what it made of the arguments is. */
  function judgedArguments(args: JsonObject, call: string): JsonObject {
    const next = tape.nextOf(call);
    const isJudged = next?.type === "call.decided" || next?.type === "approval.requested";
    return (isJudged && next.content?.parsed?.args) || args;
  }

  function wasCancelledWhilePending(settled: Taped<"call.settled">): boolean {
    return (
      Boolean(calls.stateOf(settled.facts.call)?.pending) && calls.causeOf(settled) === callWords.skipped("cancel")
    );
  }

  function isRefusal(settled: Taped<"call.settled">): boolean {
    if (settled.facts.outcome === "skipped") return calls.wasStopped(settled);
    return (
      calls.causeOf(settled) !== callWords.changedSincePreview ||
      calls.stateOf(settled.facts.call)?.staged !== undefined
    );
  }

  /** The effects and the risk that the call was about to be judged with. */
  function judgedAs(call: string): { effects: Effect[]; risk: Risk } | undefined {
    const [next, state] = [tape.nextOf(call), calls.stateOf(call)];
    const earlier = state?.approval?.phase === "call" && !state.approval.edited ? state.approval : undefined;
    const asked = next?.type === "approval.requested" ? { ...next.facts, ...next.content } : earlier;
    const decided = tape.coming(call, "call.decided");
    if (asked && (asked.effects.length > 0 || !decided)) return asked;
    return decided && { effects: declaredBy(decided), risk: asked?.risk ?? decided.facts.risk };
  }

  function effects(input: Input): Effect[] {
    const isEarly = !("call" in input);
    const call = isEarly ? calls.current : (input.call ?? "");
    if (calls.stateOf(call)?.staged || (isEarly && !doomOf(tape, call))) return [];
    const settled = isEarly ? undefined : calls.endOf(call);
    if (settled && isRefusal(settled))
      return [{ kind: traits.risk === "read" ? "read" : "write", path: workspace.refusing(calls.errorOf(settled)) }];
    if (settled?.facts.outcome === "skipped") return effectsThatLeftItOut(calls.causeOf(settled));
    const { effects: declared = [], risk = traits.risk } = judgedAs(call) ?? {};
    if (riskOf(tool, declared) === risk) return declared;
    // What a redacted call reached is not stored, but its risk is.
    if (risk === "network") return [...declared, { kind: "network", host: "" }];
    return risk === "execute" ? [...declared, { kind: "command", command: "" }] : declared;
  }

  async function precheck(): Promise<void> {
    const call = calls.current;
    if (!doomOf(tape, call)) return;
    await director.turnOf(call, (next) => next === doomOf(tape, call));
    const settled = tape.coming(call, "call.settled");
    throw settled ? calls.errorOf(settled) : new ToolError("");
  }

  function resultOf(settled: Taped<"call.settled">): Execution {
    const { facts, content } = settled;
    const isSummary = traits.outputPolicy.modelSummary === "summary_only";
    const seen = content.observation.slice(0, facts.outputChars);
    const summary = facts.artifact ? seen.slice(0, Math.max(0, seen.lastIndexOf("\n"))) : seen;
    return {
      output: isSummary && !facts.artifact ? "" : calls.history.outputOf(settled),
      summary: isSummary ? summary : content.summary,
      images: content.images,
      sideEffects: content.sideEffects,
      saw: facts.saw,
      halts: facts.halts,
      exitCode: facts.exitCode,
      informative: facts.informative,
    };
  }

  async function execute(_input: Input, { call }: { call: string }): Promise<Execution> {
    await director.turnOf(call);
    const next = tape.nextOf(call);
    if (next?.type === "call.staged")
      return { ...next.content, staged: { changes: next.facts.changes, blobs: new Map() } };
    if (next?.type !== "call.settled") return never();
    workspace.attendTo(call);
    if (next.facts.outcome !== "ok") throw calls.errorOf(next);
    return resultOf(next);
  }

  async function isContained(_input: Input, { call }: { call: string }): Promise<boolean> {
    const settled = calls.endOf(call);
    if (tape.lastOf(call)?.type !== "call.decided")
      return !settled || calls.causeOf(settled) !== callWords.cannotBeStaged;
    if (settled) {
      await calls.failureOf(settled);
      throw calls.errorOf(settled);
    }
    await director.turnOf(call);
    return calls.intentOf(call)?.contained === true;
  }

  async function reconcile(_input: Input, { call }: { call: string }): Promise<Execution | undefined> {
    const settled = calls.endOf(call);
    if (settled?.facts.outcome === "unknown") throw calls.errorOf(settled);
    return settled?.facts.outcome === "ok" ? resultOf(settled) : undefined;
  }

  async function undo(_input: Input, { call }: { call: string }): Promise<void> {
    const next = tape.earliest;
    if (next?.type !== "call.undone" || next.facts.call !== call) throw new ToolError("", { outcome: "unknown" });
    if (!next.facts.undone) throw new ToolError(next.content?.problem.replace(/^its undo failed: /, "") ?? "");
  }

  function plan({ call = "" }: Input) {
    const { changes = [], saw } = calls.intentOf(call)?.plan ?? {};
    const settled = tape.coming(call, "call.settled");
    const result = settled?.facts.outcome === "ok" ? resultOf(settled) : { output: "" };
    return { changes, blobs: new Map(), result: { ...result, saw }, risk: judgedAs(call)?.risk };
  }

  const base = {
    ...traits,
    version,
    description: "",
    source: "local",
    timeoutMs: LARGEST_LIMIT,
    validate,
    judgedArguments,
    effects,
    precheck,
  } as const;
  const abilities = {
    reconcile: has.includes("reconcile") ? reconcile : undefined,
    undo: has.includes("undo") ? undo : undefined,
  };
  const tool = (has.includes("plan") ? { ...base, plan } : { ...base, execute, isContained, ...abilities }) as Tool;
  return tool;
}

/** A call that the lane's rules left out was never judged, so only the rule tells what it would have done. */
function effectsThatLeftItOut(cause: string): Effect[] {
  if (cause === callWords.behindNearMiss) return [{ kind: "delete", path: "." }];
  return cause === callWords.behindFailedCommand || cause === callWords.cannotBeStaged
    ? [{ kind: "write", path: "." }]
    : [];
}
