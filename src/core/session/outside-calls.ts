import type { HeldSession } from "../conversation/context.ts";
import { LegatoError } from "../errors.ts";
import type { GateContext } from "../executor/context.ts";
import { checkJob } from "../executor/job-check.ts";
import type { CallResult } from "../executor/result.ts";
import { PENDING } from "../executor/result.ts";
import type { Call } from "../journal/call.ts";
import { callStatusOf, hasOpenJob, isWithHost } from "../journal/call.ts";
import type { CallLog } from "../journal/call-log.ts";
import type { Maker, Origin } from "../journal/call-records.ts";
import { isModelCall } from "../journal/rounds.ts";
import type { Json, JsonObject } from "../json.ts";
import { settleEndedJobs } from "../loop/jobs.ts";
import { skipped } from "../loop/stops.ts";
import { holdsRedacted } from "../recovery/stored-input.ts";
import { checkSecretsGiven } from "../secrets.ts";
import { recoverOutsideCalls, settleOutsideCall } from "./outside-recovery.ts";

// The executor's client for agents outside Legato. They bring a call and take its result, and no model is involved.

export interface OutsideCall extends Maker {
  tool: string;
  args: JsonObject;
  /** The same key gives the same call, however often it is submitted. */
  key?: string;
  origin: Exclude<Origin, "model">;
  parent?: string;
  /** Stops once the call is allowed. It runs when it is submitted again. */
  onlyDecides?: boolean;
  /** Where the key is new: whether this request is the same as one that is still owed a result. */
  takesUp?(call: Call): boolean;
  /** Throws `NothingToJoin` rather than make a new call. */
  onlyJoins?: boolean;
}

export class NothingToJoin extends Error {}

/** A client sends a broken request again within moments. One that comes much later is meant anew. */
const RESEND_WINDOW_MS = 10 * 60_000;

/** The outside calls whose makers have yet to get a result. */
export function owedCalls({ open, jobs, undelivered }: CallLog, now: number): Call[] {
  const recent = [...undelivered].filter(([call, time]) => now - time < RESEND_WINDOW_MS && call.undo !== "done");
  return [...recent.map(([call]) => call), ...[...open, ...jobs].filter((call) => !isModelCall(call))];
}

export function asksTheSame(call: Pick<Call, "tool" | "args">, { tool, args }: Pick<Call, "tool" | "args">): boolean {
  return call.tool === tool && matchesStored(call.args, args);
}

/** What it takes to judge one outside call, and to record whom it is for. */
export type OutsideContext = GateContext & { mode: string };

/** The outside calls of one held session. */
export class OutsideCalls {
  private readonly running = new Map<Call, Promise<void>>();
  /** Interrupted calls that have been looked into, and may simply be run again. */
  private readonly recovered = new Set<Call>();

  constructor(private readonly session: HeldSession) {}

  /**
   * Gives the call its place in the order. `done` resolves once it has an outcome or waits for approval, and that is
   * durable. One submission must have resolved before the next begins.
   */
  async submit(context: OutsideContext, given: OutsideCall): Promise<{ call: Call; done: Promise<void> }> {
    const earlier = this.find(context, given);
    if (earlier && (earlier.settlement || isWithHost(earlier) || this.running.has(earlier)))
      return { call: earlier, done: this.running.get(earlier) ?? this.session.journal.commit() };

    if (earlier) checkCanContinue(context, earlier);
    else if (given.onlyJoins) throw new NothingToJoin();
    if (given.parent !== undefined) this.checkParent(given.parent);
    // A call goes on for whoever made it, whoever submits it again.
    const gate = earlier ? { ...context, principal: earlier.caller.principal } : context;
    if (earlier?.job)
      return {
        call: earlier,
        done: checkJob(gate, earlier).then(() => settleEndedJobs({ ...this.session, tools: gate.tools })),
      };
    await this.recover(gate, earlier);
    const call = earlier ?? receive(context, given);
    const done = this.run(gate, call, given).finally(() => this.running.delete(call));
    this.running.set(call, done);
    return { call, done };
  }

  isRunning(id: string): boolean {
    return [...this.running.keys()].some((call) => call.id === id);
  }

  /** Calls run one at a time, so a tool that awaited a call in its own session would wait for itself. */
  private checkParent(parent: string): void {
    const { calls, lease } = this.session;
    if (!calls.all.has(parent))
      throw new LegatoError("usage", `Session ${lease.session} has no call ${parent} to be this one's parent.`);
    if (this.isRunning(parent)) {
      const remedy = "Make it once its parent has finished, or in another session.";
      throw new LegatoError("usage", `${parent} is still under way, and this call would wait behind it. ${remedy}`);
    }
  }

