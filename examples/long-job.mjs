// A tool starts an export that outlasts its run.
import { createRuntime, defineTool, sqliteStore } from "legato-runtime";
import { modelOr } from "./model.mjs";

let isReady = false;

const exportOrders = defineTool({
  name: "export_orders",
  description: "Export a month's orders.",
  inputSchema: { type: "object", properties: { month: { type: "string" } }, required: ["month"] },
  risk: "write",
  execute: ({ month }) => ({ job: { file: `${month}.csv` }, message: "It takes a moment." }),
  job: {
    pollEveryMs: 100,
    poll: ({ file }) => (isReady ? { status: "done", output: { file } } : { status: "running" }),
  },
});

const { model, close } = await modelOr([
  [{ call: "export_orders", args: { month: "May" } }],
  "The export is under way.",
  "We close at six.",
  "Your export is ready: May.csv.",
]);
const store = sqliteStore(":memory:");
const runtime = createRuntime({ model, store, tools: [exportOrders], onApproval: () => true });

const { session, text, jobs } = await runtime.run("Export May's orders.").result;
console.log(text, jobs);
console.log((await runtime.run("When do you close?", { session }).result).text);

isReady = true;
await runtime.jobs.wait(session);
console.log((await runtime.resume(session).result).text);

await runtime.close();
await Promise.all([store.close(), close()]);
