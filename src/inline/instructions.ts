import { dereference, propertiesOf, requiredOf, typesOf } from "../core/arguments.ts";
import type { Json, JsonObject } from "../core/json.ts";
import type { Tool } from "../core/tool.ts";
import { promptWords } from "../core/wording/prompt.ts";
import { tagExample } from "../core/wording/tag-example.ts";

const DEEPEST_TYPE_SHOWN = 5;

export interface Teaching {
  reasoningCalls?: boolean;
  mayStream?(tool: string): boolean;
}

/** Teaches the tags for these tools, from their schemas alone. `mixes`: other tools are declared as functions. */
export function tagInstructions(tools: Tool[], { reasoningCalls, mayStream }: Teaching, mixes = false): string {
  const isMarked = ({ name, feedback, risk, predicts }: Tool) => {
    if (feedback === "informative" || risk === "critical") return true;
    return !predicts && (risk === "execute" || (risk === "network" && !mayStream?.(name)));
  };
  const [first] = tools;
  if (!first) return "";
  const shown = tools.find((tool) => tool.body.length > 0 && !isMarked(tool) && tool.risk !== "read") ?? first;
  const withChildren = tools.find((tool) => tool.body.length > 1);
  const withoutBody = tools.find((tool) => tool.body.length === 0 && tool.feedback === "informative");
  const examples = [...new Set([shown, withChildren ?? shown, withoutBody ?? shown])].map((tool) =>
    tagExample(tool, promptWords.examplePath),
  );
  const rules = [
    promptWords.arguments,
    tools.some((tool) => tool.body.length > 0) && promptWords.bodies,
    tools.some((tool) => tool.body.length > 1) && promptWords.children,
    promptWords.awaiting,
    mixes && promptWords.mixing,
    tools.some(isMarked) && promptWords.marked,
    tools.some((tool) => tool.predicts && isMarked(tool) && tool.risk !== "critical") && promptWords.expecting,
    reasoningCalls && promptWords.inReasoning,
  ];
  const list = [promptWords.toolsHeading, ...tools.map((tool) => signature(tool, isMarked(tool), mixes))].join("\n");
  return [list, rules.filter(Boolean).join(" "), promptWords.tags(examples.join("\n"))].join("\n\n");
}

function signature(tool: Tool, isMarked: boolean, mixes: boolean): string {
  const { name, schema, body } = tool;
  // Such a tool is declared as a function too, with its description and its other arguments.
  const isDeclared = mixes && tool.feedback === "informative";
  const description = isDeclared ? "" : tool.description;
  const names = Object.keys(propertiesOf(schema)).filter((field) => !isDeclared || field === "expect");
  const list = (chosen: string[]) => chosen.map((field) => describeField(field, schema, schema, 0)).join(", ");
  const parts = [list(names.filter((field) => !body.includes(field))), body.length > 0 && `body: ${list(body)}`];
  return `${name}(${parts.filter(Boolean).join("; ")})${isMarked ? "*" : ""} ${description}`.trimEnd();
}

function describeField(name: string, owner: JsonObject, root: JsonObject, depth: number): string {
  const schema = propertiesOf(owner)[name];
  const type = describeType(schema, root, depth);
  const note = typeof schema?.description === "string" ? ` (${schema.description})` : "";
  return `${name}${requiredOf(owner).includes(name) ? "" : "?"}${type === "string" ? "" : `: ${type}`}${note}`;
}

function describeType(given: Json | undefined, root: JsonObject, depth: number): string {
  const schema = dereference(given, root);
  const values = "const" in schema ? [schema.const] : schema.enum;
  if (Array.isArray(values)) return values.map((value) => JSON.stringify(value)).join("|");
  if (depth >= DEEPEST_TYPE_SHOWN) return "any";
  const options = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(options)) return options.map((option) => describeType(option, root, depth + 1)).join("|");
  if (schema.type === "array") return `[${describeType(schema.items, root, depth + 1)}]`;
  const fields = Object.keys(propertiesOf(schema)).map((name) => describeField(name, schema, root, depth + 1));
  if (fields.length > 0) return `{${fields.join(", ")}}`;
  return typeof schema.format === "string" ? `${schema.format} string` : typesOf(schema, root).join("|") || "any";
}
