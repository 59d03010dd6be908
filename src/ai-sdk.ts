export { type AiSdkModelOptions, fromAiSdkModel } from "./providers/ai-sdk/model.ts";
export type { AiSdkModel, AiSdkTool } from "./providers/ai-sdk/specification.ts";
export { type AiSdkToolOverrides, fromAiSdkTools } from "./providers/ai-sdk/tools.ts";
