import type { RoundState, RunState } from "../journal/entities.ts";

export const FINISH = "finish";

/** The words that a near miss's receipt asks for, and the usual ways to vary them, before any call that is quoted again. */
const SAYS_IT_WAS_AN_EXAMPLE = /^[^<{`]{0,200}(?<!\bif it )\b(?:was|were)(?: \w+){0,3} examples?\b/i;

/**
 * Whether the model has written a call that did not run, and has since neither made a call nor said that it was an
 * example. A weak model will answer its receipt with "Done", or with the same mistake, and neither may end the run.
 */
export function hasUnmadeCall({ rounds }: Pick<RunState, "rounds">): boolean {
  const told = new Set<string>();
  let isUnmade = false;
  for (const round of rounds) {
    const disowns = told.size > 0 && saysItWasAnExample(round);
    if (disowns || round.inputs.length > 0 || round.calls.some(({ tool }) => tool !== FINISH)) isUnmade = false;
    if (round.nearMisses.some((miss) => !(disowns && told.has(miss)))) isUnmade = true;
    for (const miss of round.nearMisses) told.add(miss);
  }
  return isUnmade;
}

function saysItWasAnExample({ end, calls }: RoundState): boolean {
  const message = calls.find(({ tool }) => tool === FINISH)?.args.message;
  return [end?.prose, message].some((words) => typeof words === "string" && SAYS_IT_WAS_AN_EXAMPLE.test(words));
}
