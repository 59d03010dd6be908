import type { AnswerSchema } from "../core/conversation/answer.ts";
import { LegatoError, messageOf } from "../core/errors.ts";
import type { RunState } from "../core/journal/rounds.ts";
import { compileSchema } from "../tools/schema.ts";
import type { ResumeOptions } from "./options.ts";

// The journal cannot hold a run's context, nor the code in a schema. A resume that went on without them would do
// something other than the run was going to, so it is refused before anything is recorded.

const DRAFT_7 = "http://json-schema.org/draft-07/schema#";

export function checkContext(session: string, { context }: ResumeOptions, hadContext: boolean | undefined): void {
  if (!hadContext || context !== undefined) return;
  throw new LegatoError(
    "usage",
    `Session ${session} was run with a context, which is never stored. Give it again: resume(session, { context }).`,
  );
}

export function answerSchemaToResume(session: string, { output }: ResumeOptions, last: RunState) {
  if (output || !last.answerSchema) return answerSchemaOf(output);
  if (last.answerForm !== "code")
    return answerSchemaOf({ ...last.answerSchema, ...(last.answerForm === "draft-07" && { $schema: DRAFT_7 }) });
  throw new LegatoError(
    "usage",
    `Session ${session} was run with an output schema whose code cannot be stored. Give it again: resume(session, { output }).`,
  );
}

export function answerSchemaOf(given: ResumeOptions["output"]): AnswerSchema | undefined {
  try {
    return given && compileSchema(given);
  } catch (error) {
    throw new LegatoError("usage", `The schema for the answer cannot be used: ${messageOf(error)}.`);
  }
}
