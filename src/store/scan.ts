import { parseJson } from "../core/json.ts";
import type { ExcerptFilter, ScanFilter, ScannedRecord, SessionKey } from "../core/store.ts";
import { type Driver, damagedStore } from "./driver.ts";

export async function scan(
  driver: Driver,
  { tenant, sessions, types, mentions, latest, afterSeq = 0, throughSeq = Number.MAX_SAFE_INTEGER }: ScanFilter,
): Promise<ScannedRecord[]> {
  const { jsonStrings, positionIn, packsPages } = driver.dialect;
  const listed = `(SELECT value FROM ${jsonStrings})`;
  const quoted = mentions === undefined ? undefined : JSON.stringify(mentions);
  // A search stops at each match of its first character, and JSON is full of quotes. So the whole is tried second.
  const search = quoted === undefined ? [] : [quoted.slice(1), quoted];
  const conditions = `seq > ? AND seq <= ? ${search.map(() => `AND ${positionIn}(envelope, ?) > 0`).join(" ")}`;
  const [lists, bounds] = [
    [JSON.stringify(sessions), JSON.stringify(types)],
    [afterSeq, throughSeq, ...search],
  ];
  // A subquery for each session, because with stale statistics PostgreSQL would look for the last of every one it has.
  const lastOfEach = `SELECT (SELECT envelope FROM legato_records WHERE tenant = ? AND session = s.value AND type = t.value
    AND ${conditions} ORDER BY seq DESC LIMIT 1) AS envelope FROM ${jsonStrings} AS s, ${jsonStrings} AS t`;
  const from = latest
    ? `FROM (${lastOfEach}) AS found`
    : `FROM legato_records WHERE tenant = ? AND session IN ${listed} AND type IN ${listed} AND ${conditions}`;
  const values = latest ? [tenant, ...bounds, ...lists] : [tenant, ...lists, ...bounds];

  let envelopes: string;
  if (packsPages) {
    const select = `SELECT CAST(group_concat(envelope, ',') AS BLOB) AS bytes ${from}`;
    const [page] = await driver.all<{ bytes: Uint8Array | null }>(select, ...values);
    envelopes = page?.bytes ? new TextDecoder().decode(page.bytes) : "";
  } else {
    const rows = await driver.all<{ envelope: string | null }>(`SELECT envelope ${from}`, ...values);
    envelopes = rows.flatMap((row) => row.envelope ?? []).join();
  }

  const bySession = new Map(sessions.map((session): [string, ScannedRecord[]] => [session, []]));
  for (const envelope of parsed(envelopes)) {
    const list = envelope?.facts && bySession.get(envelope.session);
    if (!list) throw damagedStore(driver.place, "holds a garbled record, which `legato audit verify` will name");
    const { session, seq, type, time, actor, facts } = envelope;
    list.push({ session, seq, type, time, actor, facts });
  }
  return [...bySession.values()].flatMap((records) => records.sort((a, b) => a.seq - b.seq));
}

/** The id is cut out of the envelope's text by the database, which spares sending and parsing the rest. */
export async function locate(driver: Driver, { tenant, session }: SessionKey, filter: Required<ExcerptFilter>) {
  const { jsonStrings, positionIn, packsPages } = driver.dialect;
  const key = '"call":"';
  const line = `seq || ' ' || type || ' ' || substr(envelope, ${positionIn}(envelope, '${key}') + ${key.length}, 12)`;
  const rows = await driver.all<{ lines: string | null }>(
    `SELECT ${packsPages ? `group_concat(${line}, char(10))` : line} AS lines FROM legato_records
     WHERE tenant = ? AND session = ? AND type IN (SELECT value FROM ${jsonStrings}) AND seq > ? AND seq <= ?`,
    ...[tenant, session, JSON.stringify(filter.types), filter.afterSeq, filter.throughSeq],
  );
  return rows
    .flatMap(({ lines }) => lines?.split("\n") ?? [])
    .map((text) => {
      const [, seq, type = "", call = ""] = /^(\d+) (\S+) (\w*)/.exec(text) ?? [];
      return { seq: Number(seq), type, call };
    });
}

/** One list parses much sooner than its items do one by one. If it is garbled, it gives one item that is not a record. */
function parsed(envelopes: string): (ScannedRecord | null)[] {
  return (parseJson(`[${envelopes}]`) ?? [null]) as (ScannedRecord | null)[];
}
