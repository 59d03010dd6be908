import { Agent } from "@earendil-works/pi-agent-core";
import { endsEarly, fileTool, INSTRUCTIONS, job } from "./job.mjs";
import { model, models } from "./pi-models.mjs";

const tool = {
  ...fileTool,
  label: fileTool.name,
  execute: async (_id, input) => ({
    content: [{ type: "text", text: await fileTool.execute(input) }],
    details: {},
    terminate: endsEarly,
  }),
};
const agent = new Agent({
  initialState: { systemPrompt: INSTRUCTIONS, model, tools: [tool] },
  streamFn: models.streamSimple.bind(models),
  ...(job.tuned && { toolExecution: "sequential" }),
});
await agent.prompt(job.prompt);
if (agent.state.errorMessage) throw new Error(agent.state.errorMessage);
process.exit();
