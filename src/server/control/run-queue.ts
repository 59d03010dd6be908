import type { RunError } from "../../core/journal/conversation-records.ts";
import type { SessionKey } from "../../core/store.ts";
import type { Database } from "../../store/database.ts";
import { parsedColumn, type Sql } from "../../store/driver.ts";
import { OF_SESSION } from "../../store/sessions.ts";
import { type Accepted, earlierAnswer, type IdempotencyKey, remember } from "./idempotency.ts";
import { addMessage, inboxOf, removeMessage } from "./inbox.ts";
import {
  credentialsOf,
  type InboxMessage,
  type Live,
  type Message,
  parkedSpec,
  type QueueEntry,
  type RunSpec,
} from "./queue-entry.ts";
import { keepUndelivered, type Undelivered } from "./undelivered.ts";

/** If the node that took a request dies before passing it on, another does so after this long. */
const HAND_OVER_MS = 5000;

/** Held by whoever gives one of the tenant's sessions an entry, deletes it or erases it. */
export const queueLock = (tenant: string) => `jobs ${tenant}`;

export type Admission = Accepted | "busy" | "too-many" | "too-many-of-user" | "key-reused";

interface EntryRow extends SessionKey {
  run: number;
  state: QueueEntry["state"];
  version: number;
  after_seq: number;
  details: string;
  error: string | null;
}

export class RunQueueTable {
  constructor(private readonly database: Database) {}

  /** A parked or failed entry gives way to the new one. Parked ones do not count towards `most`. */
  admit(
    entry: Omit<QueueEntry, "state" | "version">,
    most: number,
    idempotency?: IdempotencyKey,
    mostOfUser?: number,
  ): Promise<Admission> {
    const { tenant, session, run, afterSeq } = entry;
    return this.database.transaction(async (sql) => {
      await sql.lock(queueLock(tenant), "exclusive");
      const repeat = idempotency && (await earlierAnswer(sql, tenant, idempotency));
      if (repeat) return repeat;
      const [earlier] = await select(sql, `WHERE ${OF_SESSION} ${sql.dialect.forUpdate}`, tenant, session);
      if (earlier?.state === "active") return "busy";
      // A run that came and went since the caller looked has taken this one's number.
      const [head] = await sql.all<{ seq: number }>(
        `SELECT seq FROM legato_sessions WHERE ${OF_SESSION}`,
        tenant,
        session,
      );
      if (head?.seq !== afterSeq) return "busy";
      const { user = "" } = entry.spec.principal;
      if (mostOfUser && (await countActive(sql, tenant, user)) >= mostOfUser) return "too-many-of-user";
      if ((await countActive(sql, tenant)) >= most) return "too-many";

      await sql.run(`DELETE FROM legato_jobs WHERE ${OF_SESSION}`, tenant, session);
      // Starting from the time, a version is never one that a deposed driver knew of an earlier entry.
      const version = Math.max(Date.now() * 1000, (earlier?.version ?? 0) + 1);
      const replaced =
        earlier?.state === "parked" ? { run: earlier.run, afterSeq: earlier.afterSeq, order: earlier.spec } : undefined;
      const details = JSON.stringify({ ...entry.spec, replaced, earlier: earlier && credentialsOf(earlier) });
      await sql.run(
        `INSERT INTO legato_jobs (tenant, session, run, state, version, after_seq, details, wake_at, user_name)
         VALUES (?, ?, ?, 'active', ?, ?, ?, ?, ?)`,
        ...[tenant, session, run, version, afterSeq, details, Date.now() + HAND_OVER_MS, user],
      );
      const accepted = { session, run, afterSeq };
      if (idempotency) await remember(sql, tenant, idempotency, accepted);
      return accepted;
    });
  }

  countActive(tenant: string, user?: string): Promise<number> {
    return countActive(this.database, tenant, user);
  }

  /** What `admit` would say of a request that it has seen. */
  repeatOf(tenant: string, idempotency: IdempotencyKey): Promise<Admission | undefined> {
    return earlierAnswer(this.database, tenant, idempotency);
  }

