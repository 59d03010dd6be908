import { type Budget, isBudgetError } from "../core/budget/budget.ts";
import type { AnswerSchema } from "../core/conversation/answer.ts";
import type { ToolPrompt } from "../core/conversation/context.ts";
import { ToolError } from "../core/errors.ts";
import type { RunSetup } from "../core/journal/conversation-records.ts";
import type { JsonObject } from "../core/json.ts";
import type { Model, ModelEvent } from "../core/model.ts";
import { answerWords, compactionWords } from "../core/wording/compaction.ts";
import { never } from "./calls.ts";
import type { Director } from "./director.ts";
import { cuesOf } from "./response.ts";
import { filledInto, type Tape } from "./tape.ts";

/** The run's model and its fallbacks. Each says what the journal has next. */
export function recordedModels(
  { models, limits, singleRound = false }: RunSetup,
  director: Director,
  tools: () => ToolPrompt["tools"],
): Model[] {
  const { state, tape } = director;
  const stream: Model["stream"] = (_request, signal) =>
    state.run?.summarising
      ? summary(director)
      : director.play(cuesOf(tape, { tools: tools(), limits, singleRound, allowance: state.round?.allowance }), signal);
  return models.map((model) => ({ ...model, stream }));
}

async function* summary(director: Director): AsyncIterable<ModelEvent> {
  const attempt = director.tape.earliest;
  if (attempt?.type !== "summary.attempted") return await never();
  const { summary: text, outage } = attempt.content;
  yield { type: "usage", usage: attempt.facts.usage };
  if (outage?.code === "provider") throw new Error(outage.message);
  if (outage) yield { type: "failure", failure: { kind: "unavailable", message: outage.message } };
  if (text === undefined) return director.cancelIfNothingElseRemains(attempt);
  if (!text.endsWith(compactionWords.noSummary)) yield { type: "text", text };
  yield { type: "stop", reason: "end", raw: "" };
}

/** The prices and the room that there were. Other sessions had a part in those, so they cannot be worked out again. */
export function recordedBudget({ tape }: Director): Budget {
  const request = () =>
    tape.earliest?.type === "round.started" || tape.earliest?.type === "summary.started"
      ? tape.earliest.facts
      : undefined;
  return {
    priceOf: () => request()?.price,
    quotas: [],
    async reserve({ journal }, _need, start) {
      const error = tape.earliest?.type === "run.ended" ? tape.earliest.content.error : undefined;
      if (error && isBudgetError(error)) return error;
      start({ allowance: request()?.allowance });
      await journal.commit();
      return undefined;
    },
  };
}

/** The host's own schema may have checked more than its JSON form says, so its verdicts are taken from the journal. */
export function recordedAnswerSchema(tape: Tape, schema: JsonObject): AnswerSchema {
  return {
    schema,
    validate(value) {
      const next = tape.earliest;
      const error =
        next?.type === "run.ended" && next.content.error?.code === "answer" ? next.content.error : undefined;
      const problem =
        next?.type === "notice"
          ? filledInto(answerWords.wrong, next.content.text)
          : error?.message.replace(/^.*?: /, "");
      if (problem !== undefined) throw new ToolError(problem);
      return value;
    },
  };
}
