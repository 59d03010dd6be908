import { LegatoError } from "../../core/errors.ts";
import { Secrets } from "../../core/secrets.ts";
import { listOf } from "../../core/text.ts";
import type { Tool } from "../../core/tool.ts";
import { openResources } from "../../runtime/resources.ts";
import { loadSettings } from "../../settings/index.ts";
import { artifactTool } from "../../tools/artifact.ts";
import { controlTools } from "../../tools/control.ts";
import type { LockEntry } from "../../tools/lock/entry.ts";
import type { Installed } from "../../tools/lock/project.ts";
import { type Definition, hashOf } from "../../tools/packs/definition.ts";
import { type Standing, standingsOf } from "../../tools/packs/hold.ts";
import { packName } from "../../tools/packs/load.ts";
import type { Origin } from "../../tools/packs/lock.ts";
import type { Host } from "../host.ts";
import { suppliersOf } from "../tool-sources.ts";
import { cancellable } from "../tools/consent.ts";
import { asData } from "../tools/review.ts";

export interface ToolsFlags {
  dir?: string;
  mcpConfig?: string[];
  json?: boolean;
}

export interface ListedTool extends Omit<Standing, "tool" | "held"> {
  source: "built-in" | Origin["kind"];
  /** The pack, the server or the API. */
  from?: string;
  /** The last two are known from the lock alone, since the code has not run. */
  held?: Standing["held"] | "untrusted" | "unavailable";
  acceptCommand?: string;
}

/** Longer than in a run, which has other work to get on with. */
export const START_TIMEOUT_MS = 30_000;

export type Setup = ReturnType<typeof setUp>;

export function setUp(host: Host, flags: ToolsFlags) {
  const workspace = flags.dir ?? host.cwd();
  const loaded = loadSettings({ env: host.env, workspace });
  const found = suppliersOf(host, { workspace, loaded, mcpConfigs: flags.mcpConfig ?? [] }, START_TIMEOUT_MS);
  const secrets = new Secrets(host.env, found.secrets);
  const masked = (problem: string) => asData(secrets.mask(problem));
  const locked = [...found.installed.filter(({ acceptance }) => !acceptance?.personal), ...found.untrusted];
  const warnings = [...loaded.warnings, ...found.warnings];
  const installing = { root: found.root, env: host.env, registrySetting: loaded.defaults.registry };
  return { ...found, loaded, installing, masked, warnings, locked: locked.map(({ entry }) => entry) };
}

/** Throws if the lock cannot be read, since writing it would then lose entries. */
export function setUpToChange(host: Host, flags: ToolsFlags) {
  const setup = setUp(host, flags);
  if (setup.unreadable) throw setup.unreadable;
  return setup;
}

/** A module that has been deleted is no longer told from a package by its name, so both spellings are tried. */
export function namedIn<Named extends Origin & { origin?: string }>(all: Named[], given: string, root: string) {
  const names = [packName(given, root), packName(`./${given}`, root)];
  const ofOrigin = all.filter(({ origin }) => origin !== undefined && names.includes(origin));
  return (
    names.flatMap((name) => all.filter((one) => one.name === name))[0] ??
    (ofOrigin.length === 1 ? ofOrigin[0] : undefined)
  );
}

/** The accepted entry of that name or origin. */
export function installedAs(setup: Setup, given: string): Installed {
  const entries = setup.installed.map(({ entry }) => entry);
  const entry = namedIn(entries, given, setup.root);
  const found = setup.installed.find((installed) => installed.entry === entry);
  if (found) return found;
  throw namedIn(setup.locked, given, setup.root) ? notTrusted(setup, given) : notAdded(setup, given);
}

export function notTrusted({ command }: Setup, name: string): LegatoError {
  return new LegatoError("usage", `${name} is new or changed in legato.lock. Run \`${command("trust")}\` first.`);
}

export function notAdded({ root, installed, untrusted }: Setup, name: string): LegatoError {
  const names = [...installed, ...untrusted].map(({ entry }) => asData(entry.name));
  const remedy = names.length > 0 ? `It has: ${listOf(names)}.` : "`legato tools add` adds something.";
  return new LegatoError("usage", `Nothing named ${name} was added to ${root}. ${remedy}`);
}

/** Lists each source once and closes it. */
export async function everyTool(host: Host, setup: Setup): Promise<{ tools: ListedTool[]; problems: string[] }> {
  const builtIn = builtInTools(host, setup).map((tool): ListedTool => {
    const { name, version, description, schema, risk, feedback, body, recovery } = tool;
    const definition: Definition = { description, schema, risk, feedback, body, recovery };
    return { name, version, definition, hash: hashOf(definition), source: "built-in" };
  });
  const listings = await cancellable(host, (signal) =>
    Promise.all(
      setup.suppliers.map(async (supplier) => ({
        supplier,
        ...(await supplier.source.list(signal).finally(() => supplier.source.close())),
      })),
    ),
  );
  const supplied = listings.flatMap(({ supplier, tools }): ListedTool[] => {
    const { kind, name, entry, baseline, acceptCommand } = supplier;
    if (entry && tools.length === 0) return asLocked(entry, "unavailable");
    const standings = standingsOf(supplier, tools, baseline.toolsFor(tools));
    return standings.map(({ tool: _code, ...standing }) => ({ ...standing, source: kind, from: name, acceptCommand }));
  });
  const untrusted = setup.untrusted.flatMap(({ entry }) => asLocked(entry, "untrusted", setup.command("trust")));
  return {
    tools: [...builtIn, ...supplied, ...untrusted],
    problems: [...setup.warnings, ...listings.flatMap(({ problems }) => problems.map(setup.masked))],
  };
}

function asLocked({ kind, name, tools }: LockEntry, held: ListedTool["held"], acceptCommand?: string): ListedTool[] {
  return tools.map((tool) => ({ ...tool, source: kind, from: name, held, acceptCommand }));
}

export function summaryOf({ name, version, source, from, definition: { risk, feedback }, held, hash }: ListedTool) {
  return { name, version, source, from, risk, feedback, held: held !== undefined, why: held, hash };
}

/** Made only to be described: none of them is run, so the sandbox never starts. */
export function builtInTools({ env }: Host, { root, loaded: { layers, defaults } }: Setup): Tool[] {
  const policy = { mode: defaults.mode, sandbox: defaults.sandbox, providerTools: [] };
  return [...openResources({ workspace: root, env, policy }, { layers }).builtIn, artifactTool(), ...controlTools()];
}
