import { fromText, nestsTooDeep, propertiesOf, requiredOf, typesOf } from "../core/arguments.ts";
import { CONFIRM } from "../core/journal/heard-tags.ts";
import type { Json, JsonObject } from "../core/json.ts";
import { head } from "../core/text.ts";
import { argumentProblems } from "../core/wording/arguments.ts";
import { syntaxProblems } from "../core/wording/syntax.ts";

/** All that the scanner needs to know of a tool. */
export interface TagForm {
  name: string;
  schema: JsonObject;
  body: string[];
}

export interface OpeningTag {
  args: JsonObject;
  selfClosing: boolean;
  mark?: string;
  awaits: boolean;
  problem?: string;
}

const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

/** Reads what stands between a tag's name and its `>`. */
export function parseOpeningTag(source: string, tool: TagForm): OpeningTag {
  const trimmed = source.trimEnd();
  const selfClosing = trimmed.endsWith("/");
  const text = (selfClosing ? trimmed.slice(0, -1) : trimmed).trimEnd();
  const given = new Map<string, string>();
  const refuse = (problem: string): OpeningTag => ({ args: {}, selfClosing, awaits: false, problem });

  const attribute = /\s*([^\s=<>"'/]+)\s*=\s*(?:"([^"]*)"|'([^']*)')/y;
  for (let at = 0; at < text.length; at = attribute.lastIndex) {
    const [, name, double, single] = attribute.exec(text) ?? [];
    if (name === undefined) return refuse(syntaxProblems.badTag(head(text.slice(at).trimStart(), 40)));
    if (given.has(name)) return refuse(syntaxProblems.repeated(name));
    given.set(name, decodeEntities(double ?? single ?? ""));
  }

  const [mark, awaits = "false"] = [given.get("act:end"), given.get("act:await")];
  if (mark !== undefined && !/^[^\s<>]{1,64}$/.test(mark)) return refuse(syntaxProblems.badMark);
  if (awaits !== "true" && awaits !== "false") return refuse(syntaxProblems.badAwait);
  given.delete("act:end");
  given.delete("act:await");
  given.delete(CONFIRM);

  const { args, problems } = toArguments(given, tool);
  // Whatever else is missing can no longer come, so there is no point in reading the body.
  const missing = requiredOf(tool.schema).filter(
    (name) => !selfClosing && !given.has(name) && !tool.body.includes(name),
  );
  problems.push(...missing.map(argumentProblems.missing));
  const problem = problems.length > 0 ? argumentProblems.list(problems) : undefined;
  return { args, selfClosing, mark, awaits: awaits === "true", problem };
}

/** Converts each argument's text by the tool's schema. */
export function toArguments(given: Map<string, string>, { schema }: TagForm) {
  const known = Object.keys(propertiesOf(schema));
  const takesOthers = !schema.properties || Boolean(schema.additionalProperties || schema.patternProperties);
  const entries: [string, Json][] = [];
  const problems: string[] = [];
  for (const [name, text] of given) {
    const value = fromText(text, name, schema);
    if (!takesOthers && !known.includes(name)) problems.push(argumentProblems.unknown(name, known));
    else if (value !== undefined && !nestsTooDeep(value)) entries.push([name, value]);
    else problems.push(argumentProblems.wrongType(name, typesOf(propertiesOf(schema)[name], schema).join(" or ")));
  }
  return { args: Object.fromEntries(entries), problems };
}

function decodeEntities(text: string): string {
  return text.replace(/&(?:(amp|lt|gt|quot|apos)|#(\d{1,7})|#x([\da-fA-F]{1,6}));/g, (entity, name, decimal, hex) => {
    if (name) return ENTITIES[name] ?? entity;
    const code = decimal ? Number(decimal) : Number.parseInt(hex, 16);
    return code <= 0x10ffff ? String.fromCodePoint(code) : entity;
  });
}
