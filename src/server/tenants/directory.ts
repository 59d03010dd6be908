import { LegatoError } from "../../core/errors.ts";
import { DEFAULT_TENANT } from "../../core/journal/session.ts";
import type { SettingsLayer } from "../../settings/index.ts";
import type { SettingsText, TenantTable } from "../control/tenants.ts";
import type { Log } from "../log.ts";
import { Refusal } from "../refusal.ts";
import { readTenantSettings, type TenantSettings } from "./settings.ts";
import type { Site } from "./site.ts";
import { Tenant } from "./tenant.ts";

const NO_SETTINGS: SettingsText = { text: "", file: "settings" };

export interface Premises extends Site {
  /** The organisation's policy, which holds for every tenant. */
  organisation: SettingsLayer[];
  /** The default tenant's settings, for as long as it has stored none. */
  defaults: TenantSettings;
}

/** Tenants as they are now. A change of settings takes effect at the next request or run, on every node. */
export class Directory {
  private readonly known = new Map<string, { version: string; tenant?: Tenant }>();

  constructor(
    private readonly table: TenantTable,
    private readonly premises: Premises,
    private readonly log: Log,
  ) {}

  async get(name: string): Promise<Tenant> {
    const row = await this.table.find(name);
    if (!row) throw new Refusal("not-configured", `There is no tenant ${name}.`);
    const version = JSON.stringify(row.settings ?? null);
    const known = this.known.get(name);
    const tenant = known?.version === version ? known.tenant : this.buildOrLog(name, row.settings);
    this.known.set(name, { version, tenant });
    if (known?.tenant !== tenant) void known?.tenant?.release();
    if (tenant) return tenant;
    throw new Refusal("not-configured", "This tenant's settings cannot be used. The server's log says why.");
  }

  /** Throws if the default tenant's settings cannot be used, which whoever starts a node should hear at once. */
  async checkDefault(): Promise<void> {
    const row = await this.table.find(DEFAULT_TENANT);
    await this.build(DEFAULT_TENANT, row?.settings).release();
  }

  async close(): Promise<void> {
    await Promise.all([...this.known.values()].map(({ tenant }) => tenant?.release()));
    this.known.clear();
  }

  /** Nothing, if the settings cannot be used. That is remembered too, so they are not parsed for every request. */
  private buildOrLog(name: string, stored: SettingsText | undefined): Tenant | undefined {
    try {
      return this.build(name, stored);
    } catch (error) {
      if (!(error instanceof LegatoError)) throw error;
      this.log("error", "A tenant's settings cannot be used.", { tenant: name, cause: error.message });
      return undefined;
    }
  }

  private build(name: string, stored: SettingsText | undefined): Tenant {
    const { premises } = this;
    if (!stored && name === DEFAULT_TENANT) return new Tenant(name, premises.defaults, premises);
    const own = readTenantSettings(stored ?? NO_SETTINGS, premises.env);
    return new Tenant(name, { ...own, layers: [...premises.organisation, ...own.layers] }, premises);
  }
}
