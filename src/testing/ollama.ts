import type { JsonObject } from "../core/json.ts";

/** The routes of Ollama's own API that tell its window. As there, a model is listed only once it has been loaded. */
export class OllamaRoutes {
  private readonly loaded = new Set<string>();

  constructor(private readonly window: number) {}

  answer(method: string | undefined, path: string, body: string): JsonObject | undefined {
    if (method === "GET" && path === "/api/ps") {
      return { models: [...this.loaded].map((name) => ({ name, model: name, context_length: this.window })) };
    }
    if (method !== "POST" || path !== "/api/generate") return undefined;
    const { model } = JSON.parse(body);
    this.loaded.add(model.includes(":") ? model : `${model}:latest`);
    return { model, response: "", done: true, done_reason: "load" };
  }
}
