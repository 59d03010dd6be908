import { digest } from "../../core/digest.ts";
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
  /** Names this very stop. One that is made again has another. */
  id: string;
  tool?: string;
  by: string;
  reason?: string;
  at: number;
  /** It was made with `legato tenants stop`, and the tenant's own admins cannot lift it. */
  byOperator?: boolean;
}

export type NewStop = Omit<Stop, "id">;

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
    return (await this.stopRows(tenant)).map(({ stop }) => stop);
  }

  /** Each person's stop stands beside the others' on that tool, so that nobody can end one by replacing it. */
  async stop(tenant: string, stop: NewStop): Promise<void> {
    await this.database.run(
      `INSERT INTO legato_stops (tenant, tool, stop) VALUES (?, ?, ?)
       ON CONFLICT (tenant, tool) DO UPDATE SET stop = excluded.stop`,
      ...[tenant, JSON.stringify([stop.tool ?? "", stop.by, stop.byOperator === true]), JSON.stringify(stop)],
    );
  }

  /** Lifts the stops that are picked, unless they have changed since. False if it lifted none. */
  async lift(tenant: string, isPicked: (stop: Stop) => boolean): Promise<boolean> {
    let lifted = 0;
    for (const { text, stop } of await this.stopRows(tenant))
      if (isPicked(stop))
        lifted += await this.database.run("DELETE FROM legato_stops WHERE tenant = ? AND stop = ?", tenant, text);
    return lifted > 0;
  }

  private async stopRows(tenant: string): Promise<{ text: string; stop: Stop }[]> {
    const select = "SELECT stop FROM legato_stops WHERE tenant = ? ORDER BY tool";
    const rows = await this.database.all<{ stop: string }>(select, tenant);
    return rows.map(({ stop: text }) => ({ text, stop: { id: digest(text).slice(0, 12), ...JSON.parse(text) } }));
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
