import { Agent, OpenAIChatCompletionsModel, Runner, RunState, setTracingDisabled, tool } from "@openai/agents";
import OpenAI from "openai";
import { endsEarly, INSTRUCTIONS, job, KEY, MAX_STEPS, tools } from "./job.mjs";
import { load, save } from "./saved.mjs";

setTracingDisabled(true);
const endIfAllSucceeded = (_context, results) =>
  results.every(({ output }) => output === "ok")
    ? { isFinalOutput: true, finalOutput: "Done." }
    : { isFinalOutput: false };

const agent = new Agent({
  name: "bench",
  instructions: INSTRUCTIONS,
  model: new OpenAIChatCompletionsModel(new OpenAI({ baseURL: job.url, apiKey: KEY }), "scripted"),
  // A run's state is resumable at an approval, so the durable form stops at one for each round.
  tools: tools.map((one) => tool({ ...one, needsApproval: Boolean(job.state) })),
  ...(endsEarly && { toolUseBehavior: endIfAllSucceeded }),
});
const runner = new Runner({
  tracingDisabled: true,
  ...(job.tuned && { toolExecution: { maxFunctionToolConcurrency: 1 } }),
});

let input = job.resume ? await RunState.fromString(agent, load()) : job.prompt;
while (input) {
  const result = await runner.run(agent, input, { stream: true, maxTurns: MAX_STEPS });
  for await (const _event of result);
  await result.completed;
  input = result.interruptions.length > 0 && result.state;
  for (const interruption of result.interruptions) input.approve(interruption);
  if (input) save(input.toString());
}
process.exit();
