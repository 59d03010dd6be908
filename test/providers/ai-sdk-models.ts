import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { type AiSdkModelOptions, fromAiSdkModel } from "../../src/ai-sdk.ts";
import type { Clock } from "../../src/core/clock.ts";
import type { Model } from "../../src/core/model.ts";
import type { ScriptedProvider } from "../../src/testing/index.ts";
import { FORMATS } from "./harness.ts";

export const SDK_FORMATS = ["chat", "anthropic"] as const;

/** A real AI SDK provider at a loopback address, behind the bridge. */
export function bridged(
  url: string,
  format: (typeof SDK_FORMATS)[number],
  options: AiSdkModelOptions = {},
  name = "scripted",
) {
  const settings = { baseURL: `${url}/v1`, apiKey: "scripted-key" };
  const model =
    format === "chat"
      ? createOpenAICompatible({ ...settings, name: "scripted", includeUsage: true })(name)
      : createAnthropic(settings)(name);
  return fromAiSdkModel(model, { maxOutputTokens: 1_000_000_000, ...options });
}

/** Every way to a scripted provider: each of Legato's adapters, and the bridge. */
export const ROUTES: [name: string, modelOf: (provider: ScriptedProvider, options?: { clock?: Clock }) => Model][] = [
  ...FORMATS.map((format) => [format, (provider, options) => provider.model(format, options)]),
  ...SDK_FORMATS.map((format) => [`the AI SDK's ${format}`, ({ url }, options) => bridged(url, format, options)]),
];
