import { LegatoError } from "../errors.ts";
import type { SessionContext } from "../executor/context.ts";
import { isUnresolved } from "../journal/call.ts";
import { noticeWords } from "../wording/receipts.ts";

export interface Resolution {
  applied: boolean;
  /** Passed on to the model. */
  note?: string;
}

/** Records what a person found had become of a call whose outcome was unknown. */
export async function resolveCall(session: SessionContext, id: string, { applied, note = "" }: Resolution) {
  const { journal, calls, principal, lease } = session;
  const call = calls.all.get(id);
  const isInDoubt = call && isUnresolved(call);
  // After an undo of unknown outcome, the question is whether the call's effect still stands.
  const isUndoInDoubt = call?.undo === "started";
  if (!isInDoubt && !isUndoInDoubt) {
    const open = [...calls.all.values()].filter(isUnresolved).map((other) => other.id);
    const hint = open.length > 0 ? `These are: ${open.join(", ")}.` : "None is.";
    const remedy = call?.job ? "Its job is running: wait for it, or cancel it." : "Resume the session first.";
    const why = call?.intent && !call.settlement ? remedy : hint;
    throw new LegatoError("usage", `${id} is not an unresolved call of session ${lease.session}. ${why}`);
  }
  if (call?.settlement?.child?.unknown) await session.tasks?.resolve(session, call, applied);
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
