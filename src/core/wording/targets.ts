import { grouped, listOf } from "../text.ts";

export const targetWords = {
  /** It names no value, since a model reads it too, and some editors show it as Markdown. */
  untrusted: (names: string[]) =>
    `The ${names.length > 1 ? "targets" : "target"} ${listOf(names.map((name) => `"${name}"`))} did not come from the user, the application or a field of a tool's result.`,
  tooMany: (most: number) => `A call may have up to ${grouped(most)} targets. Split it into several.`,
  redacted: "[redacted]",
};
