import type { ToolError } from "../core/errors.ts";
import { stoppedByCut } from "../core/loop/stops.ts";
import type { Effect } from "../core/tool.ts";
import type { Director } from "./director.ts";
import { errorOf, type History } from "./history.ts";
import type { Tape, Taped } from "./tape.ts";

export const never = () => new Promise<never>(() => {});

/** The effects that a call declared. Those of a call with redacted arguments are known only as far as its paths. */
export function declaredBy({ facts, content }: Taped<"call.decided">): Effect[] {
  const onPaths = facts.paths.map((path, index): Effect => ({ kind: facts.access[index] ?? "write", path }));
  return [...onPaths, ...(content?.reaches ?? [])];
}

/** What the journal says of each call's way through the gate, for the stand-ins that meet it there. */
export class Calls {
  readonly tape: Tape;
  /** Calls that had started before this stint. */
  private readonly interrupted: Set<string>;

  constructor(
    readonly director: Director,
    readonly history: History,
  ) {
    this.tape = director.tape;
    const started = unsettledCalls(director.state).filter(({ intent }) => intent);
    this.interrupted = new Set(started.map(({ call }) => call));
  }

  stateOf(call: string) {
    return this.director.state.calls.get(call);
  }

  /** Its outcome, if nothing else about it comes first. */
  endOf(call: string): Taped<"call.settled"> | undefined {
    const next = this.tape.nextOf(call);
    return next?.type === "call.settled" ? next : undefined;
  }

  causeOf(settled: Taped<"call.settled">): string {
    const { call, outcome } = settled.facts;
    return this.history.causeOf(settled, this.stateOf(call), outcome === "unknown" && this.interrupted.has(call));
  }

  errorOf(settled: Taped<"call.settled">): ToolError {
    return errorOf(settled, this.causeOf(settled));
  }

  /** Whether a cut, made already or still to come, is what ended it. */
  wasStopped(settled: Taped<"call.settled">): boolean {
    const { round } = this.director.state;
    const call = this.stateOf(settled.facts.call);
    if (!round || !call) return false;
    const cuts = [...round.cuts];
    for (const record of this.tape.nextOf("cuts") ? this.tape.ahead() : []) {
      if (record.seq > settled.seq) break;
      if (record.type === "round.cut") cuts.push(record.facts);
    }
    return stoppedByCut({ ...round, cuts }, call)?.result.output === this.causeOf(settled);
  }

  /** Waits for the moment at which a call failed. That was before any cut that would have stopped it instead. */
  failureOf(settled: Taped<"call.settled">): Promise<void> {
    const { call } = settled.facts;
    const isStopped = this.wasStopped(settled);
    return this.director.turnOf(
      call,
      (next) => !isStopped && next.type === "round.cut" && next.facts.from <= Number(call.slice(1)),
    );
  }

  /** The calls that were decided before this one had settled shared its commit. */
  batchOf(call: string): 1 | Promise<number> {
    const [first, end] = [Number(call.slice(1)), this.tape.coming(call, "call.settled")?.seq ?? Infinity];
    const isMember = (record?: Taped) => record?.type === "call.decided" && record.seq < end;
    let size = 1;
    while (this.tape.coming(`c${first + size - 1}`, "call.started") && isMember(this.tape.nextOf(`c${first + size}`)))
      size++;
    return size === 1 ? 1 : this.director.turnOf(call).then(() => size);
  }

  /** The call that the lane has reached, whether or not it has arrived. */
  get current(): string {
    const { round, calls } = this.director.state;
    return round?.calls.find(({ settlement, pending }) => !settlement && !pending)?.call ?? `c${calls.size + 1}`;
  }

  intentOf(call: string) {
    return this.history.intentOf(call, this.tape.earliest?.seq ?? Infinity);
  }
}
