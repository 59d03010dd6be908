import type { Flow } from "../core/journal/records.ts";
import type { ToolSpec } from "../core/model.ts";
import { FINISH } from "../core/run/progress.ts";
import type { Tool } from "../core/tool.ts";
import { promptWords } from "../core/wording/prompt.ts";
import { type Teaching, tagInstructions } from "./instructions.ts";

export const FLOWS: Flow[] = ["inline", "native", "text", "classic"];

/** How a flow offers tools: what the system prompt says of them, and which are declared to the provider. */
export function offerTools(flow: Flow, tools: Tool[], controls: Tool[], teaching: Teaching = {}) {
  const predictable = tools.filter((tool) => tool.feedback === "predictable");
  const informative = tools.filter((tool) => tool.feedback === "informative");
  // Only `native` needs `finish`: after tags, plain prose ends the run.
  const repairs = tools.length > 0 ? controls.filter((tool) => tool.name !== FINISH) : [];
  const offer = (instructions: string, declared: Tool[]) => ({ instructions, toolSpecs: declared.map(specOf) });

  if (flow === "text") return offer(tagInstructions([...tools, ...repairs], teaching), []);
  if (flow === "classic" || predictable.length === 0) return offer("", [...tools, ...repairs]);
  if (flow === "native")
    return offer(promptWords.native(predictable.map((tool) => tool.name)), [...tools, ...controls]);
  // Declaring a predictable tool natively as well would lose the saving, since models then prefer that form.
  return offer(tagInstructions([...predictable, ...repairs], teaching, informative.length > 0), informative);
}

function specOf({ name, description, schema }: Tool): ToolSpec {
  return { name, description, inputSchema: schema };
}
