import type { AdminRecord, Author } from "../../core/admin-log.ts";
import { appendToAdminLog } from "../../store/admin-log.ts";
import type { Database } from "../../store/database.ts";
import type { Value } from "../../store/driver.ts";

/** The author of what nobody asked for, such as the first key. */
export const THE_SERVER: Author = { by: "legato" };

/** Runs a statement and, if it changed anything, adds the record to the tenant's admin log in the same commit. */
export function runOnRecord(
  database: Database,
  tenant: string,
  record: AdminRecord,
  statement: string,
  ...values: Value[]
): Promise<boolean> {
  return database.transaction(async (sql) => {
    if ((await sql.run(statement, ...values)) === 0) return false;
    await appendToAdminLog(sql, tenant, record, Date.now());
    return true;
  });
}
