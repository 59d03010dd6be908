import type { Facts } from "../core/journal/records.ts";
import { type CallRecord, foldCall, newCall } from "./calls.ts";
import type { OutsideCalls, TraceCall, TraceEvent, TraceEventData, TraceRound, TraceRun } from "./model.ts";
import type { ErasableRecord } from "./reading.ts";
import { totalsOf } from "./totals.ts";

/** These cuts are made by whoever finds a run left open. */
const ABANDONING_CUTS = ["new-input", "rollback", "review"];
/** The events that can happen with no run. */
const BY_PEOPLE: TraceEvent["kind"][] = ["undo", "undo-refused", "resolution"];

const isCheck = (record: CallRecord) => record.type === "call.submitted" && record.facts.check !== undefined;

/** Sorts records into runs and outside calls. Unlike the loop's own fold, it copes with lost records and erased content. */
export class TraceFold {
  readonly runs: TraceRun[] = [];
  readonly outside: OutsideCalls[] = [];
  forkedFrom?: string;
  private readonly outsideCalls = new Map<string, TraceCall>();
  /** The calls whose files the latest undo puts back. */
  private restoring: string[] = [];
  private readonly calls = new Map<string, TraceCall>();
  /** Calls that outlasted their round, and stay under it whichever run settles them. */
  private readonly pending = new Map<string, { call: TraceCall; round: TraceRound }>();
  private epoch?: Facts<"epoch.started">;
  /** The list that the latest event went into. */
  private events: TraceEvent[] = [];
  private lastRound = 0;
  private steeredAt?: number;
  /** No process is running the last run: it has ended, is parked, or has been found to have crashed. */
  private idle = false;

  add(record: ErasableRecord): void {
    switch (record.type) {
      case "epoch.started":
        this.epoch = record.facts;
        return;
      case "session.forked":
        this.forkedFrom = record.facts.from;
        return;
      case "run.started":
        Object.assign(this.run(record, record.facts.run), {
          user: record.facts.principal.user,
          prompt: record.content?.prompt ?? null,
          attached: record.facts.saw.map(({ path }) => path),
          dryRun: record.facts.dryRun === true,
        });
        return;
      case "run.resumed":
        this.resume(record);
        return;
      case "run.parked":
        this.note(record, { kind: "park" });
        this.active(record).status = "needs-approval";
        this.idle = true;
        return;
      case "run.ended":
        this.endRun(record);
        return;
      case "round.started":
        this.round(record, record.facts.round);
        return;
      case "round.cut": {
        const { round, cause, call } = record.facts;
        if (ABANDONING_CUTS.includes(cause) && this.steeredAt !== record.seq - 1) this.noteCrash(record);
        const cut = this.round(record, round);
        cut.cut ??= { at: this.active(record).lastAt, cause, call };
        for (const kept of cut.calls.filter((one) => record.facts.pending?.includes(one.call)))
          this.pending.set(kept.call, { call: kept, round: cut });
        return;
      }
      case "round.ended":
        this.endRound(record);
        return;
      case "call.received":
      case "call.submitted":
      case "call.decided":
      case "approval.requested":
      case "approval.answered":
      case "call.started":
      case "call.staged":
      case "elicitation.requested":
      case "elicitation.answered":
      case "job.started":
      case "call.settled":
        this.addToCall(record);
        return;
      default:
        this.addEvent(record);
    }
  }

