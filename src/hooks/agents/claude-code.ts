import { join } from "node:path";
import { isObject, type JsonObject } from "../../core/json.ts";
import { type Agent, given, type HostCall, textIn } from "../event.ts";

/** These only steer the agent. A sub-agent's calls come through the hook by themselves. */
const BOOKKEEPING =
  /^(Agent|Task(Create|Get|List|Output|Stop|Update)?|Todo(Read|Write)|(Enter|Exit)PlanMode|AskUserQuestion|Skill|ToolSearch|BashOutput|KillShell|ListAgents)$/;

function callOf(tool: string, input: JsonObject): HostCall {
  const { file_path: path, command, pattern } = input;
  switch (tool) {
    case "Bash":
    case "PowerShell":
      return { tool: "run_command", args: given({ command, background: input.run_in_background }) };
    case "Monitor":
      return command ? { tool: "run_command", args: { command, background: true } } : { tool, args: input };
    case "Write":
      return { tool: "write_file", args: given({ path, content: input.content }) };
    case "Edit": {
      const { old_string: old_text, new_string: new_text, replace_all } = input;
      return { tool: "edit_file", args: given({ path, old_text, new_text, replace_all }) };
    }
    case "MultiEdit":
      return { tool: "edit_file", args: given({ path, edits: input.edits }) };
    case "NotebookEdit":
      return { tool: "edit_file", args: given({ path: input.notebook_path, new_text: input.new_source }) };
    case "Read":
      return { tool: "read_file", args: given({ path, offset: input.offset, limit: input.limit }) };
    case "Grep":
      return { tool: "grep", args: given({ pattern, path: input.path ?? ".", glob: input.glob }) };
    case "Glob":
      return { tool: "glob", args: given({ pattern, path: input.path }) };
    case "WebFetch":
      return { tool: "fetch_url", args: given({ url: input.url }) };
    case "WebSearch":
      return { tool: "web_search", args: given({ query: input.query }) };
    default:
      return { tool, args: input, risk: BOOKKEEPING.test(tool) ? "read" : undefined };
  }
}

export const claudeCode: Agent = {
  name: "claude-code",
  events: { PreToolUse: "before", PostToolUse: "after", PostToolUseFailure: "after", SessionEnd: "end" },
  aliases: {
    ...{ Bash: ["run_command"], Write: ["write_file"], Edit: ["edit_file"], Read: ["read_file"] },
    ...{ Grep: ["grep"], Glob: ["glob"], WebFetch: ["fetch_url"], WebSearch: ["web_search"] },
  },
  asks: true,
  projectVariable: "CLAUDE_PROJECT_DIR",
  read: (tool, input, { tool_use_id: id }) => ({
    id: typeof id === "string" ? id : undefined,
    calls: [callOf(tool, input)],
  }),
  reportOf({ hook_event_name: event, tool_response: response, error }) {
    if (event === "PostToolUseFailure") {
      const [, code] = /^Exit code (\d+)/.exec(textIn(error)) ?? [];
      return { output: textIn(error), ...(code ? { outcome: "ok", exitCode: Number(code) } : { outcome: "failed" }) };
    }
    const isCommand = isObject(response) && typeof response.stdout === "string";
    const output = isCommand ? [response.stdout, response.stderr].filter(Boolean).join("\n") : textIn(response);
    return { outcome: "ok", output };
  },
  outputFor(answer, input) {
    // No rule of Legato's speaks of Claude Code's own sandbox, so none may spare the question about leaving it.
    if (answer.decision === "pass" || (answer.decision === "allow" && input.dangerouslyDisableSandbox))
      return undefined;
    // With no decision beside it, the new command meets Claude Code's own permissions.
    const fields =
      answer.decision === "rewrite"
        ? { updatedInput: { ...input, command: answer.command } }
        : { permissionDecision: answer.decision, permissionDecisionReason: answer.reason };
    return { hookSpecificOutput: { hookEventName: "PreToolUse", ...fields } };
  },
  settings: {
    ofUser: (env, home) => join(env.CLAUDE_CONFIG_DIR || join(home, ".claude"), "settings.json"),
    ofProject: ".claude/settings.json",
    options: (timeout, blocks) => ({ timeout, ...(blocks && { onFailure: "block" }) }),
    nextStep: "Start Claude Code again to use it.",
  },
};
