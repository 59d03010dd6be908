import { FINISH } from "../control-tools.ts";
import { isIndirect } from "../conversation/resubmit.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { ModelCall } from "../journal/rounds.ts";
import type { JsonObject } from "../json.ts";
import { TASK } from "../task-ids.ts";
import { TODO } from "../todos.ts";
import type { Risk, Tool } from "../tool.ts";
import type { ModelCallResult } from "./stops.ts";

const FAILURES_BEFORE_DEMOTION = 3;

/**
 * Whether the model must see a call's result before it goes on. A result blocks only if it tells the model something
 * new. Without a result, this says whether any result of the call would.
 */
export function blocks(conversation: Conversation, call: ModelCall, tool: Tool | undefined, ended?: Ended): boolean {
  if (ended && ended.result.outcome !== "ok") return !ended.result.harmless;
  // A tool that keeps failing is no longer predictable to this model.
  const isDemoted = (conversation.run?.failuresInARow.get(tool?.name ?? "") ?? 0) >= FAILURES_BEFORE_DEMOTION;
  const risk = ended?.risk ?? tool?.risk;
  if (call.awaits || isDemoted || risk === "critical") return true;
  if (tool?.predicts) {
    if (ended && ended.result.prediction !== "held") return true;
  } else {
    if (tool?.feedback === "informative" || risk === "execute") return true;
    // A rule can waive the wait for a network call, but not for what such a call turns out to return.
    if (ended && risk === "network" && !call.decision?.streams) return true;
  }
  if (!ended) return false;
  return Boolean(ended.result.informative || ended.result.images?.length || ended.wasChanged);
}

interface Ended {
  result: ModelCallResult;
  risk?: Risk;
  /** The call that ran is not quite the one that the model wrote. */
  wasChanged?: boolean;
}

/** Only such a call may be written behind a blocking one, since it cannot depend on a result that the model lacks. */
export function isPlainRead(
  tools: ReadonlyMap<string, Tool>,
  { tool, args }: { tool: string; args?: JsonObject },
): boolean {
  if (tool === TASK && args?.write) return false;
  return tools.get(tool)?.risk === "read" && tool !== FINISH && tool !== TODO && !isIndirect({ tool });
}