  private addEvent(record: ErasableRecord): void {
    switch (record.type) {
      case "summary.attempted":
        this.active(record);
        this.note(record, { kind: "summary", usage: record.facts.usage, cost: record.facts.cost ?? null });
        return;
      case "run.steered":
        this.steeredAt = record.seq;
        this.note(record, { kind: "steer", text: record.content?.text ?? null });
        return;
      case "context.compacted":
        this.note(record, { kind: "compaction", ...record.facts });
        return;
      case "provider.called":
        this.note(record, { kind: "provider-call", tool: record.facts.tool });
        return;
      case "notice":
        // The other kinds only tell the model of what is an event already.
        if (record.facts.kind === "near-miss" || record.facts.kind === "answer")
          this.note(record, { kind: "notice", text: record.content?.text ?? null });
        if (record.facts.check) this.note(record, { kind: "check", text: record.content?.message ?? null });
        return;
      case "hook.ran": {
        const { hook, refuse, note, notify, failure } = record.content ?? {};
        const said = [failure && `failed: ${failure}`, refuse && `refused: ${refuse}`, note, notify].filter(Boolean);
        const about = record.facts.call ? `${record.facts.on} ${record.facts.call}` : "at the end";
        if (said.length > 0 && this.runs.length > 0)
          this.note(record, { kind: "check", text: `The hook ${hook}, ${about}: ${said.join(" ")}` });
        return;
      }
      case "call.resolved": {
        const call = this.calls.get(record.facts.call);
        // Only an undo can leave a call that succeeded in doubt.
        if (call?.outcome === "ok") call.undone = !record.facts.applied;
        else if (call) call.resolved = record.facts.applied ? "applied" : "not-applied";
        this.note(record, { kind: "resolution", call: record.facts.call, applied: record.facts.applied });
        return;
      }
      case "undo.started": {
        const { calls, left, changes, reverts } = record.facts;
        const paths = changes.map(({ path }) => path);
        this.restoring = record.facts.restores;
        this.note(record, { kind: "undo", calls, left, paths, reverts: reverts !== undefined });
        return;
      }
      case "undo.refused": {
        const { calls, rules } = record.facts;
        this.note(record, { kind: "undo-refused", calls, rules, reason: record.content?.reason ?? null });
        return;
      }
      case "call.undone":
        Object.assign(this.calls.get(record.facts.call) ?? {}, record.facts.undone && { undone: true });
        return;
      case "undo.ended": {
        const { applied, calls } = record.facts;
        const undo = this.lastEvent("undo");
        const made = new Set(calls);
        const left = applied && undo ? [...undo.left, ...undo.calls.filter((id) => !made.has(id))] : undo?.left;
        if (undo) Object.assign(undo, { applied, calls, left });
        for (const call of calls.flatMap((id) => this.calls.get(id) ?? [])) call.undone = !undo?.reverts;
        for (const call of applied ? this.restoring.flatMap((id) => this.calls.get(id) ?? []) : [])
          call.restored = !undo?.reverts;
        return;
      }
      case "review.started": {
        const { accepted, rejected } = record.facts;
        this.note(record, { kind: "review", accepted, rejected, applied: false });
        return;
      }
      case "review.ended":
        Object.assign(this.lastEvent("review") ?? {}, { applied: true });
        return;
    }
  }

  private resume(record: ErasableRecord<"run.resumed">): void {
    const run = this.run(record, record.facts.run);
    if (run.rounds.at(-1)?.error?.code !== "suspended") this.noteCrash(record);
    if (run.status !== "unfinished" && run.answer !== undefined)
      this.note({ ...record, time: run.lastAt }, { kind: "stop", status: run.status, error: run.error });
    this.note(record, { kind: "resume" });
    run.pauses.push({ from: run.lastAt, to: record.time });
    Object.assign(run, {
      status: "unfinished",
      lastAt: record.time,
      answer: undefined,
      error: undefined,
      cancelledBy: undefined,
    });
    this.idle = false;
  }

  private endRun(record: ErasableRecord<"run.ended">): void {
    const { facts, content } = record;
    const run = this.run(record, facts.run);
    // A run that was really cancelled says so in its error.
    if (facts.status === "cancelled" && content && !content.error) this.noteCrash(record);
    this.active(record);
    Object.assign(run, { status: facts.status, answer: content?.text ?? null, error: content?.error });
    if (facts.status === "cancelled" && record.actor !== "legato") run.cancelledBy = record.actor;
    this.idle = true;
  }

  private endRound(record: ErasableRecord<"round.ended">): void {
    const { stop, usage, cost = null } = record.facts;
    const run = this.run(record);
    // The end of a crashed round is recorded by a successor, perhaps days later.
    const startedAt = run.rounds.at(-1)?.startedAt ?? Infinity;
    const pause = stop === "crashed" ? run.pauses.find(({ to }) => to > startedAt) : undefined;
    if (stop === "crashed" && !pause) this.noteCrash(record);
    const round = this.round(record, record.facts.round);
    Object.assign(round, { endedAt: pause?.from ?? run.lastAt, stop, usage, cost, error: record.content?.error });
  }

