import type { Approver } from "../../core/policy.ts";
import type { CallPattern } from "../../eval/expectations.ts";
import { callMatcher } from "../../eval/judge.ts";

/** Each yes comes under a new name, with every role that is asked for, so that any rule is satisfied. */
export function approverOf(patterns: CallPattern[]): Approver {
  return ({ tool, args, effects, approvedBy, approverRoles = [] }) => {
    const paths = effects.flatMap((effect) => ("path" in effect ? effect.path : []));
    // Part of a command is not enough: a yes to `npm test` is no yes to whatever follows it.
    const isWhole = ({ command }: CallPattern) => !command || String(args.command).trim() === command;
    const isListed = patterns.some((pattern) => isWhole(pattern) && callMatcher(pattern)({ tool, args, paths }));
    const self = approverRoles.find((one) => one.user !== undefined && one.approvedBy.length === 0)?.user;
    const by = self ?? `eval-${approvedBy.length + 1}`;
    return { decision: isListed ? "allow" : "deny", by, roles: approverRoles.map(({ role }) => role) };
  };
}
