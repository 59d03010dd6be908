import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Model } from "../core/model.ts";
import { createModel, type ModelOptions } from "../providers/index.ts";
import { Responder } from "./responder.ts";
import type { RecordedRequest, ScriptedFormat, ScriptedProviderOptions } from "./script.ts";

export interface ScriptedProvider {
  /** The base URL, for both `compatible/` and `anthropic/`. */
  readonly url: string;
  /** Every request so far, refused ones too. */
  readonly requests: RecordedRequest[];
  /** A model that talks to this provider, with a dummy key and an empty environment. Default format: `chat`. */
  model(format?: ScriptedFormat, options?: ModelOptions): Model;
  close(): Promise<void>;
}

/** The Messages format demands a limit; this one cuts a reply only when a run asks for less. */
const UNLIMITED_TOKENS = 1_000_000_000;

/** Starts a model provider on 127.0.0.1 that answers from a script, over real HTTP. */
export async function startScriptedProvider(options: ScriptedProviderOptions): Promise<ScriptedProvider> {
  const responder = new Responder(options);
  const server = createServer({ noDelay: true }, (request, response) => {
    const path = request.url?.split("?")[0] ?? "";
    const format = path.endsWith("/chat/completions")
      ? "chat"
      : path.endsWith("/v1/messages")
        ? "anthropic"
        : undefined;
    if (!format || request.method !== "POST") {
      const message = `No such route: ${request.method} ${path}`;
      response.writeHead(404, { "content-type": "application/json" }).end(JSON.stringify({ error: { message } }));
      return;
    }
    const chunks: Buffer[] = [];
    request.on("data", (chunk: Buffer) => chunks.push(chunk));
    request.on("end", () => responder.respond(format, request.headers, Buffer.concat(chunks).toString(), response));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    url,
    requests: responder.requests,
    model(format = "chat", own = {}) {
      const settings = { baseUrl: url, apiKey: "scripted-key", env: {}, ...own };
      return format === "chat"
        ? createModel("compatible/scripted", settings)
        : createModel("anthropic/scripted", { maxOutputTokens: UNLIMITED_TOKENS, ...settings });
    },
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await Promise.all([closed, ...responder.requests.map((request) => request.done)]);
    },
  };
}
