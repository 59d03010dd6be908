import type { JsonObject } from "../json.ts";
import type { ToolSpec } from "../model.ts";
import type { Tool } from "../tool.ts";
import { promptWords } from "../wording/prompt.ts";

// Models seldom send an edit and its test together when only the prompt asks, and do when the edit's schema has a place
// for the command. The file tools never see these arguments: the command becomes a call of its own.

export const RUN_COMMAND = "run_command";
const EDITS = ["write_file", "edit_file"];

/** The declarations, with `then_run` and `expect` added to those of the edits if commands can be run. */
export function withThenRun(specs: ToolSpec[], tools: ReadonlyMap<string, Tool>): ToolSpec[] {
  const added = {
    then_run: { type: "string", description: promptWords.thenRun },
    expect: { type: "string", enum: ["success", "failure"] },
  };
  return specs.map((spec) => {
    if (!takesThenRun(spec.name, tools) || tools.get(RUN_COMMAND)?.leftOut) return spec;
    const properties = { ...(spec.inputSchema.properties as JsonObject), ...added };
    return { ...spec, inputSchema: { ...spec.inputSchema, properties } };
  });
}

/** A call's own arguments, and those of the command that is to follow it, if there is one. */
export function splitThenRun(
  tool: string,
  written: JsonObject,
  tools: ReadonlyMap<string, Tool>,
): { args: JsonObject; command?: JsonObject } {
  if (!("then_run" in written || "expect" in written) || !takesThenRun(tool, tools)) return { args: written };
  const { then_run, expect, expect_output, ...args } = written;
  // Models fill an optional argument that they do not need with null or an empty string.
  if (!then_run) return { args };
  return { args, command: { ...(expect && { expect }), ...(expect_output && { expect_output }), command: then_run } };
}

/** The built-in tools come as a set, and no other tool can take their names. */
function takesThenRun(tool: string, tools: ReadonlyMap<string, Tool>): boolean {
  return EDITS.includes(tool) && tools.has(tool) && tools.get(RUN_COMMAND)?.predicts !== undefined;
}
