import type { Database } from "../../store/database.ts";

export const MINUTE_MS = 60_000;

/**
 * Token buckets that all nodes share. Each refills in a minute, and is stored as the time at which it will be full
 * again, so that taking from it is one statement and a full one needs no row.
 */
export class RateTable {
  constructor(private readonly database: Database) {}

  /** Takes what refills in `costMs`. Gives 0, or how long it will be until that much is there. */
  async take(bucket: string, costMs: number): Promise<number> {
    const now = Date.now();
    const latest = now + MINUTE_MS - costMs;
    const taken = await this.database.runLightly(
      `INSERT INTO legato_rates (bucket, full_at) VALUES (?, ?) ON CONFLICT (bucket) DO UPDATE
       SET full_at = CASE WHEN legato_rates.full_at > ? THEN legato_rates.full_at + ? ELSE excluded.full_at END
       WHERE legato_rates.full_at <= ?`,
      ...[bucket, now + costMs, now, costMs, latest],
    );
    if (taken > 0) return 0;
    const [row] = await this.database.all<{ full_at: number }>(
      "SELECT full_at FROM legato_rates WHERE bucket = ?",
      bucket,
    );
    return Math.max(1, (row?.full_at ?? 0) - latest);
  }

  async forgetExpired(): Promise<void> {
    await this.database.runLightly("DELETE FROM legato_rates WHERE full_at <= ?", Date.now());
  }
}
