import { nestsTooDeep } from "../arguments.ts";
import { ToolError } from "../errors.ts";
import type { RunSetup } from "../journal/conversation-records.ts";
import { isObject, type JsonObject } from "../json.ts";
import type { Tool } from "../tool.ts";
import { answerWords } from "../wording/compaction.ts";
import { syntaxProblems } from "../wording/syntax.ts";

/** A schema that the final answer must match. */
export type AnswerSchema = Pick<Tool, "schema" | "validate"> & { form?: RunSetup["answerForm"] };

export async function checkAnswer(
  { validate }: AnswerSchema,
  text: string,
): Promise<{ output: unknown } | { problem: string }> {
  const value = lastObjectIn(text)?.value;
  if (!value) return { problem: answerWords.notJson };
  if (nestsTooDeep(value)) return { problem: syntaxProblems.tooDeep };
  try {
    return { output: await validate(value) };
  } catch (error) {
    if (error instanceof ToolError) return { problem: error.message.replace(/^Wrong arguments: /, "") };
    throw error;
  }
}

/** Prose may come before the object, and a code fence around it. */
export function lastObjectIn(text: string): { value: JsonObject; start: number; end: number } | undefined {
  const body = text.slice(0, text.lastIndexOf("}") + 1);
  const start = matchingBrace(body);
  const value = start < 0 ? undefined : parsed(body.slice(start));
  if (!isObject(value)) return undefined;
  // After a colon or a comma inside an unclosed brace, it is only the end of a larger object that does not parse.
  const before = body.slice(0, start);
  const isInside = before.split("{").length > before.split("}").length && /[:,[]$/.test(before.trimEnd());
  return isInside ? undefined : { value: value as JsonObject, start, end: body.length };
}

/** Where the brace that ends the text was opened, or -1. It reads backwards, since prose may hold any quotes. */
function matchingBrace(text: string): number {
  let [depth, inString] = [0, false];
  for (let at = text.length - 1; at >= 0; at--) {
    // Read backwards, a quote within a string is one that has a backslash before it.
    if (text[at] === '"' && !(inString && text[at - 1] === "\\")) inString = !inString;
    else if (!inString && text[at] === "}") depth++;
    else if (!inString && text[at] === "{" && --depth === 0) return at;
  }
  return -1;
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