  private async run(gate: GateContext, call: Call, { onlyDecides }: OutsideCall): Promise<void> {
    const finish = (result: CallResult) =>
      result.outcome === "pending" ? undefined : settleOutsideCall(gate, call, result);
    const veto = () => {
      if (!gate.signal.aborted) return onlyDecides && call.decision?.decision === "allow" ? PENDING : undefined;
      // A cancel is no answer to the call's question.
      return callStatusOf(call) === "awaiting-approval" ? PENDING : skipped("cancel");
    };
    if (!call.settlement && !call.job)
      await this.session.executor.submit(gate, call, { veto, finish, signal: gate.signal });
    await gate.journal.commit();
  }

  /** The call with this key, or else one that asked for the same thing and that this request takes up. */
  private find({ calls, lease, principal, clock }: OutsideContext, given: OutsideCall): Call | undefined {
    const { key, takesUp = key === undefined ? waitsWithoutKey : undefined } = given;
    const call = key === undefined ? undefined : calls.byKey.get(key);
    if (call && asksTheSame(call, given)) return call;
    if (call)
      throw new LegatoError(
        "usage",
        `In session ${lease.session}, that key already names ${call.id} ${call.tool}, which has other arguments. Give each call its own key.`,
      );
    if (!takesUp) return undefined;
    const isOwn = (owed: Call) => owed.caller.principal.user === principal.user && owed.hosted === given.hosted;
    return owedCalls(calls, clock.now()).find(
      (owed) => isOwn(owed) && !this.running.has(owed) && asksTheSame(owed, given) && takesUp(owed),
    );
  }

  /**
   * Looks into every call that a crash interrupted, before another can change the files that show what became of it.
   * A call that is `retried` is looked into afresh, since its tool may need the context that only its own caller has.
   */
  private async recover(gate: GateContext, retried: Call | undefined): Promise<void> {
    const isInterrupted = (call: Call) =>
      !this.running.has(call) &&
      (call === retried || !this.recovered.has(call)) &&
      !isWithHost(call) &&
      !isOnlyDecided(gate, call) &&
      callStatusOf(call) !== "awaiting-approval";
    const interrupted = [...gate.calls.open].filter(isInterrupted);
    const ofTheModel = interrupted.find((call) => isModelCall(call) && call.intent);
    if (ofTheModel) {
      const remedy = "Resume it, or roll it back, before making other calls.";
      throw new LegatoError(
        "usage",
        `The run in session ${gate.lease.session} was interrupted during ${ofTheModel.id}. ${remedy}`,
      );
    }
    const outside = interrupted.filter((call) => !isModelCall(call));
    if (outside.length === 0) return;
    // Recovery removes temporary files, so no call may be using its own.
    await Promise.allSettled(this.running.values());
    await recoverOutsideCalls(gate, outside, { retried });
    for (const call of outside) this.recovered.add(call);
  }
}

function waitsWithoutKey(call: Call): boolean {
  return call.key === undefined && (callStatusOf(call) === "awaiting-approval" || hasOpenJob(call));
}

/** Such a call has left nothing to look into. A file tool's may have left temporary files. */
function isOnlyDecided({ tools }: GateContext, { key, intent, tool }: Call): boolean {
  return key !== undefined && !intent && !("plan" in (tools.get(tool) ?? {}));
}

function receive(context: OutsideContext, { tool, args, key, origin, parent, agent, via, hosted }: OutsideCall): Call {
  const { journal, calls, principal, redactor, runSecrets } = context;
  const [call, known] = [calls.nextId, context.tools.get(tool)];
  const concealed = redactor.concealWithin(redactor.conceal(call, args, context.policy.redactions(tool, principal)));
  journal.record({
    type: "call.submitted",
    actor: principal.user ?? origin,
    facts: {
      ...{ call, tool, version: known?.version, origin, parent, agent, via, hosted, principal, mode: context.mode },
      hasUndo: (known && "execute" in known && known.undo && true) || undefined,
      hasContext: context.forTools.context !== undefined || undefined,
      secrets: runSecrets.length > 0 ? runSecrets : undefined,
    },
    content: { args: concealed, key },
  });
  return calls.get(call);
}

/** Neither a context nor secrets are stored, and without them the call would do something else. */
function checkCanContinue({ forTools, runSecrets, lease }: OutsideContext, { id, caller }: Call): void {
  checkSecretsGiven(lease.session, caller.secrets, runSecrets);
  if (caller.hasContext && forTools.context === undefined)
    throw new LegatoError(
      "usage",
      `${id} was made with a context, which is never stored. Give it again: runtime.session(id, { context }).`,
    );
}

/** A redacted value was never stored, so any value matches its placeholder. */
function matchesStored(stored: Json | undefined, given: Json | undefined): boolean {
  if (typeof stored === "string" && holdsRedacted(stored)) return true;
  if (typeof stored !== "object" || typeof given !== "object" || !stored || !given) return stored === given;
  const [a, b] = [new Map(Object.entries(stored)), new Map(Object.entries(given))];
  const isAlike = Array.isArray(stored) === Array.isArray(given) && a.size === b.size;
  return isAlike && [...a].every(([name, value]) => b.has(name) && matchesStored(value, b.get(name)));
}
