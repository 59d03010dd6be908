import type { RunContext } from "../context.ts";
import { LegatoError, ToolError } from "../errors.ts";
import type { CallForm } from "../journal/records.ts";
import type { JsonObject } from "../json.ts";
import type { Verdict } from "../policy.ts";
import type { Effect, Tool } from "../tool.ts";
import { judge, refuseUnless } from "./approval.ts";
import { sessionView } from "./call-context.ts";
import type { Checked } from "./checks.ts";
import { resolveEffects, riskOf } from "./effects.ts";
import { withQuotationJudged } from "./quotations.ts";
import { submissionOf } from "./resubmit.ts";
import { type Conclusion, refusedBy } from "./settle.ts";

export interface Doom {
  conclusion: Conclusion;
  /** Policy's decision, if that is the cause. It is recorded once the call itself is. */
  refusal?: Pick<Checked, "tool" | "risk" | "effects"> & { verdict: Verdict };
}

/** Runs the checks that no later argument could change. Gives nothing unless the call is doomed. */
export async function earlyCheck(
  run: RunContext,
  call: { number: number; tool: string; form: CallForm; args: JsonObject },
): Promise<Doom | undefined> {
  let refusal: Doom["refusal"];
  try {
    const { tool, args } = submissionOf(call, { state: run.journal.state, tools: run.tools });
    // A tag has given every argument but its body; JSON may go on to give any.
    const settled = (name: string) => !tool.body.includes(name) && (call.form !== "native" || name in args);
    const standIns = Object.fromEntries(tool.body.map((name) => [name, ""]));
    const known = await effectsSoFar(tool, { ...args, ...standIns }, settled);
    if (!known) return undefined;

    const effects = resolveEffects(known.effects, run.workspace);
    const risk = riskOf(tool, effects);
    const verdict = await judge(run, `c${call.number}`, { phase: "early", tool: tool.name, risk, effects, args: {} });
    refusal = { tool, risk, effects, verdict };
    refuseUnless(verdict, run.approver !== undefined || run.parks);
    refusal = undefined;
    await tool.precheck?.(known.input, settled, sessionView(run));
    return undefined;
  } catch (thrown) {
    if (thrown instanceof LegatoError) throw thrown;
    const error = await withQuotationJudged(run, `c${call.number}`, thrown);
    return error instanceof ToolError ? { conclusion: { ...refusedBy(error), early: true }, refusal } : undefined;
  }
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
