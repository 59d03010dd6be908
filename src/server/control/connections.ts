import { randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import type { Author } from "../../core/admin-log.ts";
import { LegatoError } from "../../core/errors.ts";
import { appendToAdminLog } from "../../store/admin-log.ts";
import type { Database } from "../../store/database.ts";
import type { Transaction } from "../../store/driver.ts";
import { LOCK_MS, LOCK_POLL_MS } from "../../tools/mcp/oauth/storage.ts";

/** One user's account at one of their tenant's MCP servers. */
export interface ConnectionKey {
  tenant: string;
  user: string;
  server: string;
}

export interface StoredConnection {
  sealed: string;
  /** The id of the sign-in. Absent while the first one is unfinished. */
  connection?: string;
}

interface Row {
  sealed: string | null;
  connection: string | null;
}

const ONE = "tenant = ? AND user_name = ? AND server = ?";
const valuesOf = ({ tenant, user, server }: ConnectionKey) => [tenant, user, server];

/** Users' sign-ins to MCP servers. Whatever makes or ends one adds its record to the admin log in the same commit. */
export class ConnectionTable {
  constructor(private readonly database: Database) {}

  async sealedOf(key: ConnectionKey): Promise<string | undefined> {
    const [row] = await this.database.all<Row>(`SELECT sealed FROM legato_connections WHERE ${ONE}`, ...valuesOf(key));
    return row?.sealed ?? undefined;
  }

  /** The servers for which anything of this user's is stored. */
  async serversOf(tenant: string, user: string): Promise<string[]> {
    const select = "SELECT server FROM legato_connections WHERE tenant = ? AND user_name = ? ORDER BY server";
    return (await this.database.all<{ server: string }>(select, tenant, user)).map(({ server }) => server);
  }

  /**
   * Changes of one row take turns across nodes. `change` waits for an authorization server, so the turn is a lease on
   * the row, and no transaction stays open.
   */
  async update(
    key: ConnectionKey,
    author: Author,
    change: (sealed: string | undefined) => Promise<StoredConnection | undefined>,
  ): Promise<void> {
    const { database } = this;
    const held = [...valuesOf(key), await this.lease(key)];
    const OURS = `${ONE} AND holder = ?`;
    try {
      const after = await change(await this.sealedOf(key));
      await database.transaction(async (sql) => {
        const select = `SELECT connection FROM legato_connections WHERE ${OURS} ${sql.dialect.forUpdate}`;
        const [before] = await sql.all<Row>(select, ...held);
        // It was removed meanwhile, and must not come back.
        if (!before) throw new LegatoError("usage", "The connection was ended meanwhile. Connect again.");
        const { sealed = null, connection = null } = after ?? {};
        await sql.run(
          `UPDATE legato_connections SET sealed = ?, connection = ? WHERE ${OURS}`,
          sealed,
          connection,
          ...held,
        );
        if (connection !== before.connection) await record(sql, connection ? "made" : "ended", key, author);
      });
    } finally {
      await database.runLightly(`DELETE FROM legato_connections WHERE ${OURS} AND sealed IS NULL`, ...held);
      await database.runLightly(`UPDATE legato_connections SET holder = NULL, held_until = 0 WHERE ${OURS}`, ...held);
    }
  }

  /** It needs no key, and waits for no refresh. False if the user was not connected. */
  remove(key: ConnectionKey, author: Author): Promise<boolean> {
    return this.database.transaction(async (sql) => {
      const select = `SELECT connection FROM legato_connections WHERE ${ONE} ${sql.dialect.forUpdate}`;
      const [row] = await sql.all<Row>(select, ...valuesOf(key));
      await sql.run(`DELETE FROM legato_connections WHERE ${ONE}`, ...valuesOf(key));
      if (row?.connection) await record(sql, "ended", key, author);
      return Boolean(row?.connection);
    });
  }

  private async lease(key: ConnectionKey): Promise<string> {
    const holder = randomUUID();
    const take = `INSERT INTO legato_connections (tenant, user_name, server, holder, held_until) VALUES (?, ?, ?, ?, ?)
      ON CONFLICT (tenant, user_name, server) DO UPDATE SET holder = excluded.holder, held_until = excluded.held_until
      WHERE legato_connections.held_until < ?`;
    while ((await this.database.runLightly(take, ...valuesOf(key), holder, Date.now() + LOCK_MS, Date.now())) === 0)
      await pause(LOCK_POLL_MS);
    return holder;
  }
}

function record(sql: Transaction, what: "made" | "ended", { tenant, user, server }: ConnectionKey, author: Author) {
  return appendToAdminLog(sql, tenant, { type: `connection.${what}`, facts: { user, server }, ...author }, Date.now());
}
