import { type History, plannedCalls, recordOf } from "../history.ts";
import { locate } from "../reference.ts";
import type { Scenario } from "../scenario.ts";
import { mismatch, type Tree, textOf } from "../tree.ts";
import { expectations } from "./expectation.ts";

/** Whenever a run has ended, the workspace holds the calls that ended ok, once each, and nothing else. Reads agree. */
export function* fileEffectsExactlyOnce(history: History, scenario: Scenario): Generator<string> {
  const planned = plannedCalls(history);
  let diskWasFull = false;
  for (const { event, tree, problem } of expectations(history, scenario)) {
    if (problem) yield problem;
    if (event.type === "closed" || (event.type === "ended" && event.ending.kind === "run")) {
      const difference = mismatch(event.tree, tree);
      if (difference)
        yield `${event.type === "closed" ? "in the end" : `after process ${event.process}`}, ${difference}`;
    }
    diskWasFull ||= event.type === "fault" && event.fault === "disk-full";

    const settled = recordOf(event, "call.settled");
    if (!settled) continue;
    const { call, outcome, tool } = settled.facts;
    if (outcome === "unknown" && planned.has(call) && !diskWasFull)
      yield `${call} ${tool} ended unknown on a sound disk`;
    if (outcome === "ok" && tool === "read_file") {
      const path = String(history.calls.get(call)?.written?.meaning.args.path);
      const missed = linesOf(tree, path).find((line) => !settled.content.observation.includes(line));
      if (missed) yield `${call} read ${path} and did not see ${JSON.stringify(missed)}`;
    }
  }
}

function linesOf(tree: Tree, path: string): string[] {
  const node = tree.get(locate(tree, path, true) ?? "");
  return node?.kind === "file" && !node.bytes.includes("\0") ? textOf(node.bytes).split("\n") : [];
}
