import type { RunContext } from "../context.ts";
import { concludeDoomed } from "../gate/decision.ts";
import { type Doom, earlyCheck } from "../gate/early-check.ts";
import type { LaneView } from "../gate/gate.ts";
import { askAhead } from "../gate/held.ts";
import { isIndirect } from "../gate/resubmit.ts";
import { alwaysBlocks, type Conclusion, concluded, settle } from "../gate/settle.ts";
import { type CallState, firstCut, type RoundState } from "../journal/entities.ts";
import type { CallForm, CutCause, Facts } from "../journal/records.ts";
import type { JsonObject } from "../json.ts";
import { afterSecondAttempt } from "../recovery/second-attempt.ts";
import { isCounted } from "../spend/quotas.ts";
import { callWords } from "../wording/calls.ts";
import { DraftedCalls } from "./drafted.ts";
import { Entrance } from "./entrance.ts";
import { FINISH } from "./progress.ts";
import { endsTheRound, stoppedByCut, unfinished } from "./stops.ts";

/** Past this many waiting items, the response is read no further until the lane catches up. */
const DEEPEST_LANE = 64;
const MOST_OVERLAPPING_READS = 8;

/** A call from the moment it opens. */
export interface OpenCall {
  kind: "call";
  number: number;
  tool: string;
  form: CallForm;
  /** The arguments known so far, once they name a target. */
  target?: JsonObject;
  /** Set once it has stopped arriving and is in the journal. */
  received?: CallState;
}

interface Prose {
  kind: "prose";
  text: string;
  /** The number of the call before it. */
  after: number;
  /** Reasoning takes its place in the order, but is not released from here. */
  hidden: boolean;
}

/** One round's calls and prose, in the order written. The response fills it at one end while `drain` empties it. */
export class Lane {
  private readonly items: (OpenCall | Prose)[] = [];
  /** The first item that is not done with. */
  private front = 0;
  /** The first inline call that blocks, and how far behind it everything has been found to be a read. */
  private blocker?: { index: number; acceptedTo: number; lastCall: number };
  private readonly reads = new Set<Promise<void>>();
  private readonly entrance: Entrance;
  private readonly drafted = new DraftedCalls();
  private allSucceeded = true;
  private closed = false;
  private holding = 0;
  /** A call waits for an answer that will come after this run, and holds everything behind it. */
  private parked = false;
  private waiters: (() => void)[] = [];

