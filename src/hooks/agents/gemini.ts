import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { isObject, type JsonObject } from "../../core/json.ts";
import { nameOf } from "../../tools/mcp/names.ts";
import { type Agent, given, type HostCall, textIn } from "../event.ts";

/** These only steer the agent. A sub-agent's calls come through the hook by themselves. */
const BOOKKEEPING =
  /^(write_todos|update_topic|ask_user|(enter|exit)_plan_mode|activate_skill|invoke_agent|complete_task|get_internal_docs|list_background_processes|read_background_output|tracker_\w+)$/;

function callsOf(tool: string, input: JsonObject): HostCall[] {
  const { file_path: path, dir_path: folder, pattern } = input;
  switch (tool) {
    case "run_shell_command":
      return [
        { tool: "run_command", args: given({ command: input.command, cwd: folder, background: input.is_background }) },
      ];
    case "write_file":
      return [{ tool, args: given({ path, content: input.content }) }];
    case "replace": {
      const { old_string: old_text, new_string: new_text, allow_multiple: replace_all } = input;
      return [{ tool: "edit_file", args: given({ path, old_text, new_text, replace_all }) }];
    }
    case "read_file":
      return [{ tool, args: given({ path }) }];
    case "read_many_files":
      return [input.include ?? input.paths].flat().map((one) => ({ tool: "read_file", args: given({ path: one }) }));
    case "list_directory":
      return [{ tool: "list_dir", args: { path: folder ?? "." } }];
    case "glob":
      return [{ tool, args: given({ pattern, path: folder }) }];
    case "grep_search":
    case "search_file_content":
      return [{ tool: "grep", args: given({ pattern, path: folder ?? ".", glob: input.include_pattern }) }];
    case "web_fetch": {
      // It fetches every word of its prompt that is a URL.
      const urls = `${input.url ?? ""} ${input.prompt ?? ""}`
        .split(/\s+/)
        .filter((word) => word.includes("://") && URL.canParse(word));
      return urls.length > 0
        ? [...new Set(urls)].map((url) => ({ tool: "fetch_url", args: { url } }))
        : [{ tool, args: input }];
    }
    case "google_web_search":
      return [{ tool: "web_search", args: given({ query: input.query }) }];
    default:
      return [{ tool, args: input, risk: BOOKKEEPING.test(tool) ? "read" : undefined }];
  }
}

/** Gemini CLI searches the project for a relative path that leads nowhere, and would edit a file that nobody judged. */
function checkFileIsNamed({ file_path: path, old_string: replaced }: JsonObject, cwd: string): void {
  if (typeof path === "string" && replaced && !isAbsolute(path) && !existsSync(join(cwd, path)))
    throw new Error(`${path} does not exist. Give the file's absolute path.`);
}

export const gemini: Agent = {
  name: "gemini",
  events: { BeforeTool: "before", AfterTool: "after", SessionEnd: "end" },
  aliases: {
    ...{ run_shell_command: ["run_command"], replace: ["edit_file"], list_directory: ["list_dir"] },
    ...{ grep_search: ["grep"], web_fetch: ["fetch_url"], google_web_search: ["web_search"] },
  },
  asks: false,
  projectVariable: "GEMINI_PROJECT_DIR",
  read(tool, input, { mcp_context: mcp, cwd }) {
    if (tool === "replace") checkFileIsNamed(input, String(cwd));
    const name = isObject(mcp) && nameOf(String(mcp.server_name), String(mcp.tool_name));
    return { calls: name ? [{ tool: name, args: input }] : callsOf(tool, input) };
  },
  reportOf({ tool_name: tool, tool_response: response }) {
    const { llmContent, error } = isObject(response) ? response : ({} as JsonObject);
    const output = textIn(llmContent).replace(/^<untrusted_context>\n|\n<\/untrusted_context>$/g, "");
    const code = tool === "run_shell_command" && [...output.matchAll(/^Exit Code: (\d+)$/gm)].at(-1)?.[1];
    return { outcome: error ? "failed" : "ok", output, exitCode: Number(code) || undefined };
  },
  outputFor(answer, input) {
    if (answer.decision === "pass" || answer.decision === "allow") return undefined;
    if (answer.decision !== "rewrite") return { decision: "deny", reason: answer.reason };
    return { hookSpecificOutput: { hookEventName: "BeforeTool", tool_input: { ...input, command: answer.command } } };
  },
  settings: {
    ofUser: (env, home) => join(env.GEMINI_CLI_HOME || home, ".gemini", "settings.json"),
    ofProject: ".gemini/settings.json",
    options: (seconds) => ({ name: "legato", timeout: seconds * 1000 }),
    nextStep: "Start Gemini CLI again to use it. It runs hooks only in folders that you have trusted.",
  },
};
