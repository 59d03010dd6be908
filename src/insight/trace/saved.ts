import type { CallState, RoundState } from "../../core/journal/entities.ts";
import { type Savings, savingsOf } from "../../core/spend/savings.ts";
import type { Remains } from "./reading.ts";

/** Each run's savings by its number. They rest on facts alone, so they outlast an erasure. */
export function savingsByRun(records: Remains[]): Map<number, Savings> {
  const runs = new Map<number, RoundState[]>();
  const calls = new Map<string, CallState>();
  let rounds: RoundState[] = [];
  for (const record of records) {
    const round = rounds.at(-1);
    if (record.type === "run.started") {
      rounds = [];
      runs.set(record.facts.run, rounds);
    } else if (record.type === "round.started") {
      const { round: number, estimate, price } = record.facts;
      const unused = { epoch: 0, run: 0, receipts: [], inputs: [], said: [], nearMisses: [], plannedIn: new Map() };
      rounds.push({ number, estimate, price, calls: [], cuts: [], ...unused });
    } else if (!round) continue;
    else if (record.type === "round.cut") round.cuts.push(record.facts);
    else if (record.type === "round.ended") round.end = { ...record.facts, prose: "" };
    else if (record.type === "call.received") {
      const place = { number: calls.size + 1, round: round.number, args: {}, saidLength: 0 };
      const call: CallState = Object.assign(place, record.facts);
      calls.set(call.call, call);
      round.calls.push(call);
    } else if (record.type === "call.settled") {
      const [call, source] = [calls.get(record.facts.call), calls.get(record.facts.of ?? "")];
      round.blocked ||= record.facts.blocks;
      if (call) call.settlement = Object.assign({ target: "", observation: "" }, record.facts);
      if (!call || !source) continue;
      source.family ??= [source];
      source.family.push(call);
      call.family = source.family;
    }
  }
  return new Map([...runs].map(([run, rounds]) => [run, savingsOf(rounds)]));
}
