import { type Clock, systemClock } from "../../core/clock.ts";
import { LegatoError } from "../../core/errors.ts";
import { isObject } from "../../core/json.ts";
import { type KeysOf, refuseUnknownKeys } from "../../core/known-keys.ts";
import type { Model, ModelRequest, ReasoningEffort } from "../../core/model.ts";
import { answerShapeFor } from "../answer-schema.ts";
import { hidesInterimText } from "../claude-models.ts";
import { objectOf } from "../fields.ts";
import { DEFAULT_MAX_RETRIES } from "../retry.ts";
import { portableTool } from "../tool-schema.ts";
import { promptOf } from "./prompt.ts";
import type { AiSdkModel, AiSdkTool, ByProvider } from "./specification.ts";
import { streamResponse } from "./stream.ts";

const PROVIDER_TOOL_KINDS = ["web_search", "code_execution"] as const;
/** Claude caches only what is marked. Other providers ignore options that are not theirs. */
const CLAUDE_CACHE_MARK = { anthropic: { cacheControl: { type: "ephemeral" } } };
/** Progress notes come empty unless asked for. `updates` would do too, but earlier releases of the SDK refuse it. */
const CLAUDE_NOTES = { thinking: { type: "adaptive", display: "summarized" } };

export interface AiSdkModelOptions
  extends Pick<Model, "contextWindow" | "startsInReasoning" | "summarisesReasoning" | "hidesInterimText"> {
  /** Default: the SDK's provider name and model id, as in `anthropic.messages/claude-sonnet-4-6`. */
  id?: string;
  /** The limit for a request that names none. Default: the SDK provider's own. */
  maxOutputTokens?: number;
  temperature?: number;
  topP?: number;
  topK?: number;
  seed?: number;
  headers?: Record<string, string>;
  /** As in the SDK. A function lets a `v3` model, which has no common setting for it, follow the run's effort. */
  providerOptions?: ByProvider | ((request: { reasoningEffort?: ReasoningEffort }) => ByProvider | undefined);
  /** The `providerOptions` of a message that ends a prefix worth caching. Default: Anthropic's `cacheControl`. */
  cacheMark?: ByProvider | false;
  /** The provider's own tools. Each is declared only in a run whose policy enables its kind. */
  providerTools?: { web_search?: AiSdkTool; code_execution?: AiSdkTool };
  /** Of a request whose response never began. Default 4. */
  maxRetries?: number;
  /** Hears what the SDK says of settings that it ignored. */
  onWarning?(warning: Record<string, unknown>): void;
  clock?: Clock;
}

const OPTIONS: KeysOf<AiSdkModelOptions> = {
  ...{ contextWindow: true, startsInReasoning: true, summarisesReasoning: true, hidesInterimText: true, id: true },
  ...{ maxOutputTokens: true, temperature: true, topP: true, topK: true, seed: true, headers: true, clock: true },
  ...{ providerOptions: true, cacheMark: true, providerTools: true, maxRetries: true, onWarning: true },
};

/** A Vercel AI SDK language model as a Legato model. */
export function fromAiSdkModel(model: AiSdkModel, options: AiSdkModelOptions = {}): Model {
  check(model, options);
  const { id = `${model.provider}/${model.modelId}`, clock = systemClock, maxRetries = DEFAULT_MAX_RETRIES } = options;
  return {
    id,
    contextWindow: options.contextWindow,
    defaultOutputTokens: options.maxOutputTokens,
    startsInReasoning: options.startsInReasoning,
    // The bridge cannot tell, and tags in a summary must never run.
    summarisesReasoning: options.summarisesReasoning ?? true,
    hidesInterimText: options.hidesInterimText ?? hidesInterimText(model.modelId),
    providerTools: PROVIDER_TOOL_KINDS.filter((kind) => options.providerTools?.[kind]),
    stream(request, signal) {
      const responseFormat = responseFormatOf(request, model);
      const send = async (more: object) =>
        model.doStream({ ...callOptions(request, model, options), ...more } as never);
      const open = (abortSignal: AbortSignal) =>
        send({ abortSignal, ...(responseFormat && { responseFormat }) }).catch((error) => {
          // The schema may be what the vendor refuses. The answer is checked against it in any case.
          if (responseFormat && objectOf(error).statusCode === 400) return send({ abortSignal });
          throw error;
        });
      const warn = (warning: Record<string, unknown>) => options.onWarning?.(warning);
      return streamResponse({ name: id, request, clock, maxRetries, open, warn }, signal);
    },
  };
}

