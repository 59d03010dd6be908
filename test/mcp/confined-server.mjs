// A server with no dependencies, whose one tool runs a script and answers with its value. Tests look around with it.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const AsyncFunction = (async () => {}).constructor;
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "confined", version: "1" },
  }),
  "tools/list": () => ({ tools: [{ name: "run", inputSchema: { type: "object" } }] }),
  async "tools/call"({ arguments: { script } }) {
    const require = createRequire(import.meta.url);
    const value = await new AsyncFunction("require", "fs", script)(require, require("node:fs")).catch(
      (error) => error.code ?? error.cause?.message ?? error.message,
    );
    return { content: [{ type: "text", text: JSON.stringify(value ?? null) }] };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const answer = methods[method]
    ? { result: await methods[method](params) }
    : { error: { code: -32601, message: "?" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
