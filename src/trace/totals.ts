import { type Savings, type SpentCall, type SpentRound, savingsOf } from "../core/journal/savings.ts";
import { totalCharge } from "../core/journal/spending.ts";
import { roundedCost } from "../core/price.ts";
import type { OutsideCalls, Totals, TraceRun } from "./model.ts";
import type { ErasableRecord } from "./reading.ts";

export function totalsOf(runs: Pick<TraceRun, "rounds" | "events">[], outside: OutsideCalls[] = []): Totals {
  const rounds = runs.flatMap((run) => run.rounds);
  const calls = rounds.flatMap((round) => round.calls);
  const summaries = runs.flatMap(({ events }) => events.filter((event) => event.kind === "summary"));
  const requests = [...rounds, ...summaries].flatMap(({ usage, cost = null }) => (usage ? { usage, cost } : []));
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

/** Gathers from a session's records what the estimate of each run's savings needs. */
export class SavingsFold {
  private readonly runs = new Map<number, SpentRound[]>();
  private readonly calls = new Map<string, SpentCall>();
  private rounds: SpentRound[] = [];

  add(record: ErasableRecord): void {
    const round = this.rounds.at(-1);
    if (record.type === "run.started") {
      this.rounds = [];
      this.runs.set(record.facts.run, this.rounds);
    } else if (record.type === "round.started") this.rounds.push({ ...record.facts, calls: [], cuts: [] });
    else if (!round) return;
    else if (record.type === "round.cut") round.cuts.push(record.facts);
    else if (record.type === "round.ended") round.end = record.facts;
    else if (record.type === "call.received") {
      const call: SpentCall = {};
      this.calls.set(record.facts.call, call);
      round.calls.push(call);
    } else if (record.type === "call.settled") {
      const [call, source] = [this.calls.get(record.facts.call), this.calls.get(record.facts.of ?? "")];
      round.blocked ||= record.facts.blocks;
      if (call) call.settlement = record.facts;
      if (call && source) call.family = source.family = [source, call];
    }
  }

  of(run: number): Savings | undefined {
    const rounds = this.runs.get(run);
    return rounds && savingsOf(rounds);
  }
}
