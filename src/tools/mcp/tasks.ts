import { ToolError } from "../../core/errors.ts";
import type { JobStatus } from "../../core/job.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import type { ToolResult } from "../../core/tool.ts";
import { mcpCauses, mcpWords } from "../../core/wording/mcp.ts";

// An MCP task is a job whose handle is the task's id. Revision 2025-11-25 has tasks in its core, where the client asks
// for one. From 2026-07-28 they are an extension, and the server decides for each call.

export const TASKS_EXTENSION = "io.modelcontextprotocol/tasks";

export interface TaskHandle {
  taskId: string;
}

/** What following a task takes of a connection. */
export interface TaskChannel {
  /** Gives a refusal as a value, and throws if there is no answer. */
  ask(method: "tasks/get" | "tasks/result" | "tasks/cancel"): Promise<{ result: JsonObject } | { refusal: Refusal }>;
  /** Throws a ToolError if the result says that the call failed. */
  read(result: unknown): ToolResult;
  fit(text: string): string;
}

interface Refusal {
  message: string;
  /** The server does not know the task, as after a restart or past its time to live. */
  isUnknownTask: boolean;
}

/** The task that a server has answered a call with, in either form. */
export function taskIn(answer: unknown): (JsonObject & TaskHandle) | undefined {
  if (!isObject(answer)) return undefined;
  const task = answer.resultType === "task" ? answer : "content" in answer ? undefined : answer.task;
  return isObject(task) && typeof task.taskId === "string" ? (task as JsonObject & TaskHandle) : undefined;
}

export function progressOf(
  { statusMessage, pollInterval, pollIntervalMs = pollInterval }: JsonObject,
  fit: TaskChannel["fit"],
) {
  return {
    message: typeof statusMessage === "string" ? fit(statusMessage) : undefined,
    pollAfterMs: typeof pollIntervalMs === "number" ? pollIntervalMs : undefined,
  };
}

export async function pollTask(channel: TaskChannel): Promise<JobStatus> {
  const answer = await channel.ask("tasks/get");
  if ("refusal" in answer) return lost(answer.refusal);
  const task = answer.result;
  const progress = progressOf(task, channel.fit);
  switch (task.status) {
    case "working":
      return { status: "running", ...progress };
    case "completed":
    case "failed":
      return endOf(channel, task, progress.message);
    // A server marks a task so whether or not its work has stopped, or had already done something.
    case "cancelled":
      return { status: "unknown", error: mcpWords.taskCancelled };
    case "input_required":
      await cancelTask(channel);
      return { status: "unknown", error: mcpWords.taskNeedsInput(progress.message) };
    default:
      throw new ToolError(mcpCauses.malformed);
  }
}

/** Says nothing of the outcome, which the poll that follows a cancel finds. A task that has ended refuses it. */
export async function cancelTask(channel: TaskChannel): Promise<void> {
  await channel.ask("tasks/cancel");
}

/** The extension puts the result or the error in the task. The older revision gives it on request. */
async function endOf(channel: TaskChannel, task: JsonObject, message = mcpWords.failedSilently): Promise<JobStatus> {
  const { status, result, error } = task;
  if (isObject(error)) return { status: "failed", error: channel.fit(String(error.message)) };
  const answer = result === undefined ? await channel.ask("tasks/result") : { result };
  if ("refusal" in answer) return status === "failed" ? { status, error: message } : lost(answer.refusal);
  try {
    const read = channel.read(answer.result);
    return status === "failed" ? { status, error: String(read.output) || message } : { status: "done", ...read };
  } catch (thrown) {
    if (!(thrown instanceof ToolError)) throw thrown;
    return { status: thrown.outcome === "unknown" ? "unknown" : "failed", error: thrown.message };
  }
}

/** Any other refusal may pass, so it counts as a poll that failed. */
function lost({ message, isUnknownTask }: Refusal): JobStatus {
  if (isUnknownTask) return { status: "unknown", error: mcpWords.taskLost(message) };
  throw new ToolError(message);
}
