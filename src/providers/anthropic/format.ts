import type { JsonObject } from "../../core/json.ts";
import type { WireFormat } from "../format.ts";
import { AnthropicDecoder } from "./decode.ts";
import { encodeAnthropic } from "./encode.ts";

/** Anthropic Messages. `extra` holds the user's own request fields. */
export function anthropicFormat(model: string, extra: JsonObject, eagerInput = true): WireFormat {
  return {
    path: "/v1/messages",
    headers: (apiKey) => ({ "anthropic-version": "2023-06-01", ...(apiKey && { "x-api-key": apiKey }) }),
    encode: (request) => encodeAnthropic(request, model, eagerInput, extra),
    createDecoder: (emit) => new AnthropicDecoder(emit),
    // Some gateways predate the field.
    amend: (complaint) =>
      eagerInput && complaint.includes("eager_input_streaming") ? anthropicFormat(model, extra, false) : undefined,
  };
}
