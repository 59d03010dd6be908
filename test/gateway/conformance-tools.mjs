// The tools that the official conformance suite expects a server to have.
import { setTimeout as sleep } from "node:timers/promises";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const resource = {
  type: "resource",
  resource: { uri: "test://resource", mimeType: "text/plain", text: "A resource." },
};
const blocks = (...content) => ({ output: "", mcp: { content } });
const tool = (name, execute, inputSchema = { type: "object" }) => ({
  name,
  description: name,
  risk: "read",
  inputSchema,
  execute,
});

export default [
  tool("test_simple_text", () => "This is a simple text response for testing."),
  tool("test_image_content", () => ({ output: "", images: [{ mediaType: "image/png", data: PIXEL }] })),
  tool("test_audio_content", () => blocks({ type: "audio", mimeType: "audio/wav", data: "UklGRg==" })),
  tool("test_embedded_resource", () => blocks(resource)),
  tool("test_multiple_content_types", () =>
    blocks({ type: "text", text: "Several:" }, { type: "image", mimeType: "image/png", data: PIXEL }, resource),
  ),
  tool("test_logging_tool", () => "Done."),
  { ...tool("test_streaming_elicitation", () => "Done."), risk: "critical" },
  tool("test_error_handling", () => Promise.reject(new Error("This tool always fails."))),
  tool("test_tool_with_progress", async (_input, { progress }) => {
    for (const done of [0, 50, 100]) await sleep(50).then(() => progress(`${done}%`, { progress: done, total: 100 }));
    return "Done.";
  }),
  tool("json_schema_2020_12_tool", () => "Done.", {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    type: "object",
    $defs: {
      address: {
        $anchor: "addressDef",
        type: "object",
        properties: { street: { type: "string" }, city: { type: "string" } },
      },
    },
    properties: {
      ...{ name: { type: "string" }, address: { $ref: "#/$defs/address" } },
      ...{
        contactMethod: { type: "string", enum: ["phone", "email"] },
        phone: { type: "string" },
        email: { type: "string" },
      },
    },
    allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
    if: { properties: { contactMethod: { const: "phone" } }, required: ["contactMethod"] },
    // biome-ignore lint/suspicious/noThenProperty: a keyword of JSON Schema
    then: { required: ["phone"] },
    else: { required: ["email"] },
    additionalProperties: false,
  }),
];
