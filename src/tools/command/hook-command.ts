import { mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { HookAnswer, HookEvent } from "../../core/hook.ts";
import { lastObjectIn } from "../../core/json.ts";
import type { ToolContext } from "../../core/tool.ts";
import { hookWords } from "../../core/wording/hooks.ts";
import { shellWord } from "../../system/shell-word.ts";
import { revealedSecrets, statusOf, withNotes } from "./report.ts";
import type { CommandOptions } from "./run-command.ts";

/** The code with which the hooks of other agents refuse too. */
const REFUSES = 2;

export interface HookCommand extends Pick<CommandOptions, "sandbox" | "learned" | "pending"> {
  command: string;
  unconfined?: boolean;
  timeoutMs: number;
}

/** It is confined, and its file changes are dropped, because the model may have edited the script that it runs. */
export async function runHookCommand(
  { command, unconfined, timeoutMs, sandbox, learned, pending }: HookCommand,
  event: HookEvent,
  { session, principal, context, signal }: ToolContext,
): Promise<HookAnswer> {
  const folder = await realpath(await mkdtemp(join(tmpdir(), "legato-hook-")));
  try {
    const file = join(folder, "event.json");
    await writeFile(file, `${JSON.stringify(event)}\n`);
    const line = process.platform === "win32" ? `(${command}) < "${file}"` : `exec < ${shellWord(file)}\n${command}`;
    const { onRevealed, mask } = revealedSecrets(learned);
    const place = unconfined ? { unconfined, direct: true } : { reads: [file], pending: pending?.() };
    const request = { command: line, session, principal, context, onRevealed, ...place };
    const report = await sandbox.run(request, timeoutMs, signal);
    const output = mask(report.output).trim();
    if (report.stopped) throw new Error(report.stopped.replace("timeout_ms", "timeoutMs"));
    if (report.code === REFUSES) return { refuse: output || hookWords.noReason };
    if (report.code !== 0) throw new Error(withNotes(output, [...report.notes, statusOf(report)]));
    // Warnings may stand around an answer. Before a call, one in another agent's form must fail, and not pass as a note.
    const said = lastObjectIn(output)?.value;
    const isAnswer = said && (event.on === "before" || ["refuse", "note", "notify"].some((name) => name in said));
    return isAnswer ? said : { note: output };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
