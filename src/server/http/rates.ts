import { Refusal } from "../refusal.ts";
import type { Tenant } from "../tenants/tenant.ts";

const MOST_STREAMS = 1000;

/** What each tenant is asking of this node. */
export class Rates {
  private readonly buckets = new Map<string, { tokens: number; at: number }>();
  private readonly streams = new Map<string, number>();

  /** A minute's allowance may be used at once, and refills evenly. */
  count(tenant: string, perMinute: number): void {
    const now = performance.now();
    const { tokens = perMinute, at = now } = this.buckets.get(tenant) ?? {};
    const left = Math.min(perMinute, tokens + ((now - at) * perMinute) / 60_000);
    if (left < 1) {
      const waitSeconds = Math.ceil(((1 - left) * 60) / perMinute);
      throw new Refusal("rate-limited", `This tenant may make ${perMinute} requests a minute.`, waitSeconds);
    }
    this.buckets.set(tenant, { tokens: left - 1, at: now });
  }

  openStream({ name: tenant, settings }: Tenant): () => void {
    const most = Math.max(MOST_STREAMS, 2 * settings.quotas.concurrentRuns);
    const add = (count: number) => void this.streams.set(tenant, (this.streams.get(tenant) ?? 0) + count);
    if ((this.streams.get(tenant) ?? 0) >= most)
      throw new Refusal("rate-limited", `This tenant may have ${most} event streams open.`, 5);
    add(1);
    return () => add(-1);
  }
}
