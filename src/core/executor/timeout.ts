import type { Clock } from "../clock.ts";

/** A time limit that stands still while a person thinks. */
export class Timeout {
  private pauses = 0;
  private startedAt = 0;
  private callOff = () => {};

  constructor(
    private readonly clock: Clock,
    private remainingMs: number,
    private readonly onExpiry: () => void,
  ) {
    this.start();
  }

  async pausedFor<Result>(waiting: Promise<Result>): Promise<Result> {
    if (this.pauses++ === 0) {
      this.callOff();
      this.remainingMs -= this.clock.now() - this.startedAt;
    }
    try {
      return await waiting;
    } finally {
      if (--this.pauses === 0) this.start();
    }
  }

  /** A pause that never ends. */
  end(): void {
    this.pauses++;
    this.callOff();
  }

  private start(): void {
    this.startedAt = this.clock.now();
    this.callOff = this.clock.after(Math.max(0, this.remainingMs), this.onExpiry);
  }
}
