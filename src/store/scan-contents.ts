import { parseObject } from "../core/json.ts";
import { type Store, TOMBSTONE } from "../core/store.ts";
import { fetchByHash } from "./by-hash.ts";
import type { Driver } from "./driver.ts";

/** The most that is held in memory at once, unless one record has more. */
const PAGE_BYTES = 2 * 1024 * 1024;

interface Row {
  session: string;
  seq: number;
  type: string;
  hash: string;
  size: number | null;
}

export async function scanContents(
  driver: Driver,
  ...[{ tenant, sessions, types, mostBytes }, visit]: Parameters<Store["scanContents"]>
): ReturnType<Store["scanContents"]> {
  const listed = `(SELECT value FROM ${driver.dialect.jsonStrings})`;
  // The tombstone is looked for, since an erasure that met a full disk may have left content behind it.
  const rows = await driver.all<Row>(
    `SELECT session, seq, type, content AS hash,
       (SELECT length(bytes) FROM legato_contents AS c WHERE c.tenant = r.tenant AND c.hash = r.content) AS size
     FROM legato_records AS r WHERE tenant = ? AND session IN ${listed} AND type IN ${listed}`,
    ...[tenant, JSON.stringify(sessions), JSON.stringify([...types, TOMBSTONE])],
  );
  const bySession = new Map(sessions.map((session): [string, Row[]] => [session, []]));
  for (const row of rows) bySession.get(row.session)?.push(row);

  let page: Row[] = [];
  let [done, bytes, pageEndsAt] = [0, 0, PAGE_BYTES];
  async function visitPage() {
    const contents = await fetchByHash(driver, "legato_contents", tenant, new Set(page.map(({ hash }) => hash)));
    for (const { session, type, hash } of page) {
      const content = parseObject(new TextDecoder().decode(contents.get(hash) ?? undefined));
      if (content) visit({ session, type, content });
    }
    [page, pageEndsAt] = [[], bytes + PAGE_BYTES];
  }
  for (const own of bySession.values()) {
    if (bytes >= mostBytes) break;
    done++;
    if (own.some(({ type }) => type === TOMBSTONE)) continue;
    for (const row of own.filter(({ size }) => size).sort((a, b) => a.seq - b.seq)) {
      page.push(row);
      bytes += row.size ?? 0;
      if (bytes >= pageEndsAt) await visitPage();
    }
  }
  await visitPage();
  return { sessions: done, bytes };
}
