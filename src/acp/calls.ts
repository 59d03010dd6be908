import type { ToolCall, ToolKind } from "@agentclientprotocol/sdk";
import { targetOf } from "../core/arguments.ts";
import type { JsonObject } from "../core/json.ts";
import { isCheckTool } from "../core/project-checks.ts";
import { TASK } from "../core/task-ids.ts";
import type { Folder } from "./folder.ts";

const TOOLS_BY_KIND: [ToolKind, string[]][] = [
  ["read", ["read_file", "list_dir", "read_artifact"]],
  ["edit", ["write_file", "append_file", "edit_file", "make_dir", "touch_file", "copy_file"]],
  ["delete", ["delete_file"]],
  ["move", ["move_file"]],
  ["search", ["glob", "grep", "find_tools"]],
  ["execute", ["run_command", "jobs"]],
  ["fetch", ["fetch_url", "web_search"]],
  ["think", [TASK]],
];

/** Each session counts its calls from 1, and a sub-agent's calls are shown among its parent's. */
export function toolCallId(session: string, call: string): string {
  return `${session}/${call}`;
}

export function kindOf(tool: string): ToolKind {
  return TOOLS_BY_KIND.find(([, tools]) => tools.includes(tool))?.[0] ?? (isCheckTool(tool) ? "execute" : "other");
}

export function titleOf(tool: string, target: string): string {
  return tool === "run_command" && target !== "" ? target : `${tool} ${target}`.trimEnd();
}

export function describeCall(tool: string, args: JsonObject, folder: Folder): Omit<ToolCall, "toolCallId"> {
  const kind = kindOf(tool);
  // Another tool's `path` need not be a file.
  const path = kind === "other" ? undefined : (args.destination ?? args.path);
  const line = tool === "read_file" ? Number(args.offset) : 0;
  const locations =
    typeof path === "string"
      ? [{ path: folder.absolute(path), ...(Number.isInteger(line) && line > 0 && { line }) }]
      : [];
  return { title: titleOf(tool, targetOf(args)), name: tool, kind, locations, rawInput: args };
}
