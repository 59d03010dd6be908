import { digest } from "../digest.ts";
import { outcomeText, shownOutcome } from "../ending.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { Settlement } from "../journal/records.ts";
import type { ModelCall, RoundState } from "../journal/rounds.ts";
import { firstCut } from "../journal/rounds.ts";
import type { ResultPart, UserPart } from "../model.ts";
import { listOf } from "../text.ts";
import { jobWords } from "../wording/jobs.ts";
import { pendingWords } from "../wording/pending.ts";
import { receiptWords } from "../wording/receipts.ts";
import { IF_AN_EXAMPLE, mayBeShortToo, strayCloser } from "../wording/syntax.ts";
import { lackOfAnswer, repeatsInARow } from "./progress.ts";
import { assistantParts } from "./transcript.ts";
import { hasUnmadeCall } from "./unmade-calls.ts";

const REPEATS_BEFORE_WARNING = 2;
/** A longer stretch of calls with one outcome and nothing to say is given as a range. */
const LONGEST_LISTED_STRETCH = 30;

type Settled = ModelCall & { settlement: Settlement };

/** All that the next request tells the model about the last round: native results, then one text for the rest. */
export function receiptsFor(conversation: Conversation): UserPart[] {
  const { round } = conversation;
  if (!round) return [];
  const said = assistantParts(round, true);
  const inHistory = new Set(said.flatMap((part) => (part.type === "call" ? part.id : [])));
  const calls = round.calls.filter(isSettled);
  const isNative = (call: ModelCall) => call.nativeId !== undefined && inHistory.has(call.nativeId);

  const results = round.calls.filter(isNative).flatMap((call) => (isSettled(call) ? nativeResult(call) : waits(call)));
  const late = conversation.settledLate.filter(isSettled);
  const inline = calls.filter((call) => !isNative(call));
  const cut = firstCut(round);
  const stopped = cut?.cause === "failure" || cut?.cause === "surprise" ? cut.call : undefined;
  const culprit = inline.find((call) => call.id === stopped);
  const lines = [
    ...(culprit ? [line(culprit), receiptWords.failure] : []),
    ...(said.length > 0 || calls.length > 0 ? causeOf(round) : []),
    ...listed(inline.filter((call) => call !== culprit)),
    ...late.map(line),
    ...stillPending(conversation),
    ...stillRunning(conversation),
    ...conversation.notices,
    ...whyItGoesOn(conversation),
    ...(calls.some(isWorthRedoing) ? [receiptWords.canRedo] : []),
    ...(conversation.run && repeatsInARow(conversation.run) >= REPEATS_BEFORE_WARNING ? [receiptWords.repeating] : []),
  ];
  const answersNothing = lines.length + results.length + conversation.inputs.length === 0;
  if (answersNothing && said.length > 0) lines.push(receiptWords.goOn);
  if (lines.length === 0) return results;
  return [
    ...results,
    { type: "text", text: [receiptWords.heading, ...lines].join("\n") },
    ...[...inline, ...late].flatMap(({ settlement }) => settlement.images ?? []),
  ];
}

/** What became of calls that waited for approval, and which still do, with no outputs. */
export function pendingInBrief(conversation: Conversation): string[] {
  const late = conversation.settledLate.filter(isSettled).map((call) => `${call.id} ${call.tool}: ${statusOf(call)}`);
  return [...late, ...stillPending(conversation), ...stillRunning(conversation)];
}

/** Told with each new message of the user's, who may be asking after them. */
function stillPending({ pending, inputs }: Conversation): string[] {
  if (pending.size === 0 || inputs.length === 0) return [];
  const lines = [...pending.values()].map((call) => `${call.id} ${call.approval?.tool ?? call.tool}: ${waitOf(call)}`);
  return [...lines, pendingWords.explained];
}

/** Told when a job starts, and again with each new message of the user's, so that no compaction can lose one. */
function stillRunning({ jobs, inputs, round, settledLate }: Conversation): string[] {
  const isNew = (call: ModelCall) => call.round === round?.number || settledLate.includes(call);
  const lines = [...jobs].flatMap((call) => {
    const { tool, message } = call.job ?? {};
    const label = `${call.id} ${tool}: ${jobWords.running}`;
    if (!isNew(call)) return inputs.length > 0 ? label : [];
    return message ? `${label}\n${asData(message)}` : label;
  });
  return lines.length > 0 ? [...lines, jobWords.explained] : [];
}

const waitOf = ({ approval, job }: ModelCall) =>
  job ? jobWords.running : approval ? pendingWords.waiting : pendingWords.queued;

