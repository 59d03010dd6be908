import type { Field } from "../../core/field.ts";
import { LARGEST_LIMIT } from "../../core/limits.ts";
import type { Principal } from "../../core/tool.ts";

export interface Quotas {
  concurrentRuns: number;
  requestsPerMinute: number;
}

export interface TenantQuotas extends Quotas {
  perUser: Partial<Quotas>;
}

export const DEFAULT_QUOTAS: TenantQuotas = { concurrentRuns: 200, requestsPerMinute: 6000, perUser: {} };
const OF_AN_END_USER: Quotas = { concurrentRuns: 20, requestsPerMinute: 600 };
/** Of a small tenant's quotas, so that one end user cannot shut out the rest. */
const LARGEST_SHARE = 0.25;
const NAMES = ["concurrentRuns", "requestsPerMinute"] as const;

export function readQuotas(field: Field | undefined): TenantQuotas {
  const countsIn = (fields: Record<string, Field> = {}): Partial<Quotas> =>
    Object.fromEntries(Object.entries(fields).map(([name, one]) => [name, one.count(LARGEST_LIMIT)]));
  const { perUser, ...shared } = field?.keys([...NAMES, "perUser"]) ?? {};
  return { ...DEFAULT_QUOTAS, ...countsIn(shared), perUser: countsIn(perUser?.keys(NAMES)) };
}

/** A key's own user may be a whole application, so only end users have limits that the tenant did not set. */
export function quotasOfUser(quotas: TenantQuotas, { via }: Principal): Partial<Quotas> {
  if (!via) return quotas.perUser;
  const usual = (name: keyof Quotas) => Math.min(OF_AN_END_USER[name], Math.ceil(quotas[name] * LARGEST_SHARE));
  return { concurrentRuns: usual("concurrentRuns"), requestsPerMinute: usual("requestsPerMinute"), ...quotas.perUser };
}
