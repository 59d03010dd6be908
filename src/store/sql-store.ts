import { LegatoError } from "../core/errors.ts";
import { Queues } from "../core/queues.ts";
import { SessionCache } from "../core/session-cache.ts";
import type { SessionKey, Store } from "../core/store.ts";
import { oneLine } from "../core/text.ts";
import { append } from "./append.ts";
import { MOST_MEMORY, readCheckpoint, writeCheckpoint } from "./checkpoints.ts";
import { readBlob, readBlobs } from "./contents.ts";
import { type Database, databaseOver } from "./database.ts";
import type { Driver } from "./driver.ts";
import { erase } from "./erasure.ts";
import type { OpenStore, StoreExtension } from "./extension.ts";
import { migrate } from "./format.ts";
import { deleteSession, reclaim, size } from "./garbage.ts";
import { inspect, inspectPages } from "./inspection.ts";
import { type LeaseOptions, Leases } from "./leases.ts";
import { readLedger } from "./ledger.ts";
import { excerpt, lastRecord, read, readPages } from "./reading.ts";
import { locate, scan } from "./scan.ts";
import { scanContents } from "./scan-contents.ts";
import { createSession, findSession, listSessions, updateSharing } from "./sessions.ts";
import { addShown, readShown } from "./shown-text.ts";
import { lockWorkspace, unlockWorkspace } from "./workspace-locks.ts";

/** Short enough for PostgreSQL to index several together. */
const LONGEST_NAME = 256;

export interface Storage {
  store: Store;
  database: Database;
}

