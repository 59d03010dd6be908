import type { AdminRecord } from "./admin-log.ts";
import type { Json, JsonObject } from "./json.ts";
import type { Queues } from "./queues.ts";
import type { SessionCache } from "./session-cache.ts";
import type { Blobs } from "./workspace.ts";

export interface SessionKey {
  tenant: string;
  session: string;
}

export interface SessionInfo extends SessionKey {
  workspace: { id: string; root: string } | null;
  createdAt: number;
  /** The time of the last record, other than a tombstone. */
  updatedAt: number;
  /** The last record's number; 0 while there is none. */
  seq: number;
  /** The user who started it. Absent if the host did so for nobody. */
  owner?: string;
  /** Absent until it is first shared. */
  sharing?: Sharing;
}

export interface Share {
  user: string;
  access: "read" | "write";
}

export interface ShareChange {
  /** From 1, within its session. */
  number: number;
  user: string;
  /** `null` takes it away. */
  access: Share["access"] | null;
  by: string;
  via?: string;
  time: number;
}

export interface Sharing {
  shares: Share[];
  /** How many changes there have been. */
  changes: number;
  /** Those that wait for the session's writer to let go, so that the journal can have them. */
  unrecorded: ShareChange[];
}

/** The right to write to one session. The store keeps it alive until it is released. */
export interface Lease extends SessionKey {
  /** Grows with every change of holder. The store refuses whatever carries an older one. */
  fence: number;
}

/** A fact that spans sessions, unique by tenant, name and key. A later row replaces it, and a `null` value deletes it. */
export interface LedgerRow {
  name: string;
  key: string;
  value: Json | null;
  /** From this time on `reclaim` may remove it. Until it does, the row is read like any other. */
  expiresAt?: number;
}

/** What a process has read of one tenant's spending in a day. */
export interface DayTally {
  day: string;
  /** Each session's, and their sum. */
  bySession: Map<string, { tokens: number; cost: number }>;
  spent: { tokens: number; cost: number };
  /** When the latest reading began, and the requests that were then under way. */
  readAt: number;
  reserved: LedgerEntry[];
}

/** A ledger row, with the time and session of the record that wrote it. */
export interface LedgerEntry {
  key: string;
  value: Json;
  time: number;
  session: string;
}

/** A record as the store sees it. The hash chain covers all but `ledger`, with `content` standing in by its hash. */
export interface NewRecord {
  type: string;
  time: number;
  actor: string;
  /** Ids, names, outcomes and relative paths, as JSON. They are never erased. */
  facts: object;
  /** Prompts, bodies and outputs, as JSON. Stored once per tenant, and erasable. */
  content?: object;
  /** Snapshots and artifacts that this record keeps alive. Stored once per tenant, and erasable. */
  blobs?: Blobs;
  /** Written with the record or not at all. They outlive the session. */
  ledger?: LedgerRow[];
  /** For the tenant's admin log, likewise. */
  adminLog?: AdminRecord;
}

export interface StoredRecord extends Omit<NewRecord, "blobs" | "ledger" | "adminLog"> {
  /** From 1, without gaps. */
  seq: number;
  hash: string;
  /** Its content and blobs were erased, and only its facts are left. `read` never gives such a record. */
  erased?: true;
}

/** A record without its content, from any session. */
export interface ScannedRecord extends Pick<StoredRecord, "seq" | "type" | "time" | "actor" | "facts"> {
  session: string;
}

export interface ScanFilter {
  tenant: string;
  sessions: string[];
  types: string[];
  /** Only records that hold this string, as a whole JSON value, somewhere in their envelope. */
  mentions?: string;
  /** Only each session's last record of each type. */
  latest?: boolean;
  /** Default: from the first record of each session, through its last. */
  afterSeq?: number;
  throughSeq?: number;
}

export interface ExcerptFilter {
  types: string[];
  /** Default: from the first record, through the last. */
  afterSeq?: number;
  throughSeq?: number;
}

/** Something that a session has lost. */
export interface Damage {
  /** The record concerned; the first of them, if several in a row are missing. */
  seq: number;
  part: "record" | "content" | "blob";
  fault: "missing" | "altered" | "unreadable";
  /** Such as "records 4 to 6 are missing". */
  message: string;
}

