import { createRequire } from "node:module";
import { digest } from "../../core/digest.ts";
import { canonicalJson } from "../../core/json.ts";
import type { AnyToolDefinition } from "../define-tool.ts";
import { compileSchema } from "../schema.ts";

/** What the model reads of a tool, and what policy relies on. */
export interface Definition {
  description: string;
  schema: unknown;
  risk: string;
  feedback: string;
  body: string[];
  recovery: string;
}

export function definitionOf(tool: AnyToolDefinition): Definition {
  const { description, inputSchema, risk = "critical", body = [] } = tool;
  const feedback = tool.feedback ?? (tool.isNews ? "predictable" : "informative");
  // Plain JSON Schema is taken as it stands: compiling hundreds of them only to hash them would slow every start.
  const schema = "~standard" in inputSchema ? compileSchema(inputSchema).schema : inputSchema;
  const recovery = tool.recovery ?? (tool.reconcile ? "reconcile" : "never");
  return { description, schema, risk, feedback, body, recovery };
}

export function hashOf(definition: Definition): string {
  return digest(canonicalJson(definition));
}

export function definitionText({ description, schema, risk, feedback, body, recovery }: Definition): string {
  const fields = { description, risk, feedback, recovery, body: body.join(", ") || "none" };
  // Further lines are indented, so that no value can pass for another field.
  const lines = Object.entries(fields).map(([name, value]) => `${name}: ${value.replaceAll("\n", "\n  ")}\n`);
  const text = `${lines.join("")}schema: ${JSON.stringify(JSON.parse(canonicalJson(schema)), null, 2)}\n`;
  return withNothingUnseen(text);
}

/** A model reads characters that a terminal does not draw, so whoever accepts a text must see them too. */
export function withNothingUnseen(text: string): string {
  return text.replace(
    /\p{Default_Ignorable_Code_Point}/gu,
    (char) => `<U+${char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}>`,
  );
}

const MOST_EDITS = 2000;

/** The lines of a unified diff. */
export function differenceOf(before: Definition | undefined, after: Definition): string {
  return textDifference(before ? definitionText(before) : "", definitionText(after));
}

export function textDifference(before: string, after: string): string {
  const { structuredPatch } = createRequire(import.meta.url)("diff") as typeof import("diff");
  const [old, now] = [withNothingUnseen(before), withNothingUnseen(after)];
  const patch = structuredPatch("", "", old, now, "", "", { context: 3, maxEditLength: MOST_EDITS });
  if (patch) return patch.hunks.map(({ lines }) => lines.join("\n")).join("\n@@\n");
  return old.replace(/^(?=.)/gm, "-") + now.replace(/^(?=.)/gm, "+");
}