/** The store, over either driver. It opens on first use, and tries again on the next if that fails. */
export function sqlStore(
  openDriver: () => Promise<Driver>,
  options: LeaseOptions,
  extension?: StoreExtension,
): Storage {
  let opening: Promise<OpenStore> | undefined;
  let closing: Promise<void> | undefined;
  const running = new Set<Promise<unknown>>();

  async function open(): Promise<OpenStore> {
    const driver = await openDriver();
    try {
      await migrate(driver);
    } catch (error) {
      await driver.close();
      throw error;
    }
    return { driver, leases: new Leases(driver, options), extension };
  }

  async function use<T>(names: (string | undefined)[], work: (opened: OpenStore) => Promise<T>): Promise<T> {
    if (closing) throw new LegatoError("store-unavailable", "The store has been closed. Open a new one.");
    for (const name of names) if (name !== undefined) checkName(name);
    opening ??= open().catch((error: unknown) => {
      opening = undefined;
      throw error;
    });
    const result = opening.then(work);
    running.add(result);
    try {
      return await result;
    } finally {
      running.delete(result);
    }
  }

  async function* paged<Page>(key: SessionKey, start: (driver: Driver) => AsyncGenerator<Page>): AsyncGenerator<Page> {
    const pages = await use(namesOf(key), async ({ driver }) => start(driver));
    for (;;) {
      const page = await use([], () => pages.next());
      if (page.done) return;
      yield page.value;
    }
  }

  async function close(): Promise<void> {
    await Promise.allSettled(running);
    const opened = await opening;
    await opened?.leases.releaseAll();
    await opened?.driver.close();
  }

  const memory = new SessionCache(MOST_MEMORY);
  const store: Store = {
    createSession: (key, workspace, time, owner) =>
      use([...namesOf(key), workspace?.id], ({ driver }) => createSession(driver, key, workspace, time, owner)),
    updateSharing: (key, change) => use(namesOf(key), ({ driver }) => updateSharing(driver, key, change)),
    findSession: (key) => use(namesOf(key), ({ driver }) => findSession(driver, key)),
    listSessions: (filter) => use([filter.tenant, filter.workspace], ({ driver }) => listSessions(driver, filter)),

    acquire: (key) => use(namesOf(key), ({ leases }) => leases.acquire(key)),
    release: (lease) => use([], ({ leases }) => leases.release(lease)),
    append: (lease, expectedSeq, records) =>
      use(
        records.map((record) => record.type),
        ({ driver, leases }) => append(driver, leases, lease, expectedSeq, records),
      ),

    read: (key, afterSeq = 0) => use(namesOf(key), ({ driver }) => read(driver, key, afterSeq)),
    readPages: (key, afterSeq, first) => paged(key, (driver) => readPages(driver, key, afterSeq, first)),
    addShown: (lease, round, pieces) => use([], ({ driver, leases }) => addShown(driver, leases, lease, round, pieces)),
    readShown: (key, ...which) => use(namesOf(key), ({ driver }) => readShown(driver, key, ...which)),
    checkpoints: {
      read: (key) => use(namesOf(key), ({ driver }) => readCheckpoint(driver, key)),
      write: (lease, checkpoint, parts) =>
        use([], ({ driver, leases }) => writeCheckpoint(driver, leases, lease, checkpoint, parts)),
      memory,
    },
    readBlob: (tenant, hash) => use([tenant, hash], ({ driver }) => readBlob(driver, tenant, hash)),
    readBlobs: (tenant, hashes) => use([tenant], ({ driver }) => readBlobs(driver, tenant, hashes)),
    lastRecord: (key, types, throughSeq = Number.MAX_SAFE_INTEGER) =>
      use([...namesOf(key), ...types], ({ driver }) => lastRecord(driver, key, types, throughSeq)),
    excerpt: (key, filter) => use([...namesOf(key), ...filter.types], ({ driver }) => excerpt(driver, key, filter)),
    scan: (filter) => use([filter.tenant], ({ driver }) => scan(driver, filter)),
    scanContents: (filter, visit) => use([filter.tenant], ({ driver }) => scanContents(driver, filter, visit)),
    locate: (key, filter) => use(namesOf(key), ({ driver }) => locate(driver, key, filter)),
    inspect: (key) => use(namesOf(key), ({ driver }) => inspect(driver, key)),
    chain: (key) => paged(key, (driver) => inspectPages(driver, key)),
    readLedger: (tenant, name, since = Number.NEGATIVE_INFINITY) =>
      use([tenant], ({ driver }) => readLedger(driver, tenant, name, since)),

    lockWorkspace: (lease, id) => use([id], ({ driver, leases }) => lockWorkspace(driver, leases, lease, id)),
    unlockWorkspace: (lease, id) => use([id], ({ driver }) => unlockWorkspace(driver, lease, id)),
    lockQueues: new Queues(),
    dayTallies: new Map(),

    deleteSession: (key, how) =>
      use(namesOf(key), (opened) => deleteSession(opened, key, how)).finally(() => memory.take(key)),
    reclaim: (tenant) => use([tenant], ({ driver, leases }) => reclaim(driver, tenant, leases.clock.now())),
    erase: (erasure) =>
      use([erasure.tenant, ...erasure.sessions.map(({ session }) => session)], (opened) =>
        erase(opened, erasure),
      ).finally(() => {
        for (const { session } of erasure.sessions) memory.take({ tenant: erasure.tenant, session });
      }),
    size: (tenant) => use([tenant], ({ driver }) => size(driver, tenant)),

    close: () => (closing ??= close()),
  };
  return { store, database: databaseOver((work) => use([], ({ driver }) => work(driver)), extension) };
}

const namesOf = ({ tenant, session }: SessionKey) => [tenant, session];

/** Drivers cut text at a NUL and replace a lone surrogate, either of which would make two tenants one. */
function checkName(name: string): void {
  if (name.length <= LONGEST_NAME && !/[\p{Cc}\p{Cs}]/u.test(name)) return;
  const rule = `Use at most ${LONGEST_NAME} characters, and no control characters.`;
  throw new LegatoError("usage", `${JSON.stringify(oneLine(name, 60))} cannot be a name in the store. ${rule}`);
}
