import type { SessionKey } from "../core/store.ts";
import type { Driver, Transaction } from "./driver.ts";
import type { Leases } from "./leases.ts";

/** Tables that another part of Legato keeps in the store's database, and their part in deleting and erasing sessions. */
export interface StoreExtension {
  /** Makes or updates the tables. It runs on the first use of `Storage.database`, so they may not exist before that. */
  migrate(driver: Driver): Promise<void>;
  /** Those that hold people's words. Their files are rewritten after an erasure. */
  contentTables: readonly string[];

  // The rest run inside the store's own transaction.
  /** Called before any session's row is locked. */
  lock(sql: Transaction, tenant: string): Promise<void>;
  /** Throws to keep the session. */
  checkDeletable(sql: Transaction, key: SessionKey): Promise<void>;
  deleteSession(sql: Transaction, key: SessionKey): Promise<void>;
  eraseSession(sql: Transaction, key: SessionKey): Promise<void>;
}

/** An open store, as deleting and erasing need it. */
export interface OpenStore {
  driver: Driver;
  leases: Leases;
  extension?: StoreExtension;
}
