// A call normally starts when the one before it has its result. Two kinds may start sooner, once the call before them
// is of the same kind and has recorded its intent. That lets reads run side by side, and lets the journal store many
// writes' intents in one commit, which costs more than a write does. Writes still take effect one at a time, in order.

export type Overlap = "reads" | "writes" | "none";

/** More writes would save little, and hold up the process's other sessions for longer. */
const MOST_AT_ONCE: Record<Overlap, number> = { reads: 8, writes: 64, none: 1 };

/** `preparing`: on its way to its intent. `open`: the next call may start. `closed`: the next call must wait. */
type Phase = "queued" | "preparing" | "open" | "closed" | "left";

export class CallQueue {
  /** The calls that have started and not left, oldest first. */
  readonly active: QueuePlace[] = [];
  readonly queued: QueuePlace[] = [];

  enter(overlap: Overlap): QueuePlace {
    const place = new QueuePlace(this, overlap);
    this.queued.push(place);
    this.update();
    return place;
  }

  /** Starts the next call if it may start, and wakes each call whose wait is over. */
  update(): void {
    const [next, last] = [this.queued[0], this.active.at(-1)];
    const hasRoom = last?.phase === "open" && this.active.length < MOST_AT_ONCE[last.overlap];
    if (next && (!last || (hasRoom && last.overlap === next.overlap))) {
      next.phase = "preparing";
      this.active.push(next);
      this.queued.shift();
    }
    for (const place of this.active) place.wakeIfDue();
  }
}

/** One call's place in the queue. */
export class QueuePlace {
  phase: Phase = "queued";
  /** The paths that its plan is about to change. */
  private paths: string[] = [];
  private waiting?: { until(): boolean; wake(): void };
  private failure?: { cause: unknown };

  constructor(
    private readonly queue: CallQueue,
    readonly overlap: Overlap,
  ) {}

  /** Every earlier call has its result. */
  get isFirst(): boolean {
    return this.queue.active[0] === this;
  }

  /** Resolves once the call may start, or has left the queue because `signal` aborted first. */
  async started(signal?: AbortSignal): Promise<void> {
    const wake = () => this.wakeIfDue();
    signal?.addEventListener("abort", wake);
    await this.wait(() => this.phase !== "queued" || Boolean(signal?.aborted));
    signal?.removeEventListener("abort", wake);
    if (this.failure) throw this.failure.cause;
    if (this.phase !== "queued") return;
    this.phase = "left";
    this.queue.queued.splice(this.queue.queued.indexOf(this), 1);
  }

  afterEarlierCalls(): Promise<void> {
    if (this.phase === "preparing") this.setPhase("closed");
    return this.wait(() => this.isFirst);
  }

  /** Whether an earlier write that has yet to take effect touches one of these paths, or a folder above or below. */
  isBehindWriteTo(paths: string[]): boolean {
    const own = paths.map(comparable);
    const touches = (other: string) => own.some((path) => path.startsWith(other) || other.startsWith(path));
    return this.queue.active.some((place) => place !== this && place.paths.some(touches));
  }

  /**
   * Called once the intent is recorded. Resolves when the effect may begin, and the calls behind have got as far as they
   * can, so that one commit takes their intents too.
   */
  beforeEffect({ paths, letsNextStart }: { paths: string[]; letsNextStart: boolean }): Promise<void> {
    if (letsNextStart) this.paths = paths.map(comparable);
    this.setPhase(letsNextStart ? "open" : "closed");
    const { active } = this.queue;
    return this.wait(() => active.at(-1)?.phase !== "preparing" && (this.isFirst || this.overlap === "reads"));
  }

  /** If no other call is under way, keeps it so, and says so. */
  closeIfAlone(): boolean {
    const isAlone = this.isFirst && this.queue.active.length === 1;
    if (isAlone) this.phase = "closed";
    return isAlone;
  }

  /** Nothing may take effect behind a call that broke, so every later call fails with the same cause. */
  async failLaterCalls(cause: unknown): Promise<void> {
    if (this.phase === "left") return;
    await this.afterEarlierCalls().catch(() => {});
    if (this.failure) return;
    for (const place of [...this.queue.active.slice(1), ...this.queue.queued.splice(0)]) {
      place.failure = { cause };
      place.wakeIfDue();
    }
  }

  leave(): void {
    const index = this.queue.active.indexOf(this);
    if (index >= 0) this.queue.active.splice(index, 1);
    this.queue.update();
  }

  wakeIfDue(): void {
    if (!this.waiting || !(this.failure || this.waiting.until())) return;
    this.waiting.wake();
    this.waiting = undefined;
  }

  private setPhase(phase: Phase): void {
    this.phase = phase;
    this.queue.update();
  }

  private async wait(until: () => boolean): Promise<void> {
    if (!this.failure && !until()) await new Promise<void>((wake) => (this.waiting = { until, wake }));
    if (this.failure) throw this.failure.cause;
  }
}

/** Some file systems take other spellings for the same name. */
function comparable(path: string): string {
  return path === "." ? "" : `${path.normalize("NFD").toUpperCase().toLowerCase()}/`;
}
