import { noSuchSession } from "../core/access.ts";
import { type Clock, systemClock } from "../core/clock.ts";
import { LegatoError } from "../core/errors.ts";
import { parseObject } from "../core/json.ts";
import type { Lease, SessionKey } from "../core/store.ts";
import { type Driver, newerStore, type Sql } from "./driver.ts";
import { FORMAT } from "./format.ts";
import { refuseErased } from "./head.ts";
import { type Holder, isDead, thisProcess } from "./holder.ts";
import { OF_SESSION } from "./sessions.ts";

export const DEFAULT_LEASE_MS = 30_000;

export interface LeaseOptions {
  /** Times the renewals and, on SQLite, the expiry. */
  clock?: Clock;
  /** How long a lease outlives its last renewal. It is renewed three times in that span. */
  leaseMs?: number;
  /** Who takes a lease; asked each time. The default is this process. */
  holder?: () => Holder;
  /** Whether a holder is certainly gone, so that it can be replaced before its lease runs out. */
  isDead?: (holder: Holder) => boolean;
}

/** A session's row, locked for the rest of the transaction. */
export interface LockedSession extends SessionKey {
  workspace_id: string | null;
  seq: number;
  head: string | null;
  fence: number;
  holder: string | null;
  expires_at: number;
  /** The time by which leases are judged. */
  now: number;
}

const idOf = ({ tenant, session, fence }: Lease) => JSON.stringify([tenant, session, fence]);

/** Who may write to a session. A lease ends only when its row changes: running out just allows others to change it. */
export class Leases {
  readonly clock: Clock;
  private readonly leaseMs: number;
  private readonly holder: () => Holder;
  private readonly isDead: (holder: Holder) => boolean;
  private readonly held = new Map<string, { lease: Lease; stopRenewing: () => void }>();
  /** Leases given up while the database was away. Others must wait for them to run out; this store need not. */
  private readonly abandoned = new Set<string>();

  constructor(
    private readonly driver: Driver,
    options: LeaseOptions,
  ) {
    const self = thisProcess();
    this.clock = !options.clock || options.clock === systemClock ? backgroundClock() : options.clock;
    this.leaseMs = options.leaseMs ?? DEFAULT_LEASE_MS;
    this.holder = options.holder ?? (() => self);
    this.isDead = options.isDead ?? ((holder) => isDead(holder, self));
  }

  async acquire({ tenant, session }: SessionKey): Promise<Lease> {
    const lease = await this.driver.transaction("housekeeping", async (sql) => {
      const row = await this.lockFree(sql, { tenant, session });
      await refuseErased(sql, row);
      const [store] = await sql.all<{ format: number; fence_floor: number }>(
        "SELECT format, fence_floor FROM legato_store",
      );
      // A long-lived process finds out here that a newer one has migrated the store under it.
      if (store && store.format > FORMAT) throw newerStore(this.driver.place, store.format);
      const fence = Math.max(row.fence, store?.fence_floor ?? 0) + 1;
      await sql.run(
        `UPDATE legato_sessions SET fence = ?, holder = ?, expires_at = ? WHERE ${OF_SESSION}`,
        fence,
        JSON.stringify(this.holder()),
        this.expiry(row),
        tenant,
        session,
      );
      return { tenant, session, fence };
    });
    this.renewLater(lease);
    return lease;
  }

  async release(lease: Lease): Promise<void> {
    const id = idOf(lease);
    this.held.get(id)?.stopRenewing();
    this.held.delete(id);
    this.abandoned.add(id);
    await this.driver.transaction("housekeeping", async (sql) => {
      if (holds(lease, await this.lock(sql, lease))) await this.depose(sql, lease);
    });
    this.abandoned.delete(id);
  }

  /** A lease that cannot be released runs out by itself. */
  async releaseAll(): Promise<void> {
    await Promise.allSettled([...this.held.values()].map(({ lease }) => this.release(lease)));
  }

