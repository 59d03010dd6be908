import type { RunError } from "../../core/journal/conversation-records.ts";
import type { SessionKey } from "../../core/store.ts";
import type { Database } from "../../store/database.ts";
import type { Sql } from "../../store/driver.ts";
import { OF_SESSION } from "../../store/sessions.ts";
import type { QueueEntry } from "./queue-entry.ts";

/** Earlier ones come into view as these are discarded. */
const MOST_LISTED = 20;

/** A prompt or a steer that the server accepted, and that never reached the model. */
export interface Undelivered {
  id: string;
  kind: "prompt" | "steer";
  text: string;
  by: string;
  /** When it was given up. */
  at: number;
  error: RunError;
}

export function undeliveredSteer(
  { id, text, by }: Pick<Undelivered, "id" | "text" | "by">,
  error: RunError,
): Undelivered {
  return { id, kind: "steer", text, by, at: Date.now(), error };
}

export function undeliveredPrompt({ version, spec }: QueueEntry, error: RunError): Undelivered[] {
  const { input, principal } = spec;
  if (!input) return [];
  return [
    { id: String(version), kind: "prompt", text: input.prompt, by: principal.user ?? "user", at: Date.now(), error },
  ];
}

/**
 * Call it in the transaction that takes the messages from their entry or inbox, so that they are always
 * somewhere. A chat's client sends a message again under the same id, which then replaces the first.
 */
export async function keepUndelivered(
  sql: Sql,
  { tenant, session, run }: Pick<QueueEntry, "tenant" | "session" | "run">,
  messages: Undelivered[],
) {
  for (const message of messages)
    await sql.run(
      `INSERT INTO legato_undelivered (tenant, session, place, id, author, message)
       SELECT ?, ?, coalesce(max(place), 0) + 1, ?, ?, ? FROM legato_undelivered WHERE ${OF_SESSION}
       ON CONFLICT (tenant, session, id) DO UPDATE
       SET place = excluded.place, author = excluded.author, message = excluded.message`,
      ...[tenant, session, message.id, message.by, JSON.stringify({ ...message, run }), tenant, session],
    );
}

/** Each is kept until it is discarded, or its session is deleted or erased. */
export class UndeliveredTable {
  constructor(private readonly database: Database) {}

  /** The latest, oldest first, each with the run that it was meant for. */
  async latest({ tenant, session }: SessionKey): Promise<(Undelivered & { run: number })[]> {
    const query = `SELECT message FROM legato_undelivered WHERE ${OF_SESSION} ORDER BY place DESC LIMIT ?`;
    const rows = await this.database.all<{ message: string }>(query, tenant, session, MOST_LISTED);
    return rows.reverse().map(({ message }) => JSON.parse(message));
  }

  /** With `author`, only if it is theirs. False if there was no such message. */
  async discard({ tenant, session }: SessionKey, id: string, author?: string): Promise<boolean> {
    const remove = `DELETE FROM legato_undelivered WHERE ${OF_SESSION} AND id = ? AND author = coalesce(?, author)`;
    return (await this.database.run(remove, tenant, session, id, author ?? null)) > 0;
  }
}
