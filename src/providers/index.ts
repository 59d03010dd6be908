import { systemClock } from "../core/clock.ts";
import { type KeysOf, refuseUnknownKeys } from "../core/known-keys.ts";
import type { Model } from "../core/model.ts";
import { Transport } from "../system/http/transport.ts";
import { hidesInterimText } from "./claude-models.ts";
import { connectionOf } from "./connection.ts";
import { Endpoint } from "./endpoint.ts";
import { guardedOllama } from "./ollama.ts";
import { summarisesReasoning, templateOpensReasoning } from "./presets.ts";
import { DEFAULT_MAX_RETRIES } from "./retry.ts";
import { checkCount, type ModelOptions } from "./settings.ts";
import { knownContextWindow } from "./windows.ts";

export type { ModelOptions };

const OPTIONS: KeysOf<ModelOptions> = {
  ...{ baseUrl: true, apiKey: true, headers: true, body: true, env: true, maxRetries: true, maxOutputTokens: true },
  ...{ contextWindow: true, startsInReasoning: true, hidesInterimText: true, clock: true },
};

/** The model named `provider/model`. Wrong settings throw a `LegatoError` here, before anything is sent. */
export function createModel(id: string, options: ModelOptions = {}): Model {
  refuseUnknownKeys("createModel", options, OPTIONS);
  const { model, vendor, format, baseUrl, url, proxy, headers, failures } = connectionOf(id, options);
  const defaultOutputTokens = checkCount("maxOutputTokens", options.maxOutputTokens, 1) ?? vendor.outputTokens?.(model);
  // On a server of one's own, the window is whatever that server was started with.
  const knownWindow = vendor.keyOptional ? undefined : knownContextWindow(model);
  const { providerTools = [] } = vendor;

  const endpoint = new Endpoint({
    format,
    transport: new Transport(url, headers, proxy),
    failures,
    clock: options.clock ?? systemClock,
    maxRetries: checkCount("maxRetries", options.maxRetries, 0) ?? DEFAULT_MAX_RETRIES,
    defaultOutputTokens,
    providerTools,
  });
  const plain: Model = {
    id,
    contextWindow: checkCount("contextWindow", options.contextWindow, 1) ?? knownWindow,
    defaultOutputTokens,
    providerTools,
    // Hosted presets and Ollama move reasoning to a field of its own, so only a bare server leaves it in the text.
    startsInReasoning: options.startsInReasoning ?? (!vendor.baseUrl && templateOpensReasoning(model)),
    summarisesReasoning: summarisesReasoning(model),
    hidesInterimText: options.hidesInterimText ?? hidesInterimText(model),
    stream: (request, signal) => endpoint.stream(request, signal),
  };
  return vendor.name === "ollama" ? guardedOllama(plain, { model, baseUrl, headers, proxy }) : plain;
}
