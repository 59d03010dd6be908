import { propertiesOf } from "../core/arguments.ts";
import { LegatoError } from "../core/errors.ts";
import { isMisspellingOf, suggestion } from "../core/suggestion.ts";
import { targetProblem } from "../core/targets.ts";
import { listOf } from "../core/text.ts";
import type { Tool } from "../core/tool.ts";
import type { Condition } from "../policy/conditions.ts";
import { nameMatcher } from "../policy/globs.ts";
import type { Rule } from "../policy/layer.ts";
import type { HookOptions } from "../settings/hooks.ts";
import type { SettingsLayer } from "../settings/index.ts";
import { intendedName } from "../tools/names.ts";

/** A rule, a total, a quota or a hook. */
interface Guard extends Pick<Rule, "targets" | "waiveTargets"> {
  place: string;
  tool?: string[];
  conditions?: (Condition | undefined)[];
  redact?: string[];
}

type Known = Pick<Tool, "name" | "schema" | "parsedSchema" | "targets">;

/** Throws for a misspelt tool or argument in the settings, where it would guard nothing and nobody would notice. */
export function checkNames(layers: SettingsLayer[], tools: Known[], ownHooks: HookOptions[] = []): void {
  const names = [...new Set(tools.map(({ name }) => name))];
  const isElsewhere = nameMatcher(layers.flatMap(({ otherTools }) => otherTools));
  const allRules = layers.flatMap(({ rules }) => rules);
  for (const { rules, totals, budgets, origin, source, defaults } of layers) {
    const hooks = origin === "options" ? [defaults.hooks ?? [], ownHooks].flat() : (defaults.hooks ?? []);
    const guards: Guard[] = [
      ...rules.map((rule) => ({ ...rule, conditions: [rule.when] })),
      ...totals.map((total) => ({ ...total, conditions: [total.when, total.amount] })),
      ...hooks.map(({ tool = [] }) => ({
        place: origin === "options" ? "hooks" : `${source}, hooks`,
        tool: [tool].flat(),
      })),
      ...budgets.quotas.map(({ place, tools }) => ({ place, tool: [tools] })),
    ];
    for (const guard of guards) {
      const problem =
        toolProblem(guard, names, isElsewhere) ??
        argumentProblem(guard, tools, origin === "options") ??
        targetsProblem(guard, tools, allRules);
      if (problem) throw new LegatoError("usage", `${guard.place}: ${problem}`);
    }
  }
}

function toolProblem({ tool: patterns = [] }: Guard, names: string[], isElsewhere: (name: string) => boolean) {
  for (const pattern of patterns) {
    const intended = !isElsewhere(pattern) && intendedName(pattern, names);
    // A list that has both spellings guards the real tool all the same.
    if (!intended || nameMatcher(patterns)(intended)) continue;
    return `there is no tool ${pattern}. Did you mean ${intended}? If it is another runtime's tool, list it under otherTools.`;
  }
  return undefined;
}

