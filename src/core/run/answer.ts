import { ToolError } from "../errors.ts";
import { isObject, type JsonObject } from "../json.ts";
import type { Tool } from "../tool.ts";
import { answerWords } from "../wording/compaction.ts";

const MOST_STARTS_TRIED = 50;

/** A schema that the final answer must match. */
export type AnswerSchema = Pick<Tool, "schema" | "validate">;

export async function checkAnswer(
  { validate }: AnswerSchema,
  text: string,
): Promise<{ output: unknown } | { problem: string }> {
  const value = lastObjectIn(text);
  if (!value) return { problem: answerWords.notJson };
  try {
    return { output: await validate(value) };
  } catch (error) {
    if (error instanceof ToolError) return { problem: error.message.replace(/^Wrong arguments: /, "") };
    throw error;
  }
}

/** Prose may come before the object, and a code fence around it. */
function lastObjectIn(text: string): JsonObject | undefined {
  const body = text.slice(0, text.lastIndexOf("}") + 1);
  let start = body.indexOf("{");
  for (let tried = 0; start >= 0 && tried < MOST_STARTS_TRIED; tried++, start = body.indexOf("{", start + 1)) {
    try {
      const value: unknown = JSON.parse(body.slice(start));
      // An object that follows a colon or a comma is only the end of a larger one that does not parse.
      if (isObject(value) && !/("\s*:|[[,])\s*$/.test(body.slice(Math.max(0, start - 20), start)))
        return value as JsonObject;
    } catch {}
  }
  return undefined;
}
