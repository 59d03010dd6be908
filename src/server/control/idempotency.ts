import { digest } from "../../core/digest.ts";
import type { Sql } from "../../store/driver.ts";
import type { QueueEntry } from "./queue-entry.ts";

const IDEMPOTENCY_MS = 86_400_000;

/** Identifies a request that must not be acted on twice. */
export interface IdempotencyKey {
  key: string;
  /** A hash of what was asked. */
  request: string;
}

export type Accepted = Pick<QueueEntry, "session" | "run" | "afterSeq">;

export async function earlierAnswer(
  sql: Pick<Sql, "all">,
  tenant: string,
  { key, request }: IdempotencyKey,
): Promise<Accepted | "key-reused" | undefined> {
  const [row] = await sql.all<{ request: string; answer: string }>(
    "SELECT request, answer FROM legato_requests WHERE tenant = ? AND key_hash = ? AND expires_at > ?",
    ...[tenant, digest(key), Date.now()],
  );
  return row && (row.request === request ? JSON.parse(row.answer) : "key-reused");
}

export async function remember(
  sql: Sql,
  tenant: string,
  { key, request }: IdempotencyKey,
  answer: Accepted,
): Promise<void> {
  await sql.run(
    `INSERT INTO legato_requests (tenant, key_hash, request, answer, expires_at) VALUES (?, ?, ?, ?, ?)
     ON CONFLICT (tenant, key_hash) DO UPDATE
     SET request = excluded.request, answer = excluded.answer, expires_at = excluded.expires_at`,
    ...[tenant, digest(key), request, JSON.stringify(answer), Date.now() + IDEMPOTENCY_MS],
  );
}
