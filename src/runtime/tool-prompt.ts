import { CONTINUE } from "../core/control-tools.ts";
import type { ToolPrompt } from "../core/conversation/context.ts";
import type { Limits } from "../core/limits.ts";
import { withThenRun } from "../core/loop/then-run.ts";
import type { Policy } from "../core/policy.ts";
import { promptWords } from "../core/wording/prompt.ts";
import { ONLY_FUNCTION_CALLS } from "../core/wording/providers.ts";
import { offerTools } from "../inline/flows.ts";
import { scannersFor } from "../inline/scanner.ts";
import type { Toolset } from "../tools/registry.ts";
import type { FlowChoice } from "./flow.ts";
import type { RuntimeOptions } from "./options.ts";

/** All that the model is told, and all that it can call, given one round's tools. */
export function toolPromptOf(
  { all, offered, controls, instructions: fromSources }: Toolset,
  options: Omit<RuntimeOptions, "flow"> & FlowChoice,
  limits: Limits,
  policy: Policy,
  closing = "",
): ToolPrompt {
  const { flow, losesTags, reasoningCalls = false } = options;
  // Only a body can be continued, and small models call whatever they are offered.
  const hasBodies = [...all.values()].some((tool) => tool.body.length > 0 && !tool.leftOut && !controls.includes(tool));
  const usable = controls.filter(({ name }) => hasBodies || name !== CONTINUE);
  const { instructions, toolSpecs, taught } = offerTools(flow, offered, usable, {
    reasoningCalls,
    mayStream: policy.mayStream,
  });
  const opening = options.instructions ?? (options.workspace !== undefined && promptWords.coding);
  const system = [
    opening,
    offered.length > 0 && promptWords.data,
    instructions,
    losesTags && offered.length > 0 && ONLY_FUNCTION_CALLS,
    ...fromSources,
    closing,
  ]
    .filter(Boolean)
    .join("\n\n");
  const hasTools = offered.length > 0 || [...all.values()].some(({ leftOut }) => leftOut);
  const tags = flow === "classic" || !hasTools ? "none" : reasoningCalls ? "anywhere" : "answer";
  return {
    tools: all,
    system,
    toolSpecs: withThenRun(toolSpecs, all),
    tags,
    taught,
    createScanner: scannersFor(tags, all, limits),
  };
}
