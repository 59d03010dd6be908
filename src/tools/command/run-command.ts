import { resolve } from "node:path";
import type { Prediction } from "../../core/ending.ts";
import type { Environment } from "../../core/environment.ts";
import { ToolError } from "../../core/errors.ts";
import type { JsonObject } from "../../core/json.ts";
import type { Boundaries } from "../../core/policy.ts";
import { invalid } from "../../core/refusals.ts";
import type { ExecutingTool, Execution, ToolContext } from "../../core/tool.ts";
import { commandDescriptions, commandWords, expectationWords, jobWords } from "../../core/wording/commands.ts";
import type { ChangeSet } from "../../core/workspace.ts";
import { analyseCommand, type FileEdits, fileEditsOf, mayHideFailure } from "../../policy/commands/index.ts";
import type { FileWorkspace } from "../../workspace/index.ts";
import type { CommandReport, Sandbox } from "../../workspace/sandbox/index.ts";
import type { LearnedSecrets } from "../../workspace/sandbox/learned-secrets.ts";
import { bodiesLast, boolean, flatInput, integer, string } from "../flat-input.ts";
import { hiddenValuesAt, type Part, requestedReads } from "./access.ts";
import {
  checkExpectation,
  checkFileEdits,
  type Expectation,
  type Finding,
  hasExpectation,
  watchPaths,
  withHonestExitCode,
} from "./expectation.ts";
import { commandOutput, endingOf, revealedSecrets, statusOf, withNotes } from "./report.ts";
import { tailShower } from "./tail.ts";

const defaultTimeoutMs = 120_000;
export const maxTimeoutMs = 1_800_000;
const largestScriptBytes = 1024 * 1024;

interface Input extends Expectation {
  command: string;
  timeout_ms?: number;
  background?: boolean;
  direct?: boolean;
  unconfined?: boolean;
  reads?: string[];
  /** The model need not wait for its result. */
  isPredicted?: boolean;
}

export interface CommandOptions {
  sandbox: Sandbox;
  env: Environment;
  boundaries?: Boundaries;
  /** Learns the secrets of a hidden file that a command is let read, since it may leave them in other files. */
  learned?: LearnedSecrets;
  /** Changes that the workspace reports but that are not on disk, for commands to see. */
  pending?(): ChangeSet;
}

