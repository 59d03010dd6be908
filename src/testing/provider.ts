import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Model } from "../core/model.ts";
import { createModel, type ModelOptions } from "../providers/index.ts";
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
  const server = createServer({ noDelay: true }, (request, response) => {
    const path = request.url?.split("?")[0] ?? "";
    const format = (Object.keys(ROUTES) as ScriptedFormat[]).find((name) => ROUTES[name].path.test(path));
    if (!format || request.method !== "POST") {
      const message = `No such route: ${request.method} ${path}`;
      response.writeHead(404, { "content-type": "application/json" }).end(JSON.stringify({ error: { message } }));
      return;
    }
    const envelope = { url: new URL(request.url ?? "", "http://127.0.0.1"), headers: request.headers };
    const chunks: Buffer[] = [];
    request.on("data", (chunk: Buffer) => chunks.push(chunk));
    request.on("end", () => responder.respond(format, envelope, Buffer.concat(chunks).toString(), response));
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