/** A provider wants a result for each call, even one that has none yet. */
function waits(call: ModelCall): ResultPart {
  return {
    type: "result",
    id: call.nativeId ?? "",
    name: call.tool,
    text: `${call.id}: ${waitOf(call)}`,
    isError: false,
  };
}

function isSettled(call: ModelCall): call is Settled {
  return call.settlement !== undefined;
}

/** What to do next, where the results alone would not tell the model why it is being asked again. */
function whyItGoesOn({ run, round }: Conversation): string[] {
  if (!run || !round || run.rounds.at(-1) !== round || round.steered || round.nearMisses.length > 0) return [];
  if (hasUnmadeCall(run)) return [receiptWords.stillUnmade, IF_AN_EXAMPLE];
  const lack = lackOfAnswer(run);
  if (lack) return [receiptWords[lack]];
  // A small model that gets bare receipts for its tags looks for something more to do.
  const stoppedAfterTag = round.end?.stop === "end" && round.end.endsOnCall && round.calls.at(-1)?.form === "inline";
  return stoppedAfterTag && !round.blocked ? [receiptWords.allApplied] : [];
}

function causeOf(round: RoundState): string[] {
  const cut = firstCut(round);
  switch (cut?.cause) {
    case "blind":
      return [receiptWords.blind(`c${cut.from - 1}`)];
    case "stray-closer": {
      const earlier = round.calls
        .filter(({ tool, number }) => tool === cut.tool && number < cut.from)
        .map(({ id }) => id);
      return [
        strayCloser(cut.tool ?? "", cut.call),
        ...(cut.call && earlier.length > 0 ? [mayBeShortToo(listOf(earlier))] : []),
      ];
    }
    case "job":
      return [receiptWords.behindJob(cut.call ?? "")];
    case "orphan-think":
      return [receiptWords.orphanThink];
    case "cancel":
      return [receiptWords.cancel];
    case "refusal":
      return [receiptWords.refusal];
    default: {
      const stop = round.end && !cut && receiptWords.stop(round.end.stop);
      return stop ? [stop] : [];
    }
  }
}

function isWorthRedoing({ arrival, settlement }: Settled): boolean {
  return (
    arrival === "whole" && settlement.risk !== "read" && ["failed", "invalid", "skipped"].includes(settlement.outcome)
  );
}

function nativeResult(call: Settled): ResultPart {
  const { observation } = call.settlement;
  const isError = !["ok", "exited"].includes(shownOutcome(call.settlement));
  const plain = !isError && observation.trim() !== "" && call.undo !== "done" && !wasAsExpected(call.settlement);
  return {
    type: "result",
    id: call.nativeId ?? "",
    name: call.tool,
    text: plain ? outputOf(call) : line(call),
    isError,
    images: call.settlement.images,
  };
}

/** The output of such a call is no news, so the model reads it only if it asks for it. */
export function wasAsExpected({ prediction, blocks }: Pick<Settlement, "prediction" | "blocks">): boolean {
  return prediction === "held" && !blocks;
}

function line(call: Settled): string {
  const { tool, target, outcome, observation } = call.settlement;
  const label = `${call.id} ${tool}${target && ` ${target}`}: ${statusOf(call)}`;
  if (observation.trim() === "") return label;
  if (wasAsExpected(call.settlement)) return `${label}${receiptWords.asExpected}`;
  const isOutput = outcome === "ok" || (call.intent && call.settlement.risk === "execute");
  return isOutput ? `${label}\n${outputOf(call)}` : `${label}. ${observation}`;
}

function outputOf({ settlement: { observation: output, instructs } }: Settled): string {
  return instructs ? output : asData(output);
}

/** The mark is a hash of the output, so the output cannot hold its own closing tag. */
export function asData(output: string): string {
  return receiptWords.data(output, digest(output).slice(0, 8));
}

function statusOf(call: Settled): string {
  return call.undo === "done" ? "undone" : outcomeText(call.settlement);
}

function listed(calls: Settled[]): string[] {
  const stretches: Settled[][] = [];
  for (const call of calls) {
    const stretch = stretches.at(-1);
    const previous = stretch?.at(-1);
    const alike =
      previous?.number === call.number - 1 &&
      statusOf(previous) === statusOf(call) &&
      previous.settlement.observation === call.settlement.observation;
    if (alike) stretch?.push(call);
    else stretches.push([call]);
  }
  return stretches.flatMap((stretch) => {
    const [first, last] = [stretch[0], stretch.at(-1)];
    if (stretch.length <= LONGEST_LISTED_STRETCH || !first || !last) return stretch.map(line);
    return [line(first), `${receiptWords.many(first.id, last.id, stretch.length)}: ${statusOf(last)}`, line(last)];
  });
}
