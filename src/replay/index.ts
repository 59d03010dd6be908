import { LegatoError, messageOf } from "../core/errors.ts";
import type { RunSetup } from "../core/journal/conversation-records.ts";
import { SessionState } from "../core/journal/state.ts";
import { oneLine } from "../core/text.ts";
import { CallChecker, checkJobStart, checkOutcome, checkUndo } from "./calls.ts";
import { contextOf, type ReplayContext } from "./context.ts";
import { checkCut, checkCutFollows } from "./cuts.ts";
import { labelOf, type Mismatch } from "./differences.ts";
import type { Recording, Stored } from "./recording.ts";
import { ResponseChecker } from "./response.ts";
import { endedSooner, RoundChecker } from "./rounds.ts";
import { checkSettlement } from "./settlement.ts";

export interface Divergence extends Mismatch {
  /** The number of the first record that the core would not make again. */
  seq: number;
  /** That record, such as `call.settled c3 ok`. */
  recorded: string;
}

export interface ReplayResult {
  session: string;
  status: "same" | "diverged";
  records: number;
  /** The records before any divergence, with the rounds and settled calls among them. */
  replayed: { records: number; rounds: number; calls: number };
  /** Decisions that could not be checked: a crash lost the words behind them, or an earlier release made them. */
  given: number;
  divergence?: Divergence;
}

/**
 * Folds a session's records in order, and works each decision out again from the state just before its record. What
 * models, tools, policy and people answered is taken from the journal, and so is the order in which things happened.
 */
export async function replay(recording: Recording): Promise<ReplayResult> {
  const { session } = recording.info;
  const records = recording.records as Stored[];
  if (records.some((record) => record.type === "run.started" && !record.facts.setup))
    throw new LegatoError(
      "usage",
      `Session ${session} does not say how its runs were set up, so it cannot be replayed.`,
    );

  const checker = new SessionChecker(recording);
  let divergence: Divergence | undefined;
  for (const record of records) {
    const mismatch = await checker.check(record).catch((error: unknown): Mismatch => {
      if (error instanceof LegatoError) throw error;
      return { replayed: null, differences: [], error: oneLine(messageOf(error), 300) };
    });
    if (mismatch) {
      divergence = { seq: record.seq, recorded: labelOf(record), ...mismatch };
      break;
    }
    checker.fold(record);
  }

  const { given } = checker;
  const same = records.slice(0, divergence && divergence.seq - 1);
  const count = (type: string) => same.filter((record) => record.type === type).length;
  return {
    session,
    status: divergence ? "diverged" : "same",
    records: records.length,
    replayed: { records: same.length - given, rounds: count("round.started"), calls: count("call.settled") },
    given,
    divergence,
  };
}

/** Hands each record to the check for its type. */
class SessionChecker {
  given = 0;
  private readonly state = new SessionState();
  private readonly records: Stored[];
  private readonly calls = new CallChecker(this.state);
  private readonly rounds = new RoundChecker(this.state);
  private response?: ResponseChecker;
  /** Absent until the first run. A session of outside calls has none. */
  private run?: ReplayContext;

  constructor(private readonly recording: Recording) {
    this.records = recording.records as Stored[];
  }

  async check(record: Stored): Promise<Mismatch | undefined> {
    const { run } = this;
    return this.checkExecutor(record) ?? (run && (await this.checkLoop(run, record)));
  }

  fold(record: Stored): void {
    this.state.fold(record, record.time);
    const setup = "setup" in record.facts ? (record.facts.setup as RunSetup) : this.run?.setup;
    if (setup && (setup !== this.run?.setup || record.type === "epoch.started"))
      this.run = contextOf(this.state, setup);
    this.calls.follow(record, this.run);
    this.rounds.follow(record);
    if (record.type === "round.started") this.response = undefined;
  }

  /** What holds for every call, whoever made it. */
  private checkExecutor(record: Stored): Mismatch | undefined {
    switch (record.type) {
      case "call.decided":
        return this.calls.checkDecision(record);
      case "call.started":
        return this.calls.checkStart(record);
      case "call.settled":
        return checkOutcome(this.state.calls, record);
      case "job.started":
        return checkJobStart(this.state.calls, record);
      case "undo.started":
        return checkUndo(this.state.calls, record);
      default:
        return undefined;
    }
  }

  private async checkLoop(run: ReplayContext, record: Stored): Promise<Mismatch | undefined> {
    const missingCut = checkCutFollows(run, this.records[record.seq - 2], record);
    if (missingCut) return missingCut;
    if (this.records[record.seq - 2]?.type === "round.started")
      this.response = new ResponseChecker(run, this.records, record.seq - 1);
    if (this.response?.lostItsCause(record)) this.given++;

    switch (record.type) {
      case "round.started":
        return this.rounds.checkRequest(run, record);
      case "context.compacted":
        return this.rounds.checkCompaction(run, record, this.records[record.seq]);
      case "call.received":
        return this.response?.checkCall(record);
      case "notice":
        if (record.facts.kind === "near-miss") return this.response?.checkNearMiss(record);
        return record.facts.kind === "withheld" ? this.rounds.checkWithholding(run, record) : undefined;
      case "round.cut":
        return this.response?.checkCut(record) ?? checkCut(run, record, this.calls.blockers);
      case "round.ended":
        return this.response?.checkEnd(record);
      case "call.settled":
        return checkSettlement(run, record, this.calls.wasDenied(record.facts.call), this.recording);
      case "run.ended":
        if (!endedSooner(run, record)) return this.rounds.checkEnding(run, record);
        this.given++;
        return undefined;
      default:
        return undefined;
    }
  }
}
