import type { Circumstances, Confinement, Policy, PolicyQuestion } from "../core/policy.ts";

/** The same policy, whose verdicts also say what it looked up in order to reach them. */
export function withCircumstances<Given extends Policy>(policy: Given, confinement: () => Promise<Confinement>): Given {
  return {
    ...policy,
    async judge(question: PolicyQuestion) {
      const circumstances: Circumstances = {};
      if (question.effects.some(({ kind }) => kind === "command")) circumstances.confinement = await confinement();
      const verdict = await policy.judge({
        ...question,
        async total(name, windowMs) {
          const before = await question.total(name, windowMs);
          circumstances.totals = [...(circumstances.totals ?? []), { name, windowMs, before }];
          return before;
        },
        async grants() {
          const grants = await question.grants();
          const own = grants.filter(({ tool }) => tool === question.tool);
          if (own.length > 0) circumstances.grants = own;
          return grants;
        },
      });
      return Object.keys(circumstances).length > 0 ? { ...verdict, circumstances } : verdict;
    },
  };
}
