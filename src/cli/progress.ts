import { targetOf } from "../core/arguments.ts";
import { type Ending, shownOutcome } from "../core/ending.ts";
import type { CutCause } from "../core/journal/conversation-records.ts";
import type { RunEvent, RunResult } from "../core/journal/events.ts";
import { BASELINE, isCheckTool } from "../core/project-checks.ts";
import { grouped, oneLine, plural } from "../core/text.ts";
import { checklistOf } from "../core/todos.ts";
import type { Screen } from "./host.ts";
import { savingsLine, spendLine } from "./spend-lines.ts";

const CUTS: Partial<Record<CutCause, string>> = {
  failure: "the response was cut here",
  surprise: "the response was cut here: the result was not as expected",
  blind: "the response was cut: the model went on without waiting for a result",
  "stray-closer": "the response was cut: a body had closed too early",
  "orphan-think": "the response was cut: its calls were part of the model's reasoning",
};

/** Says why a response was cut, once the next round starts: by then the failed call has its own line. */
export class CutNotes {
  private note?: string;

  /** Takes every event of a run, and gives the line to show before it, if any. */
  before(event: RunEvent): string | undefined {
    const due = event.type === "round.started" ? this.note : undefined;
    // A response that had ended by itself lost nothing to the cut.
    const endedWhole = event.type === "round.ended" && event.stop !== "cut";
    if (event.type === "round.cut") this.note = CUTS[event.cause];
    else if (endedWhole || event.type === "round.started" || event.type === "run.started") this.note = undefined;
    return due;
  }
}

/** A check that passed, or a baseline, whose failure is not the run's. */
export function isQuietCheck(call: Ending & { tool: string }): boolean {
  return call.tool === BASELINE || (isCheckTool(call.tool) && shownOutcome(call) === "ok");
}

export function jobLine({ call, tool, message }: RunEvent & { type: "job.started" }): string {
  return `… ${call} ${tool} · running as a job${message ? `: ${message}` : ""}`;
}

export function compactionLine({ before, after }: { before: number; after: number }): string {
  return `Compacted the history from about ${grouped(before)} to ${plural(after, "token")}.`;
}

/** Shows a run to a person: the answer on one screen, and everything else on the other. */
export class Progress {
  /** Prose that is not yet known to be the answer, when that goes to a pipe. */
  private held = "";
  private afterProse = false;
  private statusShown = false;
  private paused?: RunEvent[];
  private readonly cuts = new CutNotes();
  private calls = 0;
  private resumed = false;

  constructor(
    private readonly out: Screen,
    private readonly err: Screen,
  ) {}

  show(event: RunEvent): void {
    if (this.paused) {
      this.paused.push(event);
      return;
    }
    const cut = this.cuts.before(event);
    if (cut) this.note(`  ${cut}`, "dim");
    switch (event.type) {
      case "run.started":
        this.resumed = event.resumed === true;
        return;
      case "text":
        this.showProse(event.text);
        return;
      case "reasoning":
        if (!this.statusShown) this.status("thinking");
        return;
      case "note":
        this.note(event.text);
        return;
      case "call.progress":
        this.status(`${event.call} ${event.tool} ${event.target} (${plural(event.characters, "character")})`);
        return;
      case "call.received":
        if (isCheckTool(event.tool)) this.status(`${event.call} ${event.tool} ${targetOf(event.args)}`);
        return;
      case "call.settled":
        this.calls++;
        this.showOutcome(event);
        return;
      case "task.event":
        this.showStep(event.event, `  ${event.call} › `);
        return;
      case "job.started":
        this.note(jobLine(event), "dim");
        return;
      case "call.running":
        this.status(`${event.call} ${event.message}`);
        return;
      case "provider.called":
        this.note(`✓ ${event.tool} ${event.target} · run by the provider`, "green");
        return;
      case "context.compacted":
        this.note(compactionLine(event), "dim");
        return;
      case "round.started":
        if (event.round > 1) this.settleProse();
        this.status("waiting for the model");
        return;
      case "notice":
        // An unknown outcome has its own line, and its remedy comes at the end.
        if (event.kind !== "unknown") this.note(`! ${event.message}`, "yellow");
        return;
      case "run.ended":
        this.finish(event);
        return;
      default:
    }
  }

