import { FINISH } from "../core/control-tools.ts";
import type { Flow } from "../core/journal/conversation-records.ts";
import type { ToolSpec } from "../core/model.ts";
import type { Tool } from "../core/tool.ts";
import { promptWords } from "../core/wording/prompt.ts";
import { type Teaching, tagInstructions } from "./instructions.ts";

export const FLOWS: Flow[] = ["inline", "native", "text", "classic"];

/** How a flow offers tools: what the system prompt says of them, which are declared, and which are taught as tags. */
export function offerTools(flow: Flow, tools: Tool[], controls: Tool[], teaching: Teaching = {}) {
  const predictable = tools.filter((tool) => tool.feedback === "predictable");
  // A function call ends the response, so a call that the model is to write on behind must be a tag.
  const mayStream = tools.filter((tool) => tool.feedback === "predictable" || tool.predicts);
  const informative = tools.filter((tool) => tool.feedback === "informative");
  // Only `native` needs `finish`: after tags, plain prose ends the run.
  const repairs = tools.length > 0 ? controls.filter((tool) => tool.name !== FINISH) : [];
  const offer = (instructions: string, declared: Tool[], taught: Tool[] = []) => ({
    instructions,
    toolSpecs: declared.map(specOf),
    taught: taught.map(({ name }) => name),
  });
  const teach = (taught: Tool[], declared: Tool[]) =>
    offer(tagInstructions(taught, teaching, declared.length > 0), declared, taught);

  if (flow === "text") return teach([...tools, ...repairs], []);
  if (flow === "classic" || predictable.length === 0) return offer("", [...tools, ...repairs]);
  if (flow === "native") {
    const names = predictable.map((tool) => ("plan" in tool ? promptWords.fileTools : tool.name));
    return offer(promptWords.native([...new Set(names)]), [...tools, ...controls]);
  }
  // Declaring a predictable tool natively as well would lose the saving, since models then prefer that form.
  return teach([...mayStream, ...repairs], informative);
}

function specOf({ name, description, schema }: Tool): ToolSpec {
  return { name, description, inputSchema: schema };
}
