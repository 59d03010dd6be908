import type { Call } from "../journal/call.ts";
import { callWords } from "../wording/calls.ts";
import type { GateContext, SessionContext } from "./context.ts";
import { withChanges } from "./execute.ts";
import { passGate } from "./gate.ts";
import { hooksOn } from "./hooks.ts";
import { CallLocks } from "./locks.ts";
import type { Validated } from "./prepare.ts";
import type { Overlap } from "./queue.ts";
import { CallQueue, type QueuePlace } from "./queue.ts";
import { isCounted } from "./quotas.ts";
import { type CallResult, PENDING } from "./result.ts";

/** Whoever submits a call: the model loop, or an agent outside. The executor asks it these things as the call goes. */
export interface Client {
  /** The result to give in place of running the call, if it is no longer wanted. Asked again after every wait. */
  veto(): CallResult | undefined;
  /** The same, asked once the call's arguments and effects are known. */
  screen?(validated: Validated): CallResult | undefined;
  /** Takes the result, and settles the call unless it is pending. Results come in the order of submission. */
  finish(result: CallResult): void | Promise<void>;
  /** If this aborts while the call is queued, it is vetoed and finished at once, ahead of that order. */
  signal?: AbortSignal;
}

/** What the gate is given for one call. */
export interface Turn {
  client: Client;
  place: QueuePlace;
  locks: CallLocks;
}

/** Runs one session's calls, each through the gate, with their effects in the order of submission. */
export class Executor {
  private readonly queue = new CallQueue();
  private readonly locks = new CallLocks();

  /** Takes a call that is in the journal and has no outcome. Rejects only if the machinery breaks. */
  async submit(context: GateContext, call: Call, client: Client): Promise<void> {
    const place = this.queue.enter(overlapOf(context, call));
    const wasInterrupted = call.intent !== undefined;
    const finish = (result: CallResult) => {
      if (call.intent?.child) return withChildsWork(context, call, result).then(client.finish);
      return client.finish(wasInterrupted ? afterSecondAttempt(context, call, result) : result);
    };
    try {
      await place.started(client.signal);
      if (place.phase === "left") return await finish(client.veto() ?? PENDING);
      const gated = await passGate(context, call, { client, place, locks: this.locks });
      await place.afterEarlierCalls();
      await this.unlock(place);
      // It may have failed while it was being prepared, before an earlier call made it unwanted.
      await finish((!call.intent && client.veto()) || gated);
      // A file tool's intent is enough to tell later what happened, so its outcome can share the next commit.
      if (call.intent && !call.intent.plan) await context.journal.commit();
    } catch (error) {
      await place.failLaterCalls(error);
      await this.unlock(place);
      throw error;
    } finally {
      place.leave();
    }
  }

  /** Calls that overlap share the locks, so the last of them lets go. */
  private async unlock(place: QueuePlace): Promise<void> {
    if (place.closeIfAlone()) await this.locks.release();
  }
}

function overlapOf(context: GateContext, call: Call): Overlap {
  const tool = context.tools.get(call.tool);
  if (!tool || isCounted(context, tool.name)) return "none";
  // A hook sees the workspace as the calls before its own have left it.
  if (tool.risk !== "read" && hooksOn(context, call, tool.name).length > 0) return "none";
  if ("delegates" in tool && call.args.write) return "none";
  if (tool.parallelSafe && tool.risk === "read") return "reads";
  return "plan" in tool && !call.decision && !call.approval ? "writes" : "none";
}

/**
 * A `repeat` tool is run again after a crash without anyone asking what became of its first attempt. Unless the second
 * succeeds, that question stays open: being refused or failing now does not show that nothing happened then.
 */
export function afterSecondAttempt(session: SessionContext, call: Call, result: CallResult): CallResult {
  const isRepeated =
    session.tools.get(call.intent?.tool ?? "")?.recovery === "repeat" && call.decision?.risk !== "read";
  if (!isRepeated || result.outcome === "ok" || result.outcome === "pending") return result;
  return withChanges(session, call, {
    ...result,
    outcome: "unknown",
    output: `${callWords.interrupted} ${result.output}`,
  });
}

/** A task that is stopped or refused after its sub-agent began still answers for what that has done. */
export async function withChildsWork(session: SessionContext, call: Call, result: CallResult): Promise<CallResult> {
  if (!call.intent?.child || result.child || result.outcome === "pending") return result;
  const found = await session.tasks?.end(session, call);
  return found?.child ? { ...found, output: `${result.output}\n${found.output}` } : result;
}
