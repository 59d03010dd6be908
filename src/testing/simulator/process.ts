import type { Clock } from "../../core/clock.ts";
import type { Lease } from "../../core/store.ts";
import type { Fault, Happening } from "./history.ts";
import type { Action } from "./timeline.ts";
import type { World } from "./world.ts";

export const START_OF_TIME = Date.UTC(2026, 0, 1);

/** The chance of each fault, at each point where it can strike. */
export type Hazards = Partial<Record<"crash" | "freeze" | "journal-full" | "disk-full", number>>;

/**
 * One operating-system process. All that it waits for comes through `schedule`, and all that it does goes through a
 * port that asks for its `state`, so a dead one can unwind its `finally` blocks without touching the world.
 */
export class SimulatedProcess {
  state: "alive" | "frozen" | "dead" = "alive";
  deposed = false;
  lease?: Lease;
  readonly clock: Clock;
  /** What came due while it was frozen. */
  private readonly overdue: Action[] = [];

  constructor(
    readonly world: World,
    readonly id: number,
    private readonly hazards: Hazards,
  ) {
    this.clock = {
      now: () => START_OF_TIME + world.timeline.now,
      after: (delayMs, action) => this.schedule(delayMs, action),
    };
  }

  /** With a `point`, the process may crash or freeze there, just before the action. */
  schedule(delayMs: number, action: Action, point?: string): () => void {
    let calledOff = false;
    const attempt: Action = () => {
      if (calledOff) return;
      if (point && !this.crashesAt(point) && this.lease && this.suffers("freeze", point)) this.state = "frozen";
      if (this.state === "frozen") this.overdue.push(attempt);
      return this.state === "alive" ? action() : undefined;
    };
    const callOff = this.world.timeline.after(delayMs, attempt);
    return () => {
      calledOff = true;
      callOff();
    };
  }

  /** Never resolves if the process dies first. */
  wait(delayMs: number, point?: string): Promise<void> {
    return new Promise((resolve) => this.schedule(delayMs, resolve, point));
  }

  crashesAt(point: string): boolean {
    if (this.suffers("crash", point)) this.state = "dead";
    return this.state === "dead";
  }

  /** Rolls for a fault, and logs it if it strikes. */
  suffers(fault: keyof Hazards, at: string): boolean {
    const hazard = this.state === "alive" && !this.deposed ? (this.hazards[fault] ?? 0) : 0;
    const strikes = hazard > 0 && this.world.dice.chance(hazard * exposureAt(at));
    if (strikes) this.logFault(fault, at);
    return strikes;
  }

  wake(): void {
    this.state = "alive";
    this.deposed = true;
    this.logFault("wake", "deposed");
    for (const action of this.overdue.splice(0)) this.world.timeline.after(0, action);
  }

  logFault(fault: Fault, at: string): void {
    this.log({ type: "fault", fault, at });
  }

  log(happening: Happening): void {
    const { history, timeline } = this.world;
    history.add({ when: timeline.now, process: this.id, deposed: this.deposed, ...happening });
  }
}

/** The few points around a tool's effect are where most can go wrong, and the store's housekeeping is where least can. */
function exposureAt(point: string): number {
  if (point.startsWith("tool") || point === "approval") return 6;
  return point.startsWith("store") && !point.endsWith("append") ? 0.4 : 1;
}
