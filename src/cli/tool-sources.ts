import { resolve } from "node:path";
import { packWords } from "../core/wording/packs.ts";
import type { LoadedSettings, RuleOptions } from "../settings/index.ts";
import { isInside, pathFrom, realPath } from "../system/paths.ts";
import { shellWord } from "../system/shell-word.ts";
import { stateFolder } from "../system/state-folder.ts";
import type { ToolSource } from "../tools/define-tool.ts";
import { mcpSource } from "../tools/mcp/index.ts";
import { holdingChanges } from "../tools/packs/hold.ts";
import { type PackOptions, packName, packPath, packSource } from "../tools/packs/load.ts";
import { type Origin, ToolLock } from "../tools/packs/lock.ts";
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

/** A pack or a server that the lock watches. Nothing runs until its source is listed. */
export interface Supplier extends Origin {
  source: ToolSource;
  acceptCommand: string;
}

/** Where a run's tools come from. `packs`, named by `--tools`, are trusted as they are and not locked. */
export function toolSourcesOf(host: Host, given: Configuration & { packs: string[] }) {
  const { root, lock, suppliers, secrets, warnings, mistakes } = suppliersOf(host, given);
  const named = new Set(given.packs.map((pack) => packName(pack, root)));
  const locked = suppliers.filter(({ kind, name }) => kind !== "pack" || !named.has(name));
  const namedPacks = [...named].map((name) => packSource(name, root, { env: host.env, ...given.pack }));
  const sources = [
    ...namedPacks,
    ...locked.map((supplier) => holdingChanges(supplier.source, lock, supplier, supplier.acceptCommand)),
  ];
  const packs = [...named, ...locked.flatMap(({ kind, name }) => (kind === "pack" ? name : []))];
  return { sources, namedPacks, secrets, warnings, mistakes, rules: rulesGuarding(packs, realPath(root)) };
}

/** Whoever changes a pack has their code run at the next start, with no sandbox and every key. */
function rulesGuarding(packs: string[], root: string): RuleOptions[] {
  const within = packs.map((name) => packPath(name, root)).filter((path) => isInside(path, root) && path !== root);
  const path = within.map((file) => `./${pathFrom(root, file).replace(/[^\w/.@-]/g, "?")}`);
  return path.length > 0 ? [{ id: "tool-pack", risk: "write", path, decision: "ask", reason: packWords.isLoaded }] : [];
}

export function suppliersOf(
  host: Host,
  { workspace, loaded, mcpConfigs, onlyNamed, pack = {} }: Configuration,
  startTimeoutMs?: number,
) {
  const root = loaded.project?.root ?? resolve(host.cwd(), workspace ?? ".");
  const lock = new ToolLock(stateFolder(host.env), root);
  const packs = lock.packs();
  const warnings = packs.damaged.map(
    (file) =>
      `${file} is damaged, so its tool pack is left out. Add the pack again with \`legato tools add\`, or delete the file.`,
  );
  const mcp = configuredServers(host, loaded.project, mcpConfigs, onlyNamed);
  const place = root === host.cwd() ? [] : ["-C", root];
  const acceptCommand = (...words: string[]) => ["legato tools add", ...[...words, ...place].map(shellWord)].join(" ");
  const suppliers: Supplier[] = [
    ...packs.names.map((name) => ({
      kind: "pack" as const,
      name,
      source: packSource(name, root, { env: host.env, ...pack }),
      acceptCommand: acceptCommand(name),
    })),
    // One source for each server, so that every tool's origin is known without reading it from its name.
    ...[...mcp.servers].map(([name, { server, namedFile }]) => ({
      kind: "mcp" as const,
      name,
      source: mcpSource(
        {
          servers: { [name]: server },
          tools: loaded.defaults.mcpTools,
          env: host.env,
          cwd: root,
          startTimeoutMs,
        },
        pack.required === true,
      ),
      acceptCommand: acceptCommand(
        packs.names.includes(name) || name.startsWith("-") ? `mcp:${name}` : name,
        ...(namedFile ? ["--mcp-config", namedFile] : []),
      ),
    })),
  ];
  return {
    root,
    lock,
    suppliers,
    secrets: mcp.secrets,
    warnings: [...warnings, ...mcp.warnings],
    mistakes: [...warnings, ...mcp.mistakes],
  };
}
