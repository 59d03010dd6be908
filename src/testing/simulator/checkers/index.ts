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

export interface Violation {
  checker: string;
  cause: string;
}

/** The checkers that need only the world's history. Each gives its complaints. */
export function checkHistory(history: History, scenario: Scenario) {
  return {
    order: writtenOrder(history),
    stop: stopsAfterFailure(history),
    outcome: oneTrueOutcome(history, scenario),
    intent: decidedAndIntended(history, scenario),
    "never-twice": neverTwice(history, scenario),
    files: fileEffectsExactlyOnce(history, scenario),
    rollback: rollbackRestores(history, scenario),
    requests: validRequests(history),
    approvals: approvalsHold(history),
    words: shownWordsKept(history),
    termination: terminates(history),
  };
}
