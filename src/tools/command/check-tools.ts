import { ToolError } from "../../core/errors.ts";
import { changesBetween } from "../../core/executor/snapshots.ts";
import { BASELINE, CHECK_TOOLS, type CheckArguments, FORMAT } from "../../core/project-checks.ts";
import type { Effect, ExecutingTool, Execution, Tool } from "../../core/tool.ts";
import { checkMessages } from "../../core/wording/checks.ts";
import { commandWords } from "../../core/wording/commands.ts";
import { type ChangeSet, type Entry, hashesIn, isTouch } from "../../core/workspace.ts";
import type { CommandReport, Sandbox } from "../../workspace/sandbox/index.ts";
import { endingOf, revealedSecrets, withNotes } from "./report.ts";
import type { CommandOptions } from "./run-command.ts";
import { tailShower } from "./tail.ts";

export const LONGEST_CHECK_MS = 1_800_000;

type Input = CheckArguments & { direct: boolean };

export async function hasOverlay(sandbox: Sandbox): Promise<boolean> {
  const confinement = await sandbox.confinement();
  return confinement.confined && confinement.overlay;
}

/** The tools that run a project's checks and formatters. They are in no registry, so only the loop can call them. */
export function checkTools(
  { sandbox, learned, pending }: Pick<CommandOptions, "sandbox" | "learned" | "pending">,
  toStart: () => Promise<ChangeSet>,
): Map<string, Tool> {
  const toolNamed = (name: string): ExecutingTool<Input> => ({
    ...{ name, version: "1", description: "", source: "local", schema: { type: "object" }, body: ["command"] },
    ...{ risk: "execute", feedback: "informative", parallelSafe: false, recovery: "never" },
    outputPolicy: { maxChars: 8000, modelSummary: "head_tail" },
    // The sandbox's own timer must fire first, since only it can report the output so far.
    timeoutMs: LONGEST_CHECK_MS + 300_000,
    judgedArguments: (args) => args,
    validate: async (args) => ({ ...(args as CheckArguments), direct: !(await hasOverlay(sandbox)) }),
    effects: ({ command, files = [], direct }) => [
      { kind: "command", command, ...(direct && { direct }) },
      // Without an overlay, declaring the files is what has them snapshotted.
      ...(direct && name === FORMAT ? files.map((path): Effect => ({ kind: "write", path })) : []),
    ],
    preview: ({ command }) => command,
    isContained: ({ direct }) => !direct,

    async execute({ command, files = [], timeout_ms, direct }, call, view) {
      const { session, principal, context, signal } = call;
      const revealed = revealedSecrets(learned);
      const { onRevealed, mask } = revealed;
      const onLines = tailShower(call, view, revealed, learned);
      const shown = name === BASELINE && !direct ? followedBy(pending?.(), await toStart()) : pending?.();
      const request = { command, session, principal, context, direct, pending: shown, onRevealed, onLines };
      const report = await sandbox.run(request, timeout_ms, signal);
      const output = withNotes(mask(report.output), report.notes);
      // The sandbox names the argument of `run_command`, and a check's setting is spelled otherwise.
      const stopped = report.stopped?.replace("timeout_ms", "timeoutMs");
      if (stopped) throw new ToolError(output ? commandWords.stopped(stopped, output) : stopped);
      if (name !== FORMAT) return resultOf(report, output, checkMessages.passed);
      if (report.refusal) throw new ToolError(commandWords.notKept(report.refusal.message, output));
      const kept = report.staged && rewritesOf(report.staged, new Set(files));
      const summary = kept ? checkMessages.formatted(kept.changes.length) : checkMessages.passed;
      return { ...resultOf(report, output, summary), ...(kept?.changes.length && { overlay: kept }) };
    },
  });
  return new Map(CHECK_TOOLS.map((name) => [name, toolNamed(name) as Tool]));
}

function resultOf(report: CommandReport, output: string, ofSuccess: string): Execution {
  if (report.code === 0) return { ...endingOf(report), output, summary: ofSuccess };
  return { ...endingOf(report), output: output || commandWords.noOutput, halts: true };
}

/** A formatter may rewrite the files that it was given. It may not remove them, or change any other. */
function rewritesOf(set: ChangeSet, files: Set<string>): ChangeSet {
  const changes = set.changes.filter(
    (change) => files.has(change.path) && change.after?.kind === "file" && !isTouch(change),
  );
  const hashes = new Set(changes.flatMap(({ before, after }) => [...hashesIn(before), ...hashesIn(after)]));
  return { changes, blobs: new Map([...set.blobs].filter(([hash]) => hashes.has(hash))) };
}

/** The net effect of two sets of changes. In a dry run, the first is what has been staged. */
function followedBy(first: ChangeSet | undefined, second: ChangeSet): ChangeSet {
  if (!first) return second;
  const all = [...first.changes, ...second.changes];
  const before = new Map<string, Entry | null>(all.toReversed().map((change) => [change.path, change.before]));
  const after = new Map<string, Entry | null>(all.map((change) => [change.path, change.after]));
  return { changes: changesBetween(before, after), blobs: new Map([...first.blobs, ...second.blobs]) };
}
