import type { Environment } from "../../core/environment.ts";
import { LegatoError } from "../../core/errors.ts";
import { Secrets } from "../../core/secrets.ts";
import { stateFolder } from "../../system/state-folder.ts";
import type { PackOptions } from "../../tools/packs/load.ts";
import { Registry } from "../../tools/registry.ts";
import type { SettingsText } from "../control/tenants.ts";
import { readTenantSettings, type TenantSettings } from "./settings.ts";
import { environmentOf } from "./tenant.ts";

/**
 * Throws if a tenant's file is wrong, or one of its packs or stdio servers does not load. HTTP servers are left to the
 * first run, since the operator's shell may be on another network.
 */
export async function checkTenantFile(file: SettingsText, shell: Environment): Promise<void> {
  const unchecked = readTenantSettings(file, "unchecked");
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

/** Nothing if this shell lacks one of the server's variables. What needs them is then not started. */
function withVariables(file: SettingsText, shell: Environment): TenantSettings | undefined {
  try {
    return readTenantSettings(file, shell);
  } catch (error) {
    if (error instanceof LegatoError) return undefined;
    throw error;
  }
}
