export { governTools } from "./adapters/ai-sdk.ts";
export type { ToolTraits } from "./adapters/governor.ts";
export { type AiSdkModelOptions, fromAiSdkModel } from "./providers/ai-sdk/model.ts";
export { type AiSdkToolOverrides, fromAiSdkTools } from "./providers/ai-sdk/tools.ts";
