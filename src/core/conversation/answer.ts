import { nestsTooDeep } from "../arguments.ts";
import { ToolError } from "../errors.ts";
import type { RunSetup } from "../journal/conversation-records.ts";
import { lastObjectIn } from "../json.ts";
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
