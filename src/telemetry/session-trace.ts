import type { Attributes } from "@opentelemetry/api";
import type { RunError } from "../core/journal/conversation-records.ts";
import type { JournalRecord } from "../core/journal/records.ts";
import type { TokenUsage, UserPart } from "../core/model.ts";
import { roundedCost } from "../core/price.ts";
import type { SessionKey } from "../core/store.ts";
import type { Content } from "./content.ts";
import { ERROR_TYPE, GEN_AI, modelAttributes, USER } from "./conventions.ts";
import {
  COST,
  decisionAttributes,
  endingAttributes,
  requestAttributes,
  type Span,
  settlementAttributes,
} from "./spans.ts";

/** Content is absent from history that was scanned, and from what has been erased. */
type Erasable<Whole> = Whole extends { content: infer Held } ? Omit<Whole, "content"> & { content?: Held } : Whole;
export type TimedRecord = Erasable<JournalRecord> & { seq: number; time: number };

/** The records that spans are made from. People add others, such as answers, while nothing is running. */
export const SPAN_TYPES: readonly string[] = [
  "epoch.started",
  "run.started",
  "run.resumed",
  "run.parked",
  "run.ended",
  "round.started",
  "round.cut",
  "round.ended",
  "summary.started",
  "summary.attempted",
  "provider.called",
  "call.received",
  "call.submitted",
  "call.decided",
  "call.started",
  "call.settled",
  "approval.requested",
] satisfies JournalRecord["type"][];

const ORIGIN = "legato.call.origin";

type Open = Pick<Span, "seq" | "parentSeq" | "start" | "attributes" | "events">;

/** The part of a run that one holder of the session drove: from a start or a resume to an end, a park or a crash. */
interface RunSpan extends Open {
  isOpen: boolean;
  spent: { inputTokens: number; outputTokens: number; cost?: number };
}

/** Folds one session's records into spans. */
export class SessionTrace {
  private epoch = { model: "", flow: "", instructions: {} };
  private run = { id: "", seq: 0, number: 0 };
  private runSpan?: RunSpan;
  private round?: Open & { number: number; lastSeen: number; calls: { id: string; name: string }[] };
  private readonly calls = new Map<string, Open>();
  private readonly outside = new Map<string, Open & { run: string }>();
  /** Where each call's span is, in case a later call names it as its parent. */
  private readonly places = new Map<string, Pick<Span, "run" | "seq">>();
  private prompt: UserPart[] = [];
  private lastTime = 0;
  private emit: (span: Span) => void = () => {};
  private isInherited = false;

  constructor(
    private readonly key: SessionKey,
    private readonly content: Content,
  ) {}

  /** What has been folded so far was an earlier holder's, and its spans were that holder's to send. */
  takeOver(emit: (span: Span) => void): void {
    this.emit = emit;
    this.isInherited = true;
  }

  /** False if this record's span can be made from those folded so far, without the session's earlier ones. */
  needsHistory(record: TimedRecord): boolean {
    if (record.type === "call.submitted")
      return record.facts.parent !== undefined && !this.places.has(record.facts.parent);
    return SPAN_TYPES.includes(record.type) && !this.outsideCallOf(record);
  }

  fold(record: TimedRecord): void {
    if (!SPAN_TYPES.includes(record.type)) return;
    if (record.type === "call.submitted" || this.outsideCallOf(record)) {
      this.apply(record);
      return;
    }
    // A holder that died could not send its own span, without which its rounds and calls would have no parent.
    if (this.isInherited) this.endRunSpan(this.lastTime, "crashed");
    this.isInherited = false;
    this.apply(record);
    this.lastTime = record.time;
  }

  private apply(record: TimedRecord): void {
    const { seq, time } = record;
    const { content, round } = this;
    switch (record.type) {
      case "epoch.started":
        this.epoch = { ...record.facts, instructions: content.instructions(record.content?.system) };
        return;
      case "run.started": {
        const { run, principal, dryRun } = record.facts;
        // The time tells apart sessions of one name, in two stores or one after another.
        this.run = { id: JSON.stringify([this.key.tenant, this.key.session, run, time]), seq, number: run };
        const text = content.text(record.content?.prompt);
        this.prompt = text ? [{ type: "text", text }] : [];
        this.startRunSpan(record, { [USER]: principal.user, "legato.dry_run": dryRun, ...content.input(this.prompt) });
        return;
      }
      case "run.resumed":
        this.startRunSpan(record, { [USER]: record.facts.principal.user, "legato.resumed": true });
        return;
      case "run.parked":
        this.endRunSpan(time, "parked");
        return;
      case "run.ended":
        // A new prompt ends a run that was parked, or had crashed.
        if (!this.runSpan?.isOpen) this.startRunSpan(record, {});
        this.endRunSpan(time, record.facts.status, record.content);
        return;
      case "round.started": {
        const input = content.input([...(record.content?.receipts ?? []), ...this.prompt]);
        const attributes = { ...this.epoch.instructions, ...input };
        this.round = { ...this.opened(record, attributes), number: record.facts.round, lastSeen: time, calls: [] };
        this.prompt = [];
        return;
      }
      case "round.cut": {
        const attributes = { "legato.cut.cause": record.facts.cause, [GEN_AI.call]: record.facts.call };
        round?.events.push({ name: "legato.cut", time, attributes });
        return;
      }
      case "provider.called":
        round?.events.push({ name: "legato.provider_tool", time, attributes: { [GEN_AI.tool]: record.facts.tool } });
        return;
      case "round.ended": {
        if (!round) return;
        const { facts, content: reply } = record;
        const attributes = {
          ...this.charge(facts),
          ...endingAttributes(facts, reply?.error?.code),
          ...content.output(reply?.prose, round.calls),
        };
        // A crash is written down only on resuming, which may be days later.
        this.finish("round", round, facts.stop === "crashed" ? round.lastSeen : time, attributes, reply?.error);
        return;
      }
      case "summary.attempted": {
        const attributes = { ...this.charge(record.facts), ...content.output(record.content?.summary) };
        this.finish("round", this.opened({ seq, time: this.lastTime }, { "legato.summary": true }), time, attributes);
        return;
      }
      case "call.received": {
        const { call, tool, form } = record.facts;
        const attributes = { "legato.round": round?.number, "legato.call.form": form, [ORIGIN]: "model" };
        this.calls.set(call, this.opened(record, { ...attributes, ...content.arguments(record.content?.args) }));
        this.places.set(call, { run: this.run.id, seq });
        round?.calls.push({ id: call, name: tool });
        if (round) round.lastSeen = time;
        return;
      }
      case "call.submitted":
        this.submit(record);
        return;
      case "call.decided":
        Object.assign(this.openCall(record.facts.call)?.attributes ?? {}, decisionAttributes(record.facts));
        return;
      case "approval.requested": {
        const attributes = { "legato.call.rule": record.facts.rule };
        this.openCall(record.facts.call)?.events.push({ name: "legato.approval_requested", time, attributes });
        return;
      }
      case "call.settled": {
        const attributes = { ...settlementAttributes(record.facts), ...content.result(record.content?.observation) };
        const outside = this.outside.get(record.facts.call);
        this.outside.delete(record.facts.call);
        if (outside) this.finish("call", outside, time, attributes);
        const call = this.calls.get(record.facts.call);
        this.calls.delete(record.facts.call);
        if (!call || !this.runSpan) return;
        // A call that waited through a park or a crash goes under the part of the run that settled it.
        const since = this.runSpan.isOpen ? this.runSpan.start : time;
        const placed = { ...call, parentSeq: this.runSpan.seq, start: Math.max(call.start, since) };
        this.finish("call", placed, time, attributes);
        return;
      }
    }
  }

