import { Queues } from "./queues.ts";
import type { SessionKey } from "./store.ts";

const idOf = ({ tenant, session }: SessionKey) => JSON.stringify([tenant, session]);

/** One value for each of the sessions used most recently, up to a total size. A value has one user at a time. */
export class SessionCache<Value extends { size: number }> {
  private readonly values = new Map<string, Value>();
  private readonly queues = new Queues();
  private size = 0;

  constructor(private readonly mostSize: number) {}

  /** Removes the value, so that its taker may change it. */
  take(key: SessionKey): Value | undefined {
    return this.remove(idOf(key));
  }

  keep(key: SessionKey, value: Value): void {
    this.take(key);
    if (value.size > this.mostSize) return;
    this.values.set(idOf(key), value);
    this.size += value.size;
    for (const oldest of this.values.keys()) {
      if (this.size <= this.mostSize) break;
      this.remove(oldest);
    }
  }

  /** Runs `work` after all that was queued for this session, so that many who want its value make it only once. */
  inTurn<Result>(key: SessionKey, work: () => Promise<Result>): Promise<Result> {
    return this.queues.inTurn(idOf(key), work);
  }

  private remove(id: string): Value | undefined {
    const value = this.values.get(id);
    this.values.delete(id);
    this.size -= value?.size ?? 0;
    return value;
  }
}
