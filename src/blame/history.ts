import { scanSessions } from "../audit/scan.ts";
import { isInherited } from "../core/journal/records.ts";
import type { SessionInfo, Store } from "../core/store.ts";
import { type FileChange, isTouch, sameEntry } from "../core/workspace.ts";
import { sourceOf } from "../trace/diffs.ts";

/** A change that some record set out to make. Whether it was made is for that session's trace to say. */
export interface Revision {
  session: string;
  /** The record that holds it, or that accepted it. */
  seq: number;
  at: number;
  change: FileChange;
  movedFrom?: string;
  /** Absent for a rollback, and for an accepted dry run whose calls are lost. */
  call?: string;
  /** It was noted after a tool had made it, so it stands even if that call failed. */
  observed: boolean;
  /** A dry run staged it, and this person accepted it. */
  acceptedBy?: string;
  /** It takes back the rollback that this record of its session holds, and leaves the path as it was before that. */
  takesBack?: number;
}

const TYPES = ["call.started", "call.settled", "undo.started", "review.started"] as const;

const SESSIONS_AT_ONCE = 16;

/** Every change to a path that sessions recorded, the newest first. Older sessions are scanned only when needed. */
export class History {
  private readonly found: Revision[] = [];
  private scanned = 0;

  /** `sessions` come with the most recently written first. */
  constructor(
    private readonly store: Store,
    private readonly sessions: SessionInfo[],
    private readonly path: string,
  ) {}

  async *[Symbol.asyncIterator](): AsyncGenerator<Revision> {
    for (let index = 0; ; ) {
      const [revision, unscanned] = [this.found[index], this.sessions[this.scanned]];
      if (revision && revision.at > (unscanned?.updatedAt ?? -Infinity)) {
        index++;
        yield revision;
      } else if (unscanned) await this.scanMore();
      else return;
    }
  }

  private async scanMore(): Promise<void> {
    const sessions = this.sessions.slice(this.scanned, this.scanned + SESSIONS_AT_ONCE);
    this.scanned += sessions.length;
    for (const revision of (await revisionsIn(this.store, sessions, this.path)).reverse()) this.found.push(revision);
    this.found.sort((a, b) => b.at - a.at);
  }
}

/** The oldest session's first. */
async function revisionsIn(store: Store, sessions: SessionInfo[], path: string): Promise<Revision[]> {
  const history: Revision[] = [];
  const staged = new Map<string, Revision[]>();
  const rollbacks = new Map<string, Revision>();
  for await (const batch of scanSessions(store, sessions.toReversed(), [...TYPES], path)) {
    for (const record of batch) {
      // Such a change is found where it was made: in a fork's source, or in a task's sub-agent.
      if (isInherited(record) || "child" in record.facts) continue;
      const { session, seq, time: at } = record;
      const changes = (record.type === "call.started" ? record.facts.plan : record.facts)?.changes ?? [];
      const change = changes.find((candidate) => candidate.path === path && !isTouch(candidate));
      const call = "call" in record.facts ? record.facts.call : undefined;
      const observed = record.type === "call.settled" && !record.facts.unattributed;
      const revision = change && { session, seq, at, change, call, observed, movedFrom: sourceOf(change, changes) };
      const waiting = staged.get(session) ?? [];

      if (revision && record.type === "undo.started") {
        const { undo, reverts } = record.facts;
        const earlier = rollbacks.get(`${session} ${reverts}`);
        const isAsBefore = earlier && sameEntry(earlier.change.before, revision.change.after);
        rollbacks.set(`${session} ${undo}`, revision);
        history.push({ ...revision, takesBack: isAsBefore ? earlier.seq : undefined });
      } else if (record.type === "review.started") {
        staged.delete(session);
        if (revision) history.push(...accepted({ ...revision, acceptedBy: record.actor }, waiting));
      } else if (revision && record.type === "call.started" && record.facts.plan?.onLayer) {
        waiting.push(revision);
        staged.set(session, waiting);
      } else if (revision) history.push(revision);
    }
  }
  return history;
}

/** An accepted change stands for the staged calls that led to it, as if they had all been made just then. */
function accepted(review: Revision, staged: Revision[]): Revision[] {
  const { seq, at, acceptedBy } = review;
  const last = staged.findLastIndex(({ change }) => sameEntry(change.after, review.change.after));
  return last < 0 ? [review] : staged.slice(0, last + 1).map((revision) => ({ ...revision, seq, at, acceptedBy }));
}
