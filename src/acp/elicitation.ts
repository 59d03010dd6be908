import type { CreateElicitationRequest, ElicitationPropertySchema } from "@agentclientprotocol/sdk";
import type { ElicitationRequest, FormField } from "../core/elicitation.ts";
import { toolCallId } from "./calls.ts";

/** An MCP server's question, for the editor to show with its own form. */
export function editorQuestionOf(request: ElicitationRequest, sessionId: string): CreateElicitationRequest {
  const call = toolCallId(request.session, request.call);
  const asked = { sessionId, toolCallId: call, message: `The MCP server ${request.server} asks: ${request.message}` };
  if (request.mode === "url")
    return { ...asked, mode: "url", url: request.url, elicitationId: `${call}-${request.number}` };
  const properties = Object.fromEntries(request.fields.map((field) => [field.name, propertyOf(field)]));
  const required = request.fields.flatMap((field) => (field.required ? field.name : []));
  return { ...asked, mode: "form", requestedSchema: { type: "object", properties, required } };
}

function propertyOf({ type, title, description, choices, format, min, max, ...field }: FormField) {
  const options = choices?.map((choice) => ({ const: choice.value, title: choice.title }));
  const rules = {
    string: { oneOf: options, format, minLength: min, maxLength: max },
    number: { minimum: min, maximum: max },
    integer: { minimum: min, maximum: max },
    boolean: {},
    array: { items: { anyOf: options }, minItems: min, maxItems: max },
  };
  return { type, title, description, default: field.default, ...rules[type] } as ElicitationPropertySchema;
}
