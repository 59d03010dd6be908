import { resolve } from "node:path";
import { LegatoError } from "../core/errors.ts";
import { isObject } from "../core/json.ts";
import { oauthCauses } from "../core/wording/oauth.ts";
import { packWords } from "../core/wording/packs.ts";
import { serverPolicyOf } from "../runtime/server-policy.ts";
import type { LoadedSettings, RuleOptions } from "../settings/index.ts";
import { isInside, pathFrom, realPath } from "../system/paths.ts";
import { shellWord } from "../system/shell-word.ts";
import type { ToolSource } from "../tools/define-tool.ts";
import type { LockEntry } from "../tools/lock/entry.ts";
import { lazySource } from "../tools/lock/lazy-source.ts";
import { type Installed, ProjectLock } from "../tools/lock/project.ts";
import { baselineOf, type EntryOptions, openEntry } from "../tools/lock/source.ts";
import { mcpSource } from "../tools/mcp/index.ts";
import { prefixOf } from "../tools/mcp/names.ts";
import { printable } from "../tools/mcp/printable.ts";
import { confinementOf } from "../tools/mcp/sandbox.ts";
import type { HttpServer } from "../tools/mcp/servers.ts";
import { type Baseline, firstUseOf, holdingChanges } from "../tools/packs/hold.ts";
import { type PackOptions, packName, packPath, packSource } from "../tools/packs/load.ts";
import type { Origin } from "../tools/packs/lock.ts";
import { filesOf } from "../tools/packs/pinned-files.ts";
import type { Host } from "./host.ts";
import { configuredServers } from "./mcp-servers.ts";

interface Configuration {
  workspace?: string;
  loaded: LoadedSettings;
  /** Files named by `--mcp-config`. */
  mcpConfigs: string[];
  /** Leaves out the user's and the project's `.mcp.json`, which a gateway's client reads too, and finds the gateway in. */
  onlyNamed?: boolean;
  /** By default, packs are given the host's environment. */
  pack?: PackOptions;
}

/** Something that gives tools, with what they are measured against. Nothing runs until its source is listed. */
export interface Supplier extends Origin {
  source: ToolSource;
  baseline: Baseline;
  acceptCommand: string;
  entry?: LockEntry;
  /** Whether and how a stdio server is confined, as a phrase. */
  confinement?: string;
  /** The settings of a remote server of `.mcp.json`. */
  remote?: HttpServer;
}

/** Where a run's tools come from. `packs`, named by `--tools`, are trusted as they are and not locked. */
export function toolSourcesOf(host: Host, given: Configuration & { packs: string[] }) {
  const { root, suppliers, secrets, warnings, mistakes } = suppliersOf(host, given);
  const named = new Set(given.packs.map((pack) => packName(pack, root)));
  const locked = suppliers.filter(({ kind, name }) => kind !== "pack" || !named.has(name));
  const namedPacks = [...named].map((name) => packSource(name, root, { env: host.env, ...given.pack }));
  const sources = [
    ...namedPacks,
    ...locked.map((supplier) => holdingChanges(supplier.source, supplier.baseline, supplier, supplier.acceptCommand)),
  ];
  const packs = [
    ...[...named].map((name) => ({ name, entry: undefined })),
    ...locked.filter(({ kind }) => kind === "pack"),
  ];
  const code = packs.flatMap(({ name, entry }) => [packPath(name, root), ...filesOf(entry, root)]);
  const rules = rulesGuarding(code, realPath(root));
  return { sources, namedPacks, packNames: [...named], locked, secrets, warnings, mistakes, rules };
}

/** Whoever changes a pack's code may have it run, with no sandbox and every key. */
function rulesGuarding(code: string[], root: string): RuleOptions[] {
  const within = [...new Set(code)].filter((path) => isInside(path, root) && path !== root);
  // A rule takes up to 1,000 paths. A change to any further file still holds its pack.
  const path = within.slice(0, 1000).map((file) => `./${pathFrom(root, file).replace(/[^\w/.@-]/g, "?")}`);
  return path.length > 0 ? [{ id: "tool-pack", risk: "write", path, decision: "ask", reason: packWords.isLoaded }] : [];
}

