import type { HeldSession } from "../conversation/context.ts";
import { withWorkspaceLock } from "../executor/locks.ts";
import { recordRefusal } from "../undo/permission.ts";
import { planUndo } from "../undo/plan.ts";
import { refusalsOf, startUndo, tellNotUndone } from "../undo/undo.ts";

/** A stray closing tag showed that a body was cut short, so that call and those after it should never have run. */
export async function undoShortBody(session: HeldSession): Promise<void> {
  const { run } = session.conversation;
  const round = run?.rounds.at(-1);
  const cut = round?.cuts.find(({ cause }) => cause === "stray-closer");
  if (!round || !cut || session.calls.undos.some((earlier) => earlier.round === round.number)) return;
  if (!round.calls.some((call) => call.number >= cut.from && call.intent)) return;
  await withWorkspaceLock(session, async () => {
    const plan = await planUndo(session, (call) => call.number >= cut.from && call.origin === "model");
    const refusals = await refusalsOf(session, { principal: session.principal, consents: [] }, plan);
    if (refusals.length > 0) recordRefusal(session, "policy", refusals);
    if (refusals.length + plan.conflicts.length > 0) tellNotUndone(session, plan);
    else if (plan.calls.length + plan.left.length > 0) await startUndo(session, plan, { round: round.number });
  });
}
