import { userOf } from "../core/access.ts";
import type { SessionKey } from "../core/store.ts";
import type { Principal } from "../core/tool.ts";
import { parsedColumn, type Sql } from "./driver.ts";
import { OF_SESSION, storedOwner } from "./sessions.ts";

const PAGE = 500;

type Row = SessionKey & { envelope: string | null };

/**
 * Gives each session of format 1 the user of its first run as its owner. The JSON is parsed here, because in SQL one
 * damaged record would fail the whole migration. Such a session gets no owner, and the audit reports its damage.
 */
export async function assignOwners(sql: Sql): Promise<void> {
  const select = `SELECT tenant, session,
      (SELECT envelope FROM legato_records AS r WHERE r.tenant = s.tenant AND r.session = s.session
        AND r.type = 'run.started' ORDER BY r.seq LIMIT 1) AS envelope
    FROM legato_sessions AS s WHERE (tenant, session) > (?, ?) ORDER BY tenant, session LIMIT ${PAGE}`;
  for (let after: SessionKey | undefined = { tenant: "", session: "" }; after; ) {
    const rows: Row[] = await sql.all<Row>(select, after.tenant, after.session);
    for (const row of rows)
      await setOwner(sql, row, parsedColumn<{ facts?: { principal?: Principal } }>(row.envelope)?.facts?.principal);
    after = rows.at(-1);
  }
}

export async function setOwner(sql: Sql, { tenant, session }: SessionKey, principal?: Principal): Promise<void> {
  const owner = storedOwner(userOf(principal ?? {}));
  await sql.run(`UPDATE legato_sessions SET owner = ? WHERE ${OF_SESSION}`, owner, tenant, session);
}
