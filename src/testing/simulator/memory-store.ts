import { digest } from "../../core/digest.ts";
import { LegatoError } from "../../core/errors.ts";
import type { Lease, LedgerEntry, SessionInfo, SessionKey, ShownPiece, Store, StoredRecord } from "../../core/store.ts";
import type { Blobs } from "../../core/workspace.ts";

/** What running, resuming and rolling back use. With `Omit`, a method added to `Store` is a type error here. */
export type SessionStore = Omit<
  Store,
  | "listSessions"
  | "updateSharing"
  | "lastRecord"
  | "excerpt"
  | "scan"
  | "scanContents"
  | "inspect"
  | "chain"
  | "erase"
  | "deleteSession"
  | "reclaim"
  | "size"
  | "close"
>;

/**
 * A store for one session, without the SQL and the hash chain that would otherwise take half of each seed's time.
 * Records pass through JSON, as in the real one, and a test holds the two to the same traces.
 */
export function memoryStore(): SessionStore {
  const records: string[] = [];
  const blobs: Blobs = new Map();
  const ledger = new Map<string, { name: string; entry: LedgerEntry }>();
  const shown = new Map<number, ShownPiece[]>();
  let info: SessionInfo | undefined;
  let fence = 0;
  let held = false;

  const holds = (lease: Lease) => held && lease.fence === fence;
  function checkHeld(lease: Lease): void {
    if (!holds(lease))
      throw new LegatoError("lease-lost", `Session ${lease.session} is no longer held by this writer.`);
  }

  return {
    async createSession(key, workspace, time) {
      info ??= { ...key, workspace, createdAt: time, updatedAt: time, seq: 0 };
      return info;
    },
    findSession: async () => info,
    async acquire({ tenant, session }: SessionKey) {
      if (held) throw new LegatoError("session-busy", `Session ${session} is in use.`);
      held = true;
      return { tenant, session, fence: ++fence };
    },
    async release(lease) {
      if (holds(lease)) held = false;
    },
    async append(lease, expectedSeq, added) {
      checkHeld(lease);
      if (!info || expectedSeq !== records.length) throw new LegatoError("lease-lost", "The writer is out of step.");
      for (const { blobs: attached = [], ledger: rows = [], ...record } of added) {
        for (const [hash, bytes] of attached) blobs.set(hash, bytes.slice());
        for (const { name, key, value } of rows) {
          const id = JSON.stringify([name, key]);
          // Deleting first keeps the rows in the order of their last write.
          ledger.delete(id);
          if (value !== null)
            ledger.set(id, { name, entry: { key, value, time: record.time, session: lease.session } });
        }
        records.push(JSON.stringify(record));
        info = { ...info, updatedAt: record.time, seq: records.length };
      }
    },
    read: async (_key, afterSeq = 0) =>
      records.slice(afterSeq).map((text, index): StoredRecord => {
        const seq = afterSeq + index + 1;
        return Object.assign(JSON.parse(text), { seq, hash: `record-${seq}` });
      }),
    async addShown(lease, round, pieces) {
      checkHeld(lease);
      shown.set(round, [...(shown.get(round) ?? []), ...pieces]);
    },
    readShown: async (_key, round) => shown.get(round) ?? [],
    async readBlob(_tenant, hash) {
      const bytes = blobs.get(hash);
      if (bytes && digest(bytes) !== hash) throw new LegatoError("store-damaged", `Content ${hash} has been altered.`);
      return bytes;
    },
    readLedger: async (_tenant, name, since = -Infinity) =>
      [...ledger.values()].flatMap((row) => (row.name === name && row.entry.time >= since ? row.entry : [])),
    async lockWorkspace(lease) {
      checkHeld(lease);
      return true;
    },
    // With one session, nobody is ever waiting for the lock.
    unlockWorkspace: async () => {},
  };
}
