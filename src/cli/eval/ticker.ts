import { dollars } from "../../core/price.ts";
import { oneLine } from "../../core/text.ts";
import { labelOf, type Trial } from "../../eval/results.ts";
import type { Screen } from "../host.ts";
import { durationText } from "../trace/words.ts";
import type { PlannedTrial } from "./plan.ts";

export const STATUS_STYLES = { passed: "green", failed: "red", error: "yellow", skipped: "dim" } as const;

/** A line for each trial as it ends, and on a terminal one more, kept up to date, for the trial under way. */
export class Ticker {
  private done = 0;
  private spent = 0;
  private current?: { label: string; since: number };
  private readonly warned = new Set<string>();
  private readonly timer?: NodeJS.Timeout;

  constructor(
    private readonly screen: Screen,
    private readonly total: number,
  ) {
    if (screen.isTerminal) this.timer = setInterval(() => this.draw(), 1000);
  }

  started({ combination }: PlannedTrial): void {
    this.current = { label: labelOf(combination), since: Date.now() };
    this.draw();
  }

  finished(trial: Trial, spent: number): void {
    this.done++;
    this.spent = spent;
    this.erase();
    this.screen.write(`${this.position()} `, "dim");
    this.screen.write(trial.status.padEnd(7), STATUS_STYLES[trial.status]);
    this.screen.line(` ${oneLine(labelOf(trial), 200)} ${durationText(trial.durationMs)}`);
  }

  warn(message: string): void {
    if (this.warned.has(message)) return;
    this.warned.add(message);
    this.erase();
    this.screen.line(`legato: ${message}`);
  }

  close(): void {
    clearInterval(this.timer);
    this.erase();
  }

  private position(): string {
    return `${String(this.done).padStart(String(this.total).length)}/${this.total}`;
  }

  private draw(): void {
    if (!this.screen.isTerminal || !this.current) return;
    const seconds = Math.floor((Date.now() - this.current.since) / 1000);
    const cost = this.spent > 0 ? `, ${dollars(this.spent)}` : "";
    const line = `${this.done} of ${this.total} done${cost}; ${seconds} s on ${this.current.label}`;
    this.erase();
    this.screen.write(oneLine(line, this.screen.columns - 1), "dim");
  }

  private erase(): void {
    if (this.screen.isTerminal) this.screen.clearLine();
  }
}
