import { LegatoError } from "../errors.ts";

export interface SteerOptions {
  /** Names the person in the journal. Default: the principal's user. */
  by?: string;
  /** Who vouches for that person, as in a principal. */
  via?: string;
  /** Words with an id that the session has heard already are not heard again. */
  id?: string;
  /** The words take the place of an answer: calls that wait for approval are skipped too. */
  withdraws?: boolean;
}

interface Steer extends SteerOptions {
  text: string;
  answer(heard: boolean | Promise<boolean>): void;
}

/** What people say to a run while it is going, until the run takes it in. */
export class Steering {
  /** Told when words arrive. */
  listener?: () => void;
  private waiting: Steer[] = [];
  private closed = false;
  private hearing = new AbortController();

  async add(text: string, { by, via, id, withdraws }: SteerOptions = {}): Promise<boolean> {
    if (typeof text !== "string" || text.trim() === "") throw new LegatoError("usage", "There is nothing to say.");
    for (const [name, value] of Object.entries({ by, via, id })) {
      if (value !== undefined && (typeof value !== "string" || value.trim() === ""))
        throw new LegatoError("usage", `${name} must be text, or be left out.`);
    }
    if (this.closed) return false;
    return new Promise((answer) => {
      this.waiting.push({ text, by, via, id, withdraws, answer });
      // The run may be in the middle of recording something, as when an approver steers.
      queueMicrotask(() => this.listener?.());
    });
  }

  /** Aborts when words are next heard, so that the run does not stay to wait for an approver. */
  get heard(): AbortSignal {
    return this.hearing.signal;
  }

  noteHeard(): void {
    this.hearing.abort();
    this.hearing = new AbortController();
  }

  take(): Steer[] {
    return this.waiting.splice(0);
  }

  close(): void {
    this.closed = true;
    for (const { answer } of this.take()) answer(false);
  }
}
