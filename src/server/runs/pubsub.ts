import type { SessionKey } from "../../core/store.ts";
import type { Live } from "../control/queue-entry.ts";

export const idOf = ({ tenant, session }: SessionKey) => `${tenant}/${session}`;

/** Tells the readers in this process of a change at once. Readers on other nodes find it at their next poll. */
export class PubSub {
  private readonly listeners = new Map<string, Set<(what: "journal" | "live") => void>>();
  private readonly lives = new Map<string, Live>();
  private readonly driven = new Set<string>();

  subscribe(key: SessionKey, listener: (what: "journal" | "live") => void): () => void {
    const id = idOf(key);
    const listeners = this.listeners.get(id) ?? new Set();
    this.listeners.set(id, listeners.add(listener));
    return () => {
      listeners.delete(listener);
      if (listeners.size === 0) this.listeners.delete(id);
    };
  }

  publish(key: SessionKey, what: "journal" | "live" = "journal"): void {
    for (const listener of this.listeners.get(idOf(key)) ?? []) listener(what);
  }

  /** While this process drives a session's run, it hears of each change, so its readers need not poll. */
  setDriven(key: SessionKey, isDriven: boolean): void {
    if (isDriven) this.driven.add(idOf(key));
    else this.driven.delete(idOf(key));
    this.publish(key);
  }

  isDriven(key: SessionKey): boolean {
    return this.driven.has(idOf(key));
  }

  setLive(key: SessionKey, live: Live | undefined): void {
    if (live) this.lives.set(idOf(key), live);
    else this.lives.delete(idOf(key));
    this.publish(key, "live");
  }

  liveOf(key: SessionKey): Live | undefined {
    return this.lives.get(idOf(key));
  }
}
