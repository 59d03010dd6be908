import type { ReplyContext } from "../conversation/context.ts";
import { holdsBackProse } from "../conversation/prose.ts";
import { isIndirect } from "../conversation/resubmit.ts";
import { askAhead } from "../executor/ask-ahead.ts";
import type { GateContext } from "../executor/context.ts";
import type { Client } from "../executor/executor.ts";
import { afterSecondAttempt, withChildsWork } from "../executor/executor.ts";
import type { CallResult } from "../executor/result.ts";
import { PENDING } from "../executor/result.ts";
import type { CallForm, CutCause } from "../journal/conversation-records.ts";
import type { Facts } from "../journal/records.ts";
import type { ModelCall, RoundState } from "../journal/rounds.ts";
import { firstCut } from "../journal/rounds.ts";
import type { JsonObject } from "../json.ts";
import { TASK } from "../task-ids.ts";
import { callWords } from "../wording/calls.ts";
import { blocks, isPlainRead } from "./blocking.ts";
import { DraftedCalls } from "./drafted.ts";
import type { EarlyRejection } from "./early-check.ts";
import { checkEarly, rejectEarly } from "./early-check.ts";
import { Narration } from "./narration.ts";
import { RunAhead } from "./run-ahead.ts";
import { settleModelCall } from "./settle-call.ts";
import { approverUntilSteered } from "./steer.ts";
import type { ModelCallResult } from "./stops.ts";
import { cutAfter, endsTheRound, screenModelCall, stoppedByCut, unfinished } from "./stops.ts";

/** Past this many waiting items, the response is read no further until the lane catches up. */
const DEEPEST_LANE = 64;

/** A call from the moment it opens. */
export interface OpenCall {
  kind: "call";
  number: number;
  tool: string;
  form: CallForm;
  /** The arguments known so far, once they name a target. */
  target?: JsonObject;
  /** Set once the target has been checked, to the rejection if there was one. */
  earlyCheck?: { rejection?: EarlyRejection };
  /** Set once it has stopped arriving and is in the journal. */
  received?: ModelCall;
}

interface Prose {
  kind: "prose";
  text: string;
  /** The number of the call before it. */
  after: number;
  /** Reasoning takes its place in the order, but is not released from here. */
  hidden: boolean;
}

/**
 * One round's calls and prose, in the order written. The response fills it at one end, while `drain` submits each call
 * to the executor, and releases prose once the calls before it have succeeded.
 */
export class Lane {
  readonly ahead: RunAhead;
  private readonly items: (OpenCall | Prose)[] = [];
  /** The first item that is not done with, and the first that has not been submitted. */
  private front = 0;
  private unsubmitted = 0;
  private readonly running = new Set<Promise<void>>();
  private failure?: { cause: unknown };
  /** The first inline call that blocks, and how far behind it everything has been found to be a read. */
  private blocker?: { index: number; acceptedTo: number; lastCall: number };
  private readonly drafted = new DraftedCalls();
  private readonly narration: Narration;
  private readonly gate: GateContext;
  /** Of the calls that the front has passed, the first that holds back prose, or else the last. */
  private callAhead?: ModelCall;
  private isClosed = false;
  /** A call waits for a person, so the response is read on however long the lane gets. */
  private isAsking = false;
  /** A call waits for an answer that will come after this run, and holds everything behind it. */
  private isParked = false;
  private waiters: (() => void)[] = [];

  constructor(
    private readonly run: ReplyContext,
    private readonly round: RoundState,
    private readonly stopResponse: (stop: "cut" | "ahead") => void,
  ) {
    this.ahead = new RunAhead(run.clock, run.limits.maxTokensAhead, () => stopResponse("ahead"));
    this.narration = new Narration(run);
    const approver = approverUntilSteered(run);
    this.gate = { ...run, approver: approver && ((request) => this.whileAsking(approver(request))) };
  }

  addProse(text: string, after: number, hidden: boolean): void {
    this.items.push({ kind: "prose", text, after, hidden });
    this.changed();
  }

  add(call: OpenCall): void {
    this.items.push(call);
    this.changed();
  }

  /** The last call that was added has a target now, or has been received. */
  update(item: OpenCall): void {
    const call = item.received;
    if (call) this.ahead.received(call.number);
    if (call?.arrival === "malformed") this.cutAfterFailure(item);
    // Knowing now that it will block spares the wait for its result before cutting what is written blind.
    const tool = call && !isIndirect(call) ? this.run.tools.get(call.tool) : undefined;
    if (call?.arrival === "whole" && blocks(this.run.conversation, call, tool))
      this.noteBlocker(call, this.items.length - 1);
    this.changed();
  }

