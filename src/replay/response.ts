// Reads the stored text of a response again with the real scanner, and compares the calls and near misses in it.

import type { ResponsePart } from "../core/journal/conversation-records.ts";
import { type Facts, type JournalRecord, type RecordType, recorded } from "../core/journal/records.ts";
import { firstCut, type RoundState } from "../core/journal/rounds.ts";
import { SessionState } from "../core/journal/state.ts";
import { Lane } from "../core/loop/lane.ts";
import { ResponseReader } from "../core/loop/response.ts";
import { REDACTED } from "../core/redaction.ts";
import { NO_USAGE } from "../core/tokens.ts";
import { isReworded, type ReplayContext } from "./context.ts";
import { compare, instead, type Mismatch, pick } from "./differences.ts";
import type { Stored } from "./recording.ts";

type Spoken = Stored<"call.received" | "round.ended">;

export class ResponseChecker {
  private readonly round: RoundState;
  /** The stored records whose text was read again. */
  private readonly readable: Spoken[];
  /** All of the response was, so whatever else the scanner finds or misses is a difference too. */
  private readonly isWhole: boolean;
  /** If a crash broke the response off, the number of the last record that holds its text. */
  private readonly crashedAfter?: number;
  private readonly calls: JournalRecord[];
  private readonly nearMisses: JournalRecord[];
  private readonly cuts: Facts<"round.cut">[];
  private readonly end: JournalRecord;

  /** `records[start]` is the first record after `round.started`. */
  constructor(
    private readonly run: ReplayContext,
    records: Stored[],
    start: number,
  ) {
    this.round = recorded(run.conversation.round);
    const stored = untilRoundEnds(records, start);
    const last = stored.at(-1);
    if (last?.type !== "round.ended" || last.facts.stop === "crashed")
      this.crashedAfter = stored.findLast(({ type }) => type === "call.received")?.seq ?? start;
    this.readable = readableOf(stored);
    this.isWhole = this.readable.at(-1)?.type === "round.ended";

    const made = readAgain(run, this.readable, stored.some(isStrayCloserCut));
    const ofType = <Type extends RecordType>(type: Type) =>
      made.filter((record) => record.type === type) as JournalRecord<Type>[];
    const earlier = run.calls.all.size;
    this.calls = ofType("call.received");
    this.nearMisses = ofType("notice");
    this.cuts = ofType("round.cut").map(({ facts }) => ({ ...facts, from: facts.from + earlier, call: undefined }));
    this.end = recorded(ofType("round.ended")[0]);
  }

  /** True for a near miss or a cut that was caused by text which a crash kept out of the journal. */
  lostItsCause(record: Stored): boolean {
    const isFromText = isNearMiss(record) || isCutByText(record);
    return isFromText && record.seq > (this.crashedAfter ?? Infinity);
  }

  checkCall(record: Stored<"call.received">): Mismatch | undefined {
    const index = this.round.calls.length;
    if (this.readable[index] !== record) return undefined;
    const { form, arrival } = record.facts;
    const made = this.calls[index];
    // The scanner gave up at text that it never consumed, so the journal lacks it. What is there must not be a call.
    if (arrival === "malformed")
      return made && pick(made, ["arrival"]).arrival === "whole" ? compare(record, { arrival: "whole" }) : undefined;
    if (!made) return instead(record);
    const fields = ["tool", "form", "arrival", "awaits", "proseBefore"];
    if (!isReworded(this.run))
      fields.push("behindNearMiss", ...(form === "native" && arrival !== "whole" ? [] : ["args"]));
    return compare(record, pick(made, fields));
  }

  checkNearMiss(record: Stored<"notice">): Mismatch | undefined {
    if (!this.isWhole || isReworded(this.run)) return undefined;
    const made = this.nearMisses[this.round.nearMisses.length];
    return made ? compare(record, pick(made, ["text"])) : instead(record);
  }

  checkCut(record: Stored<"round.cut">): Mismatch | undefined {
    if (!this.isWhole || !isCutByText(record)) return undefined;
    const alike = this.cuts.filter(({ cause }) => cause === record.facts.cause);
    const made = alike.find(({ from }) => from === record.facts.from) ?? alike[0];
    return made ? compare(record, { from: made.from, tool: made.tool }) : instead(record);
  }

