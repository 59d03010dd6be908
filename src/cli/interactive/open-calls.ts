import { targetOf } from "../../core/arguments.ts";
import { FINISH } from "../../core/control-tools.ts";
import type { RunEvent } from "../../core/journal/events.ts";
import { isCheckTool } from "../../core/project-checks.ts";
import { TASK } from "../../core/task-ids.ts";
import { oneLine, plural } from "../../core/text.ts";
import { TODO } from "../../core/todos.ts";
import type { CallLines } from "./call-lines.ts";
import { ACCENT } from "./theme.ts";

const MOST_LIVE_CALLS = 6;
const TAIL_LINES = 5;

interface OpenCall {
  tool: string;
  target: string;
  /** How much has arrived. Absent once the call is whole. */
  arrival?: string;
  /** What its tool last said. */
  progress?: string;
  /** The last lines that its command printed. */
  tail?: string;
  /** What its sub-agent is doing, and how many calls that has made. */
  task?: { step: string; calls: number };
}

/** The calls that have no outcome yet, as live lines. */
export class OpenCalls {
  private readonly open = new Map<string, OpenCall>();

  follow(event: RunEvent): void {
    const update = (id: string, changes: Partial<OpenCall>) => Object.assign(this.open.get(id) ?? {}, changes);
    switch (event.type) {
      case "round.started":
        this.clear();
        return;
      case "call.opened":
        if (event.tool !== FINISH && event.tool !== TODO)
          this.open.set(event.call, { tool: event.tool, target: "", arrival: "receiving" });
        return;
      case "call.progress":
        update(event.call, { target: event.target, arrival: `receiving ${plural(event.characters, "character")}` });
        return;
      case "call.received":
        if (isCheckTool(event.tool)) this.open.set(event.call, { tool: event.tool, target: "" });
        update(event.call, { target: targetOf(event.args), arrival: undefined });
        return;
      case "call.running":
        update(event.call, { progress: event.message });
        return;
      case "call.output":
        update(event.call, { tail: event.tail });
        return;
      case "task.event":
        this.followTask(event.call, innermost(event));
        return;
      case "call.settled":
        this.open.delete(event.call);
        return;
      default:
    }
  }

  clear(): void {
    this.open.clear();
  }

  /** What the first call that has printed anything has printed last. */
  output(): { title: string; text: string } | undefined {
    const call = [...this.open.values()].find(({ tail }) => tail?.trim());
    return call?.tail ? { title: `${call.tool} ${call.target} (still running)`, text: call.tail } : undefined;
  }

  lines(look: CallLines, spinner: string): string[] {
    const calls = [...this.open.values()].map(({ tool, target, arrival, progress, tail = "", task }, index) => {
      // The lane takes calls in order, so of those that are whole, the first is the one in hand.
      const state = index === 0 || task ? "running" : "waiting";
      const detail = progress ?? arrival ?? (task?.calls ? plural(task.calls, "call") : state);
      const step = task ? [look.under(`↳ ${task.step}`)] : [];
      return [look.call(spinner, ACCENT, { tool, target, detail }), ...step, ...look.tail(tail, task ? 1 : TAIL_LINES)];
    });
    const hidden = calls.length - MOST_LIVE_CALLS;
    if (hidden > 0) calls.splice(MOST_LIVE_CALLS - 1, hidden, [look.under(`and ${hidden} more`)]);
    return calls.flat();
  }

  private followTask(id: string, event: RunEvent): void {
    // After a resume a task goes on without being received again.
    const call = this.open.get(id) ?? { tool: TASK, target: id };
    this.open.set(id, call);
    call.task ??= { step: "starting", calls: 0 };
    if (event.type === "call.output") call.tail = event.tail;
    if (event.type === "call.settled") [call.tail, call.task.calls] = [undefined, call.task.calls + 1];
    if (event.type === "call.received" && event.tool !== FINISH)
      call.task.step = oneLine(`${event.tool} ${targetOf(event.args)}`, 300);
    if (event.type === "text" && event.text.trim() !== "") call.task.step = "writing";
    if (event.type === "run.ended") call.task.step = "finishing";
  }
}

/** What happened in a sub-agent, however deep it is. */
export function innermost(event: RunEvent): RunEvent {
  return event.type === "task.event" ? innermost(event.event) : event;
}