  private addToCall(record: CallRecord): void {
    const outside = this.outsideCalls.get(record.facts.call) ?? (this.startsOutside(record) && this.addOutside(record));
    if (outside) {
      foldCall(outside, record);
      return;
    }
    const waited = this.pending.get(record.facts.call);
    if (waited) {
      this.active(record);
      foldCall(waited.call, record, waited.round);
      return;
    }
    const last = this.runs.at(-1)?.rounds.at(-1);
    const isKnown = this.calls.has(record.facts.call);
    // A call that arrives after its round has ended belongs to one whose start is lost.
    const isStray = !last || (record.type === "call.received" && last.endedAt !== undefined);
    const round = this.round(record, isStray ? this.lastRound + 1 : last.round);
    const call = this.calls.get(record.facts.call) ?? newCall(record);
    if (!isKnown) {
      this.calls.set(call.call, call);
      // One whose arrival is lost may first be heard of after those behind it.
      const before = round.calls.findLastIndex((other) => Number(other.call.slice(1)) < Number(call.call.slice(1)));
      round.calls.splice(before + 1, 0, call);
    }
    if (record.type === "job.started") this.pending.set(call.call, { call, round });
    foldCall(call, record, round);
  }

  /** A call whose first record is lost is taken for an outside call if the session has made only those so far. */
  private startsOutside(record: CallRecord): boolean {
    // A check is shown with the round whose changes it looks at.
    if (isCheck(record) && this.runs.at(-1)?.rounds.length) return false;
    if (this.calls.has(record.facts.call)) return false;
    const { type } = record;
    return type === "call.submitted" || (type !== "call.received" && this.outside.length > 0 && this.runs.length === 0);
  }

  private addOutside(record: CallRecord): TraceCall {
    const call = newCall(record);
    this.calls.set(call.call, call);
    this.outsideCalls.set(call.call, call);
    // A check that has no round is a baseline, taken ahead of its run's first.
    const afterRun = Math.max(0, (this.runs.at(-1)?.run ?? 0) - Number(isCheck(record)));
    const group = this.outside.at(-1);
    if (group?.afterRun === afterRun && group.events.length === 0) group.calls.push(call);
    else this.outside.push({ afterRun, calls: [call], events: [] });
    return call;
  }

  /** The latest outside calls, unless a run has started since. */
  private get openGroup(): OutsideCalls | undefined {
    const group = this.outside.at(-1);
    return group?.afterRun === (this.runs.at(-1)?.run ?? 0) ? group : undefined;
  }

  private noteCrash(record: ErasableRecord): void {
    if (!this.idle) this.note({ ...record, actor: "legato", time: this.run(record).lastAt }, { kind: "crash" });
    this.idle = true;
  }

  private note(record: ErasableRecord, data: TraceEventData): void {
    const { seq, time, actor } = record;
    const isBetweenRuns = BY_PEOPLE.includes(data.kind) && (this.idle || this.runs.length === 0);
    this.events = ((isBetweenRuns && this.openGroup) || this.run(record)).events;
    this.events.push({ ...data, seq, at: time, actor, afterRound: this.lastRound });
  }

  private lastEvent<Kind extends TraceEvent["kind"]>(kind: Kind) {
    return this.events.findLast((event): event is TraceEvent & { kind: Kind } => event.kind === kind);
  }

  private active(record: ErasableRecord): TraceRun {
    const run = this.run(record);
    if (!this.idle) run.lastAt = Math.max(run.lastAt, record.time);
    return run;
  }

  private run({ time }: ErasableRecord, number?: number): TraceRun {
    const last = this.runs.at(-1);
    if (last && last.run >= (number ?? 0)) return last;
    const run: TraceRun = {
      ...{ run: number ?? 1, status: "unfinished", prompt: null, attached: [], dryRun: false },
      ...{ startedAt: time, lastAt: time, pauses: [], totals: totalsOf([]), rounds: [], events: [] },
    };
    this.runs.push(run);
    this.idle = false;
    return run;
  }

  private round(record: ErasableRecord, number: number): TraceRound {
    const current = this.runs.at(-1);
    // Only a new run starts a round after a run is done, so that run's first record is lost.
    if (current?.status === "done" && number > this.lastRound) this.run(record, current.run + 1);
    const { rounds } = this.active(record);
    const last = rounds.at(-1);
    if (last && last.round >= number) return last;
    const { model = null, flow = null } = this.epoch ?? {};
    const round: TraceRound = { round: number, model, flow, startedAt: record.time, calls: [] };
    rounds.push(round);
    this.lastRound = number;
    return round;
  }
}
