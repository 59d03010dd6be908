import type { JsonObject } from "../../core/json.ts";
import { hidesInterimText } from "../claude-models.ts";
import { objectOf } from "../fields.ts";
import type { WireFormat } from "../format.ts";
import { AnthropicDecoder } from "./decode.ts";
import { type AnthropicDialect, encodeAnthropic } from "./encode.ts";
import { lastContainer } from "./server-blocks.ts";
import { betaHeaders } from "./tools.ts";

/** Anthropic Messages. `extra` holds the user's own request fields. */
export function anthropicFormat(
  model: string,
  extra: JsonObject,
  dialect: AnthropicDialect = { showsNotes: asksForNotes(model, extra) },
): WireFormat {
  const amended = (change: AnthropicDialect) => anthropicFormat(model, extra, { ...dialect, ...change });
  return {
    path: "/v1/messages",
    headers: (apiKey) => ({ "anthropic-version": "2023-06-01", ...(apiKey && { "x-api-key": apiKey }) }),
    featureHeaders: (request) => betaHeaders(request, dialect.showsNotes),
    encode: (request) => encodeAnthropic(request, model, dialect, extra),
    createDecoder: (emit) => new AnthropicDecoder(emit),
    amend(complaint, request) {
      // Some gateways predate the field.
      if (!dialect.buffersInput && complaint.includes("eager_input_streaming")) return amended({ buffersInput: true });
      if (dialect.showsNotes && /display|adaptive|beta/.test(complaint)) return amended({ showsNotes: false });
      const container = /container/i.test(complaint) ? lastContainer(request.messages) : undefined;
      return container && container !== dialect.lostContainer ? amended({ lostContainer: container }) : undefined;
    },
  };
}

/** The user's own choice of how thinking is done or shown stands. */
function asksForNotes(model: string, extra: JsonObject): boolean {
  const { type = "adaptive", display = "updates" } = objectOf(extra.thinking);
  return hidesInterimText(model) && type === "adaptive" && display === "updates";
}
