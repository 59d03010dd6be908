import type { Tally } from "../core/policy.ts";
import { rootOf } from "../core/task-ids.ts";
import { type Bindings, holds } from "./conditions.ts";
import { nameMatcher } from "./globs.ts";
import type { PolicyLayer, Total } from "./layer.ts";
import { type ActiveRule, uniqueNames } from "./rules.ts";
import type { Call } from "./subjects.ts";

export interface ActiveTotal extends Total {
  layer: PolicyLayer;
  counts(tool: string): boolean;
  /** The name of its tallies for this caller. The ledger keeps tenants apart by itself. */
  key(call: Pick<Call, "principal" | "session">): string;
}

export function activateTotals(layers: PolicyLayer[]): ActiveTotal[] {
  const nameOf = uniqueNames();
  return layers.flatMap((layer) =>
    layer.totals.map((total): ActiveTotal => {
      const name = nameOf(total.name, layer);
      const key: ActiveTotal["key"] = ({ principal, session }) =>
        total.per === "tenant"
          ? name
          : `${name}/${total.per}/${total.per === "user" ? (principal.user ?? "") : rootOf(session)}`;
      return { ...total, layer, counts: nameMatcher(total.tool), key };
    }),
  );
}

export function reads({ when, layer }: ActiveRule, total: ActiveTotal): boolean {
  return layer === total.layer && when?.variables.includes("totals") === true;
}

/** What this call adds, if it counts. Throws if that cannot be told. */
export function tallyOf(total: ActiveTotal, call: Call, bindings: Bindings): Tally | undefined {
  if (call.phase !== "call" || !total.counts(call.tool)) return undefined;
  if (total.when && !holds(total.when, bindings)) return undefined;
  const value = total.amount ? total.amount.evaluate(bindings) : 1;
  const amount = typeof value === "bigint" ? Number(value) : value;
  // A negative amount would buy room under the limit.
  if (typeof amount !== "number" || !Number.isFinite(amount) || amount < 0)
    throw new Error("its amount is not a number of 0 or more");
  return { name: total.key(call), amount, keepMs: total.windowMs };
}

/** Rounded, so that 0.1 and 0.2 do not exceed a limit of 0.3. */
export function sumOf(before: number, added: number): number {
  return Number((before + added).toPrecision(14));
}
