import { constants } from "node:os";
import { placeholderOf } from "../../core/secrets.ts";
import { escapeRegExp } from "../../core/text.ts";
import type { Execution, OutputPolicy } from "../../core/tool.ts";
import { commandWords } from "../../core/wording/commands.ts";
import type { Exit } from "../../workspace/sandbox/backend.ts";
import type { Value } from "../../workspace/sandbox/credentials.ts";
import type { LearnedSecrets } from "../../workspace/sandbox/learned-secrets.ts";

export const commandOutput: OutputPolicy = { maxChars: 16_000, modelSummary: "head_tail" };

export function statusOf({ code, signal }: { code: number | null; signal: string | null }): string {
  return code === null ? commandWords.signalled(String(signal)) : commandWords.exited(code);
}

/** What a command's ending adds to its result. */
export function endingOf(ended: Exit): Pick<Execution, "summary" | "exitCode" | "sideEffects"> {
  const { code, signal, connected } = ended;
  return {
    summary: code === null ? statusOf(ended) : commandWords.summary(code),
    ...(code !== 0 && { exitCode: code ?? 128 + (signal ? constants.signals[signal] : 0) }),
    ...(connected.length > 0 && { sideEffects: connected.map((host) => ({ kind: "network", host })) }),
  };
}

/** Collects the secrets that one command is shown, to mask them in its output. */
export function revealedSecrets(learned: LearnedSecrets | undefined) {
  const values: Value[] = [];
  const seen = new Set<string>();
  return {
    values,
    onRevealed(more: Value[]) {
      // A file is looked at again each time that output is shown.
      for (const value of more) {
        if (!seen.has(value[1])) values.push(value);
        seen.add(value[1]);
      }
      learned?.add(more);
    },
    mask: (output: string) => withoutValues(output, values),
  };
}

/** Notes go last, where shortening keeps them. */
export function withNotes(output: string, notes: string[]): string {
  return notes.length === 0 ? output : [output.replace(/\n$/, ""), ...notes].join("\n");
}

/** In one pass, longest first, since one value may be part of another or of a placeholder. */
function withoutValues(output: string, values: Value[]): string {
  if (values.length === 0) return output;
  const names = new Map(values.toReversed().map(([name, value]) => [value, name]));
  const literals = [...names.keys()].sort((a, b) => b.length - a.length).map(escapeRegExp);
  return output.replace(new RegExp(literals.join("|"), "g"), (value) => placeholderOf(names.get(value) ?? ""));
}
