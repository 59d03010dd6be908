import { visibleWidth } from "@mariozechner/pi-tui";
import { type Ending, shownOutcome } from "../../core/ending.ts";
import { CANCELLED } from "../../core/loop/run.ts";
import { isCheckTool } from "../../core/project-checks.ts";
import { TASK } from "../../core/task-ids.ts";
import { head, oneLine } from "../../core/text.ts";
import type { Todo } from "../../core/todos.ts";
import { commandWords, stopWords } from "../../core/wording/commands.ts";
import { taskWords } from "../../core/wording/tasks.ts";
import type { Style } from "../host.ts";
import { isQuietCheck } from "../progress.ts";
import { fitted } from "./display.ts";
import { ACCENT, MARGIN, type Theme } from "./theme.ts";

const INDENT = MARGIN.repeat(2);
const TASK_STOPPED = taskWords.stopped(CANCELLED.error?.message);
/** A command that was stopped or refused is stored as one text: the reason, these words, and what it printed. */
const OUTPUT_FOLLOWS = / Its output(?: so far)?:\n?(.*)/s;
const FAILURE_LINES = 8;
const LONGEST_LINE_CHARS = 300;
/** Colours, and the codes with which a progress bar redraws itself. Whatever else is left is shown as symbols. */
const STYLING = new RegExp(`${"\x1b"}\\[[\\d;?]*[mKGhl]`, "g");
/** How test runners and compilers report a failure. A passing test may have any of these words in its name. */
const FAILURE =
  /^(?!\s*(ok\b|#|✓|✔|.*# TODO))(\s*(not ok\b|[✗✘✖×]|\d+\) |(\w*Error|error)( \[\w+\]|\[\w+\])?:)|.*(\bFAIL(ED)?\b|\berror TS\d|: error:|\bpanicked at\b))/;
const TODO_LOOKS: Record<Todo["status"], [mark: string, style?: Style]> = {
  completed: ["[x]", "dim"],
  in_progress: ["[>]", ACCENT],
  pending: ["[ ]"],
};

export interface ShownCall {
  tool: string;
  target: string;
  detail: string;
}

export interface SettledCall extends Ending {
  tool: string;
  target: string;
  summary: string;
  output?: unknown;
  todos?: Todo[];
}

export function isCommand({ tool }: { tool: string }): boolean {
  return tool === "run_command" || isCheckTool(tool);
}

/** The journal has such a command as failed or unknown, according to what it could have changed by then. */
export function wasStopped(call: Pick<SettledCall, "tool" | "outcome" | "summary">): boolean {
  return isCommand(call) && call.outcome !== "ok" && call.summary.startsWith(stopWords.cancelled);
}

/** Whether a sub-agent's call changed something or was not allowed to. Its other calls pass without a line. */
export function leavesTrace({ tool, outcome, changed, output }: SettledCall & { changed?: string[] }): boolean {
  if (outcome === "denied" || outcome === "unknown") return true;
  const ranDirectly = isCommand({ tool }) && typeof output === "string" && output.includes(commandWords.notUndoable);
  // The calls of a deeper sub-agent have had their own lines.
  return ranDirectly || (changed !== undefined && tool !== TASK);
}

/** How calls, their output and the to-do list look in a window of one width. */
export class CallLines {
  constructor(
    private readonly theme: Theme,
    private readonly width: number,
  ) {}

  call(mark: string, style: Style, { tool, target, detail }: ShownCall, width = this.width): string {
    const { theme } = this;
    const start = `${MARGIN}${theme.text(mark, style)} ${theme.text(oneLine(tool, 80), style === "dim" ? style : "bold")}`;
    const end = detail && theme.text(` · ${oneLine(detail, 300)}`, style === "red" ? style : "dim");
    // A long target gives way, so that the state can still be read.
    const room = Math.max(12, width - visibleWidth(start) - Math.min(visibleWidth(end), 24));
    return fitted(start + fitted(theme.text(target && ` ${oneLine(target, 300)}`), room) + end, width);
  }

  /** `outputLines` of a command's output are shown whatever its outcome. Otherwise only a failure shows its end. */
  settled(call: SettledCall, outputLines?: number): string[] {
    const { tool, target, summary } = call;
    const outcome = shownOutcome(call);
    const line = (mark: string, style: Style, detail: string) => this.call(mark, style, { tool, target, detail });
    const end = (most = 0) => (isCommand(call) && most > 0 ? this.end(printedBy(call), most) : []);
    if (call.todos && outcome === "ok") return this.checklist(call.todos);
    if (wasStopped(call)) {
      const doubt = outcome === "unknown" ? this.reason("Whatever it had done by then stays done.") : [];
      return [line("■", "yellow", "stopped"), ...end(outputLines), ...doubt];
    }
    if (tool === TASK && summary.startsWith(TASK_STOPPED)) {
      const rest = summary.slice(TASK_STOPPED.length).trim();
      return [line("■", "yellow", "stopped"), ...(rest ? this.reason(rest) : [])];
    }
    if (isQuietCheck(call)) return [line(outcome === "ok" ? "✓" : "-", "dim", summary)];
    if (outcome === "ok") return [line("✓", "green", summary), ...end(outputLines)];
    if (["exited", "skipped", "undone"].includes(outcome))
      return [line("-", "dim", call.outcome === "ok" ? summary : outcome), ...end(outputLines)];

    const most = outputLines ?? FAILURE_LINES;
    const output = [...(isCommand(call) ? this.firstFailure(printedBy(call), most) : []), ...end(most)];
    const why = output.length > 0 ? summary.replace(OUTPUT_FOLLOWS, "") : summary;
    // Why a call failed is worth more room than the line has.
    const whole = this.call("✗", "red", { tool, target, detail: `${outcome}: ${why}` }, Infinity);
    if (visibleWidth(whole) <= this.width) return [whole, ...output];
    return [line("✗", "red", outcome), ...this.reason(why), ...output];
  }

  /** The last lines of an output, one row each. */
  tail(output: string, most: number): string[] {
    return linesOf(output)
      .slice(-most)
      .map((line) => this.under(`│ ${line}`));
  }

  /** All of an output, wrapped. */
  whole(output: string): string[] {
    const bar = INDENT + this.theme.text("│ ", "dim");
    return linesOf(output).flatMap((line) =>
      this.theme.paragraph(line, this.width - INDENT.length).map((row) => bar + row.slice(MARGIN.length)),
    );
  }

  /** One dim row below a call. */
  under(text: string): string {
    return fitted(INDENT + this.theme.text(head(text, 1000), "dim"), this.width);
  }

  /** With `most`, only that many of the items that are still open. */
  checklist(todos: Todo[], most?: number): string[] {
    const { theme, width } = this;
    const open = todos.filter(({ status }) => status !== "completed");
    const count = todos.length > 0 ? `${todos.length - open.length} of ${todos.length} done` : "cleared";
    const items = (most ? open.slice(0, most) : todos).map(({ text, status }) => {
      const [mark, style] = TODO_LOOKS[status];
      return INDENT + theme.text(`${mark} ${oneLine(text, 300)}`, style);
    });
    const title = `${MARGIN}${theme.text("≡", ACCENT)} ${theme.text("To do", "bold")}${theme.text(` · ${count}`, "dim")}`;
    return [title, ...items].map((line) => fitted(line, width));
  }

  /** The last lines of an output that has ended, wrapped. */
  end(output: string, most: number): string[] {
    const lines = linesOf(output);
    const shown = lines.slice(-most).map((line) => head(line, LONGEST_LINE_CHARS));
    const isAll = shown.length === lines.length && lines.every(({ length }) => length <= LONGEST_LINE_CHARS);
    return [...(isAll ? [] : [this.under("… Ctrl-O shows more")]), ...this.whole(shown.join("\n"))];
  }

  /** Nothing, if that line is among the last `shown`. */
  private firstFailure(output: string, shown: number): string[] {
    const earlier = linesOf(output).slice(0, -shown);
    return this.whole(earlier.map((line) => head(line, LONGEST_LINE_CHARS)).find((line) => FAILURE.test(line)) ?? "");
  }

  private reason(text: string): string[] {
    return this.theme.paragraph(text, this.width - MARGIN.length, "dim").map((line) => MARGIN + line);
  }
}

/** A command's output, less what its line says already. A command that never ran has none. */
export function printedBy({ output, outcome, exitCode = 0 }: SettledCall): string {
  if (typeof output !== "string") return "";
  const printed = outcome === "ok" ? output : (OUTPUT_FOLLOWS.exec(output)?.[1] ?? "");
  const said = [commandWords.exited(exitCode), commandWords.noOutput, commandWords.notUndoable];
  return printed
    .split("\n")
    .filter((line) => !said.includes(line))
    .join("\n");
}

function linesOf(output: string): string[] {
  const text = output.replace(STYLING, "").trimEnd();
  // What follows a carriage return would have been drawn over what came before.
  return text === "" ? [] : text.split("\n").map((line) => line.trimEnd().split("\r").at(-1) ?? "");
}
