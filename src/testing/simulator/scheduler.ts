import { setImmediate } from "node:timers/promises";

/** Far more than any seed needs, so reaching it means that something goes round in circles. */
const MOST_ACTIONS = 50_000;

export type Action = () => void | Promise<void>;

/** Virtual time. One action runs at a time, and everything that it sets off runs before the next. */
export class Scheduler {
  now = 0;
  /** Soonest first, and in the order of scheduling within one instant. */
  private readonly due: { time: number; action: Action }[] = [];
  private performed = 0;

  /** The returned function cancels it. */
  after(delayMs: number, action: Action): () => void {
    const entry = { time: this.now + delayMs, action };
    this.due.splice(this.due.findLastIndex(({ time }) => time <= entry.time) + 1, 0, entry);
    return () => {
      const index = this.due.indexOf(entry);
      if (index >= 0) this.due.splice(index, 1);
    };
  }

  /** Runs until nothing is due. False if that never comes. */
  async drain(): Promise<boolean> {
    for (;;) {
      await setImmediate();
      const next = this.due.shift();
      if (!next) return true;
      if (++this.performed > MOST_ACTIONS) return false;
      this.now = next.time;
      await next.action();
    }
  }
}
