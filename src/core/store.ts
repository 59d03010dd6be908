import type { Blobs } from "./workspace.ts";

export interface SessionKey {
  tenant: string;
  session: string;
}

export interface SessionInfo extends SessionKey {
  workspace: { id: string; root: string } | null;
  createdAt: number;
  /** The time of the last record. */
  updatedAt: number;
  /** The last record's number; 0 while there is none. */
  seq: number;
}

/** The right to write to one session. The store keeps it alive until it is released. */
export interface Lease extends SessionKey {
  /** Grows with every change of holder. The store refuses whatever carries an older one. */
  fence: number;
}

/** A record as the store sees it. The hash chain covers all of it, with `content` standing in by its hash. */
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
}

export interface StoredRecord extends Omit<NewRecord, "blobs"> {
  /** From 1, without gaps. */
  seq: number;
  hash: string;
}

/** Every method rejects with a LegatoError. */
export interface Store {
  /** Does nothing if the session exists. Returns it as stored. */
  createSession(key: SessionKey, workspace: SessionInfo["workspace"], time: number): Promise<SessionInfo>;
  findSession(key: SessionKey): Promise<SessionInfo | undefined>;
  /** The most recently written first. */
  listSessions(filter: { tenant: string; workspace?: string; limit?: number }): Promise<SessionInfo[]>;

  /** Rejects with `session-busy`, naming the holder, unless that holder is dead or its lease ran out. */
  acquire(key: SessionKey): Promise<Lease>;
  /** Gives up the workspace lock too. Does nothing for a deposed lease. */
  release(lease: Lease): Promise<void>;
  /** All or nothing, and durable once it resolves. Rejects with `lease-lost` if the fence or the number is stale. */
  append(lease: Lease, expectedSeq: number, records: NewRecord[]): Promise<void>;

  /** Checks the chain and the content as it reads, and rejects with `store-damaged` at the first bad record. */
  read(key: SessionKey, afterSeq?: number): Promise<StoredRecord[]>;
  readBlob(tenant: string, hash: string): Promise<Uint8Array | undefined>;

  /** False while another live lease holds it. Taking it again is fine. */
  lockWorkspace(lease: Lease, workspace: string): Promise<boolean>;
  unlockWorkspace(lease: Lease, workspace: string): Promise<void>;

  close(): Promise<void>;
}
