import { messageOf, ToolError } from "../../core/errors.ts";
import type { ExecutingTool } from "../../core/tool.ts";
import { commandWords, toolSummaries } from "../../core/wording/tools.ts";
import { flatInput } from "../flat-input.ts";
import { bodiesLast, builtIn, integer, string } from "../traits.ts";
import { type Environment, withoutSecrets } from "./environment.ts";
import { OutputBuffer } from "./output-buffer.ts";
import { type ProcessTree, startShell } from "./process-tree.ts";
import { isPlainlyReadOnly } from "./read-only.ts";

const defaultTimeoutMs = 120_000;
const maxTimeoutMs = 1_800_000;
/** Between asking a command to stop and killing it. */
const graceMs = 500;
/** For the last output to arrive, if something that could not be killed holds the pipe. */
const drainMs = 250;
const keptBytesAtEachEnd = 1024 * 1024;

const invalid = (message: string) => new ToolError(message, { outcome: "invalid" });

export function runCommand(root: string, env: Environment): ExecutingTool<{ command: string; timeout_ms?: number }> {
  return {
    ...builtIn("run_command"),
    ...bodiesLast(flatInput({ command: string }, { timeout_ms: integer(1) }), ["command"]),
    risk: "execute",
    feedback: "informative",
    parallelSafe: false,
    recovery: "never",
    outputPolicy: { maxChars: 16_000, modelSummary: "head_tail" },
    // The tool's own timer must fire first, since only it can report the output so far.
    timeoutMs: maxTimeoutMs + 60_000,
    body: ["command"],
    effects: ({ command }) => [{ kind: "command", command }],
    preview: ({ command }) => command,
    async execute({ command, timeout_ms = defaultTimeoutMs }, { signal }) {
      if (command.trim() === "") throw invalid(commandWords.empty);
      if (command.includes("\0")) throw invalid(commandWords.nul);
      if (timeout_ms > maxTimeoutMs) throw invalid(commandWords.timeoutTooLong(maxTimeoutMs));

      let end: Ending;
      try {
        signal.throwIfAborted();
        end = await supervise(startShell(command, root, withoutSecrets(env)), timeout_ms, signal);
      } catch (error) {
        throw new ToolError(commandWords.notStarted(messageOf(error)), { cause: error });
      }

      const readOnly = process.platform !== "win32" && isPlainlyReadOnly(command);
      const output = end.output || commandWords.noOutput;
      if (end.stoppedBy) {
        const message =
          end.stoppedBy === "timeout" ? commandWords.timedOut(timeout_ms, output) : commandWords.cancelled(output);
        throw new ToolError(message, { outcome: readOnly ? "failed" : "unknown" });
      }
      if (end.code === 0) return { output, summary: toolSummaries.exited(0) };
      const status = end.code === null ? commandWords.signalled(String(end.signal)) : commandWords.exited(end.code);
      return {
        output: `${output}${output.endsWith("\n") ? "" : "\n"}${status}`,
        summary: end.code === null ? status : toolSummaries.exited(end.code),
        halts: !readOnly,
      };
    },
  };
}

interface Ending {
  output: string;
  code: number | null;
  signal: NodeJS.Signals | null;
  stoppedBy: "timeout" | "cancel" | undefined;
}

async function supervise({ shell, kill }: ProcessTree, timeoutMs: number, cancel: AbortSignal): Promise<Ending> {
  const output = new OutputBuffer(keptBytesAtEachEnd);
  const streams = [shell.stdout, shell.stderr];
  for (const stream of streams) stream?.on("data", (chunk: Buffer) => output.push(chunk));
  const closed = new Promise<void>((resolve) => shell.once("close", resolve));

  let stoppedBy: Ending["stoppedBy"];
  const killAll = () => kill("SIGKILL");
  const stop = (reason: Ending["stoppedBy"]) => {
    stoppedBy ??= reason;
    kill("SIGTERM");
    timers.push(setTimeout(killAll, graceMs));
  };
  const onCancel = () => stop("cancel");
  const timers = [setTimeout(stop, timeoutMs, "timeout")];
  cancel.addEventListener("abort", onCancel);
  // Its own process group keeps the command from dying with this process.
  process.on("exit", killAll);

  try {
    const ending = await new Promise<Omit<Ending, "output">>((resolve, reject) => {
      shell.on("error", reject).once("exit", (code, signal) => resolve({ code, signal, stoppedBy }));
    });
    killAll();
    await Promise.race([closed, new Promise((resolve) => timers.push(setTimeout(resolve, drainMs)))]);
    return { ...ending, output: output.text() };
  } finally {
    for (const timer of timers) clearTimeout(timer);
    for (const stream of streams) stream?.destroy();
    cancel.removeEventListener("abort", onCancel);
    process.off("exit", killAll);
  }
}
