import type { Clock } from "../clock.ts";

/** A call that ends within this time is not worth the request that pausing the response would cost. */
const GRACE_MS = 1000;

/**
 * Bounds what a surprise can waste: the tokens that the model writes behind a predicted call while that runs. A provider
 * goes on writing, and charging, while its response is not read, so the only way to pause it is to hang up.
 */
export class RunAhead {
  /** An estimate of the response's tokens so far. */
  private tokens = 0;
  private readonly tokensAtEnd = new Map<number, number>();
  private running?: number;
  private cancelPause?: () => void;

  constructor(
    private readonly clock: Clock,
    private readonly mostTokens: number,
    private readonly pause: () => void,
  ) {}

  count(tokens: number): void {
    this.tokens += tokens;
    const isTooFar = this.running !== undefined && this.tokensBehind(this.running) > this.mostTokens;
    if (isTooFar) this.cancelPause ??= this.clock.after(GRACE_MS, this.pause);
  }

  /** The call with this number has just been written to its end. */
  received(call: number): void {
    this.tokensAtEnd.set(call, this.tokens);
  }

  /** Names the predicted call that is running now, if any. Gives the one that was named before. */
  watch(call: number | undefined): number | undefined {
    const before = this.running;
    this.cancelPause?.();
    this.cancelPause = undefined;
    this.running = call;
    this.count(0);
    return before;
  }

  tokensBehind(call: number): number {
    return Math.ceil(this.tokens - (this.tokensAtEnd.get(call) ?? this.tokens));
  }
}
