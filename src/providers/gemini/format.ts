import type { JsonObject } from "../../core/json.ts";
import type { WireFormat } from "../format.ts";
import { GeminiDecoder } from "./decode.ts";
import { encodeGemini } from "./encode.ts";

/** Gemini's generateContent. `extra` holds the user's own request fields. */
export function geminiFormat(
  name: string,
  extra: JsonObject,
  thinks = !/gemini-(1|2\.0)|gemma-[1-3]/.test(name),
): WireFormat {
  const model = name.replace(/^models\//, "");
  return {
    path: `/models/${encodeURIComponent(model)}:streamGenerateContent`,
    query: { alt: "sse" },
    headers: (apiKey): Record<string, string> => (apiKey ? { "x-goog-api-key": apiKey } : {}),
    encode: (request) => encodeGemini(request, model, thinks, extra),
    createDecoder: (emit) => new GeminiDecoder(emit),
    amend: (complaint) =>
      thinks && /thinking is not (enabled|supported)|not support thinking/i.test(complaint)
        ? geminiFormat(name, extra, false)
        : undefined,
  };
}