export function suppliersOf(host: Host, configuration: Configuration, startTimeoutMs?: number) {
  const { workspace, loaded, mcpConfigs, onlyNamed, pack = {} } = configuration;
  const root = loaded.project?.root ?? resolve(host.cwd(), workspace ?? ".");
  const lock = new ProjectLock(root, host.env);
  const mcp = configuredServers(host, loaded.project, mcpConfigs, onlyNamed);
  const { installed, unpinned, untrusted, mistakes, unreadable } = installedIn(lock);
  const command = (...words: string[]) =>
    ["legato", ...[...words, ...(root === host.cwd() ? [] : ["-C", root])].map(shellWord)].join(" ");

  const { env } = host;
  const [mcpTools, required] = [loaded.defaults.mcpTools, pack.required === true];
  const mayBeUnconfined = !required && !loaded.layers.some(({ caps }) => caps?.sandbox === "auto");
  const policy = () => serverPolicyOf(loaded.layers, root, env);
  const optionsFor = (name: string): EntryOptions => ({
    ...{ root, env, mcpTools, required, startTimeoutMs, pack, policy },
    registrySetting: loaded.defaults.registry,
    acceptCommand: command("tools", "add", name),
  });
  const serverFor = ({ kind, name }: LockEntry) =>
    kind === "pack" ? undefined : [...mcp.servers.keys()].find((server) => prefixOf(server) === prefixOf(name));

  const suppliers: Supplier[] = [];
  for (const { entry, acceptance } of installed) {
    const { kind, name } = entry;
    if (serverFor(entry)) {
      mistakes.push(`${name} in ${lock.file} is left out, since an MCP server has that name too. Rename the server.`);
      continue;
    }
    const unconfined = mayBeUnconfined && acceptance?.unconfined;
    const source = openEntry(entry, { ...optionsFor(name), secrets: lock.secretsOf(entry), unconfined });
    suppliers.push({
      kind,
      name,
      entry,
      source,
      baseline: baselineOf(entry),
      confinement: confinementOfEntry(entry, unconfined === true),
      acceptCommand: command("tools", "add", name),
    });
  }
  for (const { name, tools } of unpinned) {
    const source = lazySource(required, async () => openEntry(await lock.pinAtFirstUse(name, tools), optionsFor(name)));
    suppliers.push({
      kind: "pack",
      name,
      source,
      baseline: baselineOf({ tools }),
      acceptCommand: command("tools", "add", name),
    });
  }
  // One source for each server, so that every tool's origin is known without reading it from its name.
  for (const [name, { server, namedFile }] of mcp.servers) {
    const isAmbiguous = suppliers.some((other) => other.name === name) || name.startsWith("-");
    const flags = namedFile ? ["--mcp-config", namedFile] : [];
    suppliers.push({
      ...{ kind: "mcp", name, baseline: firstUseOf(lock.records, { kind: "mcp", name }) },
      source: mcpSource({ servers: { [name]: server }, tools: mcpTools, env, cwd: root, startTimeoutMs }, required, {
        policy,
        signInRemedy: required ? undefined : oauthCauses.runLogin(command("tools", "login", name, ...flags)),
      }),
      remote: "url" in server ? server : undefined,
      confinement: "url" in server ? undefined : confinementOf(server),
      acceptCommand: command("tools", "add", isAmbiguous ? `mcp:${name}` : name, ...flags),
    });
  }

  const names = printable(untrusted.map(({ entry }) => entry.name).join(", "), 300);
  const notice = `Held until you trust them, as new or changed in ${lock.file}: ${names}. \`${command("trust", "--dry-run")}\` shows them.`;
  return {
    ...{ root, lock, suppliers, installed, untrusted, unreadable, command, mayBeUnconfined, policy },
    secrets: { ...mcp.secrets, ...lock.secrets.toMask() },
    warnings: [...mistakes, ...(untrusted.length > 0 ? [notice] : []), ...mcp.warnings],
    mistakes: [...mistakes, ...mcp.mistakes],
  };
}

/** A lock that cannot be read costs a run only its own tools. */
function installedIn(lock: ProjectLock) {
  const { pinned, unpinned, damaged } = lock.personal();
  const mistakes = damaged.map(
    (file) =>
      `${file} is damaged, so its tool pack is left out. Add the pack again with \`legato tools add\`, or delete the file.`,
  );
  let shared: Installed[] = [];
  let unreadable: LegatoError | undefined;
  try {
    shared = lock.shared();
  } catch (error) {
    if (!(error instanceof LegatoError)) throw error;
    unreadable = error;
    mistakes.push(`${printable(error.message, 1000)} Until then its tools are left out.`);
  }
  const accepted = shared.filter(({ isAccepted }) => isAccepted);
  const isOwn = (name: string) => !accepted.some(({ entry }) => entry.name === name);
  return {
    installed: [...accepted, ...pinned.filter(({ entry }) => isOwn(entry.name))],
    unpinned: unpinned.filter(({ name }) => isOwn(name)),
    untrusted: shared.filter(({ isAccepted }) => !isAccepted),
    mistakes,
    unreadable,
  };
}

function confinementOfEntry({ kind, pin, grant }: LockEntry, mayGoWithout: boolean): string | undefined {
  if (kind !== "registry" || (isObject(pin) && pin.type === "remote")) return undefined;
  const granted = confinementOf({ sandbox: grant });
  return mayGoWithout ? `${confinementOf({})}, as you agreed. Once there is a sandbox, it is ${granted}` : granted;
}
