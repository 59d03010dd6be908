import type { JsonObject } from "../core/json.ts";
import type { ProviderTool } from "../core/model.ts";
import { isOpenAiModel } from "./answer-schema.ts";
import { anthropicFormat } from "./anthropic/format.ts";
import type { ChatDialect } from "./chat/encode.ts";
import { chatFormat } from "./chat/format.ts";
import { deepSeekEffort, glmEffort, kimiEffort, openRouterEffort, qwenEffort } from "./effort.ts";
import type { WireFormat } from "./format.ts";
import { geminiFormat } from "./gemini/format.ts";
import { responsesFormat } from "./responses/format.ts";

export interface Preset {
  name: string;
  /** Absent if the user must give one. */
  baseUrl?: string;
  /** The vendor's hosts, by which `compatible/` recognises a server whose habits are known. */
  hosts?: RegExp;
  /** The first is the one to recommend. */
  keyVariables: readonly [string, ...string[]];
  keyOptional?: boolean;
  format(model: string, extra: JsonObject): WireFormat;
  /** Given only where leaving the limit out would mean less than the model's most. Too high a guess is corrected. */
  outputTokens?(model: string): number | undefined;
  providerTools?: readonly ProviderTool["kind"][];
}

const chat =
  (dialect: (model: string) => ChatDialect = () => ({})): Preset["format"] =>
  (model, extra) =>
    chatFormat(model, { keepsIds: /kimi/i.test(model), ...dialect(model) }, extra);

export const PRESETS: readonly Preset[] = [
  {
    name: "anthropic",
    baseUrl: "https://api.anthropic.com",
    keyVariables: ["ANTHROPIC_API_KEY"],
    format: (model, extra) => anthropicFormat(model, extra),
    outputTokens: claudeOutputTokens,
    providerTools: ["web_search", "code_execution", "mcp"],
  },
  {
    name: "openai",
    baseUrl: "https://api.openai.com/v1",
    keyVariables: ["OPENAI_API_KEY"],
    format: (model, extra) => responsesFormat(model, extra),
    providerTools: ["web_search", "code_execution", "mcp"],
  },
  {
    name: "google",
    baseUrl: "https://generativelanguage.googleapis.com/v1beta",
    keyVariables: ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    format: (model, extra) => geminiFormat(model, extra),
    providerTools: ["web_search", "code_execution"],
  },
  {
    name: "deepseek",
    baseUrl: "https://api.deepseek.com",
    hosts: /^api\.deepseek\.com$/,
    keyVariables: ["DEEPSEEK_API_KEY"],
    format: chat(() => ({ reasoningReplay: "always", effort: deepSeekEffort, lacksSchemas: true })),
    outputTokens: () => 393_216,
  },
  {
    name: "glm",
    baseUrl: "https://api.z.ai/api/paas/v4",
    hosts: /^(api\.z\.ai|open\.bigmodel\.cn)$/,
    keyVariables: ["ZAI_API_KEY", "ZHIPUAI_API_KEY"],
    format: chat((model) => ({
      omitsStreamOptions: true,
      effort: glmEffort(model),
      lacksSchemas: true,
      ...(!/^glm-4(\.5|-|v|$)/i.test(model) && { withTools: { tool_stream: true } }),
    })),
    outputTokens: (model) => (/^glm-(4\.[67]|[5-9])(?![\d.]*v)/i.test(model) ? 131_072 : undefined),
  },
  {
    name: "kimi",
    baseUrl: "https://api.moonshot.ai/v1",
    hosts: /^api\.moonshot\.(ai|cn)$/,
    keyVariables: ["MOONSHOT_API_KEY"],
    format: chat((model) => ({
      limitField: "max_completion_tokens",
      reasoningReplay: "always",
      keepsIds: true,
      effort: kimiEffort(model),
    })),
    // Its most is the whole window, which the input shares, so asking for that would always be refused.
    outputTokens: (model) => (/^kimi-k2/i.test(model) ? 32_768 : undefined),
  },
  {
    name: "qwen",
    baseUrl: "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
    keyVariables: ["DASHSCOPE_API_KEY"],
    format: chat(() => ({ effort: qwenEffort, lacksSchemas: true })),
  },
  {
    name: "openrouter",
    baseUrl: "https://openrouter.ai/api/v1",
    hosts: /^openrouter\.ai$/,
    keyVariables: ["OPENROUTER_API_KEY"],
    format: chat((model) => ({ marksCache: /^~?anthropic\//.test(model), effort: openRouterEffort })),
  },
  {
    name: "ollama",
    baseUrl: "http://127.0.0.1:11434/v1",
    hosts: /:11434$/,
    keyVariables: ["OLLAMA_API_KEY"],
    keyOptional: true,
    format: chat(),
  },
  { name: "compatible", keyVariables: ["LEGATO_API_KEY"], keyOptional: true, format: chat() },
];

function claudeOutputTokens(model: string): number {
  if (/claude-3-5/.test(model)) return 8192;
  if (/claude-3-(haiku|sonnet|opus)/.test(model)) return 4096;
  if (/claude-opus-4(-[01]\b|-\d{8}|$)/.test(model)) return 32_000;
  if (/claude-(3-7|\w+-4(-[05]\b|-\d{8}|$))/.test(model)) return 64_000;
  // Another vendor's model behind this format may not say what its limit is, so the guess for it is modest.
  return model.includes("claude") ? 128_000 : 32_000;
}

/** These models' chat templates write the opening `<think>` themselves. */
export function templateOpensReasoning(model: string): boolean {
  return /deepseek-r1|\bqwq\b|qwen3.*thinking|minimax-m2/i.test(model);
}

/** These vendors keep the reasoning itself private, whichever gateway it comes through. */
export function summarisesReasoning(model: string): boolean {
  return /claude|gemini/i.test(model) || isOpenAiModel(model);
}
