import type { Database } from "../../store/database.ts";

/** A tenant's settings file, as it was when an operator gave it. */
export interface SettingsText {
  text: string;
  /** Relative paths in it start from this file's folder. */
  file: string;
}

export interface TenantRow {
  tenant: string;
  settings?: SettingsText;
  createdAt: number;
}

/** A tool, a pattern of tools, or with no `tool` the whole tenant, that an admin has stopped. */
export interface Stop {
  tool?: string;
  by: string;
  reason?: string;
  at: number;
  /** It was made with `legato tenants stop`, and the tenant's own admins cannot lift it. */
  byOperator?: boolean;
}

export class TenantTable {
  constructor(private readonly database: Database) {}

  /** False if there is one of that name already. */
  async add(tenant: string, settings: SettingsText | undefined): Promise<boolean> {
    const insert = "INSERT INTO legato_tenants (tenant, settings, created_at) VALUES (?, ?, ?) ON CONFLICT DO NOTHING";
    return (await this.database.run(insert, tenant, settings ? JSON.stringify(settings) : null, Date.now())) > 0;
  }

  async configure(tenant: string, settings: SettingsText): Promise<void> {
    await this.database.run(
      "UPDATE legato_tenants SET settings = ? WHERE tenant = ?",
      JSON.stringify(settings),
      tenant,
    );
  }

  async find(tenant: string): Promise<TenantRow | undefined> {
    return (await this.select("WHERE tenant = ?", tenant))[0];
  }

  list(): Promise<TenantRow[]> {
    return this.select("ORDER BY tenant");
  }

  async stops(tenant: string): Promise<Stop[]> {
    const select = "SELECT stop FROM legato_stops WHERE tenant = ? ORDER BY tool";
    return (await this.database.all<{ stop: string }>(select, tenant)).map(({ stop }) => JSON.parse(stop));
  }

  async stop(tenant: string, stop: Stop): Promise<void> {
    // Otherwise an admin could lift the operator's stop by replacing it first.
    if (!stop.byOperator && (await this.stops(tenant)).some(({ tool, byOperator }) => byOperator && tool === stop.tool))
      return;
    await this.database.run(
      `INSERT INTO legato_stops (tenant, tool, stop) VALUES (?, ?, ?)
       ON CONFLICT (tenant, tool) DO UPDATE SET stop = excluded.stop`,
      ...[tenant, stop.tool ?? "", JSON.stringify(stop)],
    );
  }

  /** False if there was no such stop. */
  async lift(tenant: string, tool = ""): Promise<boolean> {
    return (await this.database.run("DELETE FROM legato_stops WHERE tenant = ? AND tool = ?", tenant, tool)) > 0;
  }

  private async select(clause: string, ...values: string[]): Promise<TenantRow[]> {
    const rows = await this.database.all<{ tenant: string; settings: string | null; created_at: number }>(
      `SELECT tenant, settings, created_at FROM legato_tenants ${clause}`,
      ...values,
    );
    return rows.map(({ tenant, settings, created_at }) => ({
      tenant,
      settings: settings === null ? undefined : JSON.parse(settings),
      createdAt: created_at,
    }));
  }
}
