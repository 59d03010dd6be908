import { scanSessions } from "../audit/scan.ts";
import { shownOutcome } from "../core/ending.ts";
import { LegatoError } from "../core/errors.ts";
import type { Facts } from "../core/journal/records.ts";
import { isInherited } from "../core/journal/records.ts";
import { type Charge, DAY_MS, dayOf } from "../core/journal/spending.ts";
import { roundedCost } from "../core/price.ts";
import type { Store } from "../core/store.ts";
import { isInTreeOf } from "../core/task-ids.ts";

const GROUPINGS = ["session", "day", "model", "tool", "user"] as const;
export type Grouping = (typeof GROUPINGS)[number];

/** The last that a `Date` can hold. */
const LATEST_TIME = 8.64e15;

interface UsageQuery {
  tenant: string;
  by: Grouping[];
  /** From this time on, and before `until`. */
  since?: number;
  until?: number;
  session?: string;
  user?: string;
  /** Only in sessions that this user owns, or that are shared with them. */
  reader?: string;
  /** A workspace's id. */
  workspace?: string;
}

/** What requests came to. `cost` leaves out the `unpriced` ones. */
export interface RequestTotals {
  requests: number;
  /** Requests whose counts are Legato's estimates. */
  estimated: number;
  unpriced: number;
  inputTokens: number;
  cachedTokens: number;
  cacheWriteTokens: number;
  outputTokens: number;
  cost: number;
}

/** What calls came to. Their tokens and cost are estimated shares of the requests'. */
export interface CallTotals {
  calls: number;
  /** Those that ended other than `ok`, and commands that failed. */
  notOk: number;
  unpriced: number;
  durationMs: number;
  writtenTokens: number;
  returnedTokens: number;
  cost: number;
}

type Keys = Partial<Record<Grouping, string>>;

interface Report<Of extends string, Totals> {
  /** A report by tool counts calls, and any other counts requests. */
  of: Of;
  by: Grouping[];
  rows: (Keys & Totals)[];
  total: Totals;
  /** Sessions with records that could not be counted. Absent if there are none. */
  damaged?: string[];
}

export type UsageReport = Report<"requests", RequestTotals> | Report<"calls", CallTotals>;

export function groupingsIn(text: string): Grouping[] {
  const names = text.split(",").map((name) => name.trim());
  const unknown = names.find((name) => !GROUPINGS.includes(name as Grouping));
  if (unknown === undefined) return [...new Set(names as Grouping[])];
  throw new LegatoError("usage", `Usage cannot be grouped by ${JSON.stringify(unknown)}. Use ${GROUPINGS.join(", ")}.`);
}

/** Days come in order, and within them the dearest rows first. */
export async function usageOf(store: Store, query: UsageQuery): Promise<UsageReport> {
  const { by } = query;
  if (by.includes("tool")) {
    const table = new Table(by, noCalls, addCall);
    const lost = await visit(store, query, ["call.submitted", "call.settled"], (keys, facts, isOutside) => {
      const call = facts as Facts<"call.settled">;
      keys.tool = call.tool;
      // No request paid for an outside call.
      table.add(keys, isOutside ? { ...call, cost: 0 } : call);
    });
    return { of: "calls", by, ...table.finish(({ calls }) => calls), ...lost };
  }
  const table = new Table(by, noRequests, addRequest);
  const lost = await visit(store, query, ["round.ended", "summary.attempted"], (keys, facts) =>
    table.add(keys, facts as Charge),
  );
  return { of: "requests", by, ...table.finish(({ inputTokens }) => inputTokens), ...lost };
}

