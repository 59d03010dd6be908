import type { Database } from "../../store/database.ts";

/** A delivery's id is remembered this long, so that parking on the same question again sends nothing. */
const KEPT_MS = 30 * 86_400_000;
const AT_ONCE = 20;

export interface Delivery {
  id: string;
  tenant: string;
  body: string;
  /** Those made before this one. */
  attempts: number;
}

/** Webhooks that have yet to be delivered. */
export class Outbox {
  constructor(private readonly database: Database) {}

  async add({ id, tenant, body }: Omit<Delivery, "attempts">): Promise<void> {
    await this.database.run(
      `INSERT INTO legato_outbox (id, tenant, body, attempts, next_at, expires_at) VALUES (?, ?, ?, 0, ?, ?)
       ON CONFLICT DO NOTHING`,
      ...[id, tenant, body, Date.now(), Date.now() + KEPT_MS],
    );
  }

  /** Takes those that are due, and sets each one's next attempt as if this one will fail. `undefined` means no more. */
  async claim(waitAfter: (attempts: number) => number | undefined): Promise<Delivery[]> {
    const select = "SELECT id, tenant, body, attempts FROM legato_outbox WHERE next_at <= ? ORDER BY next_at LIMIT ?";
    const claimed: Delivery[] = [];
    for (const delivery of await this.database.all<Delivery>(select, Date.now(), AT_ONCE)) {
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
