import type { ToolSpec } from "../core/model.ts";
import { schemaWords } from "../core/wording/providers.ts";
import { flattenSchema } from "../tools/flatten-schema.ts";

/** The tool as every provider accepts it. Calls are still checked against the tool's own schema. */
export function portableTool(tool: ToolSpec): ToolSpec {
  const { schema, variants } = flattenSchema(tool.inputSchema);
  const note = variants.length > 0 ? `\n${schemaWords.variants(variants)}` : "";
  return { ...tool, description: tool.description + note, inputSchema: schema };
}
