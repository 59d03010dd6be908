import type { RunResult } from "../../core/journal/events.ts";
import type { JournalRecord } from "../../core/journal/records.ts";
import type { SessionInfo } from "../../core/store.ts";
import type { Call } from "../http/route.ts";
import { RUN_LIMITS } from "../tenants/tenant.ts";

/** The run's own limit that ended it. `resume` takes a higher one under the same name. */
export interface LimitHit {
  name: (typeof RUN_LIMITS)[number];
  value: number;
  /** The highest that the tenant allows, if it sets one. */
  most: number | null;
}

/** Nothing if one of the tenant's budgets ended the run, since no caller can raise those. */
export async function limitHitBy(
  { store, tenant }: Call<unknown, unknown>,
  info: SessionInfo,
  result: RunResult | undefined,
): Promise<LimitHit | undefined> {
  const name = RUN_LIMITS.find((limit) => limit === result?.error?.code);
  if (!name) return undefined;
  const last = await store.lastRecord(info, ["run.started", "run.resumed"]);
  const value = (last as JournalRecord<"run.started" | "run.resumed"> | undefined)?.facts.setup?.limits[name];
  return value === undefined ? undefined : { name, value, most: tenant.limits[name] ?? null };
}
