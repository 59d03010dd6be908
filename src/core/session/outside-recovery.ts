import type { SessionContext } from "../executor/context.ts";
import { afterSecondAttempt } from "../executor/executor.ts";
import type { CallResult } from "../executor/result.ts";
import { settle } from "../executor/settle.ts";
import type { Call } from "../journal/call.ts";
import { callStatusOf } from "../journal/call.ts";
import { isModelCall } from "../journal/rounds.ts";
import { skipped } from "../loop/stops.ts";
import { sweepLeftovers } from "../recovery/landing.ts";
import { repairFiles } from "../recovery/power-cut.ts";
import { recoverCall } from "../recovery/recover-call.ts";
import { callWords } from "../wording/calls.ts";

/** No run will end after an outside call, so its files are flushed here. */
export async function settleOutsideCall(session: SessionContext, call: Call, result: CallResult): Promise<void> {
  const changes = call.intent?.plan?.changes ?? result.changes ?? [];
  if (changes.length > 0) await session.workspace?.sync(changes.map(({ path }) => path));
  settle(session, call, result);
}

/**
 * Only a call with a key can be submitted again. A file change that was put back is not kept for that, since the
 * workspace will move on, and its intent could then no longer tell what happened.
 */
export function mayBeRetried({ key, intent }: Call): boolean {
  return key !== undefined && !intent?.plan;
}

/** Finds out what became of outside calls that were interrupted. Those that left no effect stay open if they are `kept`. */
export async function recoverOutsideCalls(
  session: SessionContext,
  calls: Call[],
  isKept: (call: Call) => boolean,
): Promise<void> {
  await repairFiles(session, true);
  await sweepLeftovers(session);
  for (const call of calls) {
    const found = call.intent && (await recoverCall(session, call, isKept(call)));
    if (found || !isKept(call))
      await settleOutsideCall(session, call, found ?? { outcome: "skipped", output: callWords.neverStarted });
  }
  await session.journal.commit();
}

/** Before a run or a rollback: recovers the outside calls that are open, and skips the `dropped` ones that never ran. */
export async function closeOutsideCalls(
  session: SessionContext,
  isDropped: (call: Call) => boolean = () => false,
): Promise<void> {
  const open = [...session.calls.open].filter((call) => !isModelCall(call));
  const isWaiting = (call: Call) => callStatusOf(call) === "awaiting-approval";
  for (const call of open)
    if (isWaiting(call) && isDropped(call))
      await settleOutsideCall(session, call, afterSecondAttempt(session, call, skipped("rollback")));
  const interrupted = open.filter((call) => !call.settlement && !isWaiting(call));
  if (interrupted.length > 0)
    await recoverOutsideCalls(session, interrupted, (call) => mayBeRetried(call) && !isDropped(call));
}
