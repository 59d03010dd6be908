import { visibleWidth } from "@mariozechner/pi-tui";
import { targetOf } from "../../core/arguments.ts";
import { FINISH } from "../../core/control-tools.ts";
import { type Ending, shownOutcome } from "../../core/ending.ts";
import type { RunEvent } from "../../core/journal/events.ts";
import { isCheckTool } from "../../core/project-checks.ts";
import { oneLine, plural } from "../../core/text.ts";
import type { Style } from "../host.ts";
import { CutNotes, compactionLine, isQuietCheck } from "../progress.ts";
import { type Display, fitted } from "./display.ts";
import { markdownLines, Prose, unfinishedLines } from "./prose.ts";
import { ACCENT, MARGIN, type Theme } from "./theme.ts";

const MOST_LIVE_CALLS = 6;

interface ShownCall {
  tool: string;
  target: string;
  detail: string;
}

interface OpenCall extends Omit<ShownCall, "detail"> {
  /** How much has arrived. Absent once the call is whole. */
  arrival?: string;
  /** What its tool last said. */
  progress?: string;
}

/** Shows a conversation: each call is one live line until it has an outcome, and prose streams as Markdown. */
export class RunView {
  /** What the model is doing, in a word. */
  activity = "Working";
  private prose = new Prose();
  private readonly open = new Map<string, OpenCall>();
  private afterCall = false;
  private readonly cuts = new CutNotes();

  constructor(
    private readonly display: Pick<Display, "print" | "gap" | "width">,
    private readonly theme: Theme,
  ) {}

  show(event: RunEvent): void {
    const cut = this.cuts.before(event);
    if (cut) this.note(cut, "dim");
    switch (event.type) {
      case "round.started":
        this.endProse();
        this.open.clear();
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
        if (event.tool !== FINISH) this.open.set(event.call, { tool: event.tool, target: "", arrival: "receiving" });
        return;
      case "call.progress":
        this.update(event.call, {
          target: event.target,
          arrival: `receiving ${plural(event.characters, "character")}`,
        });
        return;
      case "call.received":
        if (isCheckTool(event.tool)) {
          this.activity = "Checking";
          this.open.set(event.call, { tool: event.tool, target: "" });
        }
        this.update(event.call, { target: targetOf(event.args), arrival: undefined });
        return;
      case "call.running":
        this.update(event.call, { progress: event.message });
        return;
      case "call.settled":
        this.open.delete(event.call);
        this.settled(event);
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
    // The lane takes calls in order, so of those that are whole, the first is the one in hand.
    const calls = [...this.open.values()].map(({ tool, target, arrival, progress }, index) => ({
      tool,
      target,
      detail: progress ?? arrival ?? (index === 0 ? "running" : "waiting"),
    }));
    const hidden = calls.splice(MOST_LIVE_CALLS - 1, Math.max(0, calls.length - MOST_LIVE_CALLS)).length;
    const lines = calls.map((call) => this.callLine(spinner, ACCENT, call, width));
    if (hidden > 0) lines.splice(-1, 0, this.theme.text(`${MARGIN}  and ${hidden} more`, "dim"));
    const isApart = lines.length > 0 && (prose.length > 0 || !this.afterCall);
    return [...(prose.length > 0 ? ["", ...prose] : []), ...(isApart ? [""] : []), ...lines];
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
    this.afterCall = false;
  }

  note(text: string, style?: Style): void {
    this.block(this.theme.paragraph(text, this.display.width, style));
  }

  /** Lines that stand apart from what came before. */
  block(lines: string[] = []): void {
    this.endProse();
    this.display.gap();
    this.display.print(lines);
    this.afterCall = false;
  }

  settled({ tool, target, summary, ...ending }: { tool: string; target: string; summary: string } & Ending) {
    const outcome = shownOutcome(ending);
    if (tool === FINISH && outcome === "ok") return;
    const { display, theme } = this;
    this.endProse();
    if (!this.afterCall) display.gap();
    this.afterCall = true;
    if (isQuietCheck({ tool, ...ending })) {
      display.print([
        this.callLine(outcome === "ok" ? "✓" : "-", "dim", { tool, target, detail: summary }, display.width),
      ]);
      return;
    }
    if (["ok", "exited", "skipped", "undone"].includes(outcome)) {
      const [mark, style] = outcome === "ok" ? (["✓", "green"] as const) : (["-", "dim"] as const);
      const detail = ending.outcome === "ok" ? summary : outcome;
      display.print([this.callLine(mark, style, { tool, target, detail }, display.width)]);
      return;
    }
    // Why a call failed is worth more room than the line has.
    const whole = this.callLine("✗", "red", { tool, target, detail: `${outcome}: ${summary}` }, Infinity);
    if (visibleWidth(whole) <= display.width) display.print([whole]);
    else {
      const reason = theme.paragraph(summary, display.width - MARGIN.length, "dim").map((line) => MARGIN + line);
      display.print([this.callLine("✗", "red", { tool, target, detail: outcome }, display.width), ...reason]);
    }
  }

  /** Nothing stays live after this. */
  end(): void {
    this.endProse();
    this.open.clear();
    this.activity = "Working";
  }

  private update(call: string, changes: Partial<OpenCall>): void {
    Object.assign(this.open.get(call) ?? {}, changes);
  }

  private endProse(): void {
    this.answer(this.prose.unfinished);
    this.prose = new Prose();
  }

  private callLine(mark: string, style: Style, { tool, target, detail }: ShownCall, width: number): string {
    const { theme } = this;
    const start = `${MARGIN}${theme.text(mark, style)} ${theme.text(oneLine(tool, 80), style === "dim" ? style : "bold")}`;
    const end = detail && theme.text(` · ${oneLine(detail, 300)}`, style === "red" ? style : "dim");
    // A long target gives way, so that the state can still be read.
    const room = Math.max(12, width - visibleWidth(start) - Math.min(visibleWidth(end), 16));
    return fitted(start + fitted(theme.text(target && ` ${oneLine(target, 300)}`), room) + end, width);
  }
}
