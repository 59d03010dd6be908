import type { SessionContext } from "../executor/context.ts";
import { withChanges } from "../executor/execute.ts";
import { afterSecondAttempt } from "../executor/executor.ts";
import type { CallResult } from "../executor/result.ts";
import { PENDING } from "../executor/result.ts";
import { settle } from "../executor/settle.ts";
import type { Call } from "../journal/call.ts";
import { callStatusOf, isWithHost } from "../journal/call.ts";
import { isModelCall } from "../journal/rounds.ts";
import { skipped } from "../loop/stops.ts";
import { isRestorable } from "../paths.ts";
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

/** How an agent says that a call of its own ended. */
export interface HostReport {
  outcome: "ok" | "failed" | "skipped" | "unknown";
  output: string;
  exitCode?: number;
}

/**
 * Stages 11 to 14 of a call that its agent ran. There is no `report` if the agent has moved on without one, as it does
 * when its user refuses the call. Files that have changed all the same may have been changed by that user.
 */
export async function settleHostedCall(
  session: SessionContext,
  call: Call,
  report?: HostReport,
  accountsFor?: (found: CallResult) => Promise<boolean>,
): Promise<void> {
  const found = withChanges(session, call, report ?? { outcome: "unknown", output: callWords.neverReported });
  const hasChanges = Boolean(found.changes?.length);
  const { risk, paths = [] } = call.decision ?? {};
  const isUnchanged = risk === "write" && found.changes?.length === 0 && paths.every(isRestorable);
  const leftNothing = risk === "read" || call.intent?.contained || isUnchanged;
  let result = found;
  if (hasChanges && found.outcome !== "ok") result = { ...found, outcome: "unknown", unattributed: true };
  else if (hasChanges && (await accountsFor?.(found)) === false)
    result = { ...found, outcome: "unknown", output: callWords.changedBeyondEdit, unattributed: true };
  else if (!report && leftNothing) result = { outcome: "skipped", output: callWords.leftNoChange };
  await settleOutsideCall(session, call, result);
}

/**
 * Finds out what became of outside calls that were interrupted. One that left no effect stays open if it has a key, by
 * which it can be made again, and is not `dropped`. Otherwise it is skipped. The one that is `retried` runs next, before
 * any other call can change its files.
 */
export async function recoverOutsideCalls(
  session: SessionContext,
  calls: Call[],
  { isDropped, retried }: { isDropped?(call: Call): boolean; retried?: Call },
): Promise<void> {
  await repairFiles(session, true);
  await sweepLeftovers(session);
  for (const call of calls) {
    const staysOpen = call.key !== undefined && !isDropped?.(call);
    const { plan, snapshot } = call.intent ?? {};
    // What an attempt did to files must be recorded now, or later calls' changes would be taken for its own.
    const mayRepeat = staysOpen && (call === retried || !withChanges(session, call, PENDING).changes?.length);
    const found = call.intent && (await recoverCall(session, call, mayRepeat));
    if (found || !staysOpen)
      await settleOutsideCall(session, call, found ?? { outcome: "skipped", output: callWords.neverStarted });
    else if (plan || (snapshot && call !== retried)) {
      // Other calls may now change these files, after which their contents could no longer show this.
      if (plan) await session.workspace?.sync(plan.changes.map(({ path }) => path));
      session.journal.record({ type: "call.reverted", facts: { call: call.id } });
    }
  }
  await session.journal.commit();
}

/** Before a run or a rollback: recovers the outside calls that are open, and skips the `dropped` ones that never ran. */
export async function closeOutsideCalls(
  session: SessionContext,
  isDropped: (call: Call) => boolean = () => false,
): Promise<void> {
  const open = [...session.calls.open].filter((call) => !isModelCall(call));
  // A check is not left waiting: the loop makes it again if it is still due.
  const isWaiting = (call: Call) => !call.check && callStatusOf(call) === "awaiting-approval";
  for (const call of open)
    if (isWithHost(call)) await settleHostedCall(session, call);
    else if (isWaiting(call) && isDropped(call))
      await settleOutsideCall(session, call, afterSecondAttempt(session, call, skipped("rollback")));
  const interrupted = open.filter((call) => !call.settlement && !isWaiting(call));
  if (interrupted.length > 0) await recoverOutsideCalls(session, interrupted, { isDropped });
}
