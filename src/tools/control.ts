import { CANCEL_JOB, CONTINUE, FINISH, REDO, WITHDRAW } from "../core/control-tools.ts";
import { DEFAULT_OUTPUT_POLICY } from "../core/executor/output.ts";
import type { ExecutingTool, Tool } from "../core/tool.ts";
import { jobWords } from "../core/wording/jobs.ts";
import { pendingWords } from "../core/wording/pending.ts";
import { promptWords } from "../core/wording/prompt.ts";
import { flatInput, string } from "./flat-input.ts";

/**
 * The calls that steer the lane. `finish` does nothing but pass the gate, and the loop replaces the other two with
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
      quotesPlaceholders: true,
      ...flatInput({}, { message: string }),
    },
  ];
  return tools.map(controlTool);
}

/** Offered only in a session that has had a pending call. The loop acts on it once it has passed the gate. */
export function withdrawTool(): Tool {
  return controlTool({ name: WITHDRAW, description: pendingWords.withdraw, body: [], ...flatInput({ call: string }) });
}

/** Offered only beside a tool that can start a job. */
export function cancelJobTool(): Tool {
  const tool = controlTool({
    name: CANCEL_JOB,
    description: jobWords.cancel,
    body: [],
    ...flatInput({ call: string }),
  });
  return { ...tool, cancelsJobs: true };
}

function controlTool(
  tool: Pick<Tool, "name" | "description" | "body" | "schema" | "validate" | "quotesPlaceholders">,
): ExecutingTool {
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
