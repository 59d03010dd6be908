import { isObject, type Json, type JsonObject } from "../core/json.ts";
import { demand, listAt } from "./vendor.ts";

interface Turn {
  content: JsonObject[];
}

/** The id of the provider-side code that made one of this turn's calls. */
export function waitingCode(turn: Turn | undefined): string | undefined {
  const callers = turn?.content.map(({ type, caller }) => type === "tool_use" && isObject(caller) && caller.tool_id);
  return callers?.find((id) => typeof id === "string");
}

export function checkProviderTools(body: JsonObject, turns: Turn[], betas: string): void {
  const tools = listAt(body.tools ?? [], "tools");
  const servers = listAt(body.mcp_servers ?? [], "mcp_servers").map(({ name }) => name);
  const toolsets = tools.filter(({ type }) => type === "mcp_toolset").map((tool) => tool.mcp_server_name);
  demand(servers.length === 0 || betas.includes("mcp-client-"), "mcp_servers: needs the mcp-client beta header");
  demand(servers.sort().join() === toolsets.sort().join(), "mcp_servers: each needs exactly one mcp_toolset");
  const runsCode = tools.some(({ type }) => String(type).startsWith("code_execution_"));
  demand(runsCode || !body.container, "container: needs the code execution tool");

  const running = new Set<Json | undefined>();
  for (let at = 1; at < turns.length; at += 2) {
    for (const { type, id, tool_use_id } of turns[at]?.content ?? []) {
      demand(type !== "container", `messages.${at}: unknown block type ${type}`);
      if (String(type).endsWith("_tool_use")) running.add(id);
      if (String(type).endsWith("_tool_result")) {
        demand(running.delete(tool_use_id), `messages.${at}: ${type} ${tool_use_id} has no call before it`);
      }
    }
    const code = waitingCode(turns[at]);
    const stray = [...running].filter((id) => id !== code);
    demand(stray.length === 0, `messages.${at}: server tool use ${stray} was found without its result`);
    if (code === undefined) continue;
    demand(running.has(code), `messages.${at}: the caller ${code} is not running`);
    demand(
      turns[at + 1]?.content.every(({ type, content }) => type === "tool_result" && !holdsImage(content)),
      `messages.${at + 1}: while code waits for its calls, only tool_result blocks with text are allowed`,
    );
    demand(at + 2 < turns.length || body.container, "container: is required while code waits for its calls");
  }
}

const holdsImage = (content: Json | undefined) =>
  Array.isArray(content) && content.some((block) => isObject(block) && block.type === "image");
