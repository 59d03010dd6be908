import { placeholderOf } from "../../core/secrets.ts";
import { escapeRegExp } from "../../core/text.ts";
import type { OutputPolicy } from "../../core/tool.ts";
import { commandWords } from "../../core/wording/commands.ts";
import type { Value } from "../../workspace/sandbox/credentials.ts";

export const commandOutput: OutputPolicy = { maxChars: 16_000, modelSummary: "head_tail" };

export function statusOf({ code, signal }: { code: number | null; signal: string | null }): string {
  return code === null ? commandWords.signalled(String(signal)) : commandWords.exited(code);
}

/** Notes go last, where shortening keeps them. */
export function withNotes(output: string, notes: string[]): string {
  return notes.length === 0 ? output : [output.replace(/\n$/, ""), ...notes].join("\n");
}

/** In one pass, longest first, since one value may be part of another or of a placeholder. */
export function withoutValues(output: string, values: Value[]): string {
  if (values.length === 0) return output;
  const names = new Map(values.toReversed().map(([name, value]) => [value, name]));
  const literals = [...names.keys()].sort((a, b) => b.length - a.length).map(escapeRegExp);
  return output.replace(new RegExp(literals.join("|"), "g"), (value) => placeholderOf(names.get(value) ?? ""));
}
