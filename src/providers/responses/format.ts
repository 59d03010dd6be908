import type { JsonObject } from "../../core/json.ts";
import { lacksOpenAiReasoning } from "../effort.ts";
import { bearerHeaders, type WireFormat } from "../format.ts";
import { ResponsesDecoder } from "./decode.ts";
import { encodeResponses, type ResponsesDialect } from "./encode.ts";

/** OpenAI Responses. `extra` holds the user's own request fields. */
export function responsesFormat(
  model: string,
  extra: JsonObject,
  dialect: ResponsesDialect = { encrypts: !lacksOpenAiReasoning(model), summarises: !lacksOpenAiReasoning(model) },
): WireFormat {
  return {
    path: "/responses",
    headers: bearerHeaders,
    encode: (request) => encodeResponses(request, model, dialect, extra),
    createDecoder: (emit) => new ResponsesDecoder(emit),
    amend(complaint) {
      // An organisation that OpenAI has not verified may not have summaries.
      if (dialect.summarises && /reasoning.summar/i.test(complaint)) {
        return responsesFormat(model, extra, { ...dialect, summarises: false });
      }
      if (dialect.encrypts && /encrypted.content is not supported/i.test(complaint)) {
        return responsesFormat(model, extra, { ...dialect, encrypts: false });
      }
      return undefined;
    },
  };
}
