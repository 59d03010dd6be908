import { noSuchSession } from "../core/access.ts";
import { ADMIN_LOG } from "../core/admin-log.ts";
import { type SessionInfo, type SessionKey, type Sharing, type Store, TOMBSTONE } from "../core/store.ts";
import { type Driver, parsedColumn, type Sql } from "./driver.ts";

/** The condition that picks one session's rows, in any table. */
export const OF_SESSION = "tenant = ? AND session = ?";

/** The condition that record `r` is the tombstone at the head of a row of `legato_sessions`. */
export const IS_TOMBSTONE = `r.tenant = legato_sessions.tenant AND r.session = legato_sessions.session
  AND r.seq = legato_sessions.seq AND r.type = '${TOMBSTONE}'`;

interface SessionRow extends SessionKey {
  workspace_id: string | null;
  workspace_root: string;
  created_at: number;
  updated_at: number;
  seq: number;
  owner: string | null;
  sharing: string | null;
}

const SELECT_INFO =
  "SELECT tenant, session, workspace_id, workspace_root, created_at, updated_at, seq, owner, sharing FROM legato_sessions";

/** As JSON, because drivers cut text at a NUL and replace a lone surrogate, either of which would make two users one. */
export const storedOwner = (user: string | undefined) => (user === undefined ? null : JSON.stringify(user));

export async function createSession(
  driver: Driver,
  key: SessionKey,
  workspace: SessionInfo["workspace"],
  time: number,
  owner?: string,
): Promise<SessionInfo> {
  return driver.transaction("durable", async (sql) => {
    await insertSession(sql, key, workspace, time, owner);
    const stored = await findSession(sql, key);
    if (!stored) throw noSuchSession(key.session);
    return stored;
  });
}

/** Does nothing if it exists. */
export async function insertSession(
  sql: Sql,
  key: SessionKey,
  workspace: SessionInfo["workspace"],
  time: number,
  owner?: string,
): Promise<void> {
  await sql.run(
    `INSERT INTO legato_sessions (tenant, session, workspace_id, workspace_root, created_at, updated_at, seq, fence, expires_at, owner)
     VALUES (?, ?, ?, ?, ?, ?, 0, 0, 0, ?) ON CONFLICT DO NOTHING`,
    key.tenant,
    key.session,
    workspace?.id ?? null,
    workspace?.root ?? null,
    Math.floor(time),
    Math.floor(time),
    storedOwner(owner),
  );
}

export async function findSession(sql: Pick<Driver, "all">, key: SessionKey): Promise<SessionInfo | undefined> {
  const [row] = await sql.all<SessionRow>(`${SELECT_INFO} WHERE ${OF_SESSION}`, key.tenant, key.session);
  return row && toInfo(row);
}

export function updateSharing(driver: Driver, key: SessionKey, change: (before: Sharing) => Sharing): Promise<Sharing> {
  return driver.transaction("durable", async (sql) => {
    const select = `SELECT sharing FROM legato_sessions WHERE ${OF_SESSION} ${sql.dialect.forUpdate}`;
    const [row] = await sql.all<Pick<SessionRow, "sharing">>(select, key.tenant, key.session);
    if (!row) throw noSuchSession(key.session);
    const sharing = change(parsedColumn<Sharing>(row.sharing) ?? { shares: [], changes: 0, unrecorded: [] });
    // `listSessions` searches this text for `{"user":…,`, so the order of a share's keys matters.
    const shares = sharing.shares.map(({ user, access }) => ({ user, access }));
    const unrecorded = sharing.unrecorded.map(({ number, ...rest }) => ({ number, ...rest }));
    const text = JSON.stringify({ ...sharing, shares, unrecorded });
    await sql.run(`UPDATE legato_sessions SET sharing = ? WHERE ${OF_SESSION}`, text, key.tenant, key.session);
    return sharing;
  });
}

export async function listSessions(
  driver: Driver,
  {
    tenant,
    workspace,
    erased,
    children,
    user,
    owner,
    since = -Number.MAX_SAFE_INTEGER,
    until = Number.MAX_SAFE_INTEGER,
    after,
    limit = Number.MAX_SAFE_INTEGER,
  }: Parameters<Store["listSessions"]>[0],
): Promise<SessionInfo[]> {
  const rows = await driver.all<SessionRow>(
    `${SELECT_INFO} WHERE tenant = ? AND session <> '${ADMIN_LOG}' ${workspace === undefined ? "" : "AND workspace_id = ?"}
     ${erased === false ? `AND NOT EXISTS (SELECT 1 FROM legato_records AS r WHERE ${IS_TOMBSTONE})` : ""}
     ${children === false ? "AND session NOT LIKE '%~%'" : ""}
     ${user === undefined ? "" : `AND (owner = ? OR ${driver.dialect.positionIn}(sharing, ?) > 0)`}
     ${owner === undefined ? "" : "AND owner = ?"} AND updated_at >= ? AND created_at < ?
     ${after ? "AND (updated_at, created_at, session) < (?, ?, ?)" : ""}
     ORDER BY updated_at DESC, created_at DESC, session DESC LIMIT ?`,
    tenant,
    ...(workspace === undefined ? [] : [workspace]),
    ...(user === undefined ? [] : [storedOwner(user), `{"user":${JSON.stringify(user)},`]),
    ...(owner === undefined ? [] : [storedOwner(owner)]),
    ...[Math.ceil(since), Math.ceil(until)],
    ...(after ? [after.updatedAt, after.createdAt, after.session] : []),
    Math.min(Math.max(Math.floor(limit) || 0, 0), Number.MAX_SAFE_INTEGER),
  );
  return rows.map(toInfo);
}

function toInfo(row: SessionRow): SessionInfo {
  return {
    tenant: row.tenant,
    session: row.session,
    workspace: row.workspace_id === null ? null : { id: row.workspace_id, root: row.workspace_root },
    createdAt: row.created_at,
    updatedAt: row.updated_at,
    seq: row.seq,
    ...(row.owner !== null && { owner: parsedColumn<string>(row.owner) }),
    ...(row.sharing !== null && { sharing: parsedColumn<Sharing>(row.sharing) }),
  };
}
