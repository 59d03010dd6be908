import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { type AiSdkModelOptions, fromAiSdkModel } from "../../src/ai-sdk.ts";

export const SDK_FORMATS = ["chat", "anthropic"] as const;

/** A real AI SDK provider at a loopback address, behind the bridge. */
export function bridged(url: string, format: (typeof SDK_FORMATS)[number], options: AiSdkModelOptions = {}) {
  const settings = { baseURL: `${url}/v1`, apiKey: "scripted-key" };
  const model =
    format === "chat"
      ? createOpenAICompatible({ ...settings, name: "scripted", includeUsage: true })("scripted")
      : createAnthropic(settings)("scripted");
  return fromAiSdkModel(model, { maxOutputTokens: 1_000_000_000, ...options });
}
