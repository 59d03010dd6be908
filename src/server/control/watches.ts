import type { Lease, SessionInfo, SessionKey } from "../../core/store.ts";
import type { Database } from "../../store/database.ts";
import { OF_SESSION } from "../../store/sessions.ts";
import { addMessages, type OutboxMessage } from "./outbox.ts";

export interface Watch extends SessionKey {
  /** The records up to this one have been turned into webhooks. */
  seq: number;
  /** The journal's last record. */
  head: number;
  /** That of the server's latest lease on the session. */
  fence: number;
  isHeld: boolean;
  /** A question is open, which may yet be withdrawn from the command line, or expire. */
  hasQuestions: boolean;
  /** When to look at its questions even if nothing is written. */
  wakeAt?: number;
}

interface WatchRow extends Pick<Watch, "tenant" | "session" | "seq" | "head" | "fence"> {
  holder: string | null;
  has_questions: number;
  wake_at: number | null;
}

/** The sessions whose journals may hold news for a webhook. They are few, so polling costs little in a large store. */
export class WatchTable {
  constructor(private readonly database: Database) {}

  /** Call it before the lease is used. The flush of the first append then covers this row too. */
  async start({ tenant, session, fence }: Lease): Promise<void> {
    await this.database.runLightly(
      `INSERT INTO legato_watches (tenant, session, seq, fence, has_questions, wake_at)
       SELECT tenant, session, seq, ?, 0, CASE WHEN seq > 0 THEN 0 END FROM legato_sessions WHERE ${OF_SESSION}
       ON CONFLICT (tenant, session) DO UPDATE SET fence = excluded.fence`,
      ...[fence, tenant, session],
    );
  }

  /** Those with new records or an expired question, and those that can end. */
  async due(now: number): Promise<Watch[]> {
    const rows = await this.database.all<WatchRow>(
      `SELECT tenant, session, w.seq AS seq, s.seq AS head, w.fence AS fence, holder, has_questions, wake_at
       FROM legato_watches AS w JOIN legato_sessions AS s USING (tenant, session)
       WHERE s.seq > w.seq OR wake_at <= ? OR (has_questions = 0 AND holder IS NULL)`,
      now,
    );
    return rows.map(({ holder, has_questions, wake_at, ...row }) => ({
      ...row,
      isHeld: holder !== null,
      hasQuestions: has_questions === 1,
      wakeAt: wake_at ?? undefined,
    }));
  }

  /** Stores the messages and moves on to the head, in one step. Does nothing if another node got there first. */
  advance(watch: Watch, next: Pick<Watch, "hasQuestions" | "wakeAt">, messages: OutboxMessage[]): Promise<boolean> {
    const { tenant, session, seq, head } = watch;
    const update = `UPDATE legato_watches SET seq = ?, has_questions = ?, wake_at = ? WHERE ${OF_SESSION} AND seq = ?`;
    const values = [head, Number(next.hasQuestions), next.wakeAt ?? null, tenant, session, seq];
    if (messages.length === 0) return this.database.runLightly(update, ...values).then(Boolean);
    return this.database.transaction(async (sql) => {
      if ((await sql.run(update, ...values)) === 0) return false;
      await addMessages(sql, messages);
      return true;
    });
  }

  /** Does nothing if the server has taken the session again. */
  async end({ tenant, session, fence }: Watch): Promise<void> {
    await this.database.runLightly(
      `DELETE FROM legato_watches WHERE ${OF_SESSION} AND fence = ?`,
      tenant,
      session,
      fence,
    );
  }

  async hasUnread({ tenant, session, seq }: SessionInfo): Promise<boolean> {
    const select = `SELECT seq FROM legato_watches WHERE ${OF_SESSION} AND seq < ?`;
    return (await this.database.all(select, tenant, session, seq)).length > 0;
  }
}
