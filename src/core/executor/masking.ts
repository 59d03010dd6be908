import { nestsTooDeep } from "../arguments.ts";
import { JOB_LIMITS } from "../job.ts";
import { type JsonObject, parseObject } from "../json.ts";
import { mapTexts } from "../redaction.ts";
import { oneLine } from "../text.ts";
import type { Effect, Execution } from "../tool.ts";
import type { SessionContext } from "./context.ts";
import { asText, LARGEST_ARTIFACT_CHARS } from "./output.ts";

type Masks = Pick<SessionContext, "secrets" | "redactor">;

/** The text without its secrets, and without the values that policy redacts. */
export function maskText({ secrets, redactor }: Masks, text: string): string {
  return redactor.mask(secrets.mask(text));
}

/** A result as text, without the secrets and redacted values that it held. */
export function masked(masks: Masks, result: Execution) {
  const mask = (text: string) => maskText(masks, text);
  const plain = asText(result.output);
  const output = mask(plain);
  const sideEffects = result.sideEffects?.map(
    (effect) =>
      Object.fromEntries(
        Object.entries(effect).map(([key, value]) => [
          key,
          key !== "kind" && typeof value === "string" ? mask(value) : value,
        ]),
      ) as Effect,
  );
  return {
    ...result,
    output,
    sideEffects,
    summary: result.summary && mask(result.summary),
    wasMasked: output !== plain,
  };
}

/** The JSON form of an object, with every text masked. Nothing if it has none, or is too large or too deep. */
export function maskedJson(masks: Masks, given: object | undefined): JsonObject | undefined {
  const text = given && asText(given);
  const value = text && text.length <= LARGEST_ARTIFACT_CHARS ? parseObject(text) : undefined;
  return value && !nestsTooDeep(value) ? mapTexts(value, (part) => maskText(masks, part)) : undefined;
}

/** What a tool says of its job, as people and the model are shown it. */
export function maskedLine(masks: Masks, text: string): string {
  return oneLine(maskText(masks, text), JOB_LIMITS.messageChars);
}