  async find({ tenant, session }: SessionKey): Promise<QueueEntry | undefined> {
    const [entry] = await select(this.database, `WHERE ${OF_SESSION}`, tenant, session);
    // Stored, so that it no longer counts as one of the tenant's runs.
    if (entry?.error === GARBLED) await this.fail(entry, GARBLED, []);
    return entry;
  }

  /** Every tenant's, unless one is named. */
  states(tenant?: string): Promise<Pick<QueueEntry, "tenant" | "session" | "state">[]> {
    const all = "SELECT tenant, session, state FROM legato_jobs";
    return tenant === undefined ? this.database.all(all) : this.database.all(`${all} WHERE tenant = ?`, tenant);
  }

  /** Tells an entry that there is news, with a message or in the journal. */
  post({ tenant, session }: SessionKey, message?: Message): Promise<"posted" | "no-entry" | "full"> {
    return this.database.transaction(async (sql) => {
      const [entry] = await select(sql, `WHERE ${OF_SESSION} ${sql.dialect.forUpdate}`, tenant, session);
      if (!entry || entry.state === "failed") return "no-entry";
      const outcome = message && (await addMessage(sql, entry, message));
      if (outcome === "full") return "full";
      if (outcome === "repeat") return "posted";
      await sql.run(
        `UPDATE legato_jobs SET state = 'active', error = NULL, version = version + 1, wake_at = ? WHERE ${OF_SESSION}`,
        ...[Date.now() + HAND_OVER_MS, tenant, session],
      );
      return "posted";
    });
  }

  /** Has it looked at again. A parked one stays parked, so that its session still takes a prompt. */
  async nudge({ tenant, session }: SessionKey): Promise<boolean> {
    const update = `UPDATE legato_jobs SET version = version + 1, wake_at = ? WHERE ${OF_SESSION} AND state <> 'failed'`;
    return (await this.database.run(update, Date.now() + HAND_OVER_MS, tenant, session)) > 0;
  }

  inbox(key: SessionKey): Promise<InboxMessage[]> {
    return inboxOf(this.database, key);
  }

  /** Sessions with an entry for the user, or with words of theirs that no journal has yet, and whom each entry is for. */
  async involving(tenant: string, user: string): Promise<{ session: string; user?: string }[]> {
    const found = [];
    for (const entry of await select(this.database, "WHERE tenant = ?", tenant)) {
      const hasWords = (message: InboxMessage) =>
        message.by === user &&
        (message.kind === "steer" || (message.kind === "answer" && Boolean(message.note || message.args)));
      if (entry.spec.principal.user === user || (await this.inbox(entry)).some(hasWords))
        found.push({ session: entry.session, user: entry.spec.principal.user });
    }
    const authored = "SELECT DISTINCT session FROM legato_undelivered WHERE tenant = ? AND author = ?";
    return [...found, ...(await this.database.all<{ session: string }>(authored, tenant, user))];
  }

  withMessages(): Promise<SessionKey[]> {
    return this.database.all("SELECT DISTINCT tenant, session FROM legato_inbox");
  }

  async handled(key: SessionKey, { id }: InboxMessage): Promise<void> {
    await removeMessage(this.database, key, id);
  }

  /** Takes a steer from the inbox, and keeps it for its author. */
  markUndelivered(entry: QueueEntry, steer: Undelivered): Promise<void> {
    return this.database.transaction(async (sql) => {
      if (await removeMessage(sql, entry, steer.id)) await keepUndelivered(sql, entry, [steer]);
    });
  }

  /** Those that nobody may have heard of, and parked ones whose question has expired or whose tool is due a poll. */
  due(): Promise<Pick<QueueEntry, "tenant" | "session" | "state">[]> {
    const query = "SELECT tenant, session, state FROM legato_jobs WHERE wake_at <= ? ORDER BY wake_at";
    return this.database.all(query, Date.now());
  }

