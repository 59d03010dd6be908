import type { Tool } from "../../core/tool.ts";
import { openResources } from "../../runtime/resources.ts";
import { loadSettings } from "../../settings/index.ts";
import { artifactTool } from "../../tools/artifact.ts";
import { controlTools } from "../../tools/control.ts";
import { type Definition, hashOf } from "../../tools/packs/definition.ts";
import { recordFor, type Standing, standingsOf } from "../../tools/packs/hold.ts";
import { packName } from "../../tools/packs/load.ts";
import type { Origin } from "../../tools/packs/lock.ts";
import { type Host, interruptible } from "../host.ts";
import { type Supplier, suppliersOf } from "../tool-sources.ts";

export interface ToolsFlags {
  dir?: string;
  mcpConfig?: string[];
  json?: boolean;
}

export interface Entry extends Omit<Standing, "tool"> {
  source: "built-in" | Origin["kind"];
  /** The pack or the server. */
  from?: string;
  acceptCommand?: string;
}

/** Longer than in a run, which has other work to get on with. */
const START_TIMEOUT_MS = 30_000;

type Setup = ReturnType<typeof setUp>;

export function setUp(host: Host, flags: ToolsFlags) {
  const workspace = flags.dir ?? host.cwd();
  const loaded = loadSettings({ env: host.env, workspace });
  const found = suppliersOf(host, { workspace, loaded, mcpConfigs: flags.mcpConfig ?? [] }, START_TIMEOUT_MS);
  return { ...found, loaded, warnings: [...loaded.warnings, ...found.warnings] };
}

/** `mcp:name` tells a server from a recorded package of the same name. */
export function supplierNamed({ suppliers, root }: Setup, target: string): Supplier | undefined {
  return (
    suppliers.find(({ kind, name }) => kind === "pack" && name === packName(target, root)) ??
    suppliers.find(({ kind, name }) => kind === "mcp" && [name, `mcp:${name}`].includes(target))
  );
}

/** Lists each source once and closes it. Nothing if the user interrupts. */
export function listed<Some extends Pick<Supplier, "source">>(host: Host, suppliers: Some[]) {
  return interruptible(host, async (signal) => {
    const listings = await Promise.all(
      suppliers.map(async (supplier) => ({
        supplier,
        ...(await supplier.source.list(signal).finally(() => supplier.source.close())),
      })),
    );
    return signal.aborted ? undefined : listings;
  });
}

export async function everyTool(
  host: Host,
  setup: Setup,
): Promise<{ entries: Entry[]; problems: string[] } | undefined> {
  const builtIn = builtInTools(host, setup).map((tool): Entry => {
    const { name, version, description, schema, risk, feedback, body, recovery } = tool;
    const definition: Definition = { description, schema, risk, feedback, body, recovery };
    return { name, version, definition, hash: hashOf(definition), source: "built-in" };
  });
  const listings = await listed(host, setup.suppliers);
  if (!listings) return undefined;
  const supplied = listings.flatMap(({ supplier, tools }) =>
    standingsOf(supplier, tools, recordFor(setup.lock, supplier, tools)).map((standing) => ({
      ...entryOf(supplier, standing),
      acceptCommand: supplier.acceptCommand,
    })),
  );
  return {
    entries: [...builtIn, ...supplied],
    problems: [...setup.warnings, ...listings.flatMap(({ problems }) => problems)],
  };
}

/** Made only to be described: none of them is run, so the sandbox never starts. */
export function builtInTools({ env }: Host, { root, loaded: { layers, defaults } }: Setup): Tool[] {
  const policy = { mode: defaults.mode, sandbox: defaults.sandbox, providerTools: [] };
  return [...openResources({ workspace: root, env, policy }, { layers }).builtIn, artifactTool(), ...controlTools()];
}

export function entryOf({ kind, name }: Origin, { tool: _code, ...standing }: Standing): Entry {
  return { ...standing, source: kind, from: name };
}
