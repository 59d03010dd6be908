import { digest } from "../digest.ts";
import { head, oneLine, tail } from "../text.ts";
import type { OutputPolicy } from "../tool.ts";
import { callWords } from "../wording/calls.ts";

export const DEFAULT_OUTPUT_POLICY: OutputPolicy = { maxChars: 20_000, modelSummary: "head_tail" };
export const LARGEST_ARTIFACT_CHARS = 16 * 1024 * 1024;

export interface Observation {
  text: string;
  /** The whole output, when the text is less than that. */
  artifact?: { hash: string; bytes: Uint8Array };
}

/** What the model reads of a call's output. */
export function observe(call: string, result: { output: string; summary?: string }, policy: OutputPolicy): Observation {
  const whole = result.output;
  const { maxChars, modelSummary } = policy;
  if (whole === "" || (modelSummary !== "summary_only" && whole.length <= maxChars)) {
    return { text: whole === "" && modelSummary === "summary_only" ? head(result.summary ?? "", maxChars) : whole };
  }
  const bytes = new TextEncoder().encode(headAndTail(whole, LARGEST_ARTIFACT_CHARS, callWords.lost));
  const omitted = (characters: number) => callWords.omitted(characters, call);
  const texts = {
    full: () => `${head(whole, maxChars)}\n${omitted(whole.length - maxChars)}`,
    head_tail: () => headAndTail(whole, maxChars, omitted),
    summary_only: () => `${oneLine(result.summary ?? "", maxChars)}\n${omitted(whole.length)}`.trimStart(),
  };
  return { text: texts[modelSummary](), artifact: { hash: digest(bytes), bytes } };
}

export function headAndTail(text: string, length: number, gap: (characters: number) => string): string {
  if (text.length <= length) return text;
  const [start, end] = [head(text, Math.ceil(length / 2)), tail(text, Math.floor(length / 2))];
  return `${start}\n${gap(text.length - start.length - end.length)}\n${end}`;
}

export function asText(output: unknown): string {
  if (typeof output === "string" || output === undefined) return output ?? "";
  try {
    return JSON.stringify(output, (_key, value) => (typeof value === "bigint" ? String(value) : value)) ?? "";
  } catch {
    // The call has already taken effect, so an output that is not JSON must not fail it.
    return callWords.unprintable;
  }
}
