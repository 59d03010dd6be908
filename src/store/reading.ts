import { LegatoError } from "../core/errors.ts";
import type { SessionKey, StoredRecord } from "../core/store.ts";
import { ChainCheck, damage, type Findings, type RecordRow } from "./chain.ts";
import { type Driver, damagedStore, orUnreadable } from "./driver.ts";
import { erasedSession, fetchHead, type Head, refuseErased } from "./head.ts";
import { OF_SESSION } from "./sessions.ts";

/** Records are fetched this many at a time, so that a long read does not hold up other sessions' writes. */
const PAGE_RECORDS = 1000;
const LONGEST_PACKED_BYTES = 65_536;

export async function read(driver: Driver, key: SessionKey, afterSeq: number): Promise<StoredRecord[]> {
  const head = await fetchHead(driver, key);
  if (head.isErased) throw erasedSession(key);
  const records: StoredRecord[] = [];
  for await (const page of walk(driver, key, head, afterSeq)) {
    if (page.problems.length > 0) await checkUnchanged(driver, key, head);
    records.push(...intact(driver, key, page));
  }
  return records;
}

export async function lastRecord(driver: Driver, key: SessionKey, types: string[]): Promise<StoredRecord | undefined> {
  await refuseErased(driver, key);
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
  return intact(driver, key, check.take())[0];
}

function intact(driver: Driver, key: SessionKey, { links, problems: [problem] }: Findings): StoredRecord[] {
  if (problem) throw damagedStore(driver.place, `is damaged in session ${key.session}: ${problem.message}`);
  return links.map(({ record }) => record);
}

/** Checks the chain up to this head. Envelopes never change, so this needs no snapshot. */
export async function* walk(driver: Driver, key: SessionKey, head: Head, afterSeq: number): AsyncGenerator<Findings> {
  const headSeq = head.seq;
  const check = new ChainCheck(driver.place, key, afterSeq, head.isErased ? headSeq : 0);
  let pageRecords = PAGE_RECORDS;
  while (check.seq < headSeq) {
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
    if (check.seq < headSeq) yield check.take();
  }
  check.settle(check.seq === headSeq ? head.hash : undefined);

  const last = check.take();
  const stray = check.isDamaged ? undefined : await fetchStray(driver, key);
  if (stray !== undefined) {
    const message = `record ${stray} is ${stray < 1 ? "before the first" : "past the head"}`;
    last.problems.push({ ...damage(stray, "record", "altered"), message });
  }
  yield last;
}

/** Asked before damage is reported: a session that was deleted or erased meanwhile is not damaged. */
export async function checkUnchanged(driver: Driver, key: SessionKey, before: Head): Promise<void> {
  const { isErased } = await fetchHead(driver, key);
  if (isErased && !before.isErased)
    throw new LegatoError("session-erased", `Session ${key.session} was erased while it was being read. Try again.`);
}

async function fetchRows(driver: Driver, key: SessionKey, afterSeq: number, lastSeq: number, limit = 1) {
  const select = `SELECT seq, type, r.hash AS hash, envelope, r.content AS content_hash, ${driver.dialect.jsonBytes} AS content
     FROM legato_records AS r LEFT JOIN legato_contents AS c ON c.tenant = r.tenant AND c.hash = r.content
     WHERE r.tenant = ? AND session = ? AND seq > ? AND seq <= ? ORDER BY seq LIMIT ?`;
  const values = [key.tenant, key.session, afterSeq, lastSeq, limit];
  const packed = driver.dialect.packsPages && limit > 1 ? await fetchPacked(driver, select, values) : undefined;
  return packed ?? driver.all<RecordRow>(select, ...values);
}

/** The rows as six lines each, since JSON text has no line breaks. Nothing, if one is too long or garbled for that. */
async function fetchPacked(driver: Driver, select: string, values: (string | number)[]) {
  const fields = ["seq", "type", "hash", "envelope", "ifnull('#' || content_hash, '')", "ifnull(content, '')"].join(
    " || char(10) || ",
  );
  // Packing would turn a blob into the same text, though no query on that column finds it.
  const isText = "'blob' NOT IN (typeof(type), typeof(hash), typeof(envelope), typeof(content_hash))";
  const fits = `length(CAST(envelope AS BLOB)) + ifnull(length(CAST(content AS BLOB)), 0) < ${LONGEST_PACKED_BYTES}`;
  const [page] = await driver.all<{ size: number; bytes: Uint8Array | null }>(
    `SELECT count(*) AS size, CAST(group_concat(iif(${fits} AND ${isText}, ${fields}, NULL), char(10)) AS BLOB) AS bytes
     FROM (${select})`,
    ...values,
  );
  const lines = page?.bytes ? new TextDecoder().decode(page.bytes).split("\n") : [];
  if (lines.length !== 6 * (page?.size ?? 0)) return undefined;
  const rows: RecordRow[] = [];
  for (let at = 0; at < lines.length; at += 6) {
    const [seq, type = "", hash = "", envelope, marked, content] = lines.slice(at, at + 6);
    rows.push({
      seq: Number(seq),
      type,
      hash,
      envelope,
      content_hash: marked ? marked.slice(1) : null,
      content: content || null,
    });
  }
  return rows;
}

async function fetchStray(driver: Driver, { tenant, session }: SessionKey): Promise<number | undefined> {
  const select = `SELECT seq FROM legato_records WHERE ${OF_SESSION}`;
  const [row] = await driver.all<{ seq: number }>(
    `${select} AND seq < 1
     UNION ALL ${select} AND seq > (SELECT seq FROM legato_sessions WHERE ${OF_SESSION}) ORDER BY seq LIMIT 1`,
    ...[tenant, session, tenant, session, tenant, session],
  );
  return row?.seq;
}
