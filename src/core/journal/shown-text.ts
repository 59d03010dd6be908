import type { Clock } from "../clock.ts";
import type { Redactor } from "../redaction.ts";
import type { ShownPiece } from "../store.ts";
import type { RunEvent } from "./events.ts";

/** While only prose arrives, it is stored in batches this far apart. */
const LEAST_GAP_MS = 50;

export interface ShownTextParts {
  clock: Clock;
  redactor: Redactor;
  deliver(event: RunEvent): void;
  /** The round whose response is still arriving, if any. The journal gets its prose only when it ends. */
  openRound(): number | undefined;
  save(round: number, pieces: ShownPiece[]): Promise<void>;
  /** Commits the journal, which calls `take`. */
  commit(): void;
}

/**
 * Holds back the model's prose, and the events behind it, until the store has it. A crash then loses nothing that a
 * reader has seen.
 */
export class ShownText {
  private held: RunEvent[] = [];
  private unsaved: ShownPiece[] = [];
  private round?: number;
  private isDue = false;
  private savedAt = -Infinity;
  private cancelTimer?: () => void;
  /** Batches that are on their way to the store. */
  private saving = 0;

  constructor(private readonly parts: ShownTextParts) {}

  /** Prose of the last round. `after` is the number of the call before it. */
  show(text: string, after: number): void {
    const round = this.parts.openRound();
    if (round !== this.round) Object.assign(this, { round, unsaved: [] });
    const last = this.unsaved.at(-1);
    if (last?.after === after) last.text += text;
    else if (round !== undefined) this.unsaved.push({ after, text });
    this.emit({ type: "text", text });
  }

  emit(event: RunEvent): void {
    const hasProse = event.type === "text" && event.text.trim() !== "";
    if (!hasProse && this.held.length === 0 && this.saving === 0) {
      this.parts.deliver(event);
      return;
    }
    this.held.push(event);
    const canWait = (event.type === "text" || event.type === "reasoning") && this.parts.openRound() !== undefined;
    const waitMs = canWait ? this.savedAt + LEAST_GAP_MS - this.parts.clock.now() : 0;
    if (waitMs <= 0) this.flush();
    else this.cancelTimer ??= this.parts.clock.after(Math.min(waitMs, LEAST_GAP_MS), () => this.flush());
  }

  /**
   * Called as a commit begins. The function it gives stores the prose and delivers the events, once the commit is
   * durable.
   */
  take(hasRecords: boolean): (() => Promise<void>) | undefined {
    if (this.held.length === 0 || !(hasRecords || this.isDue)) return undefined;
    const { clock, deliver, save } = this.parts;
    const events = this.release();
    const round = this.parts.openRound();
    const hasProse = events.some((event) => event.type === "text" && event.text.trim() !== "");
    const pieces = hasProse && round === this.round ? this.takePieces() : [];
    if (hasProse) this.savedAt = clock.now();
    this.saving++;
    return async () => {
      if (round !== undefined && pieces.length > 0) await save(round, pieces);
      this.saving--;
      for (const event of events) deliver(event);
    };
  }

  /** Delivers what is still held, except prose, which the store lacks. */
  close(): void {
    for (const event of this.release()) if (event.type !== "text") this.parts.deliver(event);
  }

  private flush(): void {
    if (this.isDue) return;
    this.isDue = true;
    this.parts.commit();
  }

  private release(): RunEvent[] {
    this.cancelTimer?.();
    Object.assign(this, { cancelTimer: undefined, isDue: false });
    return this.held.splice(0);
  }

  /** An ending that may be the start of a redacted value waits for the words after it, so that it can be masked. */
  private takePieces(): ShownPiece[] {
    const { redactor } = this.parts;
    const pieces = this.unsaved.map(({ after, text }) => ({ after, text: redactor.mask(text) }));
    const last = pieces.at(-1);
    const end = last ? redactor.startOfUnfinished(last.text) : 0;
    this.unsaved = last && end < last.text.length ? [{ after: last.after, text: last.text.slice(end) }] : [];
    if (last) last.text = last.text.slice(0, end);
    return pieces;
  }
}
