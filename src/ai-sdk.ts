export { type AiSdkModelOptions, fromAiSdkModel } from "./providers/ai-sdk/model.ts";
export { type AiSdkToolOverrides, fromAiSdkTools } from "./providers/ai-sdk/tools.ts";
