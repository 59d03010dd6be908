import type { OutputPolicy } from "../../core/tool.ts";
import { commandWords } from "../../core/wording/commands.ts";

export const commandOutput: OutputPolicy = { maxChars: 16_000, modelSummary: "head_tail" };

export function statusOf({ code, signal }: { code: number | null; signal: string | null }): string {
  return code === null ? commandWords.signalled(String(signal)) : commandWords.exited(code);
}

/** Notes go last, where shortening keeps them. */
export function withNotes(output: string, notes: string[]): string {
  return notes.length === 0 ? output : [output.replace(/\n$/, ""), ...notes].join("\n");
}
