import type { SessionContext } from "../core/executor/context.ts";
import type { Call } from "../core/journal/call.ts";
import { Redactor } from "../core/redaction.ts";
import type { SessionKey } from "../core/store.ts";

const MOST_SESSIONS = 1000;

/** Keeps in memory the redacted values of runs that have ended, for as long as a tool's `undo` may need them. */
export class UndoValues {
  /** The least recently used come first. */
  private readonly kept = new Map<string, { identity: string; values: Redactor }>();

  keep({ lease, identity, redactor, calls, tools }: SessionContext): void {
    if (redactor.isEmpty) return;
    const hasUndo = ({ intent, settlement }: Call) =>
      settlement?.child?.hasUndo || Object(tools.get(intent?.tool ?? "")).undo !== undefined;
    if (![...calls.all.values()].some(hasUndo)) return;
    const earlier = this.kept.get(nameOf(lease));
    const values = earlier?.identity === identity ? earlier.values : new Redactor();
    values.adopt(redactor);
    this.forget(lease);
    this.kept.set(nameOf(lease), { identity, values });
    const [oldest = ""] = this.kept.keys();
    if (this.kept.size > MOST_SESSIONS) this.kept.delete(oldest);
  }

  lend<Session extends SessionContext>(session: Session): Session {
    const found = this.kept.get(nameOf(session.lease));
    if (found?.identity === session.identity) session.redactor.adopt(found.values);
    return session;
  }

  /** Without a key, every session's. */
  forget(key?: SessionKey): void {
    if (key) this.kept.delete(nameOf(key));
    else this.kept.clear();
  }
}

function nameOf({ tenant, session }: SessionKey): string {
  return JSON.stringify([tenant, session]);
}
