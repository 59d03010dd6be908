import { openAICompletionsApi } from "@earendil-works/pi-ai/api/openai-completions.lazy";
import { createModels, createProvider } from "@earendil-works/pi-ai/models";
import { job, KEY } from "./job.mjs";

export const model = {
  ...{ id: "scripted", name: "scripted", provider: "scripted", api: "openai-completions", baseUrl: job.url },
  ...{ reasoning: false, input: ["text"], contextWindow: 10_000_000, maxTokens: 1_000_000 },
  cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
};

export const models = createModels();
models.setProvider(
  createProvider({
    ...{ id: "scripted", name: "scripted", baseUrl: job.url, models: [model], api: openAICompletionsApi() },
    auth: { apiKey: { name: "scripted", resolve: async () => ({ auth: { apiKey: KEY } }) } },
  }),
);
