import { FINISH } from "../../core/control-tools.ts";
import { shownOutcome } from "../../core/ending.ts";
import type { RunEvent } from "../../core/journal/events.ts";
import { isCheckTool } from "../../core/project-checks.ts";
import type { Todo } from "../../core/todos.ts";
import type { Style } from "../host.ts";
import { CutNotes, compactionLine, isQuietCheck, jobLine } from "../progress.ts";
import { CallLines, isCommand, leavesTrace, printedBy, type SettledCall } from "./call-lines.ts";
import type { Display } from "./display.ts";
import { innermost, OpenCalls } from "./open-calls.ts";
import { markdownLines, Prose, unfinishedLines } from "./prose.ts";
import { ACCENT, type Theme } from "./theme.ts";

const MOST_LIVE_TODOS = 4;

/** Shows a conversation: each call is live until it has an outcome, and prose streams as Markdown. */
export class RunView {
  /** What the model is doing, in a word. */
  activity = "Working";
  /** The session's to-do list. */
  todos: Todo[] = [];
  /** What Ctrl-O shows. */
  lastOutput?: { title: string; text: string };
  private prose = new Prose();
  private readonly open = new OpenCalls();
  /** What the last printed lines were. */
  private after: "call" | "todos" | "other" = "other";
  /** Whoever saw a question must see what became of its call, even if it was never answered. */
  private readonly askedByChildren = new Set<string>();
  private readonly cuts = new CutNotes();

  constructor(
    private readonly display: Pick<Display, "print" | "gap" | "width">,
    private readonly theme: Theme,
  ) {}

  get look(): CallLines {
    return new CallLines(this.theme, this.display.width);
  }

  show(event: RunEvent): void {
    this.open.follow(event);
    const cut = this.cuts.before(event);
    if (cut) this.note(cut, "dim");
    switch (event.type) {
      case "round.started":
        this.endProse();
        this.activity = "Waiting for the model";
        return;
      case "reasoning":
        this.activity = "Thinking";
        return;
      case "note":
        this.note(event.text);
        return;
      case "text":
        this.activity = "Writing";
        for (const block of this.prose.add(event.text)) this.answer(block);
        return;
      case "call.opened":
        this.activity = "Working";
        return;
      case "call.received":
        if (isCheckTool(event.tool)) this.activity = "Checking";
        return;
      case "job.started":
        this.note(jobLine(event), "dim");
        this.activity = "Waiting for a job";
        return;
      case "call.settled":
        this.settled(event);
        return;
      case "task.event":
        this.childStep(event.session, innermost(event));
        return;
      case "provider.called":
        this.settled({ ...event, outcome: "ok", summary: "run by the provider" });
        return;
      case "context.compacted":
        this.note(compactionLine(event), "dim");
        return;
      case "notice":
        // An unknown outcome has its own line, and its remedy comes at the end.
        if (event.kind !== "unknown" && event.kind !== "resumed") this.note(event.message, "yellow");
        return;
      default:
    }
  }

  live(width: number, spinner: string): string[] {
    const prose = unfinishedLines(this.prose.unfinished, width, this.theme);
    const calls = this.open.lines(new CallLines(this.theme, width), spinner);
    const isApart = calls.length > 0 && (prose.length > 0 || this.after === "other");
    return [...(prose.length > 0 ? ["", ...prose] : []), ...(isApart ? [""] : []), ...calls];
  }

  /** What is left to do, unless the whole list is just above. */
  openTodos(): string[] {
    const isWanted = this.after !== "todos" && this.todos.some(({ status }) => status !== "completed");
    return isWanted ? this.look.checklist(this.todos, MOST_LIVE_TODOS) : [];
  }

  prompt(text: string): void {
    const { theme, display } = this;
    this.block(theme.paragraph(text, display.width, "bold", theme.text("› ", ACCENT)));
  }

  answer(markdown: string): void {
    const lines = markdownLines(markdown, this.display.width, this.theme);
    if (lines.length === 0) return;
    this.display.gap();
    this.display.print(lines);
    this.after = "other";
  }

  note(text: string, style?: Style): void {
    this.block(this.theme.paragraph(text, this.display.width, style));
  }

  /** Lines that stand apart from what came before. */
  block(lines: string[] = []): void {
    this.endProse();
    this.display.gap();
    this.display.print(lines);
    this.after = "other";
  }

  /** A command shows `outputLines` of its output, or by default the end of it if it failed. */
  settled(call: SettledCall, outputLines?: number): void {
    const { tool, target, output, todos } = call;
    if (tool === FINISH && shownOutcome(call) === "ok") return;
    this.printCall(call, outputLines);
    this.todos = todos ?? this.todos;
    const text = isCommand(call)
      ? printedBy(call)
      : typeof output === "string"
        ? output
        : JSON.stringify(output, null, 2);
    if (text?.trim() && !todos && !isQuietCheck(call)) this.lastOutput = { title: `${tool} ${target}`, text };
  }

  /** Ctrl-O. A running command comes before the last one that ended. */
  expand(): void {
    const { theme, display } = this;
    const lastOutput = this.open.output() ?? this.lastOutput;
    if (!lastOutput) this.note("There is no output to show yet.", "dim");
    else this.block([...theme.paragraph(lastOutput.title, display.width, "bold"), ...this.look.whole(lastOutput.text)]);
  }

  /** Nothing stays live after this. */
  end(): void {
    this.endProse();
    this.open.clear();
    this.activity = "Working";
  }

  private childStep(session: string, event: RunEvent): void {
    if (event.type === "approval.requested") this.askedByChildren.add(`${session} ${event.call}`);
    if (event.type !== "call.settled") return;
    const wasAsked = this.askedByChildren.delete(`${session} ${event.call}`);
    if (wasAsked || leavesTrace(event)) this.printCall({ ...event, tool: `sub-agent ${event.tool}` });
  }

  private printCall(call: SettledCall, outputLines?: number): void {
    this.endProse();
    if (this.after === "other") this.display.gap();
    this.display.print(this.look.settled(call, outputLines));
    this.after = call.todos ? "todos" : "call";
  }

  private endProse(): void {
    this.answer(this.prose.unfinished);
    this.prose = new Prose();
  }
}
