import { dirname } from "node:path";
import { credentialsInEnvironment } from "../../core/credentials.ts";
import { LegatoError } from "../../core/errors.ts";
import type { Secrets } from "../../core/secrets.ts";
import { DEFAULT_TENANT } from "../../core/session/hold.ts";
import type { SettingsLayer } from "../../settings/index.ts";
import type { Control } from "../control/index.ts";
import type { SettingsText, TenantRow } from "../control/tenants.ts";
import type { Log } from "../log.ts";
import { Refusal } from "../refusal.ts";
import { checkLocalTools } from "./check.ts";
import { readTenantSettings, type TenantSettings } from "./settings.ts";
import { type Site, withoutFolder } from "./site.ts";
import { Tenant } from "./tenant.ts";

const NO_SETTINGS: SettingsText = { text: "", file: "settings" };
const UNUSABLE = "This tenant's settings cannot be used";

export interface Premises extends Site {
  /** The organisation's policy, which holds for every tenant. */
  organisation: SettingsLayer[];
  /** The default tenant's settings, for as long as it has stored none. */
  defaults: TenantSettings;
}

/** What a tenant's callers are told of settings that cannot be used, and the `cause` that the operator is. */
interface Unusable {
  refusal: Refusal;
  cause: string;
}

/** Tenants as they are now. A change of settings takes effect at the next request or run, on every node. */
export class Directory {
  /** A refusal is remembered too, so that unusable settings are not parsed for every request. */
  private readonly known = new Map<string, { version: string; tenant: Tenant | Unusable }>();
  /** The text of each tenant's settings, as it was when its secrets were last learned. */
  private readonly learned = new Map<string, string>();
  private learning?: Promise<void>;

  constructor(
    private readonly control: Pick<Control, "tenants" | "workspaces" | "catalogue" | "connections">,
    private readonly premises: Premises,
    /** Gains the secrets of the server and of every tenant. It is masked for all, since packs share the process. */
    private readonly secrets: Secrets,
    private readonly log: Log,
  ) {
    this.hide(credentialsInEnvironment(premises.env).map(([, value]) => value));
  }

  async get(name: string): Promise<Tenant> {
    const row = await this.control.tenants.find(name);
    if (!row) throw new Refusal("not-configured", `There is no tenant ${name}.`);
    const tenant = this.current(row);
    if (tenant instanceof Tenant) return tenant;
    throw tenant.refusal;
  }

  /** Every tenant by name, or why its settings cannot be used. */
  async all(): Promise<Map<string, Tenant | string>> {
    const all = new Map<string, Tenant | string>();
    for (const row of await this.control.tenants.list()) {
      const tenant = this.current(row);
      all.set(row.tenant, tenant instanceof Tenant ? tenant : tenant.cause);
    }
    return all;
  }

  /** Learns the secrets of tenants that this process has not served yet, too. Runs that start together share one look. */
  learnSecrets(): Promise<void> {
    this.learning ??= this.learnFromTable().finally(() => {
      this.learning = undefined;
    });
    return this.learning;
  }

  /** Throws if the default tenant's settings cannot be used, which whoever starts a node should hear at once. */
  async checkDefault(): Promise<void> {
    const row = await this.control.tenants.find(DEFAULT_TENANT);
    const { settings, env, secrets } = this.tenantOf(DEFAULT_TENANT, this.settingsOf(DEFAULT_TENANT, row?.settings));
    // Flags set this tenant, so now is when it is set. A stored file has been checked, and must not hold up the others.
    if (!row?.settings) await checkLocalTools(settings, { env, masking: secrets });
  }

  async close(): Promise<void> {
    await Promise.all([...this.known.values()].map(({ tenant }) => tenant instanceof Tenant && tenant.release()));
    this.known.clear();
  }

  private current({ tenant: name, settings }: TenantRow): Tenant | Unusable {
    const version = JSON.stringify(settings ?? null);
    const known = this.known.get(name);
    const tenant = known?.version === version ? known.tenant : this.buildOrLog(name, settings);
    this.known.set(name, { version, tenant });
    if (known?.tenant !== tenant && known?.tenant instanceof Tenant) void known.tenant.release();
    return tenant;
  }

  private async learnFromTable(): Promise<void> {
    for (const { tenant, settings } of await this.control.tenants.list()) {
      if (!settings || this.learned.get(tenant) === settings.text) continue;
      this.learned.set(tenant, settings.text);
      try {
        this.learn(readTenantSettings(settings, this.premises.env));
      } catch (error) {
        // That tenant is told when it asks, and none of its tools are loaded.
        if (!(error instanceof LegatoError)) throw error;
      }
    }
  }

  private learn({ env, secrets, webhook, toolsIn }: TenantSettings): void {
    this.hide(credentialsInEnvironment(env).map(([, value]) => value));
    this.hide([...Object.values(secrets), ...Object.values(toolsIn({ env }).secrets), webhook?.secret ?? ""]);
  }

  /** Under one name, since a variable's own could say who the other tenants are. */
  private hide(values: string[]): void {
    this.secrets.add(values.map((value) => ["server", value]));
  }

  private buildOrLog(name: string, stored: SettingsText | undefined): Tenant | Unusable {
    let isRead = false;
    try {
      const settings = this.settingsOf(name, stored);
      isRead = true;
      return this.tenantOf(name, settings);
    } catch (error) {
      if (!(error instanceof LegatoError)) throw error;
      this.log("error", "A tenant's settings cannot be used.", { tenant: name, cause: error.message });
      // What is wrong with a file that could be read names the server's own folders.
      const cause = this.secrets.mask(error.message);
      const shown = isRead
        ? ". The server's log says why."
        : `: ${withoutFolder(cause, stored && dirname(stored.file))}`;
      return { refusal: new Refusal("not-configured", UNUSABLE + shown), cause };
    }
  }

  private settingsOf(name: string, stored: SettingsText | undefined): TenantSettings {
    const { premises } = this;
    if (!stored && name === DEFAULT_TENANT) return premises.defaults;
    const own = readTenantSettings(stored ?? NO_SETTINGS, premises.env);
    return { ...own, layers: [...premises.organisation, ...own.layers] };
  }

  private tenantOf(name: string, settings: TenantSettings): Tenant {
    this.learn(settings);
    const { workspaces, catalogue, connections } = this.control;
    return new Tenant(name, settings, this.premises, { secrets: this.secrets, workspaces, catalogue, connections });
  }
}
