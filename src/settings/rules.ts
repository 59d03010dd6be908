import { messageOf } from "../core/errors.ts";
import type { Field } from "../core/field.ts";
import { roleProblem, SELF } from "../core/roles.ts";
import { suggestion } from "../core/suggestion.ts";
import { targetPathProblem } from "../core/targets.ts";
import { RISKS } from "../core/tool.ts";
import { patternProblem } from "../policy/commands/index.ts";
import { type Condition, compileCondition, VARIABLES } from "../policy/conditions.ts";
import { globProblem, pathGlobProblem } from "../policy/globs.ts";
import { hostPatternProblem } from "../policy/hosts.ts";
import { DECISIONS, type Rule, type Total } from "../policy/layer.ts";

const MOST_APPROVERS = 10;
const OF_THE_CALL = ["risk", "path", "command", "host", "when"] as const;
const OF_AN_ASK = ["approvers", "approverRole", "selfApproval", "expires", "grants"] as const;
const RULE_KEYS = [
  "id",
  "decision",
  "reason",
  "tool",
  "user",
  "role",
  "tenant",
  ...OF_THE_CALL,
  ...OF_AN_ASK,
  "streams",
  "redact",
  "targets",
  "waiveTargets",
  "examples",
] as const;

export interface WrittenRule {
  rule: Rule;
  examples: Field[];
}

export function readRules(list: Field | undefined, totals: Total[]): WrittenRule[] {
  const places = new Map<string, string>();
  return (list?.items() ?? []).map((field) => {
    const written = readRule(
      field,
      totals.map(({ name }) => name),
    );
    const { id, place } = written.rule;
    if (places.has(id)) field.fail(`the id ${id} is already used at ${places.get(id)}. Give each rule its own.`);
    places.set(id, place);
    return written;
  });
}

function readRule(field: Field, totals: string[]): WrittenRule {
  const keys = field.keys(RULE_KEYS);
  const id = keys.id?.text(idProblem) ?? field.fail("this rule has no id. Give it a short name, as in id: no-db.");
  const rule: Rule = {
    id,
    place: field.place,
    decision: keys.decision?.choice(DECISIONS),
    reason: keys.reason?.text(),
    tool: some(keys.tool)?.texts(toolProblem),
    risk: some(keys.risk)
      ?.items()
      .map((item) => item.choice(RISKS)),
    path: some(keys.path)?.texts(pathGlobProblem),
    command: some(keys.command)?.texts(commandProblem),
    host: some(keys.host)?.texts(hostPatternProblem),
    user: some(keys.user)?.texts(nameProblem),
    role: some(keys.role)?.texts(nameProblem),
    tenant: some(keys.tenant)?.texts(nameProblem),
    when: keys.when && readCondition(keys.when, totals),
    approvers: keys.approvers?.count(MOST_APPROVERS),
    approverRole: keys.approverRole?.text(approverRoleProblem),
    expiresInMs: keys.expires?.durationMs(),
    selfApproval: keys.selfApproval?.flag(),
    grants: keys.grants?.flag(),
    streams: keys.streams?.flag(),
    redact: some(keys.redact)?.texts(redactProblem),
    targets: some(keys.targets)?.texts(targetPathProblem),
    waiveTargets: some(keys.waiveTargets)?.texts(targetPathProblem),
  };

  if (!rule.tool) keys.targets?.fail("targets needs tool, to say whose arguments they are.");
  for (const key of rule.targets ? ([...OF_THE_CALL, "user", "role", "tenant"] as const) : [])
    keys[key]?.fail(`targets cannot depend on ${key}. Name them in a rule that matches only by tool.`);
  if (rule.decision === "ask" || rule.decision === "deny")
    keys.waiveTargets?.fail(`waiveTargets cannot go with decision: ${rule.decision}. Give it a rule of its own.`);
  if (!rule.decision && !rule.streams && !rule.waiveTargets) {
    if (!rule.redact && !rule.targets) field.fail(`the rule ${id} has no decision. Add decision: allow, ask or deny.`);
    for (const key of OF_THE_CALL)
      keys[key]?.fail(`redact cannot depend on ${key}. Match by tool, user, role or tenant.`);
  }
  if (rule.decision !== "ask") for (const key of OF_AN_ASK) keys[key]?.fail(`${key} needs decision: ask.`);
  if (rule.approverRole === SELF && ((rule.approvers ?? 1) > 1 || rule.selfApproval === false))
    keys.approverRole?.fail("self is the call's own user alone. Put approvers or selfApproval in a second rule.");
  if (rule.decision === "deny" && rule.streams)
    keys.streams?.fail("streams means nothing for a call that is denied. Remove it.");
  if (rule.command && rule.host) {
    keys.host?.fail("a command does not declare its hosts, so this rule could never match. Write one rule for each.");
  }
  return { rule, examples: keys.examples?.items() ?? [] };
}