  /** An outside call belongs to no run. Its span starts a trace of its own, unless it has a parent to go under. */
  private submit({ seq, time, facts, content }: TimedRecord & { type: "call.submitted" }): void {
    const { call, origin, parent, agent, principal } = facts;
    const above = this.places.get(parent ?? "");
    const run = above?.run ?? JSON.stringify([this.key.tenant, this.key.session, call, time]);
    const attributes = {
      ...{ [ORIGIN]: origin, "legato.call.parent": parent, "legato.call.agent": agent, [USER]: principal.user },
      ...this.content.arguments(content?.args),
    };
    this.places.set(call, { run, seq });
    this.outside.set(call, { run, seq, parentSeq: above?.seq, start: time, attributes, events: [] });
  }

  private outsideCallOf({ facts }: TimedRecord): Open | undefined {
    return "call" in facts ? this.outside.get(facts.call ?? "") : undefined;
  }

  private openCall(id: string): Open | undefined {
    return this.calls.get(id) ?? this.outside.get(id);
  }

  private opened({ seq, time }: { seq: number; time: number }, attributes: Attributes): Open {
    return { seq, parentSeq: this.runSpan?.seq, start: time, attributes, events: [] };
  }

  private startRunSpan(record: TimedRecord, attributes: Attributes): void {
    const parentSeq = record.seq === this.run.seq ? undefined : this.run.seq;
    const spent = { inputTokens: 0, outputTokens: 0 };
    this.runSpan = { ...this.opened(record, attributes), parentSeq, isOpen: true, spent };
  }

  private endRunSpan(time: number, status: string, ending?: { text: string; error?: RunError }): void {
    const { runSpan } = this;
    if (!runSpan?.isOpen) return;
    runSpan.isOpen = false;
    const isError = !["done", "parked", "cancelled"].includes(status);
    const attributes = {
      [GEN_AI.agent]: "legato",
      [GEN_AI.model]: modelAttributes(this.epoch.model)[GEN_AI.model] || undefined,
      [GEN_AI.inputTokens]: runSpan.spent.inputTokens,
      [GEN_AI.outputTokens]: runSpan.spent.outputTokens,
      [COST]: runSpan.spent.cost,
      [ERROR_TYPE]: isError ? (ending?.error?.code ?? status) : undefined,
      "legato.status": status,
      "legato.flow": this.epoch.flow || undefined,
      ...this.content.output(ending?.text),
    };
    this.finish("run", runSpan, time, attributes, ending?.error);
  }

  private charge({ usage, cost }: { usage: TokenUsage; cost?: number }): Attributes {
    const spent = this.runSpan?.spent;
    if (spent) {
      spent.inputTokens += usage.inputTokens;
      spent.outputTokens += usage.outputTokens;
      if (cost !== undefined) spent.cost = roundedCost((spent.cost ?? 0) + cost);
    }
    return requestAttributes(this.epoch.model, usage, cost);
  }

  private finish(
    kind: Span["kind"],
    open: Open & { run?: string },
    end: number,
    more: Attributes,
    error?: RunError,
  ): void {
    const { seq, parentSeq, start, events } = open;
    const { tenant, session } = this.key;
    const place = {
      [GEN_AI.conversation]: session,
      "legato.tenant": tenant,
      "legato.run": open.run ? undefined : this.run.number,
    };
    this.emit({
      kind,
      run: open.run ?? this.run.id,
      seq,
      parentSeq,
      start,
      // The clock may have been set back, or be another machine's.
      end: Math.max(start, end),
      attributes: { ...place, ...open.attributes, ...more },
      events: [...events],
      errorMessage: this.content.text(error?.message),
    });
  }
}
