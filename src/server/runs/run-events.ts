import { checkAnswer } from "../../core/conversation/answer.ts";
import { finishMessage } from "../../core/conversation/progress.ts";
import { eventOf, resultOf } from "../../core/journal/events.ts";
import { questionId } from "../../core/journal/questions.ts";
import type { JournalRecord } from "../../core/journal/records.ts";
import type { RoundState } from "../../core/journal/rounds.ts";
import { SessionState } from "../../core/journal/state.ts";
import type { StreamEvent } from "../api.ts";

/** No event needs their fold, and they are about the work of any earlier run. */
const LEFT_OUT = /^(undo|review)\./;
/** Before each of these, all of the round's prose that will be shown for now is known. */
const CLOSING: JournalRecord["type"][] = ["round.started", "run.parked", "run.ended"];

/** A fold that begins at the start of one run, and leaves out what its records say of earlier calls. */
export class RunFold extends SessionState {
  override fold(record: JournalRecord, time = 0): void {
    if (record.type === "run.started")
      super.fold({ type: "epoch.started", facts: { versions: [] }, content: {} } as never);
    const isEarlier = (call: string | undefined) => call !== undefined && !this.calls.all.has(call);
    const isAboutACall = /^(call|approval)\.(?!received|submitted)/.test(record.type);
    if (LEFT_OUT.test(record.type) || (isAboutACall && isEarlier((record.facts as { call: string }).call))) return;
    const redoesEarlier = record.type === "call.settled" && isEarlier(record.facts.of);
    super.fold(redoesEarlier ? { ...record, facts: { ...record.facts, of: undefined } } : record, time);
  }
}

/** The prose of the current round that is due before this record, given the state just before it. */
export function proseBefore({ type }: JournalRecord, { conversation: { run } }: SessionState): string {
  const round = run && !run.end && CLOSING.includes(type) ? run.rounds.at(-1) : undefined;
  return round ? releasedProse(round) : "";
}

/** The event that a record stands for, given the state just after it. */
export async function streamEventOf(
  session: string,
  record: JournalRecord,
  state: SessionState,
): Promise<StreamEvent | undefined> {
  switch (record.type) {
    case "run.started":
    case "run.resumed": {
      const { run, principal } = record.facts;
      const resumed = record.type === "run.resumed" || undefined;
      return { type: "run.started", session, run, user: principal.user ?? null, resumed };
    }
    case "run.parked":
      return { type: record.type, run: record.facts.run };
    case "run.ended":
      return { type: record.type, ...(await endOf(session, state)) } as StreamEvent;
    case "call.received": {
      const { call, tool, arrival } = record.facts;
      return { type: record.type, call, tool, arrival };
    }
    case "approval.requested": {
      const { call, tool, rule } = record.facts;
      return { type: record.type, call, tool, question: questionId(record.facts), rule, reason: record.content.reason };
    }
    case "approval.answered":
      return { type: record.type, call: record.facts.call, decision: record.facts.decision, by: record.actor ?? "" };
    default:
      return eventOf(record, state) as StreamEvent | undefined;
  }
}

/** The result of a session's last run, if it has ended. */
export async function endOf(session: string, { conversation: { run } }: SessionState) {
  if (!run?.end) return undefined;
  const result = resultOf(session, run, run.end);
  if (!run.answerSchema || result.status !== "done") return result;
  // It was checked against the schema when the run ended.
  return { ...result, ...(await checkAnswer({ schema: run.answerSchema, validate: (value) => value }, result.text)) };
}

/** What the lane let through: nothing behind a call that has not succeeded, or behind a cut that the model caused. */
function releasedProse(round: RoundState): string {
  const prose = round.end?.prose ?? "";
  const held = round.calls.find(({ number, settlement, pending }) => {
    const isCutOff = round.cuts.some(({ cause, from }) => number >= (cause === "blind" ? from - 1 : from));
    return (
      isCutOff || pending || !settlement || (settlement.blocks && (settlement.outcome !== "ok" || settlement.halts))
    );
  });
  const message = finishMessage(round);
  return held ? prose.slice(0, held.proseBefore) : message && message !== prose.trim() ? prose + message : prose;
}
