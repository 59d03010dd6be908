import { namesFor } from "../core/project-checks.ts";
import { DEFAULT_TENANT } from "../core/session/hold.ts";
import type { Principal, Risk } from "../core/tool.ts";
import { matchesAsWritten, mayMatch, surelyMatches } from "./commands/index.ts";
import { nameMatcher, type PathMatcher, pathMatcher } from "./globs.ts";
import { type Destination, hostMatcher } from "./hosts.ts";
import type { PolicyLayer, Rule } from "./layer.ts";
import { tailsOf } from "./outside.ts";
import type { Call, Subject } from "./subjects.ts";

/** A rule with its patterns compiled. */
export interface ActiveRule extends Rule {
  /** Its id, with the layer in front if a higher layer uses the same one. */
  name: string;
  layer: PolicyLayer;
  /** A deny or an ask matches whatever it may; an allow or a waiver only what it surely does. */
  restricts: boolean;
  matchesTool(tool: string): boolean;
  paths?: PathMatcher;
  hosts?: (destination: Destination) => boolean;
}

export type Matcher = "tool" | "user" | "role" | "tenant" | "risk" | "path" | "command" | "host" | "when";

const SUBJECT_MATCHERS = ["path", "command", "host"] as const;

/** Gives each name once, so that a grant or a tally of one layer cannot be taken for another's. */
export function uniqueNames(): (name: string, layer: PolicyLayer) => string {
  const taken = new Set<string>();
  return (name, layer) => {
    let unique = name;
    while (taken.has(unique)) unique = `${layer.origin}:${unique}`;
    taken.add(unique);
    return unique;
  };
}

export function activate(layers: PolicyLayer[], caseInsensitive: boolean): ActiveRule[] {
  const nameOf = uniqueNames();
  return layers.flatMap((layer) =>
    layer.rules.map((rule) => {
      const restricts = rule.decision === "deny" || rule.decision === "ask";
      const namesTool = rule.tool ? nameMatcher(rule.tool) : () => true;
      return {
        ...rule,
        name: nameOf(rule.id, layer),
        layer,
        restricts,
        matchesTool: (tool) => namesFor(tool).some(namesTool),
        paths: rule.path && pathMatcher(rule.path, caseInsensitive),
        hosts: rule.host && hostMatcher(rule.host, restricts ? "may" : "surely"),
      };
    }),
  );
}

/** The principal as rules and their conditions see it. */
export function withDefaults(principal: Principal) {
  return { ...principal, tenant: principal.tenant ?? DEFAULT_TENANT, roles: principal.roles ?? [] };
}

export function principalMiss(rule: Rule, principal: Principal): Matcher | undefined {
  const { user, roles, tenant } = withDefaults(principal);
  if (rule.user && !rule.user.some((name) => name === user)) return "user";
  if (rule.role && !rule.role.some((name) => [roles].flat().includes(name))) return "role";
  return rule.tenant && !rule.tenant.includes(tenant) ? "tenant" : undefined;
}

export function callerMiss(
  rule: ActiveRule,
  { tool, principal }: Pick<Call, "tool" | "principal">,
): Matcher | undefined {
  return rule.matchesTool(tool) ? principalMiss(rule, principal) : "tool";
}

export function redactionsOf(rules: ActiveRule[], call: Pick<Call, "tool" | "principal">): string[] {
  return [...new Set(rules.flatMap((rule) => (rule.redact && !callerMiss(rule, call) ? rule.redact : [])))];
}

/** The rules that judge a command's file changes. */
export function isAboutWrites({ path, risk, host }: Rule): boolean {
  if (host) return false;
  return risk ? risk.includes("write") || (path !== undefined && risk.includes("execute")) : path !== undefined;
}

/**
 * The subjects that a rule speaks of, or the matcher that fails. `when` is left to the caller. `behind` are the parts
 * of a command that has run, which a rule may name although only its changes are judged.
 */
export function match(rule: ActiveRule, call: Call, subjects: Subject[], behind: Subject[]): Subject[] | Matcher {
  // Whoever may not use a tool at all may not change files in its name either.
  const forbidsUndo = call.undo && rule.decision === "deny" && !rule.risk;
  if (call.phase === "changes" && !isAboutWrites(rule) && !forbidsUndo) return "risk";
  const miss = callerMiss(rule, call);
  if (miss) return miss;

  const callRisks = risksOf(rule, call, subjects);
  const namesCallRisk = rule.risk?.some((risk) => callRisks.includes(risk)) ?? false;
  const hasRisk = (subject: Subject) =>
    !rule.risk ||
    rule.risk.includes(subject.risk) ||
    (namesCallRisk && subject.risk !== "read") ||
    (rule.restricts && subject.kind === "command" && subject.part.usesNetwork && rule.risk.includes("network"));
  const kinds = SUBJECT_MATCHERS.filter((kind) => rule[kind]);
  if (kinds.length === 0) {
    const isOperand = (subject: Subject) => subject.risk === "read" && subject.parent !== undefined;
    const found = subjects.filter((subject) => hasRisk(subject) && (rule.risk || !isOperand(subject)));
    return found.length > 0 ? found : "risk";
  }

  const named = [...subjects, ...behind].filter((subject) => names(rule, subject));
  const absent = kinds.find((kind) => !named.some((subject) => subject.kind === kind));
  if (absent) return absent;
  const found = named.filter((subject) => !behind.includes(subject) && hasRisk(subject));
  if (found.length === 0 || (rule.path && !found.some(({ kind }) => kind === "path"))) return "risk";
  // A path or a host says nothing of what else a tool does, unless the rule names the tool or its risk too.
  const speaksForCall = rule.tool !== undefined || namesCallRisk;
  return speaksForCall ? [...found, ...subjects.filter(({ kind }) => kind === "call")] : found;
}

/** The risks of the call as a whole that its subjects do not carry themselves. */
function risksOf(rule: ActiveRule, { phase, risk, undo }: Call, subjects: Subject[]): Risk[] {
  if (phase === "changes" && !undo) return ["execute"];
  const risks = risk === "read" || risk === "write" ? [] : [risk];
  // Only the plan shows that a folder is not empty.
  const mayRise =
    phase === "early" && subjects.some((subject) => subject.kind === "path" && subject.access === "delete");
  return mayRise && !rule.restricts ? [...risks, "critical"] : risks;
}

function names(rule: ActiveRule, subject: Subject): boolean {
  switch (subject.kind) {
    case "path": {
      if (!rule.paths || (subject.outside && !rule.restricts)) return false;
      if (subject.located) return tailsOf(subject.path).some(rule.paths.covers);
      if (subject.anywhere || rule.paths.covers(subject.path)) return true;
      return rule.restricts && subject.deep === true && rule.paths.startsUnder(subject.path);
    }
    case "command": {
      const matches = rule.asWritten ? matchesAsWritten : rule.restricts ? mayMatch : surelyMatches;
      return rule.command?.some((pattern) => matches(pattern, subject.part)) ?? false;
    }
    case "host":
      return rule.hosts?.(subject.destination) ?? false;
    case "call":
      return false;
  }
}
