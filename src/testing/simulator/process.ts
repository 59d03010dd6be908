import type { Clock } from "../../core/clock.ts";
import type { Lease } from "../../core/store.ts";
import type { EventData, Fault } from "./history.ts";
import type { Action } from "./scheduler.ts";
import type { World } from "./world.ts";

export const START_OF_TIME = Date.UTC(2026, 0, 1);

/** The chance of each fault, at each point where it can strike. */
export type FaultRates = Partial<Record<"crash" | "freeze" | "journal-full" | "disk-full", number>>;

/**
 * One operating-system process. It waits only through `schedule`, and its store, disk and tools all check its `state`.
 * So after a crash its `finally` blocks may still run, but cannot change anything.
 */
export class SimulatedProcess {
  state: "alive" | "frozen" | "dead" = "alive";
  /** It froze, another process took the session, and it has woken up since. */
  deposed = false;
  lease?: Lease;
  /** How many more points it passes before it crashes for certain. */
  pointsLeft = Infinity;
  readonly clock: Clock;
  /** What came due while it was frozen. */
  private readonly overdue: Action[] = [];

  constructor(
    readonly world: World,
    readonly id: number,
    private readonly faultRates: FaultRates,
  ) {
    this.clock = {
      now: () => START_OF_TIME + world.scheduler.now,
      after: (delayMs, action) => this.schedule(delayMs, action),
    };
  }

  /** With a `point`, the process may crash or freeze there, just before the action. */
  schedule(delayMs: number, action: Action, point?: string): () => void {
    let cancelled = false;
    const attempt: Action = () => {
      if (cancelled) return;
      if (point && !this.crashesAt(point) && this.lease && this.injects("freeze", point)) this.state = "frozen";
      if (this.state === "frozen") this.overdue.push(attempt);
      return this.state === "alive" ? action() : undefined;
    };
    const clearTimer = this.world.scheduler.after(delayMs, attempt);
    return () => {
      cancelled = true;
      clearTimer();
    };
  }

  /** Never resolves if the process dies first. */
  wait(delayMs: number, point?: string): Promise<void> {
    return new Promise((resolve) => this.schedule(delayMs, resolve, point));
  }

  crashesAt(point: string): boolean {
    const isDue = this.state === "alive" && this.pointsLeft-- === 0;
    if (isDue) this.logFault("crash", point);
    if (isDue || this.injects("crash", point)) this.state = "dead";
    return this.state === "dead";
  }

  /** Decides at random whether a fault strikes here, and logs it if so. */
  injects(fault: keyof FaultRates, at: string): boolean {
    const rate = this.state === "alive" && !this.deposed ? (this.faultRates[fault] ?? 0) : 0;
    const strikes = rate > 0 && this.world.random.chance(rate * faultWeightAt(at));
    if (strikes) this.logFault(fault, at);
    return strikes;
  }

  wake(): void {
    this.state = "alive";
    this.deposed = true;
    this.logFault("wake", "deposed");
    for (const action of this.overdue.splice(0)) this.world.scheduler.after(0, action);
  }

  logFault(fault: Fault, at: string): void {
    this.log({ type: "fault", fault, at });
  }

  log(data: EventData): void {
    const { history, scheduler } = this.world;
    history.add({ when: scheduler.now, process: this.id, deposed: this.deposed, ...data });
  }
}

/** Faults are likeliest around a tool's effect, where they do most harm, and rarest in store requests that store no record. */
function faultWeightAt(point: string): number {
  if (point.startsWith("tool") || point === "approval") return 6;
  return point.startsWith("store") && !point.endsWith("append") ? 0.4 : 1;
}