export interface Inspection {
  /** In order, with gaps where there is damage. A record that has only lost a blob is among them. */
  records: StoredRecord[];
  problems: Damage[];
}

/** A stretch of an inspection. Each record has its envelope: the stored text whose SHA-256 is its hash. */
export interface ChainPage extends Inspection {
  records: (StoredRecord & { envelope: string })[];
}

/** The type of the record that ends an erased session. Only `erase` writes it. */
export const TOMBSTONE = "session.erased";

export interface Erasure {
  tenant: string;
  time: number;
  actor: string;
  /** Each session, with the facts of its tombstone. */
  sessions: { session: string; facts: object }[];
  /** Then rewrite the database's files, so that no deleted byte is left in them. Other writers wait for it. */
  rewrite: boolean;
}

export interface Deletion {
  /** It is kept if it was written after this time. */
  unusedSince?: number;
  /** Retention is deleting it, and the tenant's admin log is to say so. */
  hasExpired?: boolean;
}

export interface StoreSize {
  /** One tenant's records, content, blobs and checkpoints. It falls as soon as they are deleted or reclaimed. */
  storedBytes: number;
  /** What the whole store occupies, with every tenant, its indexes and its free space. */
  diskBytes: number;
}

/** Names a session's state as of one record, as one version of the fold's code made it. */
export interface Checkpoint {
  seq: number;
  hash: string;
  version: string;
}

/** Some of a response's prose, and the number of the call before it. */
export interface ShownPiece {
  after: number;
  text: string;
}

/** Caches of sessions' states. They hold content, so they go when their session is erased or deleted. */
export interface Checkpoints {
  /** The session's one checkpoint, and its size in bytes. `parts` rejects on reaching one that was altered. */
  read(key: SessionKey): Promise<(Checkpoint & { size: number; parts: AsyncIterable<string> }) | undefined>;
  /** Replaces it. A failure may leave only the first parts. */
  write(lease: Lease, checkpoint: Checkpoint, parts: Iterable<string>): Promise<void>;
  /** The states that this process has used last. */
  memory: SessionCache<{ size: number }>;
}

/**
 * Every method rejects with a LegatoError, and with `unknown-session` if it needs a session that is not there.
 * `acquire`, `read`, `lastRecord` and `excerpt` reject with `session-erased` if its content was erased.
 */
export interface Store {
  /** Does nothing if the session exists. Returns it as stored. */
  createSession(
    key: SessionKey,
    workspace: SessionInfo["workspace"],
    time: number,
    owner?: string,
  ): Promise<SessionInfo>;
  /** Reads and writes in one step, and needs no lease. Returns it as stored. */
  updateSharing(key: SessionKey, change: (before: Sharing) => Sharing): Promise<Sharing>;
  findSession(key: SessionKey): Promise<SessionInfo | undefined>;
  /** The most recently written first. `erased: false` leaves out those that were erased. The admin log is never listed. */
  listSessions(filter: {
    tenant: string;
    workspace?: string;
    erased?: false;
    /** Leaves out sub-agents' sessions. */
    children?: false;
    /** Only those that this user owns, or that are shared with them. */
    user?: string;
    /** Only those that this user started. */
    owner?: string;
    /** Only those that were written at `since` or later, and started before `until`. */
    since?: number;
    until?: number;
    after?: Pick<SessionInfo, "session" | "createdAt" | "updatedAt">;
    limit?: number;
  }): Promise<SessionInfo[]>;

  /** Rejects with `session-busy`, naming the holder, unless that holder is dead or its lease ran out. */
  acquire(key: SessionKey): Promise<Lease>;
  /** Gives up its workspace locks too. Does nothing for a deposed lease. */
  release(lease: Lease): Promise<void>;
  /**
   * All or nothing, and durable once it resolves. Rejects with `lease-lost` if the fence or the number is stale.
   * After `store-unavailable` it may or may not have happened: repeating it with the same records is safe.
   */
  append(lease: Lease, expectedSeq: number, records: NewRecord[]): Promise<void>;