  /** Fills the lane from the journal instead, with a round that a crash or a parked call left unfinished. */
  restore(): void {
    const { calls, end } = this.round;
    let isUnshown = false;
    for (const [index, call] of calls.entries()) {
      const { number, tool, form, settlement } = call;
      const item: OpenCall = { kind: "call", number, tool, form, received: call };
      this.add(item);
      if (settlement && !call.job) this.afterSettling(call, this.items.length - 1);
      else if (!call.job) this.update(item);
      // Prose up to the first waiting call has been shown already.
      isUnshown ||= !settlement;
      if (isUnshown)
        this.addProse(end?.prose.slice(call.proseBefore, calls[index + 1]?.proseBefore) ?? "", number, false);
    }
    this.close();
  }

  /** The response has ended; nothing more will be added. */
  close(): void {
    this.isClosed = true;
    this.changed();
  }

  /** Stops the response, and keeps calls numbered `from` and up from starting. */
  cut(cause: CutCause, from: number, about: Omit<Facts<"round.cut">, "round" | "cause" | "from"> = {}): void {
    // A cancel or a refusal is worth recording even where an earlier cut has already stopped the same calls.
    const isNews = cause === "cancel" || cause === "refusal" || from < (firstCut(this.round)?.from ?? Infinity);
    if (isNews || about.pending)
      this.run.journal.record({ type: "round.cut", facts: { round: this.round.number, cause, from, ...about } });
    this.stopResponse("cut");
    this.wake();
  }

  get isDeep(): boolean {
    const waitsForTheResponse = this.isAsking || this.run.flow === "classic";
    return this.items.length - this.front > DEEPEST_LANE && !waitsForTheResponse;
  }

  /** Resolves when anything is added, finished or cut. */
  nextChange(): Promise<void> {
    return new Promise((resolve) => this.waiters.push(resolve));
  }

  /** Resolves when the response has ended and every call in it has an outcome, or waits for approval. */
  async drain(): Promise<void> {
    try {
      while (!this.failure && !this.isParked && !(this.isClosed && this.front === this.items.length)) {
        const changed = this.nextChange();
        this.advance();
        this.submitArrived();
        if (this.running.size === 0) await this.whileIdle();
        await changed;
      }
    } catch (cause) {
      this.failure ??= { cause };
    }
    await Promise.all(this.running);
    if (this.failure) throw this.failure.cause;
    if (this.isParked) await askAhead(this.gate, this.callsLeftWaiting());
  }

  /** Moves the front past the calls that are done with, and releases the prose between them. */
  private advance(): void {
    for (let item = this.items[this.front]; item && !this.isParked; item = this.items[++this.front]) {
      if (item.kind === "call") this.narration.reach(item.tool);
      if (item.kind === "prose") this.release(item);
      else if (this.front >= this.unsubmitted || !(item.received?.settlement || item.received?.pending)) break;
      else if (!this.isProseHeld) this.callAhead = item.received;
      this.wake();
    }
  }

  private release({ text, after, hidden }: Prose): void {
    if (!this.isProseHeld && !hidden && text !== "") this.narration.show(text, after);
  }

  private get isProseHeld(): boolean {
    return this.callAhead !== undefined && holdsBackProse(this.round, this.callAhead);
  }

  private submitArrived(): void {
    if (this.run.flow === "classic" && !this.isClosed) return;
    for (let item = this.items[this.unsubmitted]; item; item = this.items[++this.unsubmitted]) {
      if (item.kind === "prose") continue;
      if (!item.received) return;
      this.submit(item, item.received, this.unsubmitted);
    }
  }

  private submit(item: OpenCall, call: ModelCall, index: number): void {
    const known = this.resultWithoutRunning(item, call);
    const isWaiting = () => this.isParked || (call.pending && !call.intent);
    const client: Client = {
      veto: () => (isWaiting() ? PENDING : (stoppedByCut(this.round, call) ?? known)),
      screen: (validated) => {
        const leftOut = screenModelCall(this.run, call, validated);
        if (!leftOut && validated.tool.predicts)
          this.notePrediction(call, index, validated.tool.predicts(validated.input));
        return leftOut;
      },
      finish: (result) => this.finish(call, index, result),
    };
    const running: Promise<void> = (
      call.settlement || call.job ? Promise.resolve() : this.run.executor.submit(this.gate, call, client)
    )
      .catch((cause) => {
        this.failure ??= { cause };
      })
      .then(() => {
        this.running.delete(running);
        this.wake();
      });
    this.running.add(running);
  }

