import type { Environment } from "../../core/environment.ts";
import { LegatoError } from "../../core/errors.ts";
import { Secrets } from "../../core/secrets.ts";
import { stateFolder } from "../../system/state-folder.ts";
import { type PackOptions, packSource } from "../../tools/packs/load.ts";
import { Registry } from "../../tools/registry.ts";
import type { SettingsText } from "../control/tenants.ts";
import { confineServers } from "./confine.ts";
import { objectionToRetention } from "./retention.ts";
import { readTenantSettings, type TenantSettings } from "./settings.ts";
import { environmentOf, type Tenant } from "./tenant.ts";

/**
 * Throws if a tenant's file is wrong, or one of its packs or stdio servers does not load. HTTP servers are left to the
 * first run, since the operator's shell may be on another network.
 */
export async function checkTenantFile(file: SettingsText, shell: Environment, tenant?: string): Promise<void> {
  const unchecked = readTenantSettings(file, "unchecked");
  const objection = objectionToRetention(tenant, unchecked.retention);
  if (objection) throw new LegatoError("usage", objection);
  const whole = withVariables(file, shell);
  const settings = whole ?? unchecked;
  const env = environmentOf(settings, { env: shell, stateFolder: stateFolder(shell) });
  const masking = new Secrets(env, settings.secrets, new Secrets(shell));
  await checkLocalTools(settings, { env, masking, onlyImports: !whole });
}

export async function checkLocalTools(
  settings: TenantSettings,
  options: PackOptions & { masking: Secrets },
): Promise<void> {
  const { masking } = options;
  const { sources } = settings.toolsIn({ ...options, secrets: settings.secrets, required: true }, "local");
  confineServers(sources, settings, options.env ?? {});
  const registry = new Registry(sources);
  try {
    const signal = new AbortController().signal;
    const missing = (await Promise.all(sources.map((source) => source.list(signal)))).flatMap(
      (list) => list.missing ?? [],
    );
    if (missing.length > 0) throw new LegatoError("usage", masking.mask(missing.join(" ")));
    await registry.refresh(signal);
    const [clash] = registry.select([]).clashes;
    if (clash) throw new LegatoError("usage", `Two tools are named ${clash}. Rename one, or give it another version.`);
  } finally {
    await registry.close();
  }
}

/** Throws if one of the tenant's packs cannot be imported. It does not set them up. */
export async function checkPackImports({ settings, env, secrets }: Tenant): Promise<void> {
  const { packs = [], folder = "" } = settings;
  for (const pack of packs) {
    const source = packSource(pack, folder, { env, masking: secrets, onlyImports: true });
    const { missing = [] } = await source.list(new AbortController().signal);
    if (missing.length > 0) throw new LegatoError("usage", missing.join(" "));
  }
}

/** Nothing if this shell lacks one of the server's variables. What needs them is then not started. */
function withVariables(file: SettingsText, shell: Environment): TenantSettings | undefined {
  try {
    return readTenantSettings(file, shell);
  } catch (error) {
    if (error instanceof LegatoError) return undefined;
    throw error;
  }
}
