import type { Database } from "../../store/database.ts";

/** Whose the workspaces are that the server has made. One that was made before it kept track may have several users. */
export class WorkspaceTable {
  constructor(private readonly database: Database) {}

  /** Does nothing if the name is someone's already. */
  async claim(tenant: string, name: string, user: string): Promise<void> {
    const insert = "INSERT INTO legato_workspaces (tenant, name, users) VALUES (?, ?, ?) ON CONFLICT DO NOTHING";
    await this.database.run(insert, tenant, name, JSON.stringify([user]));
  }

  /** By name: all of the tenant's, or only one. */
  async users(tenant: string, name?: string): Promise<Map<string, string[]>> {
    const rows = await this.database.all<{ name: string; users: string }>(
      `SELECT name, users FROM legato_workspaces WHERE tenant = ? ${name === undefined ? "" : "AND name = ?"}`,
      ...(name === undefined ? [tenant] : [tenant, name]),
    );
    return new Map(rows.map((row) => [row.name, JSON.parse(row.users)]));
  }
}