export function readTotals(mapping: Field | undefined): Total[] {
  return (mapping?.entries() ?? []).map(([name, field]) => {
    if (!/^[a-z_]\w{0,63}$/i.test(name))
      field.fail("a total's name may hold only letters, digits and _, as in paid_today.");
    const keys = field.keys(["tool", "when", "amount", "window", "per"]);
    return {
      name,
      place: field.place,
      tool:
        some(keys.tool)?.texts(toolProblem) ?? field.fail(`the total ${name} needs tool, to say which calls count.`),
      when: keys.when && readCondition(keys.when),
      amount: keys.amount && readCondition(keys.amount),
      windowMs: keys.window?.durationMs() ?? field.fail(`the total ${name} needs a window, such as 24h.`),
      per: keys.per?.choice(["tenant", "user", "session"] as const) ?? "tenant",
    };
  });
}

/** Without `totals`, the expression may not read any. */
function readCondition(field: Field, totals?: string[]): Condition {
  const isLiteral = typeof field.value === "number" || typeof field.value === "boolean";
  const text = isLiteral ? String(field.value) : field.text();
  let condition: Condition;
  try {
    condition = compileCondition(text);
  } catch (error) {
    return field.fail(`${field.name} is not valid CEL: ${messageOf(error).replace(/\s+/g, " ")}.`);
  }
  const variables: string[] = VARIABLES.filter((name) => totals || name !== "totals");
  for (const name of condition.variables) {
    if (!variables.includes(name)) field.fail(`${field.name} has no variable ${name}. ${suggestion(name, variables)}`);
  }
  for (const name of condition.totals) {
    if (totals?.includes(name)) continue;
    field.fail(
      `this file declares no total ${name}. ${totals?.length ? suggestion(name, totals) : "Add it under totals."}`,
    );
  }
  return condition;
}

/** An empty matcher could be read as "any" or as "none". */
function some(field: Field | undefined): Field | undefined {
  if (field?.items().length === 0) field.fail(`${field.name} is empty. Give a value, or remove the key.`);
  return field;
}

function idProblem(id: string): string | undefined {
  return /^[\p{L}\p{N}][\p{L}\p{N}_.-]{0,63}$/u.test(id)
    ? undefined
    : "is not an id. Use up to 64 letters, digits, - and _";
}

function toolProblem(glob: string): string | undefined {
  return /\s|,(?![^{]*\})/.test(glob) ? "is not one tool's name. Write several as a list: [a, b]" : globProblem(glob);
}

function commandProblem(pattern: string): string | undefined {
  const problem = patternProblem(pattern);
  return problem && `is not a command pattern: ${problem.replace(/\.$/, "")}`;
}

function nameProblem(name: string): string | undefined {
  return name.includes("*")
    ? "has a wildcard, but these names match exactly. Leave the key out to match anyone"
    : undefined;
}

function approverRoleProblem(role: string): string | undefined {
  if (role === SELF) return undefined;
  return role === "member"
    ? "would let every user read and approve everyone's calls. For the call's own user, write self"
    : roleProblem(role);
}

function redactProblem(path: string): string | undefined {
  const isPlain = path.split(".").every((key) => key === "*" || /^[^*[\]]+$/.test(key));
  if (!isPlain) return "is not a path to an argument. Join keys with dots, and write * for any key or index";
  return path.startsWith("args.")
    ? "starts with args, but these paths start at the arguments. Leave args. out"
    : undefined;
}
