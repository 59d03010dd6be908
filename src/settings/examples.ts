import { posix } from "node:path";
import { messageOf } from "../core/errors.ts";
import type { Field } from "../core/field.ts";
import type { JsonObject } from "../core/json.ts";
import { ORIGINS } from "../core/targets.ts";
import { RISKS } from "../core/tool.ts";
import { createEngine, type Engine } from "../policy/engine.ts";
import { DECISIONS, type PolicyLayer, type Rule } from "../policy/layer.ts";
import { MODES, type Mode } from "../policy/modes.ts";
import { sampleCall, sampleTargets } from "../policy/sample.ts";
import type { Call } from "../policy/subjects.ts";
import { targetsByRule } from "../policy/targets.ts";
import { verdictOf } from "../policy/verdict.ts";

const KEYS = [
  "tool",
  "args",
  "command",
  "risk",
  "path",
  "host",
  "user",
  "role",
  "tenant",
  "context",
  "totals",
  "origins",
  "mode",
  "expect",
  "rule",
] as const;
type Keys = Partial<Record<(typeof KEYS)[number], Field>>;

export interface Example {
  field: Field;
  /** The rule that it is written in. */
  rule?: Rule;
}

/** Judges each example by this layer alone, in a working sandbox and with no grants. */
export function checkExamples(examples: Example[], layer: PolicyLayer, mode: Mode): void {
  if (examples.length === 0) return;
  const engine = createEngine({ layers: [layer], readFile: () => undefined, shell: "posix" });
  for (const example of examples) check(example, engine, mode);
}

function check({ field, rule }: Example, engine: Engine, mode: Mode): void {
  const keys = field.keys(KEYS);
  const expected =
    keys.expect?.choice(DECISIONS) ?? rule?.decision ?? field.fail("this example needs expect: allow, ask or deny.");
  const given = keys.totals?.keys(engine.totals.map(({ name }) => name)) ?? {};
  const call = callOf(field, keys, rule);
  const origins = Object.fromEntries(keys.origins?.entries().map(([name, one]) => [name, one.choice(ORIGINS)]) ?? []);
  call.targets = sampleTargets(call.args, targetsByRule(engine.rules, call.tool), origins);
  const assessment = engine.assess(call, {
    mode: keys.mode?.choice(MODES) ?? mode,
    confinement: { confined: true, overlay: true },
    before: new Map(
      engine.totals.map((total) => [total, (Object.hasOwn(given, total.name) && given[total.name]?.number()) || 0]),
    ),
  });

  const verdict = verdictOf(assessment, []);
  const outcome = `the verdict is ${verdict.decision} by ${verdict.rule} (${verdict.reason.replace(/\.$/, "")})`;
  const fail = (wanted: string) =>
    field.fail(`this example expects ${wanted}, but ${outcome}. Correct the rule or the example.`);
  if (verdict.decision !== expected) fail(expected);
  const decider = keys.rule?.text();
  if (decider !== undefined && verdict.rule !== decider) fail(`${decider} to decide`);
  // Otherwise the mode's own ask, or a failure to evaluate, would pass for the rule's work.
  const matched = assessment.readings.some((reading) => reading.rule.id === rule?.id && reading.outcome === "matched");
  if (rule && !keys.expect && !matched) fail(`${rule.id} to match`);
}

function callOf(field: Field, keys: Keys, rule: Rule | undefined): Call {
  const ruleTool = rule?.tool?.find((name) => /^[\w.-]+$/.test(name));
  const tool =
    keys.tool?.text() ??
    (keys.command ? "run_command" : ruleTool) ??
    field.fail("this example needs a tool or a command.");
  const args = Object.fromEntries(keys.args?.entries().map(([name, { value }]) => [name, value]) ?? []) as JsonObject;
  if (keys.command) args.command = keys.command.text();
  const sample = {
    tool,
    args,
    risk: keys.risk?.choice(RISKS),
    paths: keys.path?.texts(),
    hosts: keys.host?.texts(),
    principal: { user: keys.user?.text(), roles: keys.role?.texts(), tenant: keys.tenant?.text() },
    context: keys.context?.value,
  };
  try {
    const call = sampleCall(sample);
    const effects = call.effects.map((effect) =>
      "path" in effect ? { ...effect, path: posix.join(effect.path, ".") } : effect,
    );
    return { ...call, effects };
  } catch (error) {
    return field.fail(`in this example, ${messageOf(error)}`);
  }
}
