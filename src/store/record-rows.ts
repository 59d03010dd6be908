import type { SessionKey } from "../core/store.ts";
import { insertRows, type Sql } from "./driver.ts";
import type { Sealed } from "./envelope.ts";

export async function insertRecords(sql: Sql, { tenant, session }: SessionKey, sealed: Sealed[]): Promise<void> {
  await insertRows(
    sql,
    "legato_records (tenant, session, seq, type, content, hash, envelope)",
    sealed.map(({ envelope: { seq, type, content }, hash, text }) => [tenant, session, seq, type, content, hash, text]),
  );
  await insertRows(
    sql,
    "legato_blob_uses (tenant, session, seq, hash)",
    sealed.flatMap(({ envelope: { seq, blobs } }) => blobs.map((hash) => [tenant, session, seq, hash])),
  );
}
