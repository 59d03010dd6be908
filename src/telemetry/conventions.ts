import type { RoundStop } from "../core/journal/conversation-records.ts";

// The GenAI names follow https://github.com/open-telemetry/semantic-conventions-genai as of December 2026. They are
// still in development there, so they are written nowhere else.

export const OPERATION = { run: "invoke_agent", round: "chat", call: "execute_tool" } as const;

export const GEN_AI = {
  operation: "gen_ai.operation.name",
  provider: "gen_ai.provider.name",
  model: "gen_ai.request.model",
  stream: "gen_ai.request.stream",
  agent: "gen_ai.agent.name",
  conversation: "gen_ai.conversation.id",
  finishReasons: "gen_ai.response.finish_reasons",
  inputTokens: "gen_ai.usage.input_tokens",
  outputTokens: "gen_ai.usage.output_tokens",
  cacheReadTokens: "gen_ai.usage.cache_read.input_tokens",
  cacheWriteTokens: "gen_ai.usage.cache_write.input_tokens",
  tokenModality: "gen_ai.token.modality",
  tokenType: "gen_ai.token.type",
  tool: "gen_ai.tool.name",
  toolType: "gen_ai.tool.type",
  call: "gen_ai.tool.call.id",
  // These hold content.
  instructions: "gen_ai.system_instructions",
  input: "gen_ai.input.messages",
  output: "gen_ai.output.messages",
  arguments: "gen_ai.tool.call.arguments",
  result: "gen_ai.tool.call.result",
} as const;

export const ERROR_TYPE = "error.type";
export const USER = "user.id";
export const CAPTURE_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";

export const METRIC = {
  inputTokens: "gen_ai.client.inference.usage.input_tokens",
  outputTokens: "gen_ai.client.inference.usage.output_tokens",
  cacheReadTokens: "gen_ai.client.inference.usage.cache_read.input_tokens",
  cacheWriteTokens: "gen_ai.client.inference.usage.cache_write.input_tokens",
  /** The counters replace it, but it is what the last numbered release (1.41) has, and so what dashboards read. */
  tokenUsage: "gen_ai.client.token.usage",
  roundDuration: "gen_ai.client.inference.duration",
  callDuration: "gen_ai.execute_tool.duration",
  runDuration: "gen_ai.invoke_agent.duration",
} as const;

export const TOKEN_BUCKETS = Array.from({ length: 14 }, (_, power) => 4 ** power);
/** The conventions' fourteen, which end at 82 s, and six more for long commands and runs. */
export const SECOND_BUCKETS = Array.from({ length: 20 }, (_, power) => 2 ** power / 100);

const PROVIDER_NAMES = new Map([
  ["google", "gcp.gemini"],
  ["kimi", "moonshot_ai"],
]);

export function modelAttributes(modelId: string) {
  const [, provider = "unknown", model = modelId] = /^([^/]+)\/(.+)$/.exec(modelId) ?? [];
  return { [GEN_AI.provider]: PROVIDER_NAMES.get(provider) ?? provider, [GEN_AI.model]: model };
}

const FINISH_REASONS: Partial<Record<RoundStop, string>> = {
  end: "stop",
  refusal: "content_filter",
  failed: "error",
  interrupted: "error",
  silent: "error",
  crashed: "error",
};

export function finishReasonOf(stop: RoundStop): string {
  return FINISH_REASONS[stop] ?? stop;
}
