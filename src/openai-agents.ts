export type { ToolTraits } from "./adapters/governor.ts";
export { governTools } from "./adapters/openai-agents.ts";
