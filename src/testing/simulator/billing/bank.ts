import type { Recovery, ToolContext } from "../../../core/tool.ts";
import type { ToolDefinition } from "../../../tools/define-tool.ts";
import { systemError } from "../memory-disk.ts";
import type { SimulatedProcess } from "../process.ts";
import { schemaOf } from "../schema.ts";
import { type BillingEvent, cardOf } from "./log.ts";

export const PAY = "pay";

type Payment = { order: string; card: string };

export interface Bank {
  recovery: Recovery;
  /** How `reconcile` and `undo` find a charge. A `careless` one goes by the card, and takes any error for "not found". */
  finds: "by-key" | "by-card" | "careless";
}

/** A tool whose `card` is redacted. It charges whenever it is asked, unless it is a `repeat` tool and knows the key. */
export function bankTool(process: SimulatedProcess, bank: Bank, log: BillingEvent[]): ToolDefinition<Payment> {
  const { world } = process;
  const networkDelay = (point: string) => process.wait(world.latency("toolMs"), `tool, ${point}`);

  function finds(action: "reconcile" | "undo", payment: Payment, { idempotencyKey }: ToolContext): boolean {
    const { order } = payment;
    try {
      const card = bank.finds === "by-key" ? undefined : payment.card;
      log.push({ type: "called", action, order, card });
      return world.servedKeys.has(idempotencyKey) && (card === undefined || card === cardOf(order));
    } catch (error) {
      if (bank.finds === "careless") return false;
      throw error;
    }
  }

  return {
    name: PAY,
    description: "Charges a card.",
    inputSchema: schemaOf<Payment>({ order: { type: "string" }, card: { type: "string" } }),
    recovery: bank.recovery,
    feedback: "predictable",
    async execute({ order, card }, { idempotencyKey }) {
      log.push({ type: "called", action: "execute", order, card });
      await networkDelay("before its effect");
      if (bank.recovery !== "repeat" || !world.servedKeys.has(idempotencyKey)) log.push({ type: "charged", order });
      world.servedKeys.add(idempotencyKey);
      await networkDelay("after its effect");
      return `Charged ${card}.`;
    },
    reconcile: bank.recovery === "reconcile" ? (payment, context) => finds("reconcile", payment, context) : undefined,
    async undo(payment, context) {
      if (!finds("undo", payment, context)) return;
      const { order } = payment;
      const behaviour = world.random.weighted({ works: 4, fails: 1, "lost-answer": 1 });
      await networkDelay("before its undo");
      if (behaviour !== "fails") log.push({ type: "refunded", order });
      await networkDelay("after its undo");
      if (behaviour === "works") return;
      log.push({ type: "undo-threw", order });
      const declined = new Error(`Cannot refund ${bank.finds === "by-key" ? order : payment.card}.`);
      throw behaviour === "fails" ? declined : systemError("ECONNRESET", PAY);
    },
  };
}
