import { LegatoError } from "../core/errors.ts";
import type { ExcerptFilter, SessionKey, StoredRecord } from "../core/store.ts";
import { ChainCheck, damage, type Findings, type RecordRow } from "./chain.ts";
import { type Driver, damagedStore, orUnreadable } from "./driver.ts";
import { erasedSession, fetchHead, type Head, refuseErased } from "./head.ts";
import { OF_SESSION } from "./sessions.ts";

/** Records are fetched this many at a time, so that a long read does not hold up other sessions' writes. */
const PAGE_RECORDS = 1000;
/** Fewer, if their envelopes and contents come to more than this. */
const PAGE_BYTES = 4 * 1024 * 1024;
const LONGEST_PACKED_BYTES = 65_536;
/** An excerpt takes few of the records that it passes, so its pages span more. */
const EXCERPT_PAGE_SPAN = 4 * PAGE_RECORDS;

export async function read(driver: Driver, key: SessionKey, afterSeq: number): Promise<StoredRecord[]> {
  const records: StoredRecord[] = [];
  for await (const page of readPages(driver, key, afterSeq)) records.push(...page);
  return records;
}

export async function* readPages(
  driver: Driver,
  key: SessionKey,
  afterSeq: number,
  firstPageRecords?: number,
): AsyncGenerator<StoredRecord[]> {
  const head = await fetchHead(driver, key);
  if (head.isErased) throw erasedSession(key);
  for await (const page of walk(driver, key, head, afterSeq, firstPageRecords)) {
    if (page.problems.length > 0) await checkUnchanged(driver, key, head);
    yield intact(driver, key, page);
  }
}

export async function lastRecord(
  driver: Driver,
  key: SessionKey,
  types: string[],
  throughSeq: number,
): Promise<StoredRecord | undefined> {
  await refuseErased(driver, key);
  let seq = 0;
  for (const type of types) {
    const select = `SELECT max(seq) AS seq FROM legato_records WHERE ${OF_SESSION} AND type = ? AND seq <= ?`;
    const [last] = await driver.all<{ seq: number | null }>(select, key.tenant, key.session, type, throughSeq);
    seq = Math.max(seq, last?.seq ?? 0);
  }
  if (seq === 0) return undefined;
  return (await fetchRows(driver, key, seq - 1, seq)).flatMap((row) => checkedAlone(driver, key, row))[0];
}

export async function excerpt(driver: Driver, key: SessionKey, filter: ExcerptFilter): Promise<StoredRecord[]> {
  const head = await fetchHead(driver, key);
  if (head.isErased) throw erasedSession(key);
  const { types, afterSeq = 0, throughSeq = Infinity } = filter;
  const lastSeq = Math.min(throughSeq, head.seq);
  // With ORDER BY, SQLite would go through every record instead of using the index of types.
  const select = `${selectStretch(driver)} AND type IN (SELECT value FROM ${driver.dialect.jsonStrings})`;
  const records: StoredRecord[] = [];
  for (let from = afterSeq; from < lastSeq; from += EXCERPT_PAGE_SPAN) {
    const values = [key.tenant, key.session, from, Math.min(from + EXCERPT_PAGE_SPAN, lastSeq), JSON.stringify(types)];
    for (const row of await fetchPage(driver, select, values)) records.push(...checkedAlone(driver, key, row));
  }
  return records.sort((a, b) => a.seq - b.seq);
}

function checkedAlone(driver: Driver, key: SessionKey, row: RecordRow): StoredRecord[] {
  const check = new ChainCheck(driver.place, key, row.seq - 1);
  check.add(row);
  check.settle(undefined);
  return intact(driver, key, check.take());
}

function intact(driver: Driver, key: SessionKey, { links, problems: [problem] }: Findings): StoredRecord[] {
  if (problem) throw damagedStore(driver.place, `is damaged in session ${key.session}: ${problem.message}`);
  return links.map(({ record }) => record);
}

/** Checks the chain up to this head. Envelopes never change, so this needs no snapshot. */
export async function* walk(
  driver: Driver,
  key: SessionKey,
  head: Head,
  afterSeq: number,
  firstPageRecords = PAGE_RECORDS,
): AsyncGenerator<Findings> {
  const headSeq = head.seq;
  const check = new ChainCheck(driver.place, key, afterSeq, head.isErased ? headSeq : 0);
  let pageRecords = firstPageRecords;
  while (check.seq < headSeq) {
    const from = check.seq;
    const rows = await orUnreadable(fetchFitting(driver, key, from, headSeq, pageRecords));
    if (rows === "unreadable") {
      // One bad page of the file fails the whole query, so go record by record until past it.
      if (pageRecords === 1) check.markLost(from + 1, "unreadable");
      pageRecords = 1;
      continue;
    }
    for (const row of rows) if (row.seq > check.seq && row.seq <= headSeq) check.add(row);
    if (check.seq === from) check.markLost(headSeq, "missing");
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

/** Takes the tenant, the session, the number before the stretch and its last. */
function selectStretch({ dialect }: Driver): string {
  return `SELECT seq, type, r.hash AS hash, envelope, r.content AS content_hash, ${dialect.jsonBytes} AS content
     FROM legato_records AS r LEFT JOIN legato_contents AS c ON c.tenant = r.tenant AND c.hash = r.content
     WHERE r.tenant = ? AND session = ? AND seq > ? AND seq <= ?`;
}

/** Up to `limit` rows, and at least one however large it is. */
async function fetchFitting(driver: Driver, key: SessionKey, afterSeq: number, lastSeq: number, limit: number) {
  let count = Math.min(limit, lastSeq - afterSeq);
  for (; count > 1; count = Math.ceil(count / 4)) {
    const [page] = await driver.all<{ size: number | null }>(
      `SELECT sum(octet_length(envelope) + coalesce(length(bytes), 0)) AS size FROM legato_records AS r
       LEFT JOIN legato_contents AS c ON c.tenant = r.tenant AND c.hash = r.content
       WHERE r.tenant = ? AND session = ? AND seq > ? AND seq <= ?`,
      ...[key.tenant, key.session, afterSeq, afterSeq + count],
    );
    if ((page?.size ?? 0) <= PAGE_BYTES) break;
  }
  return fetchRows(driver, key, afterSeq, lastSeq, count);
}

function fetchRows(driver: Driver, key: SessionKey, afterSeq: number, lastSeq: number, limit = 1) {
  const select = `${selectStretch(driver)} ORDER BY seq LIMIT ?`;
  const values = [key.tenant, key.session, afterSeq, lastSeq, limit];
  return limit > 1 ? fetchPage(driver, select, values) : driver.all<RecordRow>(select, ...values);
}

async function fetchPage(driver: Driver, select: string, values: (string | number)[]): Promise<RecordRow[]> {
  const packed = driver.dialect.packsPages ? await fetchPacked(driver, select, values) : undefined;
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
