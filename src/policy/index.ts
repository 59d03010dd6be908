import { isAbsolute } from "node:path";
import type { Boundaries, Confinement, Offering, Policy, PolicyQuestion } from "../core/policy.ts";
import type { ToolContext } from "../core/tool.ts";
import { policyWords } from "../core/wording/policy.ts";
import type { Assessment } from "./assess.ts";
import { type Authorize, authorized } from "./authorize.ts";
import { boundariesOf } from "./boundaries.ts";
import { holds } from "./conditions.ts";
import { createEngine, type EngineOptions } from "./engine.ts";
import type { Mode } from "./modes.ts";
import { isUnconfined, requestedReads } from "./subjects.ts";
import { targetsByRule } from "./targets.ts";
import { type ActiveTotal, reads } from "./totals.ts";
import { verdictOf } from "./verdict.ts";

export type { Authorization, Authorize } from "./authorize.ts";
export type { PolicyLayer } from "./layer.ts";
export type { Mode } from "./modes.ts";

export interface PolicySetup extends EngineOptions {
  mode: Mode;
  authorize?: Authorize;
  mustConfine?: boolean;
  /** Called only when a command is judged. */
  confinement(): Promise<Confinement>;
}

export function createPolicy(setup: PolicySetup): Policy & Boundaries & Offering {
  const { mode, authorize } = setup;
  const { rules, totals, lists, assess, redactions } = createEngine(setup);
  const totalsReadFor = (tool: string) =>
    totals.filter((total) => rules.some((rule) => reads(rule, total) && rule.matchesTool(tool)));

  async function judge(question: PolicyQuestion) {
    const isEarly = question.phase === "early";
    const runsCommand = question.effects.some(({ kind }) => kind === "command");
    const confinement = runsCommand ? await setup.confinement() : undefined;
    const refusal = setup.mustConfine && confinement && reasonToConfine(question, confinement);
    if (refusal) return { decision: "deny", rule: "builtin:unconfined", reason: refusal } as const;
    const before = new Map<ActiveTotal, number>();
    for (const total of isEarly ? [] : totalsReadFor(question.tool)) {
      before.set(total, await question.total(total.key(question), total.windowMs));
    }

    const assessment = assess(question, { mode, confinement, before });
    let verdict = verdictOf(assessment, []);
    if (verdict.decision === "ask") verdict = verdictOf(assessment, await question.grants());
    return authorize && !isEarly && verdict.decision !== "deny" ? authorized(authorize, question, verdict) : verdict;
  }

  return {
    ...boundariesOf(mode, rules, lists),
    judge,
    ...(authorize && { hostRefuses: (path, call) => hostRefuses(authorize, mode, path, call) }),
    alwaysDenies(tool, principal, context) {
      const call = {
        phase: "early" as const,
        session: "",
        ...{ tool: tool.name, risk: tool.risk },
        principal,
        context,
      };
      const assessment = assess({ ...call, effects: [], args: {} }, { mode, before: new Map() });
      // An early verdict is never stricter than the final one can be.
      return verdictOf(assessment, []).decision === "deny" || deniesTheCaller(assessment);
    },
    redactions,
    targets: (tool) => targetsByRule(rules, tool),
    mayStream: (tool) => rules.some((rule) => rule.streams && rule.matchesTool(tool)),
    usesTotals: (tool) => totals.some((total) => total.counts(tool)) || totalsReadFor(tool).length > 0,
  };
}

/** What a condition can read that is the same for every call of one tool in a run. */
const FIXED_VARIABLES = ["principal", "context", "tool"];

function deniesTheCaller({ readings, bindings }: Assessment): boolean {
  return readings.some(({ outcome, rule: { decision, when } }) => {
    if (outcome !== "open" || decision !== "deny" || !when?.variables.every((name) => FIXED_VARIABLES.includes(name)))
      return false;
    try {
      return holds(when, bindings);
    } catch {
      // The tool stays on offer, so that its call is denied with the cause and the broken rule is noticed.
      return false;
    }
  });
}

/** Puts a file that a search has found to the host, as the `read_file` call that the rules would allow. */
async function hostRefuses(authorize: Authorize, mode: Mode, path: string, reader: ToolContext): Promise<boolean> {
  const { session, call, principal, context } = reader;
  const question: PolicyQuestion = {
    ...{ phase: "call", tool: "read_file", risk: "read", effects: [{ kind: "read", path }], args: { path } },
    ...{ session, call, principal, context, grants: async () => [], total: async () => 0 },
  };
  const allowed = { decision: "allow", rule: `mode:${mode}`, reason: policyWords.allowed } as const;
  return (await authorized(authorize, question, allowed)).decision !== "allow";
}

/** On a server the machine holds other tenants' files, so no tenant's approver can open it up. */
function reasonToConfine(question: PolicyQuestion, confinement: Confinement): string | undefined {
  if (!confinement.confined) return confinement.chose ? undefined : policyWords.cannotConfine;
  const leaves = isUnconfined(question) || requestedReads(question).some((path) => isAbsolute(path));
  return leaves ? policyWords.serverConfines : undefined;
}