  async lock(sql: Sql, { tenant, session }: SessionKey): Promise<LockedSession | undefined> {
    const { serverTime, forUpdate } = this.driver.dialect;
    const [row] = await sql.all<Omit<LockedSession, keyof SessionKey | "now"> & { now?: number }>(
      `SELECT workspace_id, seq, head, fence, holder, expires_at${serverTime ? `, ${serverTime} AS now` : ""}
       FROM legato_sessions WHERE ${OF_SESSION} ${forUpdate}`,
      tenant,
      session,
    );
    return row && { ...row, tenant, session, now: row.now ?? this.clock.now() };
  }

  /** Rejects with `lease-lost` unless this lease still holds the session. */
  async lockHeld(sql: Sql, lease: Lease): Promise<LockedSession> {
    const row = await this.lock(sql, lease);
    if (row && holds(lease, row)) return row;
    const now = row?.holder ? `now belongs to ${nameOf(parseHolder(row.holder))}` : "is no longer held by this writer";
    throw new LegatoError("lease-lost", `Session ${lease.session} ${now}. Resume it once it is free.`);
  }

  /** Rejects with `session-busy` if the session has a live holder, and deposes any other. */
  async lockFree(sql: Sql, key: SessionKey): Promise<LockedSession> {
    const row = await this.lock(sql, key);
    if (!row) throw noSuchSession(key.session);
    if (row.holder === null) return row;
    if (this.isLive(row)) {
      const holder = nameOf(parseHolder(row.holder));
      throw new LegatoError("session-busy", `Session ${key.session} is in use by ${holder}. Wait for it, or stop it.`);
    }
    await this.depose(sql, key);
    return row;
  }

  isLive(row: LockedSession): boolean {
    if (row.holder === null || row.expires_at <= row.now || this.abandoned.has(idOf(row))) return false;
    const holder = parseHolder(row.holder);
    return !holder || !this.isDead(holder);
  }

  /** Ends the session's lease and its workspace locks together. */
  async depose(sql: Sql, { tenant, session }: SessionKey): Promise<void> {
    await sql.run(`UPDATE legato_sessions SET holder = NULL, expires_at = 0 WHERE ${OF_SESSION}`, tenant, session);
    await sql.run(`DELETE FROM legato_locks WHERE ${OF_SESSION}`, tenant, session);
  }

  /** When a lease that is renewed now runs out. */
  expiry(row: LockedSession): number {
    return Math.ceil(row.now + this.leaseMs);
  }

  /** Writes nothing while most of the lease is left. */
  async extend(sql: Sql, row: LockedSession): Promise<void> {
    const expiry = this.expiry(row);
    if (expiry - row.expires_at < this.leaseMs / 10) return;
    await sql.run(`UPDATE legato_sessions SET expires_at = ? WHERE ${OF_SESSION}`, expiry, row.tenant, row.session);
  }

  private renewLater(lease: Lease): void {
    const stopRenewing = this.clock.after(this.leaseMs / 3, () => void this.renew(lease));
    this.held.set(idOf(lease), { lease, stopRenewing });
  }

  private async renew(lease: Lease): Promise<void> {
    try {
      await this.driver.transaction("housekeeping", async (sql) => this.extend(sql, await this.lockHeld(sql, lease)));
    } catch (error) {
      // Any other failure may pass, and the writer hears of it from its next append.
      if (error instanceof LegatoError && error.code === "lease-lost") this.held.delete(idOf(lease));
    }
    if (this.held.has(idOf(lease))) this.renewLater(lease);
  }
}

function holds(lease: Lease, row: LockedSession | undefined): boolean {
  return row?.fence === lease.fence && row.holder !== null;
}

function parseHolder(text: string): Holder | undefined {
  return parseObject(text) as Holder | undefined;
}

function nameOf(holder: Holder | undefined): string {
  return holder ? `${holder.user} on ${holder.host} (pid ${holder.pid})` : "an unknown process";
}

/** The system's time, with timers that do not keep the process alive. */
function backgroundClock(): Clock {
  return {
    now: systemClock.now,
    after(delayMs, action) {
      const timer = setTimeout(action, delayMs).unref();
      return () => clearTimeout(timer);
    },
  };
}
