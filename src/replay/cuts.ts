// When a cut came is a race, and is taken as given. Whether it had a cause, and how far it reaches, is checked.
import { isIndirect } from "../core/conversation/resubmit.ts";
import { firstCut, type ModelCall } from "../core/journal/rounds.ts";
import { blocks } from "../core/loop/blocking.ts";
import { cutBehind } from "../core/loop/pending.ts";
import { cutAfter, endsTheRound } from "../core/loop/stops.ts";
import type { ReplayContext } from "./context.ts";
import { compare, instead, type Mismatch } from "./differences.ts";
import type { Stored } from "./recording.ts";

/** `blockers` are the calls that were known to block as soon as they arrived. */
export function checkCut(run: ReplayContext, record: Stored<"round.cut">, blockers: Set<string>): Mismatch | undefined {
  const { conversation, tools } = run;
  const { round } = conversation;
  const { cause, from, call: id = "", pending = [] } = record.facts;
  if (!round) return instead(record);
  switch (cause) {
    case "failure":
    case "job":
    case "surprise": {
      // A call that is refused while it is still arriving is cut before it is received.
      const call = conversation.calls.get(id);
      if (call?.settlement && !endsTheRound(round, call)) return instead(record);
      return compare(record, cutAfter(call ?? { number: run.calls.all.size + 1 }));
    }
    case "blind": {
      // Only a tool's own code can say which of its calls it predicts. One that it did predict ends with a prediction.
      const mayBeUnpredicted = ({ tool, settlement }: ModelCall) =>
        !settlement && (tools.get(tool)?.predicts !== undefined || isIndirect({ tool }));
      const isBlocker = (call: ModelCall) =>
        blockers.has(call.id) ||
        call.settlement?.blocks ||
        mayBeUnpredicted(call) ||
        blocks(conversation, call, tools.get(call.tool));
      const hasCause = round.calls.some((call) => call.number < from && call.form !== "native" && isBlocker(call));
      return hasCause ? undefined : instead(record);
    }
    case "refusal":
      return compare(record, { from: round.calls[0]?.number ?? run.calls.all.size + 1 });
    case "cancel":
    case "fork":
    case "new-input":
    case "rollback":
    case "review": {
      const kept = pending.map((call) => conversation.call(call));
      return compare(record, cutBehind(run, kept));
    }
    // These follow from the text of the response, and are checked with it.
    case "stray-closer":
    case "orphan-think":
      return undefined;
  }
}

/** A failure that ends the round is followed at once by its cut, unless an earlier cut reaches as far. */
export function checkCutFollows(
  run: ReplayContext,
  previous: Stored | undefined,
  record: Stored,
): Mismatch | undefined {
  const call = previous?.type === "call.settled" && run.conversation.calls.get(previous.facts.call);
  if (!call || call.pending) return undefined;
  const round = run.conversation.roundOf(call);
  const cut = cutAfter(call);
  if (!endsTheRound(round, call) || (firstCut(round)?.from ?? Infinity) <= cut.from) return undefined;
  return record.type === "round.cut" ? compare(record, cut) : instead(record, { type: "round.cut", facts: cut });
}
