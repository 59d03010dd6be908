import { nestsTooDeep } from "../arguments.ts";
import { ToolError } from "../errors.ts";
import type { RunSetup } from "../journal/conversation-records.ts";
import type { RunState } from "../journal/rounds.ts";
import { lastObjectIn } from "../json.ts";
import type { ModelRequest } from "../model.ts";
import type { Tool } from "../tool.ts";
import { answerWords } from "../wording/answer.ts";
import { syntaxProblems } from "../wording/syntax.ts";

/** A schema that the final answer must match. */
export type AnswerSchema = Pick<Tool, "schema" | "validate"> & { form?: RunSetup["answerForm"] };

/**
 * What the provider may enforce in the round that has just started. Text that is held to a schema can hold no tag and no
 * reasoning, and cannot go on from an answer that broke off.
 */
export function answerToEnforce(
  { answerSchema, rounds }: RunState,
  needs: { tags: boolean; reasoningInText?: boolean },
): ModelRequest["answer"] {
  const last = rounds.at(-2);
  const isCorrection = last?.hasWrongAnswer === true && !last.steered;
  const brokeOff = last?.end && last.end.stop !== "end" && last.calls.length === 0 && last.end.prose.trim() !== "";
  if (!answerSchema || brokeOff || needs.reasoningInText || (needs.tags && !isCorrection)) return undefined;
  return { schema: answerSchema, isCorrection };
}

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
