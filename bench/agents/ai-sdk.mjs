import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { isStepCount, jsonSchema, streamText, tool } from "ai";
import { endsEarly, INSTRUCTIONS, job, KEY, MAX_STEPS, tools } from "./job.mjs";
import { load, save } from "./saved.mjs";

const asEntry = ({ name, description, parameters, execute }) => [
  name,
  tool({ description, inputSchema: jsonSchema(parameters), execute }),
];
const messages = job.resume ? load() : [{ role: "user", content: job.prompt }];
const allSucceeded = ({ steps }) => steps.at(-1).content.every(({ type }) => type !== "tool-error");

const result = streamText({
  model: createOpenAICompatible({ name: "scripted", baseURL: job.url, apiKey: KEY, includeUsage: true })("scripted"),
  instructions: INSTRUCTIONS,
  messages,
  tools: Object.fromEntries(tools.map(asEntry)),
  stopWhen: endsEarly ? allSucceeded : isStepCount(MAX_STEPS),
  ...(job.tuned && { toolCallConcurrency: 1 }),
  ...(job.state && { prepareStep: (step) => save(step.messages) }),
});
for await (const part of result.fullStream) if (part.type === "error") throw part.error;
process.exit();
