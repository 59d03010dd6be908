import type { JsonObject } from "../../core/json.ts";
import { bearerHeaders, type WireFormat } from "../format.ts";
import { ChatDecoder } from "./decode.ts";
import { type ChatDialect, encodeChat } from "./encode.ts";

/** Chat Completions. `extra` holds the user's own request fields. */
export function chatFormat(model: string, dialect: ChatDialect, extra: JsonObject): WireFormat {
  return {
    path: "/chat/completions",
    headers: bearerHeaders,
    encode: (request) => encodeChat(request, model, dialect, extra),
    createDecoder: (emit) => new ChatDecoder(emit),
    amend(complaint) {
      const change = changeFor(complaint, dialect);
      return change && chatFormat(model, { ...dialect, ...change }, extra);
    },
  };
}

/** Each change is made at most once, so amending always comes to an end. */
function changeFor(complaint: string, dialect: ChatDialect): ChatDialect | undefined {
  if (!dialect.limitField && /use\W+max_completion_tokens/i.test(complaint)) {
    return { limitField: "max_completion_tokens" };
  }
  if (!dialect.omitsStreamOptions && complaint.includes("stream_options")) return { omitsStreamOptions: true };
  if (!dialect.reasoningReplay && complaint.includes("reasoning_content")) {
    return {
      reasoningReplay: /unsupported|not (permitted|allowed|supported)|unknown|unrecognized/i.test(complaint)
        ? "never"
        : "always",
    };
  }
  return undefined;
}