  private resultWithoutRunning({ earlyCheck }: OpenCall, call: ModelCall): ModelCallResult | undefined {
    if (earlyCheck?.rejection && !stoppedByCut(this.round, call))
      return rejectEarly(this.run, call, earlyCheck.rejection);
    if (call.arrival !== "whole") return unfinished(this.round, call);
    const earlier = this.drafted.repeatedBy(call);
    if (earlier) return { outcome: "skipped", output: callWords.repeatsReasoning(earlier), harmless: true };
    return call.pending ? PENDING : undefined;
  }

  private notePrediction(call: ModelCall, index: number, isPredicted: boolean): void {
    if (isPredicted) this.ahead.watch(call.number);
    else this.noteBlocker(call, index);
    this.changed();
  }

  private async finish(call: ModelCall, index: number, given: ModelCallResult): Promise<void> {
    this.ahead.watch(undefined);
    const result = given.outcome === "pending" ? await this.park(call) : given;
    if (result) {
      settleModelCall(this.run, call, result);
      this.afterSettling(call, index);
    }
    this.advance();
  }

  /** Leaves a call waiting for its answer. Gives a result instead if a cut stops it while the response is arriving. */
  private async park(call: ModelCall): Promise<CallResult | undefined> {
    if (this.isParked) return undefined;
    // The rest of the response is still received, so that it can run after the answer with no new request.
    await this.whileAsking(this.responseEnded());
    const stopped = stoppedByCut(this.round, call);
    // A pending call has left the lane, and the calls behind it are pending too, or cut.
    if (!stopped && !call.pending) this.isParked = true;
    return stopped && withChildsWork(this.run, call, afterSecondAttempt(this.run, call, stopped));
  }

  /** With no call under way, the one that is arriving can be checked against the workspace as it will find it. */
  private async whileIdle(): Promise<void> {
    const item = this.items[this.front];
    const isArriving =
      item?.kind === "call" && !item.received && !item.earlyCheck && !isPlainRead(this.run.tools, item);
    if (!isArriving || !item.target || this.run.flow === "classic" || this.round.cuts.length > 0)
      return this.run.journal.commit();
    item.earlyCheck = { rejection: await checkEarly(this.run, { ...item, args: item.target }) };
    if (item.earlyCheck.rejection) this.cutAfterFailure(item);
    this.wake();
  }

  private afterSettling(call: ModelCall, index: number): void {
    if (!call.settlement?.blocks && !call.job) return;
    if (endsTheRound(this.round, call)) this.cutAfterFailure(this.items[index] as OpenCall);
    else if (call.arrival === "whole") this.noteBlocker(call, index);
    this.changed();
  }

  private noteBlocker(call: ModelCall, index: number): void {
    if (call.form === "native" || (this.blocker && this.blocker.index <= index)) return;
    this.blocker = { index, acceptedTo: index, lastCall: call.number };
  }

  /** Behind a blocking inline call only reads are accepted: anything else was written without its result. */
  private cutIfResultNeeded(): void {
    const { blocker } = this;
    for (; blocker && blocker.acceptedTo + 1 < this.items.length; blocker.acceptedTo++) {
      const item = this.items[blocker.acceptedTo + 1];
      // Only its arguments say whether a task writes.
      if (item?.kind === "call" && item.tool === TASK && !item.received) return;
      if (item?.kind === "call" && isPlainRead(this.run.tools, item.received ?? item)) blocker.lastCall = item.number;
      else if (item?.kind === "call" || item?.text.trim()) {
        this.cut("blind", blocker.lastCall + 1);
        return;
      }
    }
  }

  private cutAfterFailure(item: OpenCall): void {
    const { cause, from, call } = cutAfter(item.received ?? item);
    this.cut(cause, from, {
      call,
      tokensBehind: cause === "surprise" ? this.ahead.tokensBehind(item.number) : undefined,
    });
  }

  /** From the parked call on, as far as they arrived whole. */
  private callsLeftWaiting(): ModelCall[] {
    const waiting = this.round.calls.filter(
      (call) => !call.settlement && !call.pending && !stoppedByCut(this.round, call),
    );
    const end = waiting.findIndex((call) => call.arrival !== "whole");
    return end < 0 ? waiting : waiting.slice(0, end);
  }

  private async responseEnded(): Promise<void> {
    while (!this.isClosed) await Promise.all([this.nextChange(), this.run.journal.commit()]);
  }

  private async whileAsking<Result>(waiting: Promise<Result>): Promise<Result> {
    this.isAsking = true;
    const running = this.ahead.watch(undefined);
    this.wake();
    try {
      return await waiting;
    } finally {
      this.isAsking = false;
      this.ahead.watch(running);
    }
  }

  private changed(): void {
    this.cutIfResultNeeded();
    this.wake();
  }

  private wake(): void {
    for (const resolve of this.waiters.splice(0)) resolve();
  }
}
