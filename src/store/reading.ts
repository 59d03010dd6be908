import type { Damage, Inspection, SessionKey, StoredRecord } from "../core/store.ts";
import { ChainCheck, damage, type RecordRow } from "./chain.ts";
import { fetchBlob } from "./contents.ts";
import { type Driver, damagedStore, isDamage } from "./driver.ts";
import { OF_SESSION, unknownSession } from "./sessions.ts";

/** Records are fetched this many at a time, so that a long read does not hold up other sessions' writes. */
const PAGE_RECORDS = 1000;
const LONGEST_PACKED_BYTES = 65_536;

export async function read(driver: Driver, key: SessionKey, afterSeq: number): Promise<StoredRecord[]> {
  return intact(driver, key, await walk(driver, key, afterSeq, "stop"));
}

export async function inspect(driver: Driver, key: SessionKey): Promise<Inspection> {
  const { records, problems, blobs } = await walk(driver, key, 0, "go on");
  const faults = new Map<string, Damage["fault"] | undefined>();
  for (const { seq, hash } of blobs) {
    if (!faults.has(hash)) {
      const blob = await orUnreadable(fetchBlob(driver, key.tenant, hash));
      faults.set(hash, typeof blob === "string" ? blob : undefined);
    }
    const fault = faults.get(hash);
    if (fault) problems.push(damage(seq, "blob", fault, hash));
  }
  return { records, problems: problems.sort((a, b) => a.seq - b.seq) };
}

export async function lastRecord(driver: Driver, key: SessionKey, types: string[]): Promise<StoredRecord | undefined> {
  let seq = 0;
  for (const type of types) {
    const select = `SELECT max(seq) AS seq FROM legato_records WHERE ${OF_SESSION} AND type = ?`;
    const [last] = await driver.all<{ seq: number | null }>(select, key.tenant, key.session, type);
    seq = Math.max(seq, last?.seq ?? 0);
  }
  if (seq === 0) return undefined;
  const check = new ChainCheck(driver.place, key, seq - 1);
  for (const row of await fetchRows(driver, key, seq - 1, seq)) check.add(row);
  check.settle(undefined);
  return intact(driver, key, check)[0];
}

function intact(driver: Driver, key: SessionKey, { records, problems: [problem] }: Inspection): StoredRecord[] {
  if (problem) throw damagedStore(driver.place, `is damaged in session ${key.session}: ${problem.message}`);
  return records;
}

/** Checks the chain up to the head as it is now. Records never change, so this needs no snapshot. */
async function walk(driver: Driver, key: SessionKey, afterSeq: number, onDamage: "stop" | "go on") {
  const { seq: headSeq, head } = await fetchHead(driver, key);
  const check = new ChainCheck(driver.place, key, afterSeq);
  let pageRecords = PAGE_RECORDS;
  while (check.seq < headSeq && (onDamage === "go on" || check.problems.length === 0)) {
    const from = check.seq;
    const rows = await orUnreadable(fetchRows(driver, key, from, headSeq, pageRecords));
    if (rows === "unreadable") {
      // One bad page of the file fails the whole query, so go record by record until past it.
      if (pageRecords === 1) check.lose(from + 1, "unreadable");
      pageRecords = 1;
      continue;
    }
    for (const row of rows) if (row.seq > check.seq && row.seq <= headSeq) check.add(row);
    if (check.seq === from) check.lose(headSeq, "missing");
    pageRecords = Math.min(pageRecords * 2, PAGE_RECORDS);
  }
  check.settle(check.seq === headSeq ? head : undefined);

  if (check.problems.length > 0) {
    // A session that was deleted meanwhile is gone, not damaged.
    await fetchHead(driver, key);
  } else {
    const stray = await fetchBeyondHead(driver, key);
    if (stray)
      check.problems.push({ ...damage(stray, "record", "altered"), message: `record ${stray} is past the head` });
  }
  return check;
}

async function fetchHead(driver: Driver, key: SessionKey): Promise<{ seq: number; head: string | null }> {
  const select = `SELECT seq, head FROM legato_sessions WHERE ${OF_SESSION}`;
  const [row] = await driver.all<{ seq: number; head: string | null }>(select, key.tenant, key.session);
  if (!row) throw unknownSession(key);
  if (!Number.isInteger(row.seq) || row.seq < 0 || (row.seq === 0) !== (row.head === null)) {
    throw damagedStore(driver.place, `is damaged in session ${key.session}: its head is garbled`);
  }
  return row;
}

async function fetchRows(driver: Driver, key: SessionKey, afterSeq: number, lastSeq: number, limit = 1) {
  const select = `SELECT seq, type, r.hash AS hash, envelope, ${driver.dialect.jsonBytes} AS content
     FROM legato_records AS r LEFT JOIN legato_contents AS c ON c.tenant = r.tenant AND c.hash = r.content
     WHERE r.tenant = ? AND session = ? AND seq > ? AND seq <= ? ORDER BY seq LIMIT ?`;
  const values = [key.tenant, key.session, afterSeq, lastSeq, limit];
  const packed = driver.dialect.packsPages && limit > 1 ? await fetchPacked(driver, select, values) : undefined;
  return packed ?? driver.all<RecordRow>(select, ...values);
}

/** The rows as five lines each, since JSON text has no line breaks. Nothing, if one is too long or garbled for that. */
async function fetchPacked(driver: Driver, select: string, values: (string | number)[]) {
  const fields = ["seq", "type", "hash", "envelope", "ifnull(content, '')"].join(" || char(10) || ");
  const fits = `length(CAST(envelope AS BLOB)) + ifnull(length(CAST(content AS BLOB)), 0) < ${LONGEST_PACKED_BYTES}`;
  const [page] = await driver.all<{ size: number; bytes: Uint8Array | null }>(
    `SELECT count(*) AS size, CAST(group_concat(iif(${fits}, ${fields}, NULL), char(10)) AS BLOB) AS bytes
     FROM (${select})`,
    ...values,
  );
  const lines = page?.bytes ? new TextDecoder().decode(page.bytes).split("\n") : [];
  if (lines.length !== 5 * (page?.size ?? 0)) return undefined;
  const rows: RecordRow[] = [];
  for (let at = 0; at < lines.length; at += 5) {
    const [seq, type = "", hash = "", envelope, content] = lines.slice(at, at + 5);
    rows.push({ seq: Number(seq), type, hash, envelope, content: content || null });
  }
  return rows;
}

async function fetchBeyondHead(driver: Driver, { tenant, session }: SessionKey): Promise<number | undefined> {
  const [row] = await driver.all<{ seq: number }>(
    `SELECT seq FROM legato_records WHERE ${OF_SESSION}
     AND seq > (SELECT seq FROM legato_sessions WHERE ${OF_SESSION}) ORDER BY seq LIMIT 1`,
    tenant,
    session,
    tenant,
    session,
  );
  return row?.seq;
}

async function orUnreadable<T>(query: Promise<T>): Promise<T | "unreadable"> {
  try {
    return await query;
  } catch (error) {
    if (isDamage(error)) return "unreadable";
    throw error;
  }
}
