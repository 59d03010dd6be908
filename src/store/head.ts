import { noSuchSession } from "../core/access.ts";
import { LegatoError } from "../core/errors.ts";
import { type SessionKey, TOMBSTONE } from "../core/store.ts";
import { type Driver, damagedStore, orUnreadable, type Sql } from "./driver.ts";
import { unseal } from "./envelope.ts";
import { IS_TOMBSTONE, OF_SESSION } from "./sessions.ts";

/** A session's last record. */
export interface Head {
  seq: number;
  hash: string | null;
  isErased: boolean;
}

export async function fetchHead(driver: Driver, key: SessionKey): Promise<Head> {
  const head = await findHead(driver, key);
  if (!head) throw noSuchSession(key.session);
  if (!Number.isInteger(head.seq) || head.seq < 0 || (head.seq === 0) !== (head.hash === null)) {
    throw damagedStore(driver.place, `is damaged in session ${key.session}: its head is garbled`);
  }
  return head;
}

export async function findHead(sql: Pick<Sql, "all">, { tenant, session }: SessionKey): Promise<Head | undefined> {
  const select = (tombstone: string) =>
    sql.all<{ seq: number; head: string | null; tombstone: unknown }>(
      `SELECT seq, head, ${tombstone} AS tombstone FROM legato_sessions WHERE ${OF_SESSION}`,
      tenant,
      session,
    );
  const rows = await orUnreadable(select(`(SELECT envelope FROM legato_records AS r WHERE ${IS_TOMBSTONE})`));
  // A file that has lost its last record may still have the others.
  const [row] = rows === "unreadable" ? await select("NULL") : rows;
  // The envelope decides, since the chain does not cover the type column.
  return row && { seq: row.seq, hash: row.head, isErased: unseal(row.tombstone, row.head)?.type === TOMBSTONE };
}

export async function refuseErased(sql: Pick<Sql, "all">, key: SessionKey): Promise<void> {
  if ((await findHead(sql, key))?.isErased) throw erasedSession(key);
}

export function erasedSession({ session }: SessionKey): LegatoError {
  const remedy = `Start a new one; \`legato audit export --session ${session}\` gives its facts.`;
  return new LegatoError(
    "session-erased",
    `Session ${session} was erased, so it cannot be continued, undone or replayed. ${remedy}`,
  );
}
