// `createAgent` is LangGraph's ready-made tool loop.
import { join } from "node:path";
import { BaseLanguageModel } from "@langchain/core/language_models/base";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent, tool } from "langchain";
import { endsEarly, fileTool, INSTRUCTIONS, job, KEY, MAX_STEPS } from "./job.mjs";

const { name, description, parameters: schema, execute } = fileTool;
const sqlite = job.state && (await import("@langchain/langgraph-checkpoint-sqlite"));

const model = new ChatOpenAI({ model: "scripted", apiKey: KEY, streaming: true, configuration: { baseURL: job.url } });
// Left alone, it downloads a vocabulary to estimate each streamed response's usage.
BaseLanguageModel.prototype.getNumTokens = async () => 0;

const agent = createAgent({
  model,
  systemPrompt: INSTRUCTIONS,
  // It looks only at the last result, so a round with a failure must not end the run this way.
  tools: [tool(execute, { name, description, schema, returnDirect: endsEarly && !job.mayFail })],
  // One task for all of a round's calls is quicker; one for each call is checkpointed more finely.
  ...(endsEarly && { version: "v1" }),
  ...(sqlite && { checkpointer: sqlite.SqliteSaver.fromConnString(join(job.state, "checkpoints.db")) }),
});
// `maxConcurrency: 1` would keep order, but in this version it ends the run after one call.
await agent.invoke(job.resume ? null : { messages: [{ role: "user", content: job.prompt }] }, {
  recursionLimit: MAX_STEPS,
  ...(sqlite && { configurable: { thread_id: "bench" }, durability: "sync" }),
});
process.exit();
