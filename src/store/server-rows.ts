import { LegatoError } from "../core/errors.ts";
import type { SessionKey } from "../core/store.ts";
import type { Sql } from "./driver.ts";
import { OF_SESSION } from "./sessions.ts";

/** Held by whoever gives one of the tenant's sessions a job, deletes it or erases it. */
export const jobsLock = (tenant: string) => `jobs ${tenant}`;

/** A run that waits for a worker or an approver holds no lease, and is still owed to whoever asked for it. */
export async function checkNoJob(sql: Sql, { tenant, session }: SessionKey): Promise<void> {
  const jobs = await sql.all(`SELECT run FROM legato_jobs WHERE ${OF_SESSION} AND state <> 'failed'`, tenant, session);
  if (jobs.length > 0)
    throw new LegatoError("session-busy", `Session ${session} has a run on the server. Wait for it, or cancel it.`);
}

export async function removeJob(sql: Sql, { tenant, session }: SessionKey): Promise<void> {
  for (const table of ["legato_jobs", "legato_inbox", "legato_undelivered"])
    await sql.run(`DELETE FROM ${table} WHERE ${OF_SESSION}`, tenant, session);
}

/** Idempotency keys and unsent webhooks. They expire by themselves, and name their session only in their JSON. */
export async function removeMentions(sql: Sql, { tenant, session }: SessionKey): Promise<void> {
  const mention = `"session":${JSON.stringify(session)}`;
  await sql.run("DELETE FROM legato_requests WHERE tenant = ? AND replace(answer, ?, '') <> answer", tenant, mention);
  await sql.run("DELETE FROM legato_outbox WHERE tenant = ? AND replace(body, ?, '') <> body", tenant, mention);
}
