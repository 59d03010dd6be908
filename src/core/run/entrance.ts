import type { RunContext } from "../context.ts";
import { Batch, type Passed } from "../gate/batch.ts";
import { type LaneView, passGate } from "../gate/gate.ts";
import type { CallState } from "../journal/entities.ts";
import { isCounted } from "../spend/quotas.ts";

const LARGEST_BATCH = 32;

/** Lets a lane's calls into the gate: singly, or together with the file calls behind them that can share a commit. */
export class Entrance {
  private batch?: Batch;

  constructor(
    private readonly run: RunContext,
    private readonly viewOf: (call: CallState) => LaneView,
  ) {}

  /** `waiting` gives this call, and those that have arrived behind it. */
  pass(call: CallState, waiting: () => Iterable<CallState>): Promise<Passed> {
    const { chooseBatch = () => this.sharing(waiting(), LARGEST_BATCH).length } = this.run;
    const size = this.sharing(waiting(), 1).length > 0 ? chooseBatch(call.call) : 1;
    return size === 1 ? passGate(this.run, call, this.viewOf(call)) : this.passTogether(call, waiting, size);
  }

  /** It went into the gate with a call ahead of it. */
  hasPrepared(call: CallState): boolean {
    return this.batch?.has(call) === true;
  }

  async finish(call: CallState): Promise<Passed> {
    const stopped = this.viewOf(call).stopped();
    const passed = await (this.batch as Batch).finish(call);
    // It may have failed while it was being prepared, before a call ahead of it did.
    return !call.intent && stopped ? stopped : passed;
  }

  async abandon(cause: unknown): Promise<void> {
    await this.batch?.abandon(cause);
  }

  private async passTogether(call: CallState, waiting: () => Iterable<CallState>, size: number | Promise<number>) {
    const most = typeof size === "number" ? size : await size;
    this.batch = new Batch(this.run);
    const enter: Parameters<Batch["prepare"]>[1] = (member, place) =>
      passGate(this.run, member, { ...this.viewOf(member), place });
    await this.batch.prepare(this.sharing(waiting(), most), enter);
    return this.batch.finish(call);
  }

  private sharing(waiting: Iterable<CallState>, most: number): CallState[] {
    const calls: CallState[] = [];
    for (const call of waiting) {
      const tool = this.run.tools.get(call.tool);
      const isFresh = call.arrival === "whole" && !call.decision && !call.approval && !call.settlement;
      if (!isFresh || !tool || !("plan" in tool) || isCounted(this.run, tool.name) || calls.push(call) === most) break;
    }
    return calls;
  }
}