  constructor(
    private readonly run: RunContext,
    private readonly round: RoundState,
    private readonly stopResponse: () => void,
  ) {
    this.entrance = new Entrance(run, (call) => this.viewOf(call));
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
  update({ received }: OpenCall): void {
    if (received?.arrival === "malformed") this.cut("failure", received.number + 1, { call: received.call });
    // Knowing now that it will block spares the wait for its result before cutting what is written blind.
    const tool = received && !isIndirect(received) ? this.run.tools.get(received.tool) : undefined;
    if (received?.arrival === "whole" && (received.awaits || (tool && alwaysBlocks(tool, this.run.journal.state)))) {
      this.noteBlocker(received, this.items.length - 1);
    }
    this.changed();
  }

  /** Fills the lane from the journal instead, with a round that a crash or a parked call left unfinished. */
  restore(calls: CallState[]): void {
    const prose = this.round.end?.prose ?? "";
    let isAhead = false;
    for (const [index, call] of calls.entries()) {
      const { number, tool, form, settlement } = call;
      const item: OpenCall = { kind: "call", number, tool, form, received: call };
      this.add(item);
      if (settlement) {
        this.drafted.repeatedBy(call);
        this.afterSettling(call, this.items.length - 1);
      } else this.update(item);
      // Prose up to the first waiting call has been shown already.
      isAhead ||= !settlement;
      if (isAhead) this.addProse(prose.slice(call.proseBefore, calls[index + 1]?.proseBefore), number, false);
    }
    this.close();
  }

  /** The response has ended; nothing more will be added. */
  close(): void {
    this.closed = true;
    this.changed();
  }

  /** Stops the response, and keeps calls numbered `from` and up from starting. */
  cut(cause: CutCause, from: number, about: Pick<Facts<"round.cut">, "call" | "tool" | "pending"> = {}): void {
    // A cancel or a refusal is worth recording even where an earlier cut has already stopped the same calls.
    const isNews = cause === "cancel" || cause === "refusal" || from < (firstCut(this.round)?.from ?? Infinity);
    if (isNews || about.pending)
      this.run.journal.record({ type: "round.cut", facts: { round: this.round.number, cause, from, ...about } });
    this.stopResponse();
    this.wake();
  }

  get isDeep(): boolean {
    const waitsForTheResponse = this.holding > 0 || this.run.flow === "classic";
    return this.items.length - this.front > DEEPEST_LANE && !waitsForTheResponse;
  }

  /** Resolves when anything is added, finished or cut. */
  nextChange(): Promise<void> {
    return new Promise((resolve) => this.waiters.push(resolve));
  }

  async drain(): Promise<void> {
    try {
      while (!this.parked && (!this.closed || this.front < this.items.length)) {
        const item = this.items[this.front];
        if (!item) {
          await this.idle();
          continue;
        }
        if (item.kind === "prose") await this.release(item);
        else if (!item.received?.settlement) await this.advance(item, this.front);
        this.front++;
        this.wake();
      }
      await this.readsDone();
      if (this.parked) await askAhead(this.run, this.callsStillToRun());
    } catch (error) {
      await this.entrance.abandon(error);
      throw error;
    } finally {
      await Promise.allSettled(this.reads);
    }
  }

  private async responseEnded(): Promise<void> {
    while (!this.closed) await this.idle();
  }

  private async idle(): Promise<void> {
    const changed = this.nextChange();
    await this.run.journal.commit();
    await changed;
  }

  private async release({ text, after, hidden }: Prose): Promise<void> {
    if (hidden || (this.reads.size > 0 && text.trim() === "")) return;
    if (this.reads.size > 0) await this.readsDone();
    const cutOff = this.round.cuts.some((cut) => after + 1 >= cut.from);
    if (this.allSucceeded && !cutOff && !this.parked && text !== "") this.run.journal.shown?.show(text, after);
  }

  /** The first release also asked about calls behind a cut, and its runs must replay so. */
  private callsStillToRun(): CallState[] {
    const isCut = (call: CallState) => this.run.journal.state.run?.revision && stoppedByCut(this.round, call);
    return this.round.calls.filter((call) => !call.settlement && !call.pending && !isCut(call));
  }

  private async advance(item: OpenCall, index: number): Promise<void> {
    const { call, doomed } = await this.arrivalOf(item);
    const tool = this.run.tools.get(call.tool);
    if (!(tool?.parallelSafe && tool.risk === "read" && call.arrival === "whole") || isCounted(this.run, tool.name)) {
      await this.readsDone();
      return this.parked ? undefined : this.conclude(call, index, doomed);
    }
    if (this.reads.size >= MOST_OVERLAPPING_READS) await Promise.race(this.reads);
    const read = this.conclude(call, index, doomed);
    this.reads.add(read);
    // One that rejects stays in the set, so that the next wait for reads throws.
    read.then(() => this.reads.delete(read)).catch(this.stopResponse);
  }

  /** Waits for a call to stop arriving, and cuts it short if its target already dooms it. */
  private async arrivalOf(item: OpenCall): Promise<{ call: CallState; doomed?: Doom }> {
    const isClassic = this.run.flow === "classic";
    let checked = isClassic || this.isRead(item);
    let doomed: Doom | undefined;
    while (!item.received || (isClassic && !this.closed)) {
      if (checked || !item.target || this.round.cuts.length > 0) {
        await this.idle();
        continue;
      }
      checked = true;
      await this.readsDone();
      doomed = await earlyCheck(this.run, { ...item, args: item.target });
      if (doomed) this.cut("failure", item.number + 1, { call: `c${item.number}` });
    }
    return { call: item.received, doomed };
  }

  private async conclude(call: CallState, index: number, doomed: Doom | undefined): Promise<void> {
    const view = this.viewOf(call);
    const isPrepared = this.entrance.hasPrepared(call);
    const interrupted = !isPrepared && call.intent !== undefined;
    const passed = isPrepared
      ? await this.entrance.finish(call)
      : (view.stopped() ??
        (doomed && concludeDoomed(this.run, call, doomed)) ??
        this.withoutRunning(call) ??
        (call.pending && "parked") ??
        (await this.entrance.pass(call, () => this.waitingFrom(index))));
    // The rest of the response is still received, so that it can run after the answer with no new request.
    if (passed === "parked") await this.hold(this.responseEnded());
    const conclusion = passed === "parked" ? view.stopped() : passed;
    if (!conclusion || conclusion === "alone") {
      // A pending call has left the lane, and the calls behind it are pending too, or cut.
      if (call.pending) this.allSucceeded = false;
      else this.parked = true;
      return;
    }
    if (this.run.beforeSettling) await this.run.beforeSettling(call.call);
    settle(this.run, call, interrupted ? afterSecondAttempt(this.run, call, conclusion) : conclusion);
    this.afterSettling(call, index);
    // A file tool's intent is enough to tell later what happened, so its outcome can share the next commit.
    if (call.intent && !call.intent.plan) await this.run.journal.commit();
  }

  private viewOf(call: CallState): LaneView {
    return { stopped: () => stoppedByCut(this.round, call), hold: (waiting) => this.hold(waiting) };
  }

  /** The calls that have arrived, from this place on, up to the first that may only repeat one made in reasoning. */
  private *waitingFrom(index: number): Generator<CallState> {
    for (let at = index; at < this.items.length; at++) {
      const item = this.items[at];
      if (item?.kind !== "call") continue;
      if (!item.received || this.drafted.concerns(item.received)) return;
      yield item.received;
    }
  }

  private withoutRunning(call: CallState): Conclusion | undefined {
    if (call.arrival !== "whole") return unfinished(this.round, call);
    const earlier = this.drafted.repeatedBy(call);
    return earlier ? { ...concluded("skipped", callWords.repeatsReasoning(earlier)), harmless: true } : undefined;
  }

  private afterSettling(call: CallState, index: number): void {
    if (!call.settlement?.blocks) return;
    this.allSucceeded &&= call.settlement.outcome === "ok" && !call.settlement.halts;
    if (endsTheRound(this.round, call)) this.cut("failure", call.number + 1, { call: call.call });
    else if (call.arrival === "whole") this.noteBlocker(call, index);
    this.changed();
  }

  private noteBlocker(call: CallState, index: number): void {
    if (call.form === "native" || (this.blocker && this.blocker.index <= index)) return;
    this.blocker = { index, acceptedTo: index, lastCall: call.number };
  }

  /** Behind a blocking inline call only reads are accepted: anything else was written without its result. */
  private cutIfBlind(): void {
    const { blocker } = this;
    for (; blocker && blocker.acceptedTo + 1 < this.items.length; blocker.acceptedTo++) {
      const item = this.items[blocker.acceptedTo + 1];
      if (item?.kind === "call" && this.isRead(item)) blocker.lastCall = item.number;
      else if (item?.kind === "call" || item?.text.trim()) {
        this.cut("blind", blocker.lastCall + 1);
        return;
      }
    }
  }

  private isRead({ tool }: OpenCall): boolean {
    return this.run.tools.get(tool)?.risk === "read" && tool !== FINISH && !isIndirect({ tool });
  }

  private async hold<Result>(waiting: Promise<Result>): Promise<Result> {
    this.holding++;
    this.wake();
    try {
      return await waiting;
    } finally {
      this.holding--;
    }
  }

  private async readsDone(): Promise<void> {
    await Promise.all(this.reads);
  }

  private changed(): void {
    this.cutIfBlind();
    this.wake();
  }

  private wake(): void {
    if (this.waiters.length === 0) return;
    const waiters = this.waiters;
    this.waiters = [];
    for (const resolve of waiters) resolve();
  }
}
