import type { Database } from "../../store/database.ts";
import type { Sql } from "../../store/driver.ts";

/** A delivery's id is remembered this long, so that finding the same event again sends nothing. */
const KEPT_MS = 30 * 86_400_000;
const AT_ONCE = 20;

export interface OutboxMessage {
  id: string;
  tenant: string;
  body: string;
}

export interface Delivery extends OutboxMessage {
  /** Those made before this one. */
  attempts: number;
}

export async function addMessages(sql: Pick<Sql, "run">, messages: OutboxMessage[]): Promise<void> {
  for (const { id, tenant, body } of messages)
    await sql.run(
      `INSERT INTO legato_outbox (id, tenant, body, attempts, next_at, expires_at) VALUES (?, ?, ?, 0, ?, ?)
       ON CONFLICT DO NOTHING`,
      ...[id, tenant, body, Date.now(), Date.now() + KEPT_MS],
    );
}

/** Webhooks that have yet to be delivered. */
export class Outbox {
  constructor(private readonly database: Database) {}

  add(message: OutboxMessage): Promise<void> {
    return addMessages(this.database, [message]);
  }

  async tenantsDue(): Promise<string[]> {
    const select = "SELECT DISTINCT tenant FROM legato_outbox WHERE next_at <= ?";
    const rows = await this.database.all<{ tenant: string }>(select, Date.now());
    return rows.map(({ tenant }) => tenant);
  }

  /** Takes those that are due, and sets each one's next attempt as if this one will fail. `undefined` means no more. */
  async claim(tenant: string, waitAfter: (attempts: number) => number | undefined): Promise<Delivery[]> {
    const select =
      "SELECT id, tenant, body, attempts FROM legato_outbox WHERE tenant = ? AND next_at <= ? ORDER BY next_at LIMIT ?";
    const claimed: Delivery[] = [];
    for (const delivery of await this.database.all<Delivery>(select, tenant, Date.now(), AT_ONCE)) {
      const waitMs = waitAfter(delivery.attempts);
      const won = await this.database.run(
        "UPDATE legato_outbox SET attempts = attempts + 1, next_at = ? WHERE id = ? AND attempts = ?",
        ...[waitMs === undefined ? null : Date.now() + waitMs, delivery.id, delivery.attempts],
      );
      if (won > 0) claimed.push(delivery);
    }
    return claimed;
  }

  async delivered({ id }: Delivery): Promise<void> {
    await this.database.run("UPDATE legato_outbox SET next_at = NULL, body = '' WHERE id = ?", id);
  }

  async forgetExpired(): Promise<void> {
    await this.database.runLightly("DELETE FROM legato_outbox WHERE expires_at <= ?", Date.now());
  }
}
