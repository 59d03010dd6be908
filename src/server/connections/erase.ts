import type { Author } from "../../core/admin-log.ts";
import { LegatoError } from "../../core/errors.ts";
import type { Control } from "../control/index.ts";
import type { SettingsText } from "../control/tenants.ts";
import { readTenantSettings } from "../tenants/settings.ts";
import type { Site } from "../tenants/site.ts";
import { environmentOf } from "../tenants/tenant.ts";
import { Accounts, isPersonal } from "./accounts.ts";

/** Ends all of a user's connections from outside a node. Gives the servers whose tokens are deleted but not revoked. */
export async function eraseConnections(
  { tenants, connections }: Pick<Control, "tenants" | "connections">,
  site: Pick<Site, "env" | "stateFolder">,
  { tenant, user, author }: { tenant: string; user: string; author: Author },
): Promise<string[]> {
  const { sources, env } = personalSourcesOf((await tenants.find(tenant))?.settings, site);
  const accounts = new Accounts(sources, { name: tenant, env }, connections, site);
  const unrevoked: string[] = [];
  for (const server of await connections.serversOf(tenant, user))
    if (!(await accounts.end(user, server, author))) unrevoked.push(server);
  return unrevoked;
}

/** None if flags set the tenant up, or this shell lacks a variable that its file names. */
function personalSourcesOf(stored: SettingsText | undefined, site: Pick<Site, "env" | "stateFolder">) {
  const none = { sources: [], env: {} };
  if (!stored) return none;
  try {
    const settings = readTenantSettings(stored, site.env);
    const env = environmentOf(settings, site);
    return { sources: settings.toolsIn({ env }).sources.filter(isPersonal), env };
  } catch (error) {
    if (error instanceof LegatoError) return none;
    throw error;
  }
}
