import { readFileSync } from "node:fs";
import { parse } from "yaml";

export const WINDOW_TOKENS = 8192;

/** Prompts and receipts are improved from the tuning half's transcripts only, so the other half stays a fair test. */
export const HALVES = {
  tuning: ["chapters", "rename", "tidy", "create", "port", "lookup"],
  "held-out": ["records", "escaping", "ignore", "typo", "remove", "two-files"],
};

const read = (path) => parse(readFileSync(new URL(path, import.meta.url), "utf8"));

/** The built-in suite and the everyday cases, bounded so that a small model that loops does not take all day. */
export function suiteOf(names, maxOutputTokens = 768) {
  const builtin = read("../../suites/builtin.yaml");
  const cases = [...builtin.cases, ...read("everyday.yaml").cases].filter(({ name }) => names?.includes(name) ?? true);
  const bounds = { maxRounds: 4, maxOutputTokens, contextWindow: WINDOW_TOKENS, timeout: "30m" };
  return { ...builtin, ...bounds, name: "live", repeats: 1, cases };
}
