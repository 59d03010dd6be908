import { Icon } from "../ui/icon.tsx";
import { Literal } from "../ui/literal.tsx";
import type { Call } from "./shapes.ts";

const STATES = {
  pending: { label: "To do", icon: "ring", tone: "plain" },
  in_progress: { label: "In progress", icon: "clock", tone: "live" },
  completed: { label: "Done", icon: "check", tone: "good" },
} as const;

/** The model's to-do list, as it last set it. */
export function Todos({ calls }: { calls: Call[] }) {
  const todos = calls.findLast((call) => call.todos)?.todos ?? [];
  if (todos.length === 0) return null;
  const done = todos.filter(({ status }) => status === "completed").length;
  return (
    <details class="card todos" open>
      <summary>
        To-do list: {done} of {todos.length} done
      </summary>
      <ol aria-label="To-do list">
        {todos.map(({ text, status }, at) => (
          <li key={at} class={STATES[status].tone}>
            <span role="img" aria-label={STATES[status].label}>
              <Icon name={STATES[status].icon} />
            </span>
            <span>
              <Literal text={text} />
            </span>
          </li>
        ))}
      </ol>
    </details>
  );
}