  /** Has every active entry passed on again, in case whoever had heard of it has forgotten. */
  async makeAllDue(): Promise<void> {
    await this.database.run("UPDATE legato_jobs SET wake_at = ? WHERE state = 'active'", Date.now());
  }

  /** Parked entries whose journal has moved on untold: answered from the command line, or by a node that then died. */
  async parkedWithNewRecords(): Promise<SessionKey[]> {
    const rows = await this.database.all<SessionKey & { seq: number; details: string }>(
      `SELECT tenant, session, seq, details FROM legato_jobs JOIN legato_sessions USING (tenant, session)
       JOIN legato_records USING (tenant, session, seq) WHERE state = 'parked' AND type <> 'run.parked'`,
    );
    return rows.flatMap(({ seq, details, ...key }) => (parsedColumn<RunSpec>(details)?.parkedSeq === seq ? [] : key));
  }

  /** Someone has heard of the entry as it stood at this version. */
  async markDispatched({ tenant, session, version }: QueueEntry): Promise<void> {
    const update = `UPDATE legato_jobs SET wake_at = NULL WHERE ${OF_SESSION} AND version = ? AND state = 'active'`;
    await this.database.runLightly(update, tenant, session, version);
  }

  /** False, with nothing done, if the entry has changed since it was read. The methods below that give a boolean do the same. */
  park(entry: QueueEntry, parkedSeq: number, runsWaiting: number[], until?: number): Promise<boolean> {
    const spec = { ...parkedSpec(entry, runsWaiting), parkedSeq };
    return change(this.database, entry, { state: "parked", spec }, until);
  }

  unpark(entry: QueueEntry): Promise<boolean> {
    return change(this.database, entry, { state: "active" });
  }

  /** It keeps the secrets of the runs whose long jobs are still open, and no others. */
  fail(
    entry: QueueEntry,
    error: RunError,
    undelivered: Undelivered[] = [],
    runsWithJobs: number[] = [],
  ): Promise<boolean> {
    const spec = parkedSpec(entry, runsWithJobs);
    return this.clearingInbox(entry, undelivered, (sql) => change(sql, entry, { state: "failed", error, spec }));
  }

  /** For a failed one, as its long jobs end. */
  async keepSecretsOf(entry: QueueEntry, runsWithJobs: number[]): Promise<void> {
    const spec = parkedSpec(entry, runsWithJobs);
    if (JSON.stringify(spec) !== JSON.stringify(entry.spec))
      await change(this.database, entry, { error: entry.error, spec });
  }

  /** Puts back the parked entry that a follow-up replaced, now that the follow-up cannot start. Its inbox stays. */
  reinstate(entry: QueueEntry, error: RunError, prompt: Undelivered[]): Promise<boolean> {
    return this.database.transaction(async (sql) => {
      const { order: spec = entry.spec, ...replaced } = entry.spec.replaced ?? {};
      if (!(await change(sql, entry, { ...replaced, spec, state: "active", error }))) return false;
      await keepUndelivered(sql, entry, prompt);
      return true;
    });
  }

  finish(entry: QueueEntry, undelivered: Undelivered[] = []): Promise<boolean> {
    const { tenant, session, version } = entry;
    const remove = `DELETE FROM legato_jobs WHERE ${OF_SESSION} AND version = ?`;
    return this.clearingInbox(entry, undelivered, async (sql) => (await sql.run(remove, tenant, session, version)) > 0);
  }

  /** Turns the entry into one for the next run, whose prompt may be a message that leaves the inbox with the same commit. */
  startNextRun(
    entry: QueueEntry,
    next: Pick<QueueEntry, "run" | "afterSeq" | "spec">,
    prompt?: InboxMessage,
  ): Promise<boolean> {
    return this.database.transaction(async (sql) => {
      if (!(await change(sql, entry, { ...next, state: "active" }))) return false;
      if (prompt) await removeMessage(sql, entry, prompt.id);
      return true;
    });
  }

