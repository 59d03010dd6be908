import { dollars } from "../../core/price.ts";
import { grouped, listOf, oneLine, plural } from "../../core/text.ts";
import { type PeriodFlags, periodIn } from "../../usage/periods.ts";
import { type CallTotals, groupingsIn, type RequestTotals, type UsageReport, usageOf } from "../../usage/report.ts";
import { openWorkspace } from "../../workspace/index.ts";
import { type Host, screensOf } from "../host.ts";
import { type PlaceFlags, sessionNamed, tenantOf, withStore } from "../place.ts";

interface UsageFlags extends PlaceFlags, PeriodFlags {
  by: string;
  user?: string;
}

export async function usage(host: Host, flags: UsageFlags): Promise<number> {
  const { out, err } = screensOf(host);
  const { session, user } = flags;
  const query = {
    ...{ tenant: tenantOf(flags), session, user, by: groupingsIn(flags.by) },
    ...periodIn(flags),
    workspace: flags.dir === undefined ? undefined : openWorkspace(flags.dir).id,
  };
  const report = await withStore(host, flags, async (store) => {
    if (session !== undefined) await sessionNamed(store, session, flags);
    return usageOf(store, query);
  });
  if (flags.json) out.json(report);
  else if (report.rows.length === 0)
    err.line(
      `Nothing has been used yet, or nothing matches.${report.of === "requests" ? " Calls that no model made are counted with --by tool." : ""}`,
    );
  else {
    out.table(tableOf(report), true);
    for (const note of notesOn(report)) out.line(note, "dim");
  }
  if (report.damaged && !flags.json)
    err.line(`Damaged records were left out, in ${listOf(report.damaged)}. \`legato audit verify\` names them.`);
  return 0;
}

function tableOf(report: UsageReport): string[][] {
  const { by } = report;
  const titles = report.of === "calls" ? CALL_TITLES : REQUEST_TITLES;
  const cells = (totals: CallTotals | RequestTotals) => ("calls" in totals ? callCells(totals) : requestCells(totals));
  return [
    [...by.map((name) => name.toUpperCase()), ...titles],
    ...report.rows.map((row) => [...by.map((name) => oneLine(row[name] || "-", 60)), ...cells(row)]),
    [...by.map((_name, column) => (column === 0 ? "total" : "")), ...cells(report.total)],
  ];
}

const REQUEST_TITLES = ["REQUESTS", "INPUT", "CACHED", "OUTPUT", "COST"];
const CALL_TITLES = ["CALLS", "NOT OK", "SECONDS", "WRITTEN", "RETURNED", "COST"];

function requestCells(totals: RequestTotals): string[] {
  const { requests, inputTokens, cachedTokens, outputTokens } = totals;
  return [...[requests, inputTokens, cachedTokens, outputTokens].map(grouped), costCell(totals, requests)];
}

function callCells(totals: CallTotals): string[] {
  const { calls, notOk, durationMs, writtenTokens, returnedTokens } = totals;
  const seconds = (durationMs / 1000).toFixed(1);
  return [
    grouped(calls),
    grouped(notOk),
    seconds,
    ...[writtenTokens, returnedTokens].map(grouped),
    costCell(totals, calls),
  ];
}

function costCell({ cost, unpriced }: CallTotals | RequestTotals, count: number): string {
  if (unpriced === 0) return dollars(cost);
  return unpriced === count ? "unpriced" : `${dollars(cost)} + unpriced`;
}

function notesOn(report: UsageReport): string[] {
  if (report.of === "calls")
    return ["Tokens and cost are estimates: what the model wrote for each call, and read of its result once."];
  const { estimated, unpriced } = report.total;
  return [
    ...(estimated > 0 ? [`Estimated, since the provider sent no count: ${plural(estimated, "request")}.`] : []),
    ...(unpriced > 0 ? [`Unpriced: ${plural(unpriced, "request")}. Give such models \`prices\` in legato.yaml.`] : []),
  ];
}
