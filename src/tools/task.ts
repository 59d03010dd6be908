import { invalid } from "../core/refusals.ts";
import { TASK } from "../core/task-ids.ts";
import type { ExecutingTool, TaskInput, Tool } from "../core/tool.ts";
import { taskWords } from "../core/wording/tasks.ts";
import { bodiesLast, boolean, flatInput, string } from "./flat-input.ts";
import { onlyReads } from "./traits.ts";

/** It counts as a read, since it does nothing itself. Each of its sub-agent's calls passes the gate. */
export function taskTool(): Tool {
  const input = bodiesLast(flatInput({ prompt: string }, { write: boolean }), ["prompt"]);
  const tool: ExecutingTool<TaskInput> = {
    ...onlyReads(TASK),
    ...{ schema: input.schema, body: ["prompt"], delegates: true, quotesPlaceholders: true },
    validate(args) {
      const task = input.validate(args);
      if (task.prompt.trim() === "") throw invalid(taskWords.emptyPrompt);
      return task;
    },
    effects: () => [],
    execute: () => Promise.reject(invalid(taskWords.needsRun)),
  };
  return tool as Tool;
}
