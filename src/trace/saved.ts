import { type Savings, type SpentCall, type SpentRound, savingsOf } from "../core/journal/savings.ts";
import type { ErasableRecord } from "./reading.ts";

/** Each run's savings by its number. */
export function savingsByRun(records: ErasableRecord[]): Map<number, Savings> {
  const runs = new Map<number, SpentRound[]>();
  const calls = new Map<string, SpentCall>();
  let rounds: SpentRound[] = [];
  for (const record of records) {
    const round = rounds.at(-1);
    if (record.type === "run.started") {
      rounds = [];
      runs.set(record.facts.run, rounds);
    } else if (record.type === "round.started") rounds.push({ ...record.facts, calls: [], cuts: [] });
    else if (!round) continue;
    else if (record.type === "round.cut") round.cuts.push(record.facts);
    else if (record.type === "round.ended") round.end = record.facts;
    else if (record.type === "call.received") {
      const call: SpentCall = {};
      calls.set(record.facts.call, call);
      round.calls.push(call);
    } else if (record.type === "call.settled") {
      const [call, source] = [calls.get(record.facts.call), calls.get(record.facts.of ?? "")];
      round.blocked ||= record.facts.blocks;
      if (call) call.settlement = record.facts;
      if (call && source) call.family = source.family = [source, call];
    }
  }
  return new Map([...runs].map(([run, rounds]) => [run, savingsOf(rounds)]));
}
