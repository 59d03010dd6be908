import { LegatoError } from "../core/errors.ts";
import type { ChainPage, Damage, Inspection, SessionKey } from "../core/store.ts";
import { damage, type Link } from "./chain.ts";
import { fetchBlob } from "./contents.ts";
import { type Driver, orUnreadable } from "./driver.ts";
import { fetchHead } from "./head.ts";
import { checkUnchanged, walk } from "./reading.ts";
import { OF_SESSION } from "./sessions.ts";

export async function inspect(driver: Driver, key: SessionKey): Promise<Inspection> {
  const whole: Inspection = { records: [], problems: [] };
  try {
    for await (const { records, problems } of inspectPages(driver, key)) {
      for (const { envelope: _, ...record } of records) whole.records.push(record);
      for (const problem of problems) whole.problems.push(problem);
    }
  } catch (error) {
    // It was erased meanwhile, which happens only once.
    if (error instanceof LegatoError && error.code === "session-erased") return inspect(driver, key);
    throw error;
  }
  return whole;
}

export async function* inspectPages(driver: Driver, key: SessionKey): AsyncGenerator<ChainPage> {
  const head = await fetchHead(driver, key);
  const faults = new Map<string, Damage["fault"] | undefined>();
  for await (const { links, problems } of walk(driver, key, head, 0)) {
    for (const { record, blobs } of links) {
      for (const hash of blobs) {
        if (!faults.has(hash)) {
          const blob = await orUnreadable(fetchBlob(driver, key.tenant, hash));
          faults.set(hash, typeof blob === "string" ? blob : undefined);
        }
        const fault = faults.get(hash);
        if (fault) problems.push(damage(record.seq, "blob", fault, hash));
      }
    }
    problems.push(...(await checkUses(driver, key, links)));
    if (problems.length > 0) await checkUnchanged(driver, key, head);
    const records = links.map(({ record, text }) => ({ ...record, envelope: text }));
    yield { records, problems: problems.sort((a, b) => a.seq - b.seq) };
  }
}

/** `reclaim` goes by these rows, so a lost one would cost a blob, and a stray one would keep erased bytes. */
async function checkUses(driver: Driver, { tenant, session }: SessionKey, links: Link[]): Promise<Damage[]> {
  const [first, last] = [links[0]?.record.seq, links.at(-1)?.record.seq];
  if (first === undefined || last === undefined) return [];
  const select = `SELECT seq, hash FROM legato_blob_uses WHERE ${OF_SESSION} AND seq >= ? AND seq <= ?`;
  const rows = await orUnreadable(driver.all<{ seq: number; hash: string }>(select, tenant, session, first, last));
  const listed = new Map<number, Set<string>>();
  for (const { seq, hash } of rows === "unreadable" ? [] : rows)
    listed.set(seq, (listed.get(seq) ?? new Set()).add(hash));
  return links.flatMap(({ record: { seq }, blobs }) => {
    const uses = listed.get(seq);
    if ((uses?.size ?? 0) === blobs.length && blobs.every((hash) => uses?.has(hash))) return [];
    const problem = damage(seq, "blob", rows === "unreadable" ? rows : "altered");
    return { ...problem, message: `the list of blobs of ${damage(seq, "record", problem.fault).message}` };
  });
}
