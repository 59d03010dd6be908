import type { SessionKey } from "../../core/store.ts";
import type { History } from "./history.ts";
import type { World } from "./world.ts";

/** One kind of session: how it is played, what must hold of it, and what it is meant to exercise. */
export interface Workload<Name extends string = string, Event = unknown> {
  name: string;
  /** `log` takes whatever the workload's own tools and people see that the world's history has no event for. */
  play(world: World, key: SessionKey, log: Event[]): Promise<void>;
  /** Each checker's complaints. */
  check(world: World, log: Event[]): Record<Name, Iterable<string>>;
  /** Lists every kind, so one that never happened shows as 0. */
  coverage(history: History, log: Event[]): Record<string, number>;
}