  /** Stores what the run is doing, for its readers on other nodes. */
  async storeLive({ tenant, session }: SessionKey, live: Live): Promise<void> {
    const update = `UPDATE legato_jobs SET live = ? WHERE ${OF_SESSION} AND state = 'active'`;
    await this.database.runLightly(update, JSON.stringify(live), tenant, session);
  }

  /** All that a follower asks about, again and again. */
  async status({ tenant, session }: SessionKey) {
    const [row] = await this.database.all<
      Pick<EntryRow, "state" | "error" | "run"> & { live: string | null; undelivered: string | null }
    >(
      `SELECT state, error, run, live,
       (SELECT id FROM legato_undelivered WHERE ${OF_SESSION} ORDER BY place DESC LIMIT 1) AS undelivered
       FROM legato_jobs WHERE ${OF_SESSION}`,
      ...[tenant, session, tenant, session],
    );
    return row && { ...row, error: parsedColumn<RunError>(row.error), live: parsedColumn<Live>(row.live) };
  }

  /** Forgets idempotency keys. */
  async forgetExpired(): Promise<void> {
    await this.database.runLightly("DELETE FROM legato_requests WHERE expires_at <= ?", Date.now());
  }

  /** In one transaction, so that a driver with an old view cannot throw away the inbox of a later entry. */
  private clearingInbox(
    { tenant, session, run }: QueueEntry,
    undelivered: Undelivered[],
    end: (sql: Sql) => Promise<boolean>,
  ): Promise<boolean> {
    return this.database.transaction(async (sql) => {
      if (!(await end(sql))) return false;
      await sql.run(`DELETE FROM legato_inbox WHERE ${OF_SESSION}`, tenant, session);
      await keepUndelivered(sql, { tenant, session, run }, undelivered);
      return true;
    });
  }
}

async function change(sql: Sql, entry: QueueEntry, changes: Partial<QueueEntry>, wakeAt?: number): Promise<boolean> {
  const { tenant, session, version, run, state, afterSeq, spec, error } = { ...entry, ...changes };
  const changed = await sql.run(
    `UPDATE legato_jobs SET run = ?, state = ?, after_seq = ?, details = ?, error = ?, wake_at = ?, live = NULL,
     user_name = ?, version = version + 1 WHERE ${OF_SESSION} AND version = ?`,
    ...[run, state, afterSeq, JSON.stringify(spec), error ? JSON.stringify(error) : null, wakeAt ?? null],
    ...[spec.principal.user ?? "", tenant, session, version],
  );
  return changed > 0;
}

type Reader = Pick<Sql, "all">;

async function countActive(sql: Reader, tenant: string, user?: string): Promise<number> {
  const count = "SELECT count(*) AS active FROM legato_jobs WHERE tenant = ? AND state = 'active'";
  const [row] = await (user === undefined
    ? sql.all<{ active: number }>(count, tenant)
    : sql.all<{ active: number }>(`${count} AND user_name = ?`, tenant, user));
  return row?.active ?? 0;
}

const GARBLED: RunError = {
  code: "store-damaged",
  message: "The server's note of this run is garbled. Resume the session.",
};

async function select(sql: Reader, clause: string, ...values: string[]): Promise<QueueEntry[]> {
  const columns = "tenant, session, run, state, version, after_seq, details, error";
  const rows = await sql.all<EntryRow>(`SELECT ${columns} FROM legato_jobs ${clause}`, ...values);
  return rows.map(({ after_seq, details, error, ...row }) => ({
    ...row,
    afterSeq: after_seq,
    error: parsedColumn<RunError>(error),
    ...specIn(details),
  }));
}

function specIn(details: string): Pick<QueueEntry, "spec"> & Partial<QueueEntry> {
  const spec = parsedColumn<RunSpec>(details);
  if (spec?.principal && spec.choices) return { spec };
  return { spec: { principal: {}, choices: {} }, state: "failed", error: GARBLED };
}
