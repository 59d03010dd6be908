import type { RoundState } from "../../core/journal/entities.ts";
import { eventOf, resultOf } from "../../core/journal/events.ts";
import type { JournalRecord } from "../../core/journal/records.ts";
import { SessionState } from "../../core/journal/state.ts";
import { checkAnswer } from "../../core/run/answer.ts";
import { finishMessage } from "../../core/run/progress.ts";
import type { StoredRecord } from "../../core/store.ts";
import type { StreamEvent } from "../api.ts";
import type { Live } from "../control/job.ts";
import { afterInk, inkIn } from "./live.ts";

/** A place in a session's events: a record, and how much of the round's prose had been sent by then. */
export interface Cursor {
  seq: number;
  ink: number;
}

export const CURSOR = /^(\d{1,15})(?:\.(\d{1,15}))?$/;

export function cursorOf(id = "0"): Cursor {
  const [, seq = 0, ink = 0] = CURSOR.exec(id) ?? [];
  return { seq: Number(seq), ink: Number(ink) };
}

export interface Numbered {
  id?: string;
  event: StreamEvent;
}

/** Turns a session's records, and the live view between them, into the events that follow a cursor. */
export class Follower {
  /** The last record that it has been given. */
  seq = 0;
  private readonly state = new SessionState();
  private ink: number;
  private glimpse = "";

  constructor(
    private readonly session: string,
    private readonly from: Cursor,
  ) {
    this.ink = from.ink;
  }

  async *take(records: StoredRecord[]): AsyncGenerator<Numbered> {
    for (const stored of records) {
      const record = stored as JournalRecord;
      const isNew = stored.seq > this.from.seq;
      const { run } = this.state;
      const round = run && !run.end ? run.rounds.at(-1) : undefined;
      if (isNew && round && CLOSING.includes(record.type)) yield* this.prose(0, releasedProse(round));
      this.state.fold(record, stored.time);
      this.seq = stored.seq;
      if (!isNew) continue;
      if (record.type === "round.started" || record.type === "run.started") this.ink = 0;
      const event =
        record.type === "run.ended"
          ? { type: record.type, ...(await endOf(this.session, this.state)) }
          : this.eventOf(record);
      if (event) yield { id: this.id, event: event as StreamEvent };
    }
  }

  *look(live: Live | undefined): Generator<Numbered> {
    const { run } = this.state;
    if (!live || !run || run.end || live.run !== run.number || live.round !== run.rounds.length) return;
    const { prose, ...rest } = live;
    yield* this.prose(prose.from, prose.text);
    const glimpse = JSON.stringify(rest);
    if (glimpse !== this.glimpse) yield { event: { type: "live", ...rest } };
    this.glimpse = glimpse;
  }

  private get id(): string {
    return this.ink === 0 ? `${this.seq}` : `${this.seq}.${this.ink}`;
  }

  /** White space waits for the words after it, so that a cursor never falls inside it. */
  private *prose(from: number, known: string): Generator<Numbered> {
    const text = this.ink < from ? "" : afterInk(known, this.ink - from).trimEnd();
    if (text === "") return;
    this.ink += inkIn(text);
    yield { id: this.id, event: { type: "text", text } };
  }

  private eventOf(record: JournalRecord): StreamEvent | ReturnType<typeof eventOf> {
    switch (record.type) {
      case "run.started":
      case "run.resumed": {
        const { run, principal } = record.facts;
        const resumed = record.type === "run.resumed" || undefined;
        return { type: "run.started", session: this.session, run, user: principal.user ?? null, resumed };
      }
      case "run.parked":
        return { type: record.type, run: record.facts.run };
      case "call.received": {
        const { call, tool, arrival } = record.facts;
        return { type: record.type, call, tool, arrival };
      }
      case "approval.requested": {
        const { call, tool, rule, subject } = record.facts;
        return { type: record.type, call, tool, question: subject.slice(0, 8), rule, reason: record.content.reason };
      }
      case "approval.answered":
        return { type: record.type, call: record.facts.call, decision: record.facts.decision, by: record.actor ?? "" };
      default:
        return eventOf(record, this.state);
    }
  }
}

/** Before each of these, all of the round's prose that will be shown for now is known. */
const CLOSING: JournalRecord["type"][] = ["round.started", "run.parked", "run.ended"];

/** The result of a session's last run, if it has ended. */
export async function endOf(session: string, { run }: SessionState) {
  if (!run?.end) return undefined;
  const result = resultOf(session, run, run.end);
  if (!run.answerSchema || result.status !== "done") return result;
  // It was checked against the schema when the run ended.
  return { ...result, ...(await checkAnswer({ schema: run.answerSchema, validate: (value) => value }, result.text)) };
}

/** What the lane let through: nothing behind a call that has not succeeded, or behind a cut that the model caused. */
function releasedProse(round: RoundState): string {
  const prose = round.end?.prose ?? "";
  const held = round.calls.find(({ number, settlement }) => {
    const isCutOff = round.cuts.some(({ cause, from }) => number >= (cause === "blind" ? from - 1 : from));
    return isCutOff || !settlement || (settlement.blocks && (settlement.outcome !== "ok" || settlement.halts));
  });
  const message = finishMessage(round);
  return held ? prose.slice(0, held.proseBefore) : message && message !== prose.trim() ? prose + message : prose;
}