/** The SDK turns OpenAI's strict mode on by default, and cannot say which other models take a schema beside tools. */
function responseFormatOf(request: ModelRequest, { provider }: AiSdkModel) {
  const isOpenAi = /^(openai|azure)\./.test(provider);
  const shape = answerShapeFor(request, isOpenAi || provider.startsWith("anthropic."));
  return (isOpenAi ? shape?.isStrict : shape?.isClosed) ? { type: "json", schema: shape?.schema } : undefined;
}

function callOptions(request: ModelRequest, { specificationVersion, modelId }: AiSdkModel, options: AiSdkModelOptions) {
  const { temperature, topP, topK, seed, headers, providerOptions, cacheMark = CLAUDE_CACHE_MARK } = options;
  const { reasoningEffort, maxOutputTokens = options.maxOutputTokens } = request;
  const tools = [
    ...request.tools.map((tool) => ({ type: "function", ...portableTool(tool) })),
    ...(request.providerTools ?? []).flatMap(({ kind }) => {
      const tool = kind === "mcp" ? undefined : options.providerTools?.[kind];
      return tool ? [{ type: "provider", id: tool.id, name: kind, args: tool.args ?? {} }] : [];
    }),
  ];
  const given = typeof providerOptions === "function" ? providerOptions({ reasoningEffort }) : providerOptions;
  return {
    prompt: promptOf(request, specificationVersion, cacheMark ? objectOf(cacheMark) : undefined),
    ...{ maxOutputTokens, temperature, topP, topK, seed, headers },
    ...(tools.length > 0 && { tools }),
    ...(reasoningEffort && specificationVersion === "v4" && { reasoning: reasoningEffort }),
    providerOptions: hidesInterimText(modelId)
      ? { ...given, anthropic: { ...CLAUDE_NOTES, ...given?.anthropic } }
      : given,
    // Keep-alives reach us only as raw chunks, and without them a long silence looks like a stall.
    includeRawChunks: true,
  };
}

function check(model: AiSdkModel, options: AiSdkModelOptions): void {
  const refuse = (problem: string) => new LegatoError("usage", `fromAiSdkModel: ${problem}.`);
  if (!isObject(model) || typeof model.doStream !== "function") {
    throw refuse('this is not a language model. Pass what a provider returns, such as gateway("openai/gpt-6.1-sol")');
  }
  refuseUnknownKeys("fromAiSdkModel", options, OPTIONS);
  const version = model.specificationVersion;
  if (version !== "v3" && version !== "v4") {
    throw refuse(`the model follows specification ${version}. Use a provider package for AI SDK 6 or 7 (v3 or v4)`);
  }
  for (const [name, least] of [
    ["contextWindow", 1],
    ["maxOutputTokens", 1],
    ["maxRetries", 0],
  ] as const) {
    const value = options[name];
    if (value === undefined || (Number.isInteger(value) && value >= least)) continue;
    throw refuse(`${name} must be a whole number from ${least}`);
  }
  for (const [kind, tool] of Object.entries(options.providerTools ?? {})) {
    if (!tool || (PROVIDER_TOOL_KINDS.some((known) => known === kind) && tool.id)) continue;
    throw refuse(`providerTools.${kind} cannot be used. Give web_search or code_execution, from the provider's .tools`);
  }
}
