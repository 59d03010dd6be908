import { Agent } from "@earendil-works/pi-agent-core";
import { endsEarly, INSTRUCTIONS, job, tools } from "./job.mjs";
import { model, models } from "./pi-models.mjs";

const adapted = (tool) => ({
  ...tool,
  label: tool.name,
  execute: async (_id, input) => ({
    content: [{ type: "text", text: await tool.execute(input) }],
    details: {},
    terminate: endsEarly,
  }),
});
const agent = new Agent({
  initialState: { systemPrompt: INSTRUCTIONS, model, tools: tools.map(adapted) },
  streamFn: models.streamSimple.bind(models),
  ...(job.tuned && { toolExecution: "sequential" }),
});
await agent.prompt(job.prompt);
if (agent.state.errorMessage) throw new Error(agent.state.errorMessage);
process.exit();
