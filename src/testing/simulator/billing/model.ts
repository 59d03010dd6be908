import type { JsonObject } from "../../../core/json.ts";
import type { Model, ModelEvent } from "../../../core/model.ts";
import { instantModel, nativeCall } from "../model.ts";
import type { SimulatedProcess } from "../process.ts";
import { PAY } from "./bank.ts";
import { cardOf } from "./log.ts";

/** A scripted model that charges cards and writes receipts, and tries again whenever a charge did not end well. */
export function billingModel(process: SimulatedProcess): Model {
  const { world } = process;
  const { random, history } = world;

  const call = (name: string, args: JsonObject) => nativeCall(world.freshName("native"), name, JSON.stringify(args));

  function retry(): ModelEvent[] {
    const payments = history.records("call.received").filter(({ facts }) => facts.tool === PAY);
    const last = payments.at(-1);
    if (!last) return [];
    const { args } = last.content;
    const tries = payments.flatMap(({ facts, content }) => (content.args.order === args.order ? facts.call : []));
    const paid = history.records("call.settled").filter(({ facts }) => facts.outcome === "ok");
    if (paid.some(({ facts }) => tries.includes(facts.of ?? facts.call)) || random.chance(0.2)) return [];
    const how = random.weighted({ anew: 3, redo: 1, "as history shows it": 1 });
    if (how === "redo") return call("redo", { call: last.facts.call });
    return call(PAY, how === "anew" ? { ...args, card: cardOf(String(args.order)) } : args);
  }

  function step(): ModelEvent[] {
    const order = world.freshName("order");
    if (random.chance(0.6)) return call(PAY, { order, card: cardOf(order) });
    return call("write_file", { path: `${order}.txt`, content: "Receipt.\n" });
  }

  let rounds = 0;
  return instantModel(process, () => {
    const again = retry();
    const calls = again.length > 0 || rounds++ > 0 ? again : Array.from({ length: random.between(1, 3) }, step).flat();
    return calls.length > 0 ? calls : [{ type: "text", text: "That is all." }];
  });
}
