import { FINISH } from "../control-tools.ts";
import type { RoundState, RunState } from "../journal/rounds.ts";

/** The words that the receipt asks for, loosely. They count only before any quotation, of a call or of that receipt. */
const SAYS_IT_WAS_AN_EXAMPLE = /^\s*"?[^<{`"]{0,200}\b(?:was|were)(?: (?!not )\w+){0,3} examples?\b/i;

/**
 * Whether the model has written a call that did not run, and has since neither made a call nor said that it was an
 * example. A weak model will answer its receipt with "Done", or with the same mistake, and neither may end the run.
 */
export function hasUnmadeCall({ rounds }: Pick<RunState, "rounds">): boolean {
  const told = new Set<string>();
  let isUnmade = false;
  for (const round of rounds) {
    const disowns = told.size > 0 && saysItWasAnExample(round);
    if (disowns || round.calls.some(({ tool }) => tool !== FINISH)) isUnmade = false;
    if (round.nearMisses.some((miss) => !(disowns && told.has(miss)))) isUnmade = true;
    // The user has moved the conversation on.
    if (round.steered) isUnmade = false;
    for (const miss of round.nearMisses) told.add(miss);
  }
  return isUnmade;
}

/** The prose that the last round has called an example. It was the model's answer, and the last round seldom repeats it. */
export function proseOfExample({ rounds }: RunState): string | undefined {
  const [last, earlier] = [rounds.at(-1), rounds.slice(0, -1)];
  if (!last || !saysItWasAnExample(last) || !hasUnmadeCall({ rounds: earlier })) return undefined;
  return earlier.findLast(({ nearMisses }) => nearMisses.length > 0)?.end?.prose.trim();
}

function saysItWasAnExample({ end, calls }: RoundState): boolean {
  const message = calls.find(({ tool }) => tool === FINISH)?.args.message;
  return [end?.prose, message].some((words) => typeof words === "string" && SAYS_IT_WAS_AN_EXAMPLE.test(words));
}