async function visit(
  store: Store,
  { tenant, workspace, since = -Infinity, until = Infinity, session, user, reader }: UsageQuery,
  types: ("call.submitted" | "call.settled" | "round.ended" | "summary.attempted")[],
  take: (keys: Keys, facts: object, isOutside: boolean) => void,
): Promise<{ damaged?: string[] }> {
  const sessions = (await store.listSessions({ tenant, workspace, user: reader })).filter(
    (info) => info.updatedAt >= since && (session === undefined || isInTreeOf(session, info.session)),
  );
  const keys: Keys = {};
  /** The users of outside calls that have not settled, by session and call. */
  const outside = new Map<string, string>();
  let dayNumber = Number.NaN;
  const damaged = new Set<string>();
  const onDamaged = (session: string) => void damaged.add(session);
  for await (const records of scanSessions(
    store,
    sessions,
    ["epoch.started", "run.started", ...types],
    undefined,
    onDamaged,
  )) {
    for (const record of records) {
      // A scan checks no hashes, so the facts of an altered record may be anything.
      if (!isCountable(record)) onDamaged(record.session);
      else if (record.type === "epoch.started") keys.model = record.facts.model;
      else if (record.type === "run.started") keys.user = record.facts.principal.user ?? "";
      else if (isInherited(record)) continue;
      else if (record.type === "call.submitted")
        outside.set(`${record.session} ${record.facts.call}`, record.facts.principal.user ?? "");
      else {
        const id = outside.size > 0 && record.type === "call.settled" ? `${record.session} ${record.facts.call}` : "";
        const caller = outside.get(id);
        outside.delete(id);
        if (record.time < since || record.time >= until || (user !== undefined && (caller ?? keys.user) !== user))
          continue;
        // Formatting a date costs more than all the rest, so it is done once a day.
        if (dayNumber !== Math.floor(record.time / DAY_MS)) keys.day = dayOf(record.time);
        dayNumber = Math.floor(record.time / DAY_MS);
        keys.session = record.session;
        take(caller === undefined ? keys : { ...keys, user: caller, model: "" }, record.facts, caller !== undefined);
      }
    }
  }
  return damaged.size > 0 ? { damaged: [...damaged] } : {};
}

function isCountable({ type, time, facts }: { type: string; time: number; facts: object }): boolean {
  const { principal, usage } = facts as Partial<Facts<"run.started"> & Charge>;
  if (!(Math.abs(time) <= LATEST_TIME)) return false;
  if (type === "run.started" || type === "call.submitted") return Boolean(principal);
  if (type === "epoch.started" || type === "call.settled") return true;
  return Number.isFinite(usage && usage.inputTokens + usage.cachedTokens + usage.outputTokens);
}

class Table<Totals extends { cost: number }, Item> {
  private readonly rows = new Map<string, Keys & Totals>();
  private readonly total: Totals;

  constructor(
    private readonly by: Grouping[],
    private readonly empty: () => Totals,
    private readonly addTo: (totals: Totals, item: Item) => void,
  ) {
    this.total = empty();
  }

  add(keys: Keys, item: Item): void {
    const id = this.by.map((name) => keys[name]).join("\0");
    let row = this.rows.get(id);
    if (!row) {
      row = Object.assign(Object.fromEntries(this.by.map((name) => [name, keys[name] ?? ""])), this.empty());
      this.rows.set(id, row);
    }
    this.addTo(row, item);
    this.addTo(this.total, item);
  }

  finish(size: (totals: Totals) => number) {
    const rows = [...this.rows.values()];
    for (const totals of [...rows, this.total]) totals.cost = roundedCost(totals.cost);
    const byDay = (a: Keys, b: Keys) => Number((a.day ?? "") > (b.day ?? "")) - Number((a.day ?? "") < (b.day ?? ""));
    return { rows: rows.sort((a, b) => byDay(a, b) || b.cost - a.cost || size(b) - size(a)), total: this.total };
  }
}

function noRequests(): RequestTotals {
  const tokens = { inputTokens: 0, cachedTokens: 0, cacheWriteTokens: 0, outputTokens: 0 };
  return { requests: 0, estimated: 0, unpriced: 0, ...tokens, cost: 0 };
}

function addRequest(totals: RequestTotals, { usage, cost }: Charge): void {
  // One that the provider turned away, like a pasted reply, used nothing.
  if (usage.inputTokens + usage.outputTokens === 0) return;
  totals.requests++;
  totals.estimated += Number(usage.estimated);
  totals.unpriced += Number(cost === undefined);
  totals.inputTokens += usage.inputTokens;
  totals.cachedTokens += usage.cachedTokens;
  totals.cacheWriteTokens += usage.cacheWriteTokens ?? 0;
  totals.outputTokens += usage.outputTokens;
  totals.cost += cost ?? 0;
}

function noCalls(): CallTotals {
  return { calls: 0, notOk: 0, unpriced: 0, durationMs: 0, writtenTokens: 0, returnedTokens: 0, cost: 0 };
}

function addCall(totals: CallTotals, facts: Facts<"call.settled">): void {
  const { durationMs = 0, tokens, cost } = facts;
  totals.calls++;
  totals.notOk += Number(!["ok", "exited"].includes(shownOutcome(facts)));
  totals.unpriced += Number(cost === undefined);
  totals.durationMs += durationMs;
  totals.writtenTokens += tokens?.written ?? 0;
  totals.returnedTokens += tokens?.returned ?? 0;
  totals.cost += cost ?? 0;
}
