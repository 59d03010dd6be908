import type { History } from "../history.ts";
import type { Scenario } from "../scenario.ts";

/** Every call gets exactly one outcome, and what it says agrees with the tool's own log. */
export function* oneTrueOutcome({ calls, events }: History, { services }: Scenario): Generator<string> {
  const landed = new Map(
    events.flatMap((event) => (event.type === "tool" && event.action === "land" ? [[event.call, event.id]] : [])),
  );
  const atRest = events.at(-1)?.type === "closed";
  for (const { id, written, settlements } of calls.values()) {
    if (settlements.length > 1 || (settlements.length === 0 && atRest))
      yield `${id} has ${settlements.length} outcomes`;
    if (!written) yield `${id} is in the journal, but nobody made it`;
    const outcome = settlements[0]?.outcome;
    if (!written || !outcome) continue;

    const { tool, args } = written.meaning;
    if (outcome === "ok" && written.malformed) yield `${id} was malformed, and ended ok`;
    if (outcome === "ok" && services.some(({ name }) => name === tool) && landed.get(id) !== args.id) {
      yield `${id} ended ok, but ${tool} never carried out ${args.id} for it`;
    }
    if (landed.has(id) && outcome !== "ok" && outcome !== "unknown") yield `${id} took effect, but ended ${outcome}`;
  }
}
