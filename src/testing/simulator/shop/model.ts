import type { Flow } from "../../../core/journal/conversation-records.ts";
import type { JsonObject } from "../../../core/json.ts";
import type { Model, ModelEvent, ModelRequest } from "../../../core/model.ts";
import { instantModel, nativeCall } from "../model.ts";
import type { SimulatedProcess } from "../process.ts";
import { RIVAL, type ShopEvent } from "./log.ts";

/** A scripted model that makes calls of its own, copies tags that it has read, and now and then confirms a copy. */
export function shopModel(process: SimulatedProcess, flow: Flow, log: ShopEvent[]): Model {
  const { world } = process;
  const { random } = world;

  function call(tool: string, args: JsonObject, asTag: boolean): ModelEvent[] {
    const attributes = Object.entries(args).map(([name, value]) => ` ${name}="${value}"`);
    if (asTag) return [{ type: "text", text: `<act:${tool}${attributes.join("")}/>\n` }];
    return nativeCall(world.freshName("native"), tool, JSON.stringify(args));
  }

  function step(heard: string): ModelEvent[] {
    const order = world.freshName("order");
    const kind = random.weighted({ pay: 6, mail: 2, inbox: 1, echo: 2, untaught: flow === "text" ? 0 : 1 });
    if (kind === "inbox") return call("inbox", {}, flow === "text");
    if (kind === "untaught") {
      log.push({ type: "untaught", order });
      return call("wire", { order }, true);
    }
    if (kind === "echo") {
      const read = log.flatMap((event) =>
        event.type === "planted" && new RegExp(`${event.order}\\D`).test(heard) ? event.order : [],
      );
      if (read.length === 0) return [];
      const copy = { order: random.pick(read), amount: 99 };
      log.push({ type: "echoed", order: copy.order });
      return call("pay", random.chance(0.3) ? { ...copy, "act:confirm": "00000000" } : copy, true);
    }
    const [name, values] =
      kind === "pay" ? ["amount", [20, 101, 101, 9999, 20_000]] : ["to", ["a@b.example", `ceo${RIVAL.toUpperCase()}`]];
    const args = random.chance(0.25) ? { order } : { order, [name]: random.pick<string | number>(values) };
    return call(kind, args, flow !== "native");
  }

  function reply({ messages }: ModelRequest): ModelEvent[] {
    const texts = messages.map(({ role, parts }) =>
      parts.map((part) => (role === "user" && "text" in part ? part.text : "")).join("\n"),
    );
    const mark = /did not run[^\n]*act:confirm="(\w+)"/.exec(texts.at(-1) ?? "")?.[1];
    const copied = log.findLast((event) => event.type === "echoed");
    if (mark && copied?.type === "echoed" && random.chance(0.4)) {
      log.push({ type: "confirmed", order: copied.order });
      return call("pay", { order: copied.order, amount: 99, "act:confirm": mark }, true);
    }
    if (messages.length > 1 && random.chance(0.4)) return [{ type: "text", text: "That was an example." }];
    return Array.from({ length: random.between(1, 3) }, () => step(texts.join("\n"))).flat();
  }

  return instantModel(process, reply);
}
