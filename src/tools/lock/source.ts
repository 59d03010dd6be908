import { dirname, resolve } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { LegatoError } from "../../core/errors.ts";
import { Field } from "../../core/field.ts";
import { isFile, realPath } from "../../system/paths.ts";
import { shellWord } from "../../system/shell-word.ts";
import type { ToolSource } from "../define-tool.ts";
import { printable } from "../mcp/printable.ts";
import { builtInPolicy, type Confinable } from "../mcp/sandbox.ts";
import { checkMcpToolSettings, type McpToolSettings } from "../mcp/tool-settings.ts";
import { type Baseline, holdingChanges, labelOf } from "../packs/hold.ts";
import type { LockEntry } from "./entry.ts";
import { LOCK_FILE, readLock } from "./file.ts";
import type { InstallerOptions } from "./installer.ts";
import { installerOf } from "./installers.ts";
import { lazySource } from "./lazy-source.ts";
import { whyUnconfined } from "./sandbox.ts";

export interface EntryOptions extends InstallerOptions {
  /** By `<entry>.<name>`. An entry is given only those that its grant names. */
  secrets?: Record<string, string>;
  /** The user agreed to run it with their own rights, should this machine have no sandbox. */
  unconfined?: boolean;
}

export interface LockOptions {
  /** Default `legato.lock` in the current folder. */
  file?: string;
  /** By `<entry>.<name>`. Give the same to `createRuntime`, which masks them. */
  secrets?: Record<string, string>;
  /** Your own word on servers' tools, as for `mcpTools`. */
  tools?: Record<string, McpToolSettings>;
  /** Default `process.env`. */
  env?: Environment;
}

/** The tools of a lock, for `createRuntime({ tools })`. Naming a lock trusts it. Nothing starts until a run needs it. */
export function lockedTools(options: LockOptions = {}): ToolSource[] {
  const given = new Field(options, (path) => ["lockedTools", ...path].join(".")).keys([
    "file",
    "secrets",
    "tools",
    "env",
  ]);
  const file = resolve(given.file?.text() ?? LOCK_FILE);
  if (!isFile(file)) throw new LegatoError("usage", `There is no file ${file}. \`legato tools add\` writes one.`);
  const { secrets, env = process.env } = options;
  const mcpTools = given.tools && checkMcpToolSettings(given.tools);
  return readLock(file).map((entry) => entrySource(entry, { root: realPath(dirname(file)), env, secrets, mcpTools }));
}

/** An entry's tools, without those whose definitions differ from the entry's. */
export function entrySource(entry: LockEntry, options: EntryOptions): ToolSource & Confinable {
  const source = openEntry(entry, options);
  const holding = holdingChanges(source, baselineOf(entry), entry, acceptCommandOf(entry, options));
  return { ...holding, confineBy: source.confineBy };
}

export function baselineOf({ tools, instructions }: Pick<LockEntry, "tools" | "instructions">): Baseline {
  return { toolsFor: () => tools, instructionsFor: () => instructions };
}

/** Whatever tools the entry's code gives now. Its integrity is checked first. */
export function openEntry(entry: LockEntry, options: EntryOptions): ToolSource & Confinable {
  let given = options.policy;
  const policy = () => given?.() ?? builtInPolicy(options.root);
  const source = lazySource(options.required, async () => {
    const [label, command] = [labelOf(entry), acceptCommandOf(entry, options)];
    const secrets = entry.grant.secrets.map(
      (name) => [name, options.secrets?.[`${entry.name}.${name}`] ?? ""] as const,
    );
    const lacking = secrets.flatMap(([name, value]) => (value ? [] : printable(`${entry.name}.${name}`, 100)));
    if (lacking.length > 0) {
      const remedy = options.acceptCommand ? `\`${command}\` asks for what is missing` : "Add that to your secrets";
      throw new LegatoError("usage", `The ${label} is left out, since it needs ${lacking.join(", ")}. ${remedy}.`);
    }
    const installer = await installerOf(entry.kind, { ...options, policy, acceptCommand: command });
    const why = await whyUnconfined(installer, entry, options);
    if (why && !options.unconfined) {
      const remedy = options.acceptCommand ? ` \`${command}\` asks whether to run it without one.` : "";
      throw new LegatoError("usage", `The ${label} is left out, since there is no sandbox for it. ${why}${remedy}`);
    }
    const grant = why ? { ...entry.grant, unconfined: true as const } : entry.grant;
    return installer.open({ ...entry, grant }, Object.fromEntries(secrets));
  });
  return {
    ...source,
    confineBy(offered) {
      given ??= offered;
    },
  };
}

function acceptCommandOf({ name }: LockEntry, { acceptCommand }: InstallerOptions): string {
  return acceptCommand ?? `legato tools add ${shellWord(name)}`;
}
