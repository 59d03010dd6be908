import type { Policy, PolicyQuestion, Verdict } from "../core/policy.ts";
import { policyWords } from "../core/wording/policy.ts";

export const MODES = ["read-only", "ask", "edit", "auto"] as const;
export type Mode = (typeof MODES)[number];

export interface PolicyOptions {
  /** Default `ask`. */
  mode?: Mode;
  /** `none` accepts that commands run unconfined, which `auto` mode needs in order to run them unasked. */
  sandbox?: "auto" | "none";
}

export function modePolicy({ mode = "ask", sandbox = "auto" }: PolicyOptions): Policy {
  const verdict = (decision: Verdict["decision"], reason: string): Verdict => ({
    decision,
    rule: `mode:${mode}`,
    reason,
  });
  const askUnless = (allowed: boolean, reason: string) =>
    allowed ? verdict("allow", policyWords.allowed) : verdict("ask", reason);

  const judge = async ({ risk, effects }: PolicyQuestion) => {
    if (risk === "read") return verdict("allow", policyWords.allowed);
    if (mode === "read-only") return verdict("deny", policyWords.readOnly);
    switch (risk) {
      case "write":
        // A tool counts as a workspace write only if it declares the paths that it changes.
        return effects.some(({ kind }) => kind === "write" || kind === "delete")
          ? askUnless(mode !== "ask", policyWords.write)
          : verdict("ask", policyWords.undeclared);
      case "execute":
        return askUnless(mode === "auto" && sandbox === "none", policyWords.unconfined);
      case "network":
      case "critical":
        return verdict("ask", policyWords[risk]);
    }
  };
  return { judge, redactions: () => [], usesTotals: () => false };
}

export function isLooser(mode: Mode, than: Mode): boolean {
  return MODES.indexOf(mode) > MODES.indexOf(than);
}