  checkEnd(record: Stored<"round.ended">): Mismatch | undefined {
    if (!this.isWhole) return undefined;
    const { round } = this;
    const nearMiss = isReworded(this.run) ? undefined : this.nearMisses[round.nearMisses.length];
    const cut = this.cuts.find(({ from }) => from < (firstCut(round)?.from ?? Infinity));
    if (this.calls[round.calls.length])
      return instead(record, { type: "call.received", facts: { call: this.run.calls.nextId } });
    if (nearMiss) return instead(record, nearMiss);
    if (cut) return instead(record, { type: "round.cut", facts: cut });
    return compare(record, pick(this.end, ["prose", "endsOnCall", "cost"]));
  }
}

const isNearMiss = (record: Stored) => record.type === "notice" && record.facts.kind === "near-miss";
const isStrayCloserCut = (record: Stored) => record.type === "round.cut" && record.facts.cause === "stray-closer";
const isCutByText = (record: Stored) =>
  isStrayCloserCut(record) || (record.type === "round.cut" && record.facts.cause === "orphan-think");

function untilRoundEnds(records: Stored[], start: number): Stored[] {
  let end = start;
  while (end < records.length && records[end]?.type !== "round.ended") end++;
  return records.slice(start, end + 1);
}

/** The records of the response, as far as they hold exactly what the model wrote. */
function readableOf(stored: Stored[]): Spoken[] {
  const readable: Spoken[] = [];
  const hasNearMiss = stored.some(isNearMiss);
  for (const record of stored) {
    if (record.type === "call.received" || record.type === "round.ended") {
      const isLost = record.type === "round.ended" && record.facts.stop === "crashed";
      const isConcealed = record.type === "call.received" && record.facts.concealed;
      if (isLost || isConcealed || JSON.stringify(record.content).search(REDACTED) >= 0) break;
      readable.push(record);
      if (record.type === "call.received" && record.facts.arrival === "malformed") break;
    } else if (hasNearMiss && record.type !== "notice" && /act\s*:/i.test(JSON.stringify(record))) {
      // A tag came from outside during the response. Whether a later one counted as a copy of it was a race.
      break;
    }
  }
  return readable;
}

/** Gives the records that the reader makes of the text. No call runs, and they are numbered from c1. */
function readAgain(run: ReplayContext, spoken: Spoken[], hasStrayCloser: boolean): JournalRecord[] {
  const { epoch, rounds, heardTags, startsInReasoning } = run.conversation;
  const round: RoundState = { ...recorded(rounds.at(-1)), said: [], calls: [], cuts: [], nearMisses: [] };
  const scratch = new SessionState();
  Object.assign(scratch.conversation, { epoch, heardTags, startsInReasoning, rounds: rounds.with(-1, round) });
  const made: JournalRecord[] = [];
  const record = (one: JournalRecord) => {
    if (one.type === "call.received" || one.type === "notice") scratch.fold(one);
    return made.push(one);
  };
  const context = { ...run, ...scratch, journal: Object.assign(Object.create(run.journal), { record }) };
  const reader = new ResponseReader(context, round, new Lane(context, round, () => {}));

  for (const one of spoken) {
    for (const piece of one.content.said) feed(reader, piece);
    // The arguments of a native call that did not arrive whole are stored, but their text is not.
    if (one.type === "call.received" && one.facts.form === "native" && one.facts.arrival !== "whole")
      reader.take({ type: "call.start", id: "", name: one.facts.tool });
  }
  const end = spoken.at(-1);
  if (end?.type !== "round.ended") reader.end({ stop: "end" }, NO_USAGE);
  else {
    const last = end.content.said.at(-1);
    const [closer] = (last && "text" in last && /<\/act:[^<>]*>$/.exec(last.text.slice(-300))) || [];
    // A closing tag counts once its line has ended. After a stray one the scanner stops, so that end is not stored.
    const isStray = closer && (hasStrayCloser || (last?.type === "text" && !end.content.prose.endsWith(closer)));
    if (isStray && last && "text" in last) reader.take({ type: last.type, text: "\n" });
    reader.end({ stop: end.facts.stop }, end.facts.usage);
  }
  return made;
}

function feed(reader: ResponseReader, piece: ResponsePart): void {
  if (piece.type !== "call") reader.take(piece.type === "reasoning.dropped" ? { type: "reasoning.end" } : { ...piece });
  else {
    reader.take({ type: "call.start", id: piece.id, name: piece.name });
    reader.take({ type: "call.delta", text: piece.arguments });
    reader.take({ type: "call.end", data: piece.data });
  }
}
