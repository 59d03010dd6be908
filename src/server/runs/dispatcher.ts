import { setTimeout as pause } from "node:timers/promises";
import { messageOf } from "../../core/errors.ts";
import type { SessionKey } from "../../core/store.ts";
import type { ServerNode } from "../node.ts";
import { Driver } from "./driver.ts";
import { idOf } from "./pubsub.ts";

const RETRY_WAITS_MS = { first: 250, longest: 5000 };

export type WakeReason = "start" | "approval" | "steer" | "cancel" | "reminder";

/** Makes sure that some process drives an entry. The driver reads what has changed from the store. */
export interface Dispatcher {
  /** Safe to repeat. Once it resolves, the entry will be driven even if this process dies, or when it next starts. */
  wake(key: SessionKey, reason: WakeReason): Promise<void>;
  /** Gives the runs in this process `graceMs` to end, and then suspends them. */
  close(graceMs: number): Promise<void>;
}

/** Drives every entry in this process, starting with those that were active when the server last stopped. */
export async function localDispatcher(node: ServerNode): Promise<Dispatcher> {
  const driver = new Driver(node, "alone");
  const suspension = new AbortController();
  const driving = new Map<string, { again: boolean; done?: Promise<void> }>();

  async function keepDriving(key: SessionKey, turn: { again: boolean }): Promise<void> {
    for (let waitMs = RETRY_WAITS_MS.first; turn.again && !suspension.signal.aborted; ) {
      turn.again = false;
      // A signal for this entry alone, so that many entries do not pile listeners onto one.
      const signal = AbortSignal.any([suspension.signal]);
      try {
        await driver.drive(key, signal);
      } catch (error) {
        turn.again = true;
        node.metrics.retries.inc();
        node.log("warn", "A run will be taken up again.", { ...key, cause: messageOf(error) });
        await pause(waitMs, undefined, { signal }).catch(() => {});
        waitMs = Math.min(waitMs * 2, RETRY_WAITS_MS.longest);
      }
    }
    driving.delete(idOf(key));
  }

  async function wake({ tenant, session }: SessionKey): Promise<void> {
    const key = { tenant, session };
    const turn = driving.get(idOf(key)) ?? { again: true };
    if (suspension.signal.aborted) return;
    turn.again = true;
    driver.checkInboxes([key]);
    driving.set(idOf(key), turn);
    turn.done ??= keepDriving(key, turn);
  }

  for (const entry of await node.control.runQueue.states()) if (entry.state === "active") await wake(entry);
  return {
    wake,
    async close(graceMs) {
      const timer = setTimeout(() => suspension.abort(), graceMs);
      while (driving.size > 0) await Promise.all([...driving.values()].map(({ done }) => done));
      clearTimeout(timer);
      suspension.abort();
    },
  };
}
