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
const NAMES = ["concurrentRuns", "requestsPerMinute"] as const;

export function readQuotas(field: Field | undefined): TenantQuotas {
  const countsIn = (fields: Record<string, Field> = {}): Partial<Quotas> =>
    Object.fromEntries(Object.entries(fields).map(([name, one]) => [name, one.count(LARGEST_LIMIT)]));
  const { perUser, ...shared } = field?.keys([...NAMES, "perUser"]) ?? {};
  return { ...DEFAULT_QUOTAS, ...countsIn(shared), perUser: countsIn(perUser?.keys(NAMES)) };
}

/** A key's own user may be a whole application, so only end users have limits that the tenant did not set. */
export function quotasOfUser({ perUser }: TenantQuotas, { via }: Principal): Partial<Quotas> {
  return { ...(via && OF_AN_END_USER), ...perUser };
}
