import { type JsonObject, parseObject } from "../core/json.ts";
import type { Model, ModelEvent, ModelRequest } from "../core/model.ts";
import { grouped } from "../core/text.ts";
import { estimateInputTokens } from "../core/tokens.ts";
import { Transport } from "../system/http/transport.ts";
import { timeoutSignal } from "../system/waiting.ts";
import { numberOf, objectOf, objectsOf, stringOf } from "./fields.ts";

/** Ollama's window where nothing sets another, on a machine with little video memory. */
const LEAST_DEFAULT_WINDOW = 4096;
const ANSWER_LIMIT_MS = 10_000;
const LOAD_LIMIT_MS = 300_000;
const MOST_ANSWER_BYTES = 4 * 1024 * 1024;

interface Server {
  model: string;
  baseUrl: URL;
  headers: Record<string, string>;
  proxy: URL | undefined;
}

/**
 * Ollama drops whatever does not fit its window, and answers as if it had read everything. Its Chat Completions route
 * can neither set that window nor tell it, so this asks its own API, and turns truncation into an overflow.
 */
export function guardedOllama(model: Model, server: Server): Model {
  const api = new OllamaApi(server);
  let reported: number | undefined;
  return {
    ...model,
    get contextWindow() {
      const known = [model.contextWindow, reported].filter((size) => size !== undefined);
      return known.length > 0 ? Math.min(...known) : undefined;
    },
    async refreshContextWindow(signal) {
      reported = await api.window(signal);
    },
    async *stream(request, signal) {
      // It is asked each time, since the server may have been restarted, and a fallback has not been asked before.
      const window = await api.window(signal);
      if (signal.aborted) return;
      const estimate = estimateInputTokens(textOf(request));
      if (window !== undefined && estimate > window) {
        yield overflow(
          `The request has about ${grouped(estimate)} tokens, and Ollama would cut it to ${grouped(window)}.`,
        );
        return;
      }
      let read: number | undefined;
      for await (const event of model.stream(request, signal)) {
        if (event.type === "usage") read = event.usage.inputTokens ?? read;
        if (event.type === "stop" && read !== undefined && wasTruncated(read, estimate, window))
          yield overflow(`Ollama read only ${grouped(read)} of about ${grouped(estimate)} tokens in the request.`);
        else yield event;
      }
    },
  };
}

function overflow(cause: string): ModelEvent {
  const message = `${cause} Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or shorten the input.`;
  return { type: "failure", failure: { kind: "overflow", message } };
}

/** Only what every model counts: an image may cost little, and many chat templates drop earlier reasoning. */
function textOf(request: ModelRequest): ModelRequest {
  const messages = request.messages.map((message): typeof message =>
    message.role === "assistant"
      ? { ...message, parts: message.parts.filter((part) => part.type !== "reasoning") }
      : {
          ...message,
          parts: message.parts
            .filter((part) => part.type !== "image")
            .map((part) => (part.type === "result" ? { ...part, images: undefined } : part)),
        },
  );
  return { ...request, messages };
}

/** The estimate can be too low. Ollama then cuts the prompt to the window or to half of it, or drops whole messages. */
function wasTruncated(read: number, estimate: number, window = LEAST_DEFAULT_WINDOW): boolean {
  const isCutTo = (size: number) => Math.abs(read - size) <= 4 && estimate > window * 0.7;
  return isCutTo(window) || isCutTo(window / 2) || (estimate > window / 2 && read < estimate * 0.4);
}

class OllamaApi {
  private readonly routes = new Map<string, Transport>();

  constructor(private readonly server: Server) {}

  /** Nothing if the server does not say. The request itself then reports whatever is wrong. */
  async window(signal: AbortSignal): Promise<number | undefined> {
    const { model } = this.server;
    if (/[:-]cloud$/.test(model)) {
      const facts = objectOf((await this.ask("show", { model }, signal))?.model_info);
      return numberOf(facts[`${facts["general.architecture"]}.context_length`]);
    }
    let running = await this.ask("ps", undefined, signal);
    if (!running) return undefined;
    // The window depends on the machine, and is settled only when the model loads. A request with no prompt loads it.
    if (!this.entryIn(running)) {
      if (!(await this.ask("generate", { model, stream: false }, signal, LOAD_LIMIT_MS))) return undefined;
      running = (await this.ask("ps", undefined, signal)) ?? {};
    }
    return numberOf(this.entryIn(running)?.context_length) || undefined;
  }

  private entryIn({ models }: JsonObject): JsonObject | undefined {
    const plain = (name: string) => name.toLowerCase().replace(/:latest$/, "");
    return objectsOf(models).find(({ name, model }) => plain(stringOf(model ?? name)) === plain(this.server.model));
  }

  private async ask(route: string, body: JsonObject | undefined, cancel: AbortSignal, limitMs = ANSWER_LIMIT_MS) {
    const signal = AbortSignal.any([cancel, timeoutSignal(limitMs)]);
    try {
      const transport = this.transportTo(route);
      const response = await (body ? transport.post(Buffer.from(JSON.stringify(body)), signal) : transport.get(signal));
      const text = await response.text(MOST_ANSWER_BYTES);
      return response.status === 200 ? parseObject(text) : undefined;
    } catch {
      return undefined;
    }
  }

  private transportTo(route: string): Transport {
    const { baseUrl, headers, proxy } = this.server;
    const url = new URL(baseUrl);
    url.pathname = `${url.pathname.replace(/(\/v1)?(\/chat\/completions)?\/*$/, "")}/api/${route}`;
    const transport = this.routes.get(route) ?? new Transport(url, headers, proxy);
    this.routes.set(route, transport);
    return transport;
  }
}