  /** Checks the chain and the content as it reads, and rejects with `store-damaged` at the first bad record. */
  read(key: SessionKey, afterSeq?: number): Promise<StoredRecord[]>;
  /** `read`, a page of bounded size at a time. A caller that may stop early can ask for a shorter first page. */
  readPages?(key: SessionKey, afterSeq: number, firstPageRecords?: number): AsyncIterable<StoredRecord[]>;
  /** Keeps prose that is about to be shown, until an appended `round.ended` holds it. Fenced like `append`. */
  addShown(lease: Lease, round: number, pieces: ShownPiece[]): Promise<void>;
  /** Each piece may say which `batch` stored it, so that a later reading can go on after that one. */
  readShown(key: SessionKey, round: number, afterBatch?: number): Promise<(ShownPiece & { batch?: number })[]>;
  /** Without these, a session is folded from its first record each time. */
  checkpoints?: Checkpoints;
  /** Undefined if it is not there. Rejects with `store-damaged` if it is there and altered. */
  readBlob(tenant: string, hash: string): Promise<Uint8Array | undefined>;
  /** The same for many at once. One that is not there is left out. */
  readBlobs?(tenant: string, hashes: string[]): Promise<Map<string, Uint8Array>>;
  /** The last record of these types, up to `throughSeq`. It is checked on its own, without the chain around it. */
  lastRecord(key: SessionKey, types: string[], throughSeq?: number): Promise<StoredRecord | undefined>;
  /** The records of some types, in order. Each is checked on its own, like `lastRecord`'s. */
  excerpt(key: SessionKey, filter: ExcerptFilter): Promise<StoredRecord[]>;
  /** For reports across sessions: quick, and not checked against the chain. By session as given, then in order. */
  scan(filter: ScanFilter): Promise<ScannedRecord[]>;
  /**
   * Like `scan`, for the records' content, which it hands over one at a time. It passes over what is erased or garbled.
   * It starts no further session once it has read `mostBytes`, and resolves to how many it has been through.
   */
  scanContents(
    filter: Pick<ScanFilter, "tenant" | "sessions" | "types"> & { mostBytes: number },
    visit: (record: { session: string; type: string; content: JsonObject }) => void,
  ): Promise<{ sessions: number; bytes: number }>;
  /** Where some types of record stand, and which call each is about. Quicker still than `scan`, and in no order. */
  locate?(key: SessionKey, filter: Required<ExcerptFilter>): Promise<{ seq: number; type: string; call: string }[]>;
  /** Like `read`, but it goes on past damage, checks the blobs too, and gives an erased session's facts. */
  inspect(key: SessionKey): Promise<Inspection>;
  /** `inspect`, a page at a time. Rejects with `session-erased` if the session is erased between two pages. */
  chain(key: SessionKey): AsyncIterable<ChainPage>;
  /** The rows of this name that were written at `since` or later, oldest first. */
  readLedger(tenant: string, name: string, since?: number): Promise<LedgerEntry[]>;

  /**
   * False while another live lease holds it. Taking it again is fine. Taking it from a lease that ran out deposes
   * that lease. Rejects with `lease-lost` for a deposed one. One lease may hold several.
   */
  lockWorkspace(lease: Lease, workspace: string): Promise<boolean>;
  unlockWorkspace(lease: Lease, workspace: string): Promise<void>;
  /** Where this process's sessions line up for a lock that is taken, so that only the first keeps asking for it. */
  lockQueues?: Queues;
  /** By tenant. A cache, so that a request does not read the spending of all the day's sessions again. */
  dayTallies?: Map<string, DayTally>;

  /** Rejects with `session-busy` while it is in use. Its content stays until `reclaim`. */
  deleteSession(key: SessionKey, options?: Deletion): Promise<{ records: number }>;
  /** Removes expired ledger rows, and content and blobs that no record refers to. Others may append meanwhile. */
  reclaim(tenant: string): Promise<{ contents: number; bytes: number }>;
  /**
   * Ends each session with a tombstone, unless it has one, and deletes its ledger rows that hold text, and the content
   * and blobs that no unerased record uses. All or nothing: rejects with `session-busy` while someone holds one.
   */
  erase(erasure: Erasure): Promise<{ contents: number; bytes: number }>;
  size(tenant: string): Promise<StoreSize>;

  /** Releases the leases that are still held. */
  close(): Promise<void>;
}
