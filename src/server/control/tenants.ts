import { isDeepStrictEqual } from "node:util";
import type { Author } from "../../core/admin-log.ts";
import { digest } from "../../core/digest.ts";
import { LegatoError } from "../../core/errors.ts";
import { isObject } from "../../core/json.ts";
import { parseSettings } from "../../settings/document.ts";
import { appendToAdminLog } from "../../store/admin-log.ts";
import type { Database } from "../../store/database.ts";
import { parsedColumn } from "../../store/driver.ts";
import { runOnRecord, THE_SERVER } from "./on-record.ts";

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

const INSERT_TENANT =
  "INSERT INTO legato_tenants (tenant, settings, created_at) VALUES (?, ?, ?) ON CONFLICT DO NOTHING";

export class TenantTable {
  constructor(private readonly database: Database) {}

  /** For the default tenant, which is there without anyone's adding it. */
  async ensure(tenant: string): Promise<void> {
    await this.database.run(INSERT_TENANT, tenant, null, Date.now());
  }

  /** False if there is one of that name already. */
  add(tenant: string, settings: SettingsText | undefined, author = THE_SERVER): Promise<boolean> {
    const record = { type: "tenant.added", facts: { settings: settings && digest(settings.text) }, ...author } as const;
    const stored = settings ? JSON.stringify(settings) : null;
    return runOnRecord(this.database, tenant, record, INSERT_TENANT, tenant, stored, Date.now());
  }

  configure(tenant: string, settings: SettingsText, author = THE_SERVER): Promise<void> {
    return this.database.transaction(async (sql) => {
      const select = `SELECT settings FROM legato_tenants WHERE tenant = ? ${sql.dialect.forUpdate}`;
      const [row] = await sql.all<{ settings: string | null }>(select, tenant);
      if (!row || row.settings === JSON.stringify(settings)) return;
      await sql.run("UPDATE legato_tenants SET settings = ? WHERE tenant = ?", JSON.stringify(settings), tenant);
      const facts = { settings: digest(settings.text), changed: keysChanged(parsedColumn(row.settings), settings) };
      await appendToAdminLog(sql, tenant, { type: "tenant.configured", facts, ...author }, Date.now());
    });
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

  /** The stop of the whole tenant, if there is one. */
  async wholeStop(tenant: string): Promise<Stop | undefined> {
    return (await this.stops(tenant)).find(({ tool }) => tool === undefined);
  }

  /** Each person's stop stands beside the others' on that tool, so that nobody can end one by replacing it. */
  async stop(tenant: string, stop: NewStop, via?: string): Promise<void> {
    const text = JSON.stringify(stop);
    await runOnRecord(
      this.database,
      tenant,
      { type: "stop.made", facts: { stop: idOf(text), tool: stop.tool }, by: stop.by, via },
      `INSERT INTO legato_stops (tenant, tool, stop) VALUES (?, ?, ?)
       ON CONFLICT (tenant, tool) DO UPDATE SET stop = excluded.stop`,
      ...[tenant, JSON.stringify([stop.tool ?? "", stop.by, stop.byOperator === true]), text],
    );
  }

  /** Lifts the stops that are picked, unless they have changed since. False if it lifted none. */
  async lift(tenant: string, isPicked: (stop: Stop) => boolean, author: Author): Promise<boolean> {
    const remove = "DELETE FROM legato_stops WHERE tenant = ? AND stop = ?";
    let hasLifted = false;
    for (const { text, stop } of await this.stopRows(tenant)) {
      const record = { type: "stop.lifted", facts: { stop: stop.id, tool: stop.tool }, ...author } as const;
      if (isPicked(stop) && (await runOnRecord(this.database, tenant, record, remove, tenant, text))) hasLifted = true;
    }
    return hasLifted;
  }

  private async stopRows(tenant: string): Promise<{ text: string; stop: Stop }[]> {
    const select = "SELECT stop FROM legato_stops WHERE tenant = ? ORDER BY tool";
    const rows = await this.database.all<{ stop: string }>(select, tenant);
    return rows.map(({ stop: text }) => ({ text, stop: { id: idOf(text), ...JSON.parse(text) } }));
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

const idOf = (stop: string) => digest(stop).slice(0, 12);

/** The top-level keys whose values differ. The values themselves may be secrets. */
function keysChanged(before: SettingsText | undefined, after: SettingsText): string[] {
  const [old, now] = [valuesIn(before), valuesIn(after)];
  return Object.keys({ ...old, ...now }).filter((key) => !isDeepStrictEqual(old[key], now[key]));
}

function valuesIn(settings: SettingsText | undefined): Record<string, unknown> {
  try {
    const { value } = (settings && parseSettings(Buffer.from(settings.text), settings.file)) ?? {};
    return isObject(value) ? value : {};
  } catch (error) {
    // A file that no longer parses must not keep the operator from replacing it.
    if (error instanceof LegatoError) return {};
    throw error;
  }
}
