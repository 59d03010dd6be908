import { ADMIN_LOG } from "../core/admin-log.ts";
import type { Damage, StoredRecord } from "../core/store.ts";

export interface AuditProblem {
  /** Null for a fault in an export that lies outside any session. */
  session: string | null;
  seq: number | null;
  /** The last three are found only against kept heads. */
  fault: Damage["fault"] | "rebuilt" | "truncated" | "deleted";
  message: string;
}

export interface TombstoneFacts {
  reason: string;
  /** Whose content was asked for, if the session was not named. */
  user?: string;
  /** The first thing wrong with the session before it was erased, which the erasure would otherwise hide. */
  damage?: string;
}

export interface Verification {
  ok: boolean;
  sessions: number;
  /** The tenant's admin log was checked too. Its records count, though it is no session. */
  hasAdminLog?: true;
  records: number;
  /** How many of the chains were compared with a kept head. */
  anchored: number;
  /** Anyone who can write to the store can add a tombstone, so each is shown. */
  erased: (TombstoneFacts & { session: string; time: string; by: string })[];
  /** Sessions with a kept head that the admin log says retention has deleted. That could be forged too, so each is shown. */
  expired?: { session: string; time: string }[];
  /** Session by session, and the first bad record first. */
  problems: AuditProblem[];
}

export function emptyVerification(): Verification {
  return { ok: true, sessions: 0, records: 0, anchored: 0, erased: [], problems: [] };
}

export function countChain(report: Verification, session: string): void {
  if (session === ADMIN_LOG) report.hasAdminLog = true;
  else report.sessions++;
}

export function erasureOf(session: string, tombstone: Pick<StoredRecord, "time" | "actor" | "facts">) {
  const { reason, user, damage } = tombstone.facts as TombstoneFacts;
  return { session, time: new Date(tombstone.time).toISOString(), by: tombstone.actor, reason, user, damage };
}
