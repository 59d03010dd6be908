import type { Model, ModelEvent, ModelRequest } from "../../src/index.ts";

/** A dollar for a thousand tokens in, two for a thousand out. */
export const PRICE = { input: 1000, output: 2000, cacheRead: 100, cacheWrite: 1250 };
export const prices = { "compatible/scripted": PRICE, "anthropic/scripted": PRICE, "test/model": PRICE };

export const read = (path: string) => `<act:read_file path="${path}"/>\n`;

/** A model that reports the usage that a test gives it. */
export function modelThat(
  respond: (request: ModelRequest, index: number) => Iterable<ModelEvent> | AsyncIterable<ModelEvent>,
) {
  const requests: ModelRequest[] = [];
  const model: Model = {
    id: "test/model",
    async *stream(request) {
      yield* respond(request, requests.push(request) - 1);
    },
  };
  return { model, requests };
}

export function* answer(text: string, usage: object): Generator<ModelEvent> {
  yield { type: "text", text };
  yield { type: "usage", usage };
  yield { type: "stop", reason: "end", raw: "stop" };
}
