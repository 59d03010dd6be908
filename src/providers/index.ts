import { systemClock } from "../core/clock.ts";
import type { Model } from "../core/model.ts";
import { Endpoint } from "./endpoint.ts";
import { Failures } from "./failures.ts";
import { proxyFor } from "./http/proxy.ts";
import { Transport } from "./http/transport.ts";
import { PRESETS, summarisesReasoning, templateOpensReasoning } from "./presets.ts";
import { DEFAULT_MAX_RETRIES } from "./retry.ts";
import {
  checkBody,
  checkCount,
  checkHeaders,
  findKey,
  joinPath,
  type ModelOptions,
  parseBaseUrl,
  parseModelId,
} from "./settings.ts";
import { knownContextWindow } from "./windows.ts";

export type { ModelOptions };

/** The model named `provider/model`. Wrong settings throw a `LegatoError` here, before anything is sent. */
export function createModel(id: string, options: ModelOptions = {}): Model {
  const env = options.env ?? process.env;
  const { preset, model } = parseModelId(id);
  const baseUrl = parseBaseUrl(preset, options.baseUrl);
  const { key, source } = findKey(preset, options.apiKey, env);
  // A known vendor has the same habits when it is reached through `compatible/`.
  const vendor = (!preset.baseUrl && PRESETS.find(({ hosts }) => hosts?.test(baseUrl.hostname))) || preset;
  const format = vendor.format(model, checkBody(options.body ?? {}));
  const url = joinPath(baseUrl, format.path);
  for (const [name, value] of Object.entries(format.query ?? {})) url.searchParams.set(name, value);
  const proxy = proxyFor(url, env);
  const ownHeaders = checkHeaders(options.headers ?? {});
  const headers = {
    "content-type": "application/json",
    accept: "text/event-stream, application/json",
    "accept-encoding": "identity",
    "user-agent": "legato",
    ...format.headers(key),
    ...ownHeaders,
  };
  const secrets = secretsAmong(key, ownHeaders, url);
  const defaultOutputTokens = checkCount("maxOutputTokens", options.maxOutputTokens, 1) ?? vendor.outputTokens?.(model);
  // On a server of one's own, the window is whatever that server was started with.
  const knownWindow = vendor.keyOptional ? undefined : knownContextWindow(model);
  const { providerTools = [] } = vendor;

  const endpoint = new Endpoint({
    format,
    transport: new Transport(url, headers, proxy),
    failures: new Failures({ url, proxy, model, keySource: source, hasKey: key !== undefined, secrets }),
    clock: options.clock ?? systemClock,
    maxRetries: checkCount("maxRetries", options.maxRetries, 0) ?? DEFAULT_MAX_RETRIES,
    defaultOutputTokens,
    providerTools,
  });
  return {
    id,
    contextWindow: checkCount("contextWindow", options.contextWindow, 1) ?? knownWindow,
    defaultOutputTokens,
    providerTools,
    // Hosted presets and Ollama move reasoning to a field of its own, so only a bare server leaves it in the text.
    startsInReasoning: options.startsInReasoning ?? (!vendor.baseUrl && templateOpensReasoning(model)),
    summarisesReasoning: summarisesReasoning(model),
    stream: (request, signal) => endpoint.stream(request, signal),
  };
}

export interface ProviderSummary {
  name: string;
  keyVariable: string;
  needsKey: boolean;
  /** Absent if the user must give one. */
  baseUrl?: string;
}

export function listProviders(): ProviderSummary[] {
  return PRESETS.map(({ name, keyVariables, keyOptional, baseUrl }) => ({
    name,
    keyVariable: keyVariables[0],
    needsKey: !keyOptional,
    ...(baseUrl && { baseUrl }),
  }));
}

/** What must not be repeated from a server's message. Masking a placeholder such as "x" would only garble it. */
function secretsAmong(key: string | undefined, headers: Record<string, string>, url: URL): string[] {
  const named = [...Object.entries(headers), ...url.searchParams].filter(([name]) =>
    /auth|key|token|secret|cookie/i.test(name),
  );
  const values = [key ?? "", ...named.map(([, value]) => value.replace(/^(Bearer|Basic) /i, ""))];
  return values.filter((value) => value.length >= 6);
}
