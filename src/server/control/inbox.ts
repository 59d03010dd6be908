// The messages that wait for a session's run, in the order in which they came.
import { randomBytes } from "node:crypto";
import type { SessionKey } from "../../core/store.ts";
import { parsedColumn, type Sql } from "../../store/driver.ts";
import { OF_SESSION } from "../../store/sessions.ts";
import type { InboxMessage, Message, QueueEntry } from "./queue-entry.ts";

export const MOST_MESSAGES = 100;

export async function inboxOf(sql: Pick<Sql, "all">, { tenant, session }: SessionKey): Promise<InboxMessage[]> {
  const query = `SELECT id, message FROM legato_inbox WHERE ${OF_SESSION} ORDER BY place`;
  const rows = await sql.all<{ id: string; message: string }>(query, tenant, session);
  return rows.flatMap(({ id, message }) => {
    const posted = parsedColumn<Message>(message);
    return posted ? { ...posted, id } : [];
  });
}

/** Call it with the entry's row locked, since its version gives the message its place. A cancel always has room. */
export async function addMessage(sql: Sql, entry: QueueEntry, message: Message): Promise<"added" | "repeat" | "full"> {
  const waiting = await inboxOf(sql, entry);
  if (message.kind !== "cancel" && waiting.length >= MOST_MESSAGES) return "full";
  if (message.kind === "cancel" && waiting.some(({ kind }) => kind === "cancel")) return "repeat";
  const id = (message.kind === "steer" && message.messageId) || randomBytes(8).toString("hex");
  if (waiting.some((other) => other.id === id)) return "repeat";
  await sql.run(
    "INSERT INTO legato_inbox (tenant, session, place, id, message) VALUES (?, ?, ?, ?, ?)",
    ...[entry.tenant, entry.session, entry.version, id, JSON.stringify(message)],
  );
  return "added";
}

/** False if it had gone already. */
export async function removeMessage(sql: Pick<Sql, "run">, { tenant, session }: SessionKey, id: string) {
  return (await sql.run(`DELETE FROM legato_inbox WHERE ${OF_SESSION} AND id = ?`, tenant, session, id)) > 0;
}
