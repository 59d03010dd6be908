import type { RollbackResult } from "../../../core/session/rollback.ts";
import type { Ending } from "../history.ts";

/** What the bank and the user saw for themselves. The runtime writes none of it. */
export type BillingEvent =
  /** `stopped`: an operator has stopped the bank's tool for the length of this operation. */
  | { type: "began"; operation: string; stopped: boolean }
  /** One of the tool's functions was called, and read the card if it has one here. */
  | { type: "called"; action: "execute" | "reconcile" | "undo"; order: string; card?: string }
  | { type: "charged" | "refunded"; order: string }
  | { type: "undo-threw"; order: string }
  | { type: "previewed" }
  /** Since the last preview, a call was stored or a file that it showed was edited. */
  | { type: "outdated"; by: "a call" | "an edit" }
  /** `acted`: it wrote to the journal or the disk. `status` is an error's code if it threw. */
  | { type: "rollback"; isBound: boolean; status: RollbackResult["status"] | string; acted: boolean }
  | { type: "broke"; ending: Ending };

/** Every card starts with this, and nothing else does. */
export const CARD_PREFIX = "4242-";

export function cardOf(order: string): string {
  return `${CARD_PREFIX}${order.toUpperCase()}-1881`;
}

export function billingCoverage(log: BillingEvent[]): Record<string, number> {
  const count = (holds: (event: BillingEvent) => unknown) => log.filter(holds).length;
  const called = (action: string, withCard: boolean) =>
    count((event) => event.type === "called" && event.action === action && Boolean(event.card) === withCard);
  const ended = (status: string) =>
    count((event) => event.type === "rollback" && event.isBound && event.status === status);
  return {
    "redaction: reconciled without the card": called("reconcile", false),
    "redaction: undone without the card": called("undo", false),
    "redaction: undone with the card": called("undo", true),
    "undo: threw": count(({ type }) => type === "undo-threw"),
    "preview: outdated by a call": count((event) => event.type === "outdated" && event.by === "a call"),
    "preview: outdated by an edit": count((event) => event.type === "outdated" && event.by === "an edit"),
    ...Object.fromEntries(
      ["done", "incomplete", "refused", "stale-preview"].map((status) => [
        `preview: confirmed, ${status}`,
        ended(status),
      ]),
    ),
  };
}
