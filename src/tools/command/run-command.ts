import { ToolError } from "../../core/errors.ts";
import type { Boundaries } from "../../core/policy.ts";
import { invalid } from "../../core/refusals.ts";
import type { Effect, ExecutingTool, Execution, ToolContext } from "../../core/tool.ts";
import { commandDescriptions, commandWords, jobWords } from "../../core/wording/commands.ts";
import type { ChangeSet } from "../../core/workspace.ts";
import type { FileWorkspace } from "../../workspace/index.ts";
import type { CommandReport, Sandbox } from "../../workspace/sandbox/index.ts";
import { flatInput } from "../flat-input.ts";
import { bodiesLast, boolean, integer, string } from "../traits.ts";
import { commandOutput, statusOf, withNotes } from "./report.ts";

const defaultTimeoutMs = 120_000;
const maxTimeoutMs = 1_800_000;
const largestScriptBytes = 1024 * 1024;
const offlineSigns = /EAI_AGAIN|ENETUNREACH|Could not resolve host|failure in name resolution|Network is unreachable/i;

interface Input {
  command: string;
  timeout_ms?: number;
  background?: boolean;
  direct?: boolean;
}

export interface CommandOptions {
  sandbox: Sandbox;
  boundaries?: Boundaries;
  /** Changes that the workspace reports but that are not on disk, for commands to see. */
  pending?(): ChangeSet;
}

export function runCommand(
  workspace: FileWorkspace,
  { sandbox, boundaries, pending }: CommandOptions,
): ExecutingTool<Input> {
  const fields = flatInput({ command: string }, { timeout_ms: integer(1), background: boolean, direct: boolean });
  return {
    name: "run_command",
    version: "1",
    description: commandDescriptions.run_command,
    source: "local",
    schema: bodiesLast(fields, ["command"]).schema,
    risk: "execute",
    feedback: "informative",
    parallelSafe: false,
    recovery: "never",
    outputPolicy: commandOutput,
    // The tool's own timer must fire first, since only it can report the output so far.
    timeoutMs: maxTimeoutMs + 300_000,
    body: ["command"],
    // `effects` cannot wait for the probe, so the input carries what it found.
    async validate(args) {
      const input = fields.validate(args);
      const confinement = await sandbox.confinement();
      return input.background || (confinement.confined && !confinement.overlay) ? { ...input, direct: true } : input;
    },
    effects: ({ command, direct }) => [{ kind: "command", command, ...(direct && { direct }) }],
    preview: ({ command }) => command,

    async isContained({ command, direct }) {
      if (direct || !(await sandbox.confinement()).confined) return false;
      return !boundaries?.listsHosts || (await analyse(workspace, command)).safeToRetry;
    },

    async execute({ command, timeout_ms, background, direct }, context) {
      if (command.trim() === "") throw invalid(commandWords.empty);
      if (command.includes("\0")) throw invalid(commandWords.nul);
      if (timeout_ms && timeout_ms > maxTimeoutMs) throw invalid(commandWords.timeoutTooLong(maxTimeoutMs));
      const { session, principal, signal } = context;
      if (background) return startJob(sandbox, command, timeout_ms, context);

      const analysis = await analyse(workspace, command);
      const request = { command, session, principal, direct, readOnly: analysis.readOnly, pending: pending?.() };
      const report = await sandbox.run(request, timeout_ms ?? defaultTimeoutMs, signal);
      const isOffline = (await sandbox.confinement()).confined && !boundaries?.listsHosts;
      const failed = report.code !== 0;
      const hints = [
        failed && isOffline && offlineSigns.test(report.output) && commandWords.noNetwork,
        failed &&
          report.overlaid &&
          /EXDEV|cross-device|hardlink different/i.test(report.output) &&
          commandWords.crossDevice,
        direct && commandWords.notUndoable,
      ];
      return resultOf(
        { ...report, notes: [...report.notes, ...hints.filter((hint) => typeof hint === "string")] },
        analysis,
      );
    },
  };
}

async function startJob(
  sandbox: Sandbox,
  command: string,
  timeoutMs: number | undefined,
  { session, principal, call }: ToolContext,
): Promise<Execution> {
  await sandbox.startJob({ command, session, principal }, call, timeoutMs);
  const { confined } = await sandbox.confinement();
  const notes = [commandWords.notUndoable, ...(confined ? [jobWords.ownNetwork] : [])];
  return { output: withNotes(jobWords.started(call), notes), summary: jobWords.summary(call) };
}

interface Analysis {
  parts: { words: (string | undefined)[] }[];
  readOnly: boolean;
  safeToRetry: boolean;
}

async function analyse(workspace: FileWorkspace, command: string): Promise<Analysis> {
  if (process.platform === "win32") return { parts: [], readOnly: false, safeToRetry: false };
  const { analyseCommand } = await import("../../policy/commands/index.ts");
  const readFile = (path: string) => {
    try {
      return Buffer.from(workspace.read(workspace.resolve(path, "read"), 0, largestScriptBytes)).toString();
    } catch {
      return undefined;
    }
  };
  return analyseCommand(command, { readFile });
}

function resultOf(report: CommandReport, { parts, readOnly, safeToRetry }: Analysis): Execution {
  // `test -f a || exit 1` writes nothing, but it is there to stop what follows.
  const isGuard = parts.some(({ words }) => words[0] === "exit" || words[0] === "false");
  const { code, connected, overlaid, stopped, refusal, staged, notes } = report;
  const output = report.output || commandWords.noOutput;
  const reached = connected.length > 0 ? [commandWords.reachedHosts(connected)] : [];
  if (stopped) {
    const isHarmless = overlaid ? connected.length === 0 || safeToRetry : readOnly;
    const why = overlaid ? `${stopped} ${commandWords.untouched}` : stopped;
    throw new ToolError(commandWords.stopped(why, withNotes(output, [...notes, ...reached])), {
      outcome: isHarmless ? "failed" : "unknown",
    });
  }
  const shown = withNotes(output, code === 0 ? notes : [...notes, statusOf(report)]);
  if (refusal) {
    throw new ToolError(commandWords.notKept(refusal.message, withNotes(shown, reached)), {
      outcome: refusal.outcome,
      cause: refusal,
    });
  }
  return {
    output: shown,
    summary: code === null ? statusOf(report) : commandWords.summary(code),
    ...(code !== 0 && { halts: isGuard || !readOnly }),
    ...(staged && { staged }),
    ...(connected.length > 0 && { sideEffects: connected.map((host): Effect => ({ kind: "network", host })) }),
  };
}
