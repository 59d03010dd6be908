import type { SessionContext } from "../context.ts";
import { withChanges } from "../gate/perform.ts";
import type { Conclusion } from "../gate/settle.ts";
import type { CallState } from "../journal/entities.ts";
import { callWords } from "../wording/calls.ts";

/**
 * A `repeat` tool is run again after a crash without anyone asking what became of its first attempt. Unless the second
 * succeeds, that question stays open: being refused or failing now does not show that nothing happened then.
 */
export function afterSecondAttempt(session: SessionContext, call: CallState, conclusion: Conclusion): Conclusion {
  const tool = session.tools.get(call.intent?.tool ?? "");
  if (conclusion.outcome === "ok" || tool?.recovery !== "repeat" || call.decision?.risk === "read") return conclusion;
  const result = { ...conclusion.result, output: `${callWords.interrupted} ${conclusion.result.output}` };
  return withChanges(session, call, { ...conclusion, outcome: "unknown", result });
}
