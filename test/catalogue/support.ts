import { createClient } from "../../src/client/index.ts";
import { serve } from "../mcp/support.ts";
import { serverHarness } from "../server/support.ts";

export const call = (name: string, args = {}) => ({ call: name, args });

export const listing = (name: string, description = `The ${name} tool.`, properties = {}) => ({
  name,
  description,
  inputSchema: { type: "object", properties },
});

/** An MCP server over HTTP whose list is never to be cached, so that a change shows at the next look. */
export async function changingServer(tools: object[], instructions?: string) {
  const state = { tools, instructions, calls: [] as string[] };
  const { url } = await serve(async (request) => {
    const { id, method, params } = await request.json();
    if (method === "tools/call") state.calls.push(params.name);
    const results = {
      "server/discover": {
        supportedVersions: ["2026-07-28"],
        capabilities: { tools: {} },
        instructions: state.instructions,
      },
      "tools/list": { tools: state.tools },
      "tools/call": { content: [{ type: "text", text: "ok" }] },
    };
    const result = { resultType: "complete", ttlMs: 1, cacheScope: "private", ...results[method] };
    return Response.json({ jsonrpc: "2.0", id, result });
  });
  return Object.assign(state, { config: { type: "http", url } });
}

/** Each tool notes its calls in the file `effects`. One with `waits` runs until the file `go` exists. */
export function packOf(tools: { name: string; waits?: boolean; [field: string]: unknown }[]): string {
  return `
    import { appendFileSync, existsSync } from "node:fs";
    import { setTimeout as sleep } from "node:timers/promises";
    const note = (line) => appendFileSync(new URL("effects", import.meta.url), line + "\\n");
    export default ${JSON.stringify(tools)}.map(({ waits, isBusy, ...tool }) => ({
      description: "A tool.", risk: "read", inputSchema: { type: "object" }, ...tool,
      undo: () => note("undo " + tool.name),
      async execute() {
        note(tool.name + (tool.version ?? ""));
        while (waits && !existsSync(new URL("go", import.meta.url))) await sleep(10);
        if (isBusy) throw Object.assign(new Error("Busy."), { status: 503 });
        return "ok";
      },
    }));`;
}

export const ALLOWED = { flow: "native", workspaces: false, rules: [{ id: "all", tool: "*", decision: "allow" }] };

export async function catalogueHarness(...given: Parameters<typeof serverHarness>) {
  const h = await serverHarness(...given);
  h.home.put("effects", "");
  return {
    ...h,
    effects: () => h.home.read("effects").split("\n").filter(Boolean),
    /** The tools of the model's latest request, without Legato's own. */
    offered: () =>
      h.provider.requests.at(-1).tools.filter((name) => !/^(read_artifact|withdraw_call|redo)$/.test(name)),
    states: async (client = h.admin) =>
      Object.fromEntries((await client.catalogue()).tools.map(({ name, state }) => [name, state])),
    idOf: async (tool: string) => (await h.admin.catalogue({ text: tool })).tools[0].version.id,
    async anotherNode() {
      const node = await h.startNode();
      return { ...node, admin: createClient({ url: node.url, key: h.admin.key }) };
    },
  };
}
