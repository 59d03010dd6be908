import { canonicalJson } from "../core/json.ts";
import type { Assessment, Reading } from "./assess.ts";

/**
 * A rule with a condition tells calls apart by their values, so a yes to one call says nothing of other values. Such a
 * grant holds the values that the condition reads, as JSON text, under names such as `args.amount` or `paths`.
 */
export type GrantValues = Record<string, string>;

const ABSENT = "absent";
/** Their values are not the call's own: a total moves, the context is never stored, and a target may be redacted. */
const OUTSIDE_THE_CALL = ["context", "totals", "targets"];
const OF_THE_CALL = ["risk", "paths", "hosts", "origins"];

/** The values that a grant for this rule's ask must be tied to. Undefined if no grant can be. */
export function valuesToGrant(assessment: Assessment, rule: string): GrantValues | undefined {
  const names = namesBehind(assessment, rule);
  const isRedacted = (name: string) =>
    assessment.redacts.some((field) => {
      const [argument] = field.split(".");
      return name === "args" || name === `args.${argument}` || (argument === "*" && name.startsWith("args."));
    });
  if (names.some((name) => OUTSIDE_THE_CALL.includes(name) || isRedacted(name))) return undefined;
  return Object.fromEntries(names.map((name) => [name, textOf(assessment, name)]));
}

/** A grant that lacks a value which today's rule reads was given under another rule, and does not hold. */
export function valuesMatch(assessment: Assessment, rule: string, granted: GrantValues = {}): boolean {
  return (
    namesBehind(assessment, rule).every((name) => Object.hasOwn(granted, name)) &&
    Object.entries(granted).every(([name, text]) => textOf(assessment, name) === text)
  );
}

export function describeValues(values: GrantValues): string {
  const nameOf = (name: string) => (name === "args" ? "arguments" : name.replace(/^args\./, ""));
  return Object.entries(values)
    .map(([name, text]) => (text === ABSENT ? `no ${nameOf(name)}` : `${nameOf(name)} = ${text}`))
    .join(" and ");
}

/** The mode asks where no rule allows, so its ask rests on the conditions of the allow rules that missed. */
function namesBehind({ readings }: Assessment, rule: string): string[] {
  const isBehind = (reading: Reading) =>
    rule.startsWith("mode:")
      ? reading.rule.decision === "allow" && reading.outcome === "missed" && reading.matcher === "when"
      : reading.rule.name === rule;
  const names = readings.filter(isBehind).flatMap(({ rule: { when } }) => {
    if (!when) return [];
    const others = when.variables.filter((name) => [...OUTSIDE_THE_CALL, ...OF_THE_CALL].includes(name));
    return [...(when.readsAllArguments ? ["args"] : when.argumentNames.map((name) => `args.${name}`)), ...others];
  });
  return [...new Set(names)];
}

function textOf({ bindings, call }: Assessment, name: string): string {
  const [source, key]: [object, string] = name.startsWith("args.")
    ? [call.args, name.slice(5)]
    : [{ ...bindings, args: call.args }, name];
  const value = Object.getOwnPropertyDescriptor(source, key)?.value;
  return value === undefined ? ABSENT : canonicalJson(value);
}
