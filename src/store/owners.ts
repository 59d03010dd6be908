import { basename, dirname } from "node:path";
import { userOf } from "../core/access.ts";
import type { SessionKey } from "../core/store.ts";
import type { Principal } from "../core/tool.ts";
import { insertRows, type Transaction } from "./driver.ts";
import { OF_SESSION, storedOwner } from "./sessions.ts";

const PAGE = 500;

interface Row extends SessionKey {
  envelope: string | null;
  job: string | null;
}

/**
 * Gives each session of format 1 the user of its first run as its owner. The JSON is parsed here, because in SQL one
 * damaged record would fail the whole migration.
 */
export async function assignOwners(sql: Transaction): Promise<void> {
  const select = `SELECT tenant, session,
      (SELECT envelope FROM legato_records AS r WHERE r.tenant = s.tenant AND r.session = s.session
        AND r.type = 'run.started' ORDER BY r.seq LIMIT 1) AS envelope,
      (SELECT details FROM legato_jobs AS j WHERE j.tenant = s.tenant AND j.session = s.session) AS job
    FROM legato_sessions AS s WHERE (tenant, session) > (?, ?) ORDER BY tenant, session LIMIT ${PAGE}`;
  for (let after: SessionKey | undefined = { tenant: "", session: "" }; after; ) {
    const rows: Row[] = await sql.all<Row>(select, after.tenant, after.session);
    for (const row of rows) {
      const owner = storedOwner(userOf(firstPrincipal(row)));
      await sql.run(`UPDATE legato_sessions SET owner = ? WHERE ${OF_SESSION}`, owner, row.tenant, row.session);
    }
    after = rows.at(-1);
  }
}

/** A workspace that a server made on first use stays open to those who own a session in it, and to nobody else. */
export async function assignWorkspaces(sql: Transaction): Promise<void> {
  const rows = await sql.all<{ tenant: string; root: string; owner: string }>(
    "SELECT DISTINCT tenant, workspace_root AS root, owner FROM legato_sessions WHERE workspace_root IS NOT NULL AND owner IS NOT NULL",
  );
  const users = new Map<string, string[]>();
  for (const { tenant, root, owner } of rows) {
    if (basename(dirname(root)) !== tenant) continue;
    const key = JSON.stringify([tenant, basename(root)]);
    if (!users.get(key)?.push(owner)) users.set(key, [owner]);
  }
  const values = [...users].map(([key, owners]) => [...JSON.parse(key), `[${owners.join()}]`]);
  await insertRows(sql, "legato_workspaces (tenant, name, users)", values);
}

/** A run that the server has accepted and not yet started is known only to its job. */
function firstPrincipal({ envelope, job }: Row): Principal {
  try {
    return (envelope === null ? JSON.parse(job ?? "{}") : JSON.parse(envelope).facts).principal ?? {};
  } catch {
    // The session then has no owner, and the audit reports its damage.
    return {};
  }
}
