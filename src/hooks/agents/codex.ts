import { join } from "node:path";
import type { JsonObject } from "../../core/json.ts";
import { type Agent, given, type ToolEvent, textIn } from "../event.ts";
import { callsInPatch, patchIn } from "./codex-patch.ts";

/** These only steer the agent. A sub-agent's calls come through the hook by themselves. */
const BOOKKEEPING = /^(update_plan|request_user_input|(spawn|wait|close|resume)_agent|(get|create|update)_goal)$/;

function read(tool: string, input: JsonObject, payload: JsonObject): ToolEvent {
  // A patch that was written as a command comes twice, the second time under the command's id as its parent.
  const named = payload.parent_tool_use_id ?? payload.tool_use_id;
  const id = typeof named === "string" ? named : undefined;
  const { command, path } = input;
  const patch =
    typeof command === "string" &&
    (tool === "apply_patch" ? { text: command, folder: "." } : tool === "Bash" && patchIn(command));
  if (patch) return { id: id && `${id}:patch`, calls: callsInPatch(patch.text, patch.folder) };
  if (tool === "apply_patch") throw new Error("apply_patch has no patch.");
  if (tool === "Bash") return { id, calls: [{ tool: "run_command", args: given({ command }) }] };
  if (tool === "view_image") return { id, calls: [{ tool: "read_file", args: given({ path }) }] };
  return { id, calls: [{ tool, args: input, risk: BOOKKEEPING.test(tool) ? "read" : undefined }] };
}

export const codex: Agent = {
  name: "codex",
  events: { PreToolUse: "before", PostToolUse: "after", SessionEnd: "end" },
  aliases: { Bash: ["run_command"], apply_patch: ["write_file", "edit_file", "move_file", "delete_file"] },
  // It takes "ask" for a broken hook, and runs the call.
  asks: false,
  read,
  reportOf({ tool_name: tool, tool_response: response }) {
    const output = textIn(response);
    // Codex gives no exit code for a command.
    const hasFailed = tool === "apply_patch" ? /^Exit code: [1-9]/.test(output) : Object(response).isError === true;
    return { outcome: hasFailed ? "failed" : "ok", output };
  },
  outputFor(answer) {
    if (answer.decision === "pass" || answer.decision === "allow") return undefined;
    // Codex takes a new command only with "allow", which skips none of its own approvals.
    const fields =
      answer.decision === "rewrite"
        ? { permissionDecision: "allow", updatedInput: { command: answer.command } }
        : { permissionDecision: "deny", permissionDecisionReason: answer.reason };
    return { hookSpecificOutput: { hookEventName: "PreToolUse", ...fields } };
  },
  settings: {
    ofUser: (env, home) => join(env.CODEX_HOME || join(home, ".codex"), "hooks.json"),
    ofProject: ".codex/hooks.json",
    options: (timeout, blocks) => ({
      timeout,
      ...(blocks && { statusMessage: "Legato is checking this call. If that lasts, see `legato approvals`" }),
    }),
    nextStep: "Codex skips a hook until you trust it. Start Codex, and do that in /hooks.",
  },
};
