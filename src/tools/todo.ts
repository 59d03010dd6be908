import { invalid } from "../core/refusals.ts";
import { TODO, todosIn } from "../core/todos.ts";
import type { ExecutingTool, Tool } from "../core/tool.ts";
import { todoWords } from "../core/wording/tools.ts";
import { flatInput, string } from "./flat-input.ts";
import { onlyReads } from "./traits.ts";

const MOST_ITEMS = 50;
const LONGEST_LIST_CHARS = 5000;

/** The list lives in the journal alone. The call is predictable, so keeping it costs no request. */
export function todoTool(): Tool {
  const tool: ExecutingTool<{ list: string }> = {
    ...onlyReads(TODO),
    ...flatInput({ list: string }),
    ...{ feedback: "predictable", parallelSafe: false, body: ["list"], quotesPlaceholders: true },
    effects: () => [],
    async execute({ list }) {
      const todos = list.length > LONGEST_LIST_CHARS ? undefined : todosIn(list);
      if (!todos || todos.length > MOST_ITEMS) throw invalid(todoWords.tooLong(MOST_ITEMS, LONGEST_LIST_CHARS));
      const done = todos.filter(({ status }) => status === "completed").length;
      return { output: "", summary: todoWords.progress(done, todos.length), todos };
    },
  };
  return tool as Tool;
}
