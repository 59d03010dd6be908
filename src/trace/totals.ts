import { totalCharge } from "../core/journal/spending.ts";
import { roundedCost } from "../core/price.ts";
import type { OutsideCalls, Totals, TraceRun } from "./model.ts";

export function totalsOf(runs: Pick<TraceRun, "rounds" | "events">[], outside: OutsideCalls[] = []): Totals {
  const rounds = runs.flatMap((run) => run.rounds);
  const calls = rounds.flatMap((round) => round.calls);
  const summaries = runs.flatMap(({ events }) => events.filter((event) => event.kind === "summary"));
  const requests = [...rounds, ...summaries, ...calls.flatMap(({ childSpend }) => childSpend ?? [])].flatMap(
    ({ usage, cost = null }) => (usage ? { usage, cost } : []),
  );
  const sum = (count: (request: (typeof requests)[number]) => number) =>
    requests.reduce((total, request) => total + count(request), 0);
  // One that the provider turned away, like a pasted reply, used nothing.
  const unpricedRequests = sum(({ usage, cost }) =>
    Number(cost === null && usage.inputTokens + usage.outputTokens > 0),
  );
  return {
    rounds: rounds.length,
    calls: outside.reduce((count, group) => count + group.calls.length, calls.length),
    overlapped: calls.filter((call) => call.overlapped).length,
    usage: totalCharge(requests.map(({ usage }) => ({ usage }))).usage,
    cost: requests.every(({ cost }) => cost === null) ? null : roundedCost(sum(({ cost }) => cost ?? 0)),
    unpricedRequests,
  };
}
