import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Model } from "../core/model.ts";
import { createModel, type ModelOptions } from "../providers/index.ts";
import { OllamaRoutes } from "./ollama.ts";
import { Responder } from "./responder.ts";
import type { RecordedRequest, ScriptedFormat, ScriptedProviderOptions } from "./script.ts";

export interface ScriptedProvider {
  /** The base URL, for `compatible/`, `anthropic/`, `openai/` and `google/` alike. */
  readonly url: string;
  /** Every request so far, refused ones too. */
  readonly requests: RecordedRequest[];
  /** A model that talks to this provider, with a dummy key and an empty environment. Default format: `chat`. */
  model(format?: ScriptedFormat, options?: ModelOptions): Model;
  close(): Promise<void>;
}

/** The Messages format demands a limit; this one cuts a reply only when a run asks for less. */
const UNLIMITED_TOKENS = 1_000_000_000;

const ROUTES: Readonly<Record<ScriptedFormat, { provider: string; path: RegExp }>> = {
  chat: { provider: "compatible", path: /\/chat\/completions$/ },
  anthropic: { provider: "anthropic", path: /\/v1\/messages$/ },
  responses: { provider: "openai", path: /\/responses$/ },
  gemini: { provider: "google", path: /\/models\/[^/]+:streamGenerateContent$/ },
};

/** Starts a model provider on 127.0.0.1 that answers from a script, over real HTTP. */
export async function startScriptedProvider(options: ScriptedProviderOptions): Promise<ScriptedProvider> {
  const responder = new Responder(options);
  const ollama = options.ollamaWindow === undefined ? undefined : new OllamaRoutes(options.ollamaWindow);
  const server = createServer({ noDelay: true }, (request, response) => {
    const { method, headers } = request;
    const url = new URL(request.url ?? "", "http://127.0.0.1");
    const format = (Object.keys(ROUTES) as ScriptedFormat[]).find((name) => ROUTES[name].path.test(url.pathname));
    const chunks: Buffer[] = [];
    request.on("data", (chunk: Buffer) => chunks.push(chunk));
    request.on("end", () => {
      const body = Buffer.concat(chunks).toString();
      if (format && method === "POST") return responder.respond(format, { url, headers }, body, response);
      const answer = ollama?.answer(method, url.pathname, body);
      response.writeHead(answer ? 200 : 404, { "content-type": "application/json" });
      response.end(JSON.stringify(answer ?? { error: { message: `No such route: ${method} ${url.pathname}` } }));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    url,
    requests: responder.requests,
    model(format = "chat", own = {}) {
      const settings = { baseUrl: url, apiKey: "scripted-key", env: {}, ...own };
      const limit = format === "anthropic" && { maxOutputTokens: UNLIMITED_TOKENS };
      return createModel(`${ROUTES[format].provider}/scripted`, { ...limit, ...settings });
    },
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await Promise.all([closed, ...responder.requests.map((request) => request.done)]);
    },
  };
}
