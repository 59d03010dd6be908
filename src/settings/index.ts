import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Environment } from "../core/environment.ts";
import { LegatoError } from "../core/errors.ts";
import { Field, optionName } from "../core/field.ts";
import type { PolicyLayer } from "../policy/layer.ts";
import { isInside, pathFrom, realPath } from "../system/paths.ts";
import { withinCaps, withinProviderToolCaps } from "./caps.ts";
import { DEFAULT_KEYS, type Defaults, mergeDefaults } from "./defaults.ts";
import { parseSettings, readSettingsBytes } from "./document.ts";
import { POLICY_KEYS, readLayer, type SettingsLayer } from "./layer.ts";
import type { PolicyOptions } from "./options.ts";
import { homeOf, organisationFile, SETTINGS_FILE, userFile } from "./places.ts";
import { type Privilege, withoutPrivileges } from "./privileges.ts";
import { type Project, readProject } from "./trust.ts";

export { checkCaps } from "./caps.ts";
export type { Defaults } from "./defaults.ts";
export type { SettingsLayer } from "./layer.ts";
export type { BudgetOptions, PolicyOptions, RuleOptions, TotalOptions } from "./options.ts";

const OPTION_KEYS = [
  "mode",
  "sandbox",
  "approvals",
  "readable",
  "search",
  "providerTools",
  "from",
  "authorize",
  ...POLICY_KEYS,
] as const;
const DEFAULTS_ORDER = ["options", "file", "project", "user", "organisation"];

interface Surroundings {
  env: Environment;
  workspace?: string;
}

export interface LoadedSettings {
  layers: SettingsLayer[];
  defaults: Defaults;
  warnings: string[];
  /** With what its settings may do only when trusted. */
  project?: Project & { privileges: Privilege[] };
}

/** The library's layers: the files that it names, then its own options. It looks for no other file. */
export function policyLayers(options: PolicyOptions, surroundings: Surroundings = { env: {} }): SettingsLayer[] {
  const { from, authorize, ...fields } = new Field(options, (path) => optionName(["policy", ...path])).keys(
    OPTION_KEYS,
  );
  if (authorize && typeof authorize.value !== "function") authorize.fail("authorize must be a function.");
  if (Array.isArray(fields.files?.value)) fields.files.fail("files takes { hide, show }. Name policy files in from.");
  const folders = { base: ".", home: homeOf(surroundings.env) };
  return [
    ...fileLayers(
      (from?.texts() ?? []).map((file) => ({ origin: "file", file, required: true })),
      surroundings,
    ),
    readLayer(fields, { origin: "options", source: "policy" }, folders),
  ];
}

/** What the layers set besides policy. The most particular one wins: options, named files, project, user, organisation. */
export function defaultsOf(layers: SettingsLayer[]): Defaults {
  return withinProviderToolCaps(layers, mergedDefaults(layers)).defaults;
}

function mergedDefaults(layers: SettingsLayer[]): Defaults {
  const ordered = layers.toSorted((a, b) => DEFAULTS_ORDER.indexOf(a.origin) - DEFAULTS_ORDER.indexOf(b.origin));
  return mergeDefaults(ordered.map((layer) => layer.defaults));
}

/** The command line's layers, highest first. */
export function loadSettings(given: Surroundings & { policyFiles?: string[] }): LoadedSettings {
  const { env, workspace, policyFiles = [] } = given;
  const layers = fileLayers(
    [
      { origin: "organisation", file: organisationFile(env), required: Boolean(env.LEGATO_ORG_POLICY) },
      { origin: "user", file: userFile(env), required: false },
      ...policyFiles.map((file) => ({ origin: "file" as const, file, required: true })),
    ],
    given,
  );
  const warnings: string[] = [];
  const project =
    workspace === undefined ? undefined : { ...readProject(workspace, env), privileges: [] as Privilege[] };

  const file = project && join(project.root, SETTINGS_FILE);
  if (file && project.settings && !layers.some(({ source }) => realPath(source) === realPath(file))) {
    const whole = fileLayer("project", file, project.settings, given);
    const { layer, privileges } = withoutPrivileges(whole, defaultsOf(layers));
    project.privileges = privileges;
    layers.push(project.trust === "trusted" ? whole : layer);
    if (project.trust !== "trusted" && privileges.length > 0) {
      const state = project.trust === "changed" ? "has changed since you trusted it" : "is not trusted";
      const ignored = [...new Set(privileges.map(({ key }) => key))].join(", ");
      warnings.push(
        `This project ${state}, so these parts of ${file} are ignored: ${ignored}. Read it, then run \`legato trust\`.`,
      );
    }
  }
  for (const usual of [organisationFile(env), userFile(env), file]) if (usual) refuseMisnamed(usual, layers);

  const capped = withinCaps(layers, mergedDefaults(layers));
  return { layers, defaults: capped.defaults, warnings: [...warnings, ...capped.warnings], project };
}

/** Its rules would guard nothing. */
function refuseMisnamed(file: string, read: SettingsLayer[]): void {
  const misnamed = file.replace(/\.yaml$/, ".yml");
  if (!existsSync(file) && existsSync(misnamed) && !read.some(({ source }) => realPath(source) === realPath(misnamed)))
    throw new LegatoError("usage", `${misnamed} is not read under that name. Rename it to ${basename(file)}.`);
}

/** A file that is named twice counts once, at its highest. */
function fileLayers(
  wanted: { origin: PolicyLayer["origin"]; file: string; required: boolean }[],
  surroundings: Surroundings,
): SettingsLayer[] {
  const seen = new Set<string>();
  return wanted.flatMap(({ origin, file, required }) => {
    const bytes = readSettingsBytes(file);
    if (!bytes && required) throw new LegatoError("usage", `The policy file ${file} does not exist. Check the path.`);
    if (!bytes || seen.has(realPath(file))) return [];
    seen.add(realPath(file));
    return fileLayer(origin, file, bytes, surroundings);
  });
}

function fileLayer(
  origin: PolicyLayer["origin"],
  file: string,
  bytes: Uint8Array,
  { env, workspace }: Surroundings,
): SettingsLayer {
  const fields = parseSettings(bytes, file).keys([...POLICY_KEYS, ...DEFAULT_KEYS]);
  const [root, real] = [workspace === undefined ? undefined : realPath(workspace), realPath(file)];
  const workspacePath = root !== undefined && isInside(real, root) ? pathFrom(root, real) : undefined;
  return readLayer(fields, { origin, source: file, workspacePath }, { base: dirname(file), home: homeOf(env) });
}