/** `isOwn`: the settings were written for this runtime alone, so not even a `has()` can be meant for another's tool. */
function argumentProblem({ tool: patterns, conditions = [], redact = [] }: Guard, all: Known[], isOwn: boolean) {
  const tools = patterns ? all.filter(({ name }) => nameMatcher(patterns)(name)) : all;
  const parsed = tools.map(({ schema, parsedSchema = schema }) => parsedSchema);
  const real = [...new Set(parsed.flatMap((schema) => Object.keys(propertiesOf(schema))))];
  // A glob or an absent tool may stand for tools with other arguments, so only then is every name known.
  const areAllKnown =
    patterns?.every((pattern) => tools.some(({ name }) => name === pattern)) && parsed.every(listsItsArguments);
  const areClosed = parsed.every(({ additionalProperties }) => additionalProperties === false);
  const owner = patterns?.join(" or ") ?? "any tool";
  const nearest = (name: string, among: string[], used: string[]) =>
    among.find((other) => !used.includes(other) && isMisspellingOf(name, other));

  for (const { argumentNames, testedArguments } of conditions.flatMap((condition) => condition ?? [])) {
    for (const name of argumentNames.filter((one) => !real.includes(one))) {
      const intended = nearest(name, real, argumentNames);
      if (intended) return `${name} is not an argument of ${owner}. Did you mean ${intended}?`;
      const mayBeAbsent = testedArguments.includes(name) && !(isOwn && areClosed);
      if (areAllKnown && !mayBeAbsent)
        return `${name} is not an argument of ${owner}. ${real.length > 0 ? suggestion(name, real) : "It takes none."}`;
    }
  }
  const written = [...real, ...tools.flatMap(({ schema }) => Object.keys(propertiesOf(schema)))];
  const redacted = redact.map((path) => path.split(".")[0] ?? "");
  for (const name of redacted.filter((one) => one !== "*" && !written.includes(one))) {
    const intended = nearest(name, written, redacted);
    if (intended) return `redact names ${name}, which is not an argument of ${owner}. Did you mean ${intended}?`;
  }
  return undefined;
}

function targetsProblem({ tool: patterns, targets = [], waiveTargets = [] }: Guard, all: Known[], rules: Rule[]) {
  if (!patterns || targets.length + waiveTargets.length === 0) return undefined;
  const tools = all.filter(({ name }) => nameMatcher(patterns)(name));
  const owner = patterns.join(" or ");
  // A glob or an absent tool may stand for tools with other arguments, so then only a near miss is an error.
  const areAllKnown = patterns.every((pattern) => tools.some(({ name }) => name === pattern));
  const argumentNames = tools.flatMap(({ schema }) => Object.keys(propertiesOf(schema)));
  const isWrong = (name: string, among: string[]) => areAllKnown || among.some((other) => isMisspellingOf(name, other));
  for (const name of targets) {
    const problems = tools.map(({ schema }) => targetProblem(name, schema));
    if (problems.every(Boolean) && isWrong(name, argumentNames))
      return `the target ${name} of ${owner} ${problems[0]?.replace(/(?<!\?)$/, ".")}`;
  }
  const declared = tools.flatMap((tool) => [
    ...(tool.targets ?? []),
    ...rules.flatMap((rule) => (rule.targets && nameMatcher(rule.tool ?? [])(tool.name) ? rule.targets : [])),
  ]);
  const stray = waiveTargets.find((name) => !declared.includes(name) && isWrong(name, declared));
  const remedy = (name: string) => (declared.length > 0 ? suggestion(name, declared) : "It has none.");
  return stray && `waiveTargets names ${stray}, which is not a target of ${owner}. ${remedy(stray)}`;
}

/** A warning for each rule whose glob takes in a tool that acts, and has none of the targets that are named for it. */
export function unguardedTargets(layers: SettingsLayer[], tools: Tool[]): string[] {
  const rules = layers.flatMap((layer) => layer.rules).filter((rule) => rule.targets);
  if (rules.length === 0) return [];
  const rulesFor = ({ name }: Tool) => rules.filter((rule) => nameMatcher(rule.tool ?? [])(name));
  const isGuarded = (tool: Tool) =>
    tool.targets || rulesFor(tool).some((rule) => rule.targets?.some((name) => !targetProblem(name, tool.schema)));
  const unguarded = tools.filter((tool) => tool.risk !== "read" && !tool.leftOut && !isGuarded(tool));
  return rules.flatMap((rule) => {
    const names = unguarded.flatMap((tool) => (rulesFor(tool).includes(rule) ? tool.name : []));
    return names.length > 0
      ? `The rule ${rule.id} guards nothing in ${listOf(names)}, where no argument is named as its targets are.`
      : [];
  });
}

function listsItsArguments(schema: Known["schema"]): boolean {
  const admitsOthers = ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref", "if"];
  return schema.properties !== undefined && !admitsOthers.some((keyword) => schema[keyword]);
}
