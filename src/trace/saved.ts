import { type Savings, type SpentCall, type SpentRound, savingsOf } from "../core/journal/savings.ts";
import type { ErasableRecord } from "./reading.ts";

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
