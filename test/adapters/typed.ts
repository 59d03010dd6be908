// Compiled against the built package, and never run.
import { Agent, tool as agentsTool } from "@openai/agents";
import { generateText, type LanguageModel, tool } from "ai";
import { createRuntime } from "legato-runtime";
import { governTools } from "legato-runtime/ai-sdk";
import { governTools as governAgentsTools } from "legato-runtime/openai-agents";
import { z } from "zod";

const session = createRuntime({}).session("ticket-7");
const inputSchema = z.object({ amount: z.number() });

export async function withAiSdk(model: LanguageModel): Promise<number | undefined> {
  const refund = tool({ inputSchema, execute: async ({ amount }) => ({ paid: amount }) });
  // @ts-expect-error There is no such tool.
  governTools(session, { refund }, { refnd: {} });
  const tools = governTools(session, { refund }, { refund: { effects: ({ amount }) => (amount.toFixed() ? [] : []) } });
  const [result] = (await generateText({ model, tools, prompt: "" })).staticToolResults;
  // @ts-expect-error The output keeps its type.
  result?.output.unpaid;
  return result?.output.paid;
}

const refund = agentsTool({
  name: "refund",
  description: "",
  parameters: inputSchema,
  execute: ({ amount }) => amount,
});
const [governed]: [typeof refund] = governAgentsTools(session, [refund], { refund: { risk: "write" } });
export const agent = new Agent({ name: "Support", tools: governAgentsTools(session, [governed]) });
