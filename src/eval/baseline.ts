import { LegatoError } from "../core/errors.ts";
import { isObject, parseObject } from "../core/json.ts";
import { plainText, readInputFile } from "../workspace/input-files.ts";
import { type Combination, keyOf, type Result } from "./results.ts";

export const REPORT_FORMAT = "legato-eval";

interface Score {
  passed: number;
  judged: number;
}

export type Baseline = Map<string, Combination & Score>;

export interface Change extends Combination {
  /** `new`: the baseline has no verdict on it. `not-run`: this evaluation has none. */
  change: "worse" | "better" | "same" | "new" | "not-run";
  before?: Score;
  now?: Score;
}

/** Reads a report that `--save` or `--json` gave. */
export function readBaseline(file: string): Baseline {
  const text = plainText(readInputFile(file), file);
  const refusal = new LegatoError("usage", `${file} is not a saved evaluation. Make one with \`legato eval --save\`.`);
  const report = parseObject(text);
  const results: unknown = report?.format === REPORT_FORMAT && report.results;
  if (!Array.isArray(results) || !results.every(isScored)) throw refusal;
  return new Map(results.filter(({ judged }) => judged > 0).map((result) => [keyOf(result), result]));
}

function isScored(result: unknown): result is Combination & Score {
  return (
    isObject(result) &&
    [result.case, result.model, result.flow].every((name) => typeof name === "string") &&
    [result.passed, result.judged].every(Number.isInteger)
  );
}

export function changesSince(baseline: Baseline, results: Result[]): Change[] {
  const current = new Map(results.filter(({ judged }) => judged > 0).map((result) => [keyOf(result), result]));
  const scoreOf = (score?: Score) => score && { passed: score.passed, judged: score.judged };
  return [...new Map([...baseline, ...current])].map(([key, { case: name, model, flow }]) => {
    const [before, now] = [scoreOf(baseline.get(key)), scoreOf(current.get(key))];
    return { case: name, model, flow, change: changeOf(before, now), before, now };
  });
}

function changeOf(before: Score | undefined, now: Score | undefined): Change["change"] {
  if (!before) return "new";
  if (!now) return "not-run";
  const gain = now.passed * before.judged - before.passed * now.judged;
  if (gain === 0) return "same";
  return gain < 0 ? "worse" : "better";
}
