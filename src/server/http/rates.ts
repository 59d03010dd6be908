import { userDigest } from "../../core/access.ts";
import { LegatoError } from "../../core/errors.ts";
import { MINUTE_MS, type RateTable } from "../control/rates.ts";
import type { Caller } from "../identity/caller.ts";
import { Refusal } from "../refusal.ts";
import { quotasOfUser } from "../tenants/quotas.ts";
import type { Tenant } from "../tenants/tenant.ts";

/** A node takes this much of a minute's allowance at a time, so that most requests need not ask the database. */
const SHARE_TAKEN = 0.01;
const FEWEST_STREAMS = { ofTenant: 1000, ofUser: 100 };

/** What this node has taken from one bucket. */
interface Allowance {
  requests: number;
  emptyUntil: number;
  usedAt: number;
  taking?: Promise<void>;
}

/** How often tenants and users ask, across all nodes, and how many streams they have open on this one. */
export class Rates {
  /** The least recently used first. */
  private readonly allowances = new Map<string, Allowance>();
  private readonly streams = new Map<string, number>();

  constructor(private readonly table: RateTable) {}

  /** A minute's allowance may be used at once, and refills evenly. `apart`: nobody else's requests count against this one. */
  async count({ name, settings: { quotas } }: Tenant, caller: Caller, apart: boolean): Promise<void> {
    if (apart) return this.spend(`${name} ${userDigest(caller)} apart`, quotas.requestsPerMinute, "One user");
    const own = quotasOfUser(quotas, caller).requestsPerMinute;
    // The user's comes first, so that what they are refused costs the others nothing.
    if (own) await this.spend(`${name} ${userDigest(caller)}`, own, "One user");
    await this.spend(name, quotas.requestsPerMinute, "This tenant");
  }

  /** Counts an event stream until the returned function is called. */
  openStream({ name, settings: { quotas } }: Tenant, caller: Caller): () => void {
    const own = quotasOfUser(quotas, caller).concurrentRuns ?? Infinity;
    const limits = [
      { who: "One user", id: `${name} ${caller.user}`, most: Math.max(FEWEST_STREAMS.ofUser, 2 * own) },
      { who: "This tenant", id: name, most: Math.max(FEWEST_STREAMS.ofTenant, 2 * quotas.concurrentRuns) },
    ];
    const full = limits.find(({ id, most }) => (this.streams.get(id) ?? 0) >= most);
    if (full) throw new Refusal("rate-limited", `${full.who} may have ${full.most} event streams open.`, 5);
    const add = (count: number) => {
      for (const { id } of limits) {
        const open = (this.streams.get(id) ?? 0) + count;
        if (open > 0) this.streams.set(id, open);
        else this.streams.delete(id);
      }
    };
    add(1);
    return () => add(-1);
  }

  private async spend(name: string, perMinute: number, who: string): Promise<void> {
    // A new limit starts with a full bucket.
    const bucket = `${name} ${perMinute}`;
    const allowance = this.allowanceOf(bucket);
    while (allowance.requests === 0) {
      const waitMs = allowance.emptyUntil - Date.now();
      if (waitMs > 0)
        throw new Refusal("rate-limited", `${who} may make ${perMinute} requests a minute.`, Math.ceil(waitMs / 1000));
      allowance.taking ??= this.take(bucket, perMinute, allowance).finally(() => {
        allowance.taking = undefined;
      });
      await allowance.taking;
    }
    allowance.requests--;
  }

  private async take(bucket: string, perMinute: number, allowance: Allowance): Promise<void> {
    const requests = Math.max(1, Math.floor(perMinute * SHARE_TAKEN));
    const waitMs = await this.table.take(bucket, Math.floor((requests * MINUTE_MS) / perMinute)).catch((error) => {
      // A database whose disk is full can still be read, and those requests should still be answered.
      if (error instanceof LegatoError && error.code === "store-unavailable") return 0;
      throw error;
    });
    if (waitMs === 0) allowance.requests += requests;
    else allowance.emptyUntil = Date.now() + waitMs;
  }

  /** Forgets those that have not been used for a minute, in which their buckets have refilled. */
  private allowanceOf(bucket: string): Allowance {
    const now = Date.now();
    for (const [other, { usedAt }] of this.allowances) {
      if (now - usedAt < MINUTE_MS) break;
      this.allowances.delete(other);
    }
    const allowance = this.allowances.get(bucket) ?? { requests: 0, emptyUntil: 0, usedAt: now };
    allowance.usedAt = now;
    this.allowances.delete(bucket);
    this.allowances.set(bucket, allowance);
    return allowance;
  }
}
