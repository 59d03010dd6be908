export const TODO = "todo";

export interface Todo {
  text: string;
  status: "pending" | "in_progress" | "completed";
}

const ITEM = /^\s*(?:[-*+]\s+|\d+[.)]\s+)?(?:\[(.?)\]\s*)?(.*)$/;
const MARKS = { pending: " ", in_progress: ">", completed: "x" } as const;

/** One item for each line of a Markdown checklist. A line with no box is still to do. */
export function todosIn(list: string): Todo[] {
  return list.split(/\r?\n/).flatMap((line): Todo | [] => {
    const [, mark = "", text = ""] = ITEM.exec(line) ?? [];
    const status = /[xX✓✔]/.test(mark) ? "completed" : mark.trim() === "" ? "pending" : "in_progress";
    return text.trim() === "" ? [] : { text: text.trim(), status };
  });
}

export function checklistOf(todos: Todo[]): string {
  return todos.map(({ text, status }) => `[${MARKS[status]}] ${text}`).join("\n");
}