export function runCommand(
  workspace: FileWorkspace,
  { sandbox, env, boundaries, learned, pending }: CommandOptions,
): ExecutingTool<Input> {
  const fields = flatInput(
    { command: string },
    {
      expect: { ...string, enum: ["success", "failure"] },
      expect_output: string,
      timeout_ms: integer(1),
      background: boolean,
      direct: boolean,
      read: string,
      unconfined: boolean,
    },
  );
  const place = { root: workspace.root, env, boundaries };
  /** A job's server may act on what a command sends it. */
  const hasJobs = async (context: ToolContext) => (await sandbox.listJobs(context)).some(({ ending }) => !ending);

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
    judgedArguments: (args) => fields.validate(args) as JsonObject,
    // `effects` cannot wait for the probe, so the input carries what it found.
    async validate(args) {
      const { read, unconfined, ...given } = fields.validate(args);
      const analysis = analyse(workspace, given.command);
      const { parts, edits } = analysis;
      const isExpected = hasExpectation(given as Expectation);
      if (isExpected && given.background) throw invalid(expectationWords.notInBackground);
      const input = {
        ...given,
        isPredicted: !given.background && (isExpected || Boolean(edits)) && !mustBeRead(given as Input, analysis),
      } as Input;
      const confinement = await sandbox.confinement();
      if (!confinement.confined) return input.background ? { ...input, direct: true } : input;
      if (unconfined) return { ...input, unconfined, direct: true };
      const reads = requestedReads(read, parts, place);
      const isDirect = input.background || !confinement.overlay;
      return { ...input, ...(isDirect && { direct: true }), ...(reads.length > 0 && { reads }) };
    },
    effects: ({ command, direct, unconfined, reads }) => [
      {
        kind: "command",
        command,
        ...(direct && { direct }),
        ...(unconfined && { unconfined }),
        ...(reads && { reads }),
      },
    ],
    predicts: ({ isPredicted = false }) => isPredicted,
    preview: ({ command }) => command,

    async isContained({ command, direct }, context) {
      if (direct || !(await sandbox.confinement()).confined) return false;
      const reachesOut = boundaries?.listsHosts || (await hasJobs(context));
      return !reachesOut || analyse(workspace, command).safeToRetry;
    },

    async execute(input, context, view) {
      const { command, timeout_ms, background, direct, unconfined, reads = [] } = input;
      if (command.trim() === "") throw invalid(commandWords.empty);
      if (command.includes("\0")) throw invalid(commandWords.nul);
      if (timeout_ms && timeout_ms > maxTimeoutMs) throw invalid(commandWords.timeoutTooLong(maxTimeoutMs));
      const { session, principal, signal, call } = context;
      const revealed = revealedSecrets(learned);
      const { onRevealed, mask } = revealed;
      onRevealed(hiddenValuesAt(reads, place));
      const analysis = analyse(workspace, command);
      const granted = { unconfined, reads: reads.map((path) => resolve(workspace.root, path)), onRevealed };
      const common = { command, session, principal, context: context.context, readOnly: analysis.readOnly, ...granted };
      if (background) {
        await sandbox.startJob(common, { id: call, timeoutMs: timeout_ms, mask });
        const notes = [commandWords.notUndoable, ...((await sandbox.listJobs(context)).at(-1)?.notes ?? [])];
        return { output: withNotes(jobWords.started(call), notes), summary: jobWords.summary(call) };
      }

      const request = { ...common, command: withHonestExitCode(command, input), direct, pending: pending?.() };
      const reachesJobs = await hasJobs(context);
      const { edits, parts } = analysis;
      const hasOverlay = !direct && (await sandbox.confinement()).confined;
      const changesSeen = watchPaths(workspace, edits && !hasOverlay ? edits.paths : []);
      const onLines = tailShower(context, view, revealed, learned);
      const ran = await sandbox.run({ ...request, onLines }, timeout_ms ?? defaultTimeoutMs, signal);
      const report = { ...ran, output: mask(ran.output) };

      let finding: Finding | undefined;
      if (hasExpectation(input)) finding = checkExpectation(input, report, parts.length);
      else if (edits) finding = checkFileEdits(edits, report, report.staged?.changes ?? changesSeen());
      // That the sandbox got in the way is news, unless the model has been told so and still states an expectation.
      const isKnown = (note: string) => hasExpectation(input) && view.wasShown(note);
      if (finding && !report.notes.every(isKnown)) finding.prediction = "missed";
      const notes = [
        ...report.notes,
        ...(direct ? [commandWords.notUndoable] : []),
        ...(finding?.why ? [finding.why] : []),
      ];
      const result = resultOf({ ...report, notes }, analysis, reachesJobs, finding?.prediction);
      return finding && !input.isPredicted ? { ...result, informative: true } : result;
    },
  };
}

interface Analysis {
  parts: Part[];
  readOnly: boolean;
  safeToRetry: boolean;
  destroys?: boolean;
  /** It parses the command again, so it is asked only where the answer matters. */
  hidesFailure?(): boolean;
  edits?: FileEdits;
}

/** The model waits whatever it expects if the command is critical, or if all it expects is an exit code that proves nothing. */
function mustBeRead({ expect, expect_output }: Expectation, { destroys, hidesFailure }: Analysis): boolean {
  return Boolean(destroys || (expect === "success" && !expect_output && hidesFailure?.()));
}

function analyse(workspace: FileWorkspace, command: string): Analysis {
  if (process.platform === "win32") return { parts: [], readOnly: false, safeToRetry: false };
  const readFile = (path: string) => {
    try {
      return Buffer.from(workspace.read(workspace.resolve(path, "read"), 0, largestScriptBytes)).toString();
    } catch {
      return undefined;
    }
  };
  const analysis = analyseCommand(command, { readFile });
  return { ...analysis, edits: fileEditsOf(analysis), hidesFailure: () => mayHideFailure(command, analysis) };
}

function resultOf(
  report: CommandReport,
  { parts, readOnly, safeToRetry }: Analysis,
  reachesJobs: boolean,
  prediction?: Prediction,
): Execution {
  // `test -f a || exit 1` writes nothing, but it is there to stop what follows.
  const isGuard = parts.some(({ words }) => words[0] === "exit" || words[0] === "false");
  const { code, connected, overlaid, stopped, refusal, staged, notes } = report;
  const output = report.output || commandWords.noOutput;
  const reached = connected.length > 0 ? [commandWords.reachedHosts(connected)] : [];
  if (stopped) {
    const isHarmless = overlaid ? (connected.length === 0 && !reachesJobs) || safeToRetry : readOnly;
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
    ...endingOf(report),
    ...(prediction && { prediction }),
    ...(code !== 0 && { halts: prediction !== "held" && (isGuard || !readOnly) }),
    ...(staged && { overlay: staged }),
  };
}
