import type { SessionContext } from "../context.ts";
import { digest } from "../digest.ts";
import { LegatoError } from "../errors.ts";
import { Redactor } from "../redaction.ts";
import type { SessionInfo, SessionKey, Store } from "../store.ts";
import { noticeWords } from "../wording/receipts.ts";
import { loadState } from "./checkpoint.ts";
import { eventOf, type RunEvent } from "./events.ts";
import { Journal } from "./journal.ts";
import { ShownText } from "./shown-text.ts";
import { unresolvedCalls } from "./state.ts";

export const DEFAULT_TENANT = "default";

export type SessionParts = Omit<SessionContext, "lease" | "journal" | "identity" | "redactor" | "workspaceRoot">;

export async function findSession(store: Store, key: SessionKey): Promise<SessionInfo> {
  const info = await store.findSession(key);
  if (info) return info;
  throw new LegatoError("unknown-session", `There is no session ${key.session}. \`legato sessions\` lists them.`);
}

export function checkSessionId(id: string): string {
  if (typeof id === "string" && /^\w[\w.:@-]{0,127}$/.test(id)) return id;
  throw new LegatoError(
    "usage",
    `${JSON.stringify(id)} is not a session id. Use up to 128 letters, digits and _ . : @ -.`,
  );
}

/** Holds a session for the length of `work`: takes its lease, folds its journal, and lets go whatever happens. */
export async function withSession<Result>(
  parts: SessionParts,
  info: SessionInfo,
  work: (session: SessionContext) => Promise<Result>,
): Promise<Result> {
  const { store, clock } = parts;
  const key = { tenant: info.tenant, session: info.session };
  const lease = await store.acquire(key);
  let journal: Journal | undefined;
  const redactor = new Redactor();
  const shown = new ShownText({
    clock,
    redactor,
    deliver: parts.emit,
    openRound: () => (journal?.state.round?.end ? undefined : journal?.state.round?.number),
    save: (round, pieces) => store.addShown(lease, round, pieces),
    // The run meets a failure at its own next commit.
    commit: () => void journal?.commit().catch(() => {}),
  });
  const emit = (event: RunEvent) => shown.emit(event);
  try {
    journal = new Journal(store, lease, clock, await loadState(store, key), (record, state) => {
      const event = eventOf(record, state);
      if (event) emit(event);
    });
    journal.shown = shown;
    const identity = digest(JSON.stringify([info.tenant, info.session, info.createdAt])).slice(0, 20);
    return await work({
      ...parts,
      lease,
      journal,
      identity,
      emit,
      redactor,
      workspaceRoot: info.workspace?.root ?? null,
    });
  } finally {
    // The state is only a cache, so failing to keep it costs nothing but time.
    await journal?.close().catch(() => {});
    // A lease that cannot be given back runs out by itself, and must not hide the cause.
    await store.release(lease).catch(() => {});
  }
}

export interface Resolution {
  applied: boolean;
  /** Passed on to the model. */
  note?: string;
}

/** Records what a person found had become of a call whose outcome was unknown. */
export async function resolveCall(session: SessionContext, id: string, { applied, note = "" }: Resolution) {
  const { journal, principal, lease } = session;
  const call = journal.state.calls.get(id);
  const isInDoubt = call?.settlement?.outcome === "unknown" && call.resolvedApplied === undefined;
  // After an undo of unknown outcome, the question is whether the call's effect still stands.
  const isUndoInDoubt = call?.undo === "started";
  if (!isInDoubt && !isUndoInDoubt) {
    const open = unresolvedCalls(journal.state).map((other) => other.call);
    const hint = open.length > 0 ? `These are: ${open.join(", ")}.` : "None is.";
    const why = call?.intent && !call.settlement ? "Resume the session first." : hint;
    throw new LegatoError("usage", `${id} is not an unresolved call of session ${lease.session}. ${why}`);
  }
  journal.record({
    type: "call.resolved",
    actor: principal.user ?? "user",
    facts: { call: id, applied },
    content: { note },
  });
  journal.record({
    type: "notice",
    facts: { kind: "resolved" },
    content: { text: (isUndoInDoubt ? noticeWords.undoResolved : noticeWords.resolved)(id, applied, note) },
  });
  await journal.commit();
}
