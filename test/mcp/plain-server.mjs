// A stdio server of the older generation with no library, so that it can break the rules.
// Its argument is a JSON file: { tools, pages, results, instructions, pageSize, endless, onProbe, waitFor, banner }.
// `pages` maps a cursor, or "first", to its answer.
import { existsSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const plan = JSON.parse(readFileSync(process.argv[2], "utf8"));
while (plan.waitFor && !existsSync(plan.waitFor)) await sleep(20);
if (plan.banner) console.log(plan.banner);

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const answer = (reply) => console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
  if (id === undefined) continue;
  if (method === "initialize") {
    const serverInfo = { name: "plain", version: "1" };
    const instructions = plan.instructions?.replace("$PID", process.pid);
    answer({ result: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo, instructions } });
  } else if (method === "tools/list") {
    if (plan.pages) answer(plan.pages[params?.cursor ?? "first"]);
    else if (!Array.isArray(plan.tools)) answer({ result: { tools: plan.tools } });
    else {
      const from = Number(params?.cursor ?? 0);
      const to = from + (plan.pageSize ?? plan.tools.length);
      const nextCursor = plan.endless || to < plan.tools.length ? String(to) : undefined;
      answer({ result: { tools: plan.tools.slice(from, to), nextCursor } });
    }
  } else if (method === "tools/call") {
    if (params.name === "exit") process.exit(1);
    const echo = { content: [{ type: "text", text: `${params.name} ${JSON.stringify(params.arguments)}` }] };
    answer(plan.results?.[params.name] ?? { result: echo });
  } else if (plan.onProbe === "exit") process.exit(1);
  else if (plan.onProbe !== "ignore") answer({ error: { code: -32601, message: "Method not found" } });
}
