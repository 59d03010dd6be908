import type { History } from "../history.ts";
import type { Scenario } from "../scenario.ts";
import { approvalsHold } from "./approvals.ts";
import { fileEffectsExactlyOnce } from "./files.ts";
import { decidedAndIntended } from "./intent.ts";
import { neverTwice } from "./never-twice.ts";
import { writtenOrder } from "./order.ts";
import { oneTrueOutcome } from "./outcome.ts";
import { validRequests } from "./requests.ts";
import { rollbackRestores } from "./rollback.ts";
import { stopsAfterFailure } from "./stop.ts";
import { terminates } from "./termination.ts";
import { shownWordsKept } from "./words.ts";

const CHECKERS = {
  order: writtenOrder,
  stop: stopsAfterFailure,
  outcome: oneTrueOutcome,
  intent: decidedAndIntended,
  "never-twice": neverTwice,
  files: fileEffectsExactlyOnce,
  rollback: rollbackRestores,
  requests: validRequests,
  approvals: approvalsHold,
  words: shownWordsKept,
  termination: terminates,
} satisfies Record<string, (history: History, scenario: Scenario) => Iterable<string>>;

export interface Violation {
  checker: keyof typeof CHECKERS | "replay" | "policy" | "redaction" | "preview" | "undo";
  cause: string;
}

/** Only a checker's first complaint is kept, since the rest tend to follow from it. */
export function check(history: History, scenario: Scenario): Violation[] {
  return (Object.keys(CHECKERS) as (keyof typeof CHECKERS)[]).flatMap((checker) => {
    const [cause] = CHECKERS[checker](history, scenario);
    return cause === undefined ? [] : { checker, cause };
  });
}
