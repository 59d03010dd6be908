import type { ScanFilter, ScannedRecord } from "../core/store.ts";
import { type Driver, damagedStore } from "./driver.ts";

export async function scan(
  driver: Driver,
  { tenant, sessions, types, mentions }: ScanFilter,
): Promise<ScannedRecord[]> {
  const { jsonStrings, packsPages } = driver.dialect;
  const listed = `(SELECT value FROM ${jsonStrings})`;
  const quoted = mentions === undefined ? undefined : JSON.stringify(mentions);
  // LIKE stops at each match of its first character, and JSON is full of quotes.
  const search = quoted === undefined ? [] : [`%${quoted.slice(1).replace(/[!%_]/g, "!$&")}%`];
  const from = `FROM legato_records WHERE tenant = ? AND session IN ${listed} AND type IN ${listed}
    ${search.length > 0 ? "AND envelope LIKE ? ESCAPE '!'" : ""}`;
  const values = [tenant, JSON.stringify(sessions), JSON.stringify(types), ...search];

  let texts: string[];
  if (packsPages) {
    const select = `SELECT CAST(group_concat(envelope, char(10)) AS BLOB) AS bytes ${from}`;
    const [page] = await driver.all<{ bytes: Uint8Array | null }>(select, ...values);
    texts = page?.bytes ? new TextDecoder().decode(page.bytes).split("\n") : [];
  } else {
    texts = (await driver.all<{ envelope: string }>(`SELECT envelope ${from}`, ...values)).map((row) => row.envelope);
  }

  const bySession = new Map(sessions.map((session): [string, ScannedRecord[]] => [session, []]));
  for (const text of texts) {
    // LIKE finds more: the ends of longer strings, and in SQLite either case.
    if (quoted !== undefined && !text.includes(quoted)) continue;
    const record = parsed(text);
    const list = record && bySession.get(record.session);
    if (!list) throw damagedStore(driver.place, "holds a garbled record, which `legato audit verify` will name");
    list.push(record);
  }
  return [...bySession.values()].flatMap((records) => records.sort((a, b) => a.seq - b.seq));
}

function parsed(text: string): ScannedRecord | undefined {
  try {
    const { session, seq, type, time, actor, facts } = JSON.parse(text);
    return facts ? { session, seq, type, time, actor, facts } : undefined;
  } catch {
    return undefined;
  }
}
