import { DEFAULT_OUTPUT_POLICY } from "../core/gate/observation.ts";
import { CONTINUE, REDO } from "../core/gate/resubmit.ts";
import { WITHDRAW } from "../core/journal/pending.ts";
import { FINISH } from "../core/run/progress.ts";
import type { Tool } from "../core/tool.ts";
import { pendingWords } from "../core/wording/pending.ts";
import { promptWords } from "../core/wording/prompt.ts";
import { flatInput } from "./flat-input.ts";
import { string } from "./traits.ts";

/**
 * The calls that steer the lane. `finish` does nothing but pass the gate, and the gate sees through the other two to
 * the call that they name, so these definitions only say how each is written.
 */
export function controlTools(): Tool[] {
  const withOverrides = ({ schema, validate }: Pick<Tool, "schema" | "validate">) => ({
    schema: { ...schema, additionalProperties: true },
    validate,
  });
  const tools = [
    { name: REDO, description: promptWords.redo, body: [], ...withOverrides(flatInput({ call: string })) },
    {
      name: CONTINUE,
      description: promptWords.continueCall,
      body: ["content"],
      ...withOverrides(flatInput({ call: string, content: string })),
    },
    {
      name: FINISH,
      description: promptWords.finish,
      body: ["message"],
      ...flatInput({}, { message: string }),
    },
  ];
  return tools.map(controlTool);
}

/** Offered only in a session that has had a pending call. Once it has passed the gate, the journal's fold acts on it. */
export function withdrawTool(): Tool {
  return controlTool({ name: WITHDRAW, description: pendingWords.withdraw, body: [], ...flatInput({ call: string }) });
}

function controlTool(tool: Pick<Tool, "name" | "description" | "body" | "schema" | "validate">): Tool {
  return {
    ...tool,
    version: "1",
    source: "local",
    risk: "read",
    feedback: "predictable",
    parallelSafe: false,
    outputPolicy: DEFAULT_OUTPUT_POLICY,
    recovery: "repeat",
    timeoutMs: 60_000,
    effects: () => [],
    execute: async () => ({ output: "" }),
  };
}
