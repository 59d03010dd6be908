import type { ReplyContext } from "../conversation/context.ts";
import { resolveModelCall } from "../conversation/resubmit.ts";
import { digest } from "../digest.ts";
import { LegatoError, ToolError } from "../errors.ts";
import { recordVerdict } from "../executor/decide.ts";
import { resolveEffects, riskOf } from "../executor/effects.ts";
import type { Prepared } from "../executor/prepare.ts";
import { withQuotationJudged } from "../executor/quotations.ts";
import { resultOfError } from "../executor/result.ts";
import { sessionView } from "../executor/tool-context.ts";
import { judge, NOT_IN_RUN, refuseUnless } from "../executor/verdict.ts";
import type { CallForm } from "../journal/conversation-records.ts";
import type { ModelCall } from "../journal/rounds.ts";
import type { JsonObject } from "../json.ts";
import { canonicalJson } from "../json.ts";
import type { Verdict } from "../policy.ts";
import type { Effect, Tool } from "../tool.ts";
import type { ModelCallResult } from "./stops.ts";

export interface EarlyRejection {
  result: ModelCallResult;
  /** Policy's decision, if that is the cause. It is recorded once the call itself is. */
  refusal?: Pick<Prepared, "tool" | "risk" | "effects"> & { verdict: Verdict };
}

/** Runs the checks that no later argument could change. Gives nothing unless the call is sure to be refused. */
export async function checkEarly(
  run: ReplyContext,
  call: { number: number; tool: string; form: CallForm; args: JsonObject },
): Promise<EarlyRejection | undefined> {
  let refusal: EarlyRejection["refusal"];
  try {
    const { tool, args } = resolveModelCall(call, run);
    // The gate refuses it before it looks at the arguments, whose checks would quote an unreviewed schema.
    if (tool.leftOut === "by-review") return undefined;
    // A tag has given every argument but its body; JSON may go on to give any.
    const settled = (name: string) => !tool.body.includes(name) && (call.form !== "native" || name in args);
    const standIns = Object.fromEntries(tool.body.map((name) => [name, ""]));
    const known = await effectsSoFar(tool, { ...args, ...standIns }, settled);
    if (!known) return undefined;

    const effects = resolveEffects(known.effects, run.workspace);
    const risk = riskOf(tool, effects);
    const verdict =
      tool.leftOut === "by-run"
        ? NOT_IN_RUN
        : await judge(run, `c${call.number}`, { phase: "early", tool: tool.name, risk, effects, args: {} });
    refusal = { tool, risk, effects, verdict };
    refuseUnless(verdict, run.approver !== undefined || run.parks);
    refusal = undefined;
    await tool.precheck?.(known.input, settled, sessionView(run, { origin: "model" }));
    return undefined;
  } catch (thrown) {
    if (thrown instanceof LegatoError) throw thrown;
    const error = await withQuotationJudged(run, `c${call.number}`, thrown);
    return error instanceof ToolError ? { result: { ...resultOfError(error), early: true }, refusal } : undefined;
  }
}

/** Records what policy refused before the call had fully arrived, and gives the call's result. */
export function rejectEarly(run: ReplyContext, call: ModelCall, { result, refusal }: EarlyRejection): ModelCallResult {
  if (!refusal) return result;
  const subject = digest(canonicalJson(call.args));
  recordVerdict(run, call, refusal, refusal.verdict, { decision: "deny", subject, by: [], phase: "early" });
  return result;
}

/** Nothing, if the tool needs an argument that has yet to arrive in order to say what it touches. */
async function effectsSoFar(tool: Tool, args: JsonObject, settled: (name: string) => boolean) {
  try {
    const input = (await tool.validate(structuredClone(args))) as object;
    let sound = true;
    const watched = new Proxy(input, {
      get(target, name) {
        sound &&= settled(String(name));
        return Reflect.get(target, name);
      },
    });
    const effects: Effect[] = tool.effects(watched);
    return sound ? { input, effects } : undefined;
  } catch {
    return undefined;
  }
}
