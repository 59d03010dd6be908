import type { Approver } from "../../core/policy.ts";
import type { CallPattern } from "../../eval/expectations.ts";
import { callMatcher } from "../../eval/judge.ts";

/** Each yes comes under a new name, so that a rule which wants several people is satisfied. */
export function approverOf(patterns: CallPattern[]): Approver {
  return ({ tool, args, effects, approvedBy }) => {
    const paths = effects.flatMap((effect) => ("path" in effect ? effect.path : []));
    // Part of a command is not enough: a yes to `npm test` is no yes to whatever follows it.
    const isWhole = ({ command }: CallPattern) => !command || String(args.command).trim() === command;
    const isListed = patterns.some((pattern) => isWhole(pattern) && callMatcher(pattern)({ tool, args, paths }));
    return { decision: isListed ? "allow" : "deny", by: `eval-${approvedBy.length + 1}` };
  };
}