  /** `lead` names the tasks that it was made within. */
  private showOutcome(event: RunEvent & { type: "call.settled" }, lead = ""): void {
    const { call, tool, target, summary, todos } = event;
    const outcome = shownOutcome(event);
    const line = (mark: string, detail: string, style: "dim" | "green" | "red") =>
      this.note(`${lead}${mark} ${[call, tool, target].filter(Boolean).join(" ")}${detail && ` · ${detail}`}`, style);
    if (isQuietCheck(event)) line(outcome === "ok" ? "✓" : "-", summary, "dim");
    else if (outcome === "ok") line("✓", summary, "green");
    else if (outcome === "exited") line("-", summary, "dim");
    else if (outcome === "skipped") line("-", `${outcome}: ${summary}`, "dim");
    else line("✗", `${outcome}: ${summary}`, "red");
    if (todos?.length) this.note(checklistOf(todos).replace(/^/gm, "  "), "dim");
  }

  private showStep(event: RunEvent, lead: string): void {
    if (event.type === "task.event") this.showStep(event.event, `${lead}${event.call} › `);
    else if (event.type === "call.settled") this.showOutcome(event, lead);
  }

  /** Keeps the screen still while a question is on it. */
  async whileAsking<Answer>(question: () => Promise<Answer>): Promise<Answer> {
    // Events from before the question are still on their way here.
    await new Promise(setImmediate);
    this.clearStatus();
    this.out.endLine();
    const missed: RunEvent[] = [];
    this.paused = missed;
    try {
      return await question();
    } finally {
      this.paused = undefined;
      for (const event of missed) this.show(event);
    }
  }

  private showProse(text: string): void {
    if (!this.out.isTerminal) {
      this.held += text;
      return;
    }
    // Blank lines between tags are not worth showing.
    const shown = this.afterProse ? text : text.replace(/^\s*\n/, "");
    if (!this.afterProse && shown.trim() === "") return;
    this.clearStatus();
    this.out.write(shown);
    this.afterProse = true;
  }

  private settleProse(): void {
    const prose = this.held.trim();
    this.held = "";
    if (prose !== "") this.note(prose.replace(/\n{3,}/g, "\n\n"));
    this.afterProse = false;
    this.out.endLine();
  }

  private finish(result: RunResult): void {
    const { status, text, output, rounds, usage, session } = result;
    if (text !== "" && !this.out.isTerminal) {
      this.held = "";
      this.clearStatus();
      if (output === undefined) this.out.line(text);
      else this.out.json(output);
    }
    this.settleProse();
    const cost = usage.inputTokens > 0 ? [plural(rounds, "request"), spendLine(result)] : [];
    const savings = cost.length > 0 && savingsLine(result.saved);
    if (savings) this.note(savings, "dim");
    // A run that never got going has only its error to show.
    if (cost.length > 0 || this.calls > 0)
      this.note(
        [status, ...(this.resumed ? [] : [plural(this.calls, "call")]), ...cost, `session ${session}`].join(" · "),
        "dim",
      );
    this.clearStatus();
  }

  private note(text: string, style?: "green" | "red" | "yellow" | "dim"): void {
    this.clearStatus();
    this.out.endLine();
    this.afterProse = false;
    this.err.line(text, style);
  }

  private status(text: string): void {
    if (!this.err.isTerminal) return;
    this.clearStatus();
    this.out.endLine();
    this.afterProse = false;
    // Half the width, since a character may take two columns and a wrapped line cannot be cleared.
    this.err.write(
      oneLine(`… ${text}`, /^[ -~]*$/.test(text) ? this.err.columns - 1 : Math.floor(this.err.columns / 2) - 1),
      "dim",
    );
    this.statusShown = true;
  }

  private clearStatus(): void {
    if (this.statusShown) this.err.clearLine();
    this.statusShown = false;
  }
}
