import type { Field } from "../core/field.ts";
import { globProblem, pathGlobProblem } from "../policy/globs.ts";
import { hostPatternProblem } from "../policy/hosts.ts";
import type { PolicyLayer } from "../policy/layer.ts";
import { type Budgets, readBudgets } from "./budgets.ts";
import { type Defaults, type Folders, readDefaults } from "./defaults.ts";
import { checkExamples } from "./examples.ts";
import { readRules, readTotals } from "./rules.ts";
import type { ProviderToolSetting } from "./tools.ts";

export const POLICY_KEYS = ["rules", "totals", "network", "files", "budgets", "otherTools", "examples"] as const;

export interface SettingsLayer extends PolicyLayer {
  defaults: Defaults;
  budgets: Budgets;
  /** Tools of other runtimes that share these settings, whose names are therefore not misspellings. */
  otherTools: string[];
  /** The only provider tools that other layers may enable. */
  providerToolCap?: ProviderToolSetting[];
  /** How many examples passed. */
  examples: number;
}

type Fields = Partial<Record<(typeof POLICY_KEYS)[number] | keyof Defaults, Field>>;

export function readLayer(
  fields: Fields,
  identity: Pick<PolicyLayer, "origin" | "source" | "workspacePath">,
  folders: Folders,
): SettingsLayer {
  const section = (field?: Field) => (field?.value === null ? undefined : field);
  const defaults = readDefaults(fields, folders);
  const totals = readTotals(section(fields.totals));
  const written = readRules(fields.rules, totals);
  const files = section(fields.files)?.keys(["hide", "show"]);
  const layer: PolicyLayer = {
    ...identity,
    rules: written.map(({ rule }) => rule),
    totals,
    hosts: section(fields.network)?.keys(["allow"]).allow?.texts(hostPatternProblem),
    hide: files?.hide?.texts(pathGlobProblem) ?? [],
    show: files?.show?.texts(pathGlobProblem) ?? [],
  };
  const examples = [
    ...written.flatMap(({ rule, examples }) => examples.map((field) => ({ field, rule }))),
    ...(fields.examples?.items() ?? []).map((field) => ({ field })),
  ];
  checkExamples(examples, layer, defaults.mode ?? "ask");
  const budgets = readBudgets(section(fields.budgets));
  const read = {
    ...layer,
    budgets,
    otherTools: fields.otherTools?.texts(globProblem) ?? [],
    examples: examples.length,
  };
  if (identity.origin !== "organisation") return { ...read, defaults };

  const { mode, sandbox, providerTools: providerToolCap, ...rest } = defaults;
  return { ...read, caps: { mode, sandbox }, providerToolCap, defaults: rest };
}
