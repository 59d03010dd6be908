import { type BillingEvent, CARD_PREFIX, cardOf } from "../billing/log.ts";
import type { History } from "../history.ts";

/** A tool reads only real cards, no record holds one, and losing one never leads to a second charge. */
export function* keptSecret(log: BillingEvent[], history: History): Generator<string> {
  for (const event of history.events) {
    if (event.type === "stored" && JSON.stringify(event.record).includes(CARD_PREFIX))
      yield `a ${event.record.type} record holds a card`;
  }
  const standing = new Set<string>();
  for (const event of log) {
    if (event.type === "called" && event.card !== undefined && event.card !== cardOf(event.order))
      yield `${event.action} was given ${event.card} as the card of ${event.order}`;
    if (event.type === "charged" && standing.has(event.order)) yield `${event.order} was charged twice`;
    if (event.type === "charged") standing.add(event.order);
    if (event.type === "refunded") standing.delete(event.order);
  }
}

/** A confirmation does nothing once its preview is out of date, and is not turned away while it is not. */
export function* boundToPreview(log: BillingEvent[]): Generator<string> {
  let outdatedBy: string | undefined;
  let operationsSince = 0;
  for (const event of log) {
    if (event.type === "previewed") [outdatedBy, operationsSince] = [undefined, 0];
    if (event.type === "began") operationsSince++;
    if (event.type === "outdated") outdatedBy = event.by;
    if (event.type !== "rollback" || !event.isBound) continue;
    const wasTurnedAway = event.status === "stale-preview" && !event.acted;
    if (outdatedBy && !wasTurnedAway) yield `a rollback went ahead, although ${outdatedBy} came after its preview`;
    if (!outdatedBy && operationsSince === 1 && wasTurnedAway) yield "a fresh preview was refused as stale";
  }
}

/** After `done`, no charge stands and no undo has just thrown. None runs twice, or while its tool is stopped. */
export function* onlyKnownSuccess(log: BillingEvent[]): Generator<string> {
  const standing = new Set<string>();
  let [stopped, threw] = [false, false];
  for (const event of log) {
    if (event.type === "broke") yield `an operation broke: ${JSON.stringify(event.ending)}`;
    if (event.type === "began") [stopped, threw] = [event.stopped, false];
    if (event.type === "called" && stopped) yield `${event.action} ran for ${event.order} while its tool was stopped`;
    if (event.type === "undo-threw") threw = true;
    if (event.type === "charged") standing.add(event.order);
    if (event.type === "refunded" && !standing.delete(event.order)) yield `${event.order} was refunded twice`;
    if (event.type !== "rollback" || event.status !== "done") continue;
    if (threw) yield "a rollback is done, although an undo threw";
    for (const order of standing) yield `a rollback is done, but ${order} is still charged`;
  }
}
