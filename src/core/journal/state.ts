import { isDeepStrictEqual } from "node:util";
import type { Message, UserPart } from "../model.ts";
import type { Grant } from "../policy.ts";
import { type Charge, Spending } from "../spend/spending.ts";
import { folderOf } from "../workspace.ts";
import type { Both, CallState, RoundState, RunState, UndoState } from "./entities.ts";
import { type HeardTags, hear } from "./heard-tags.ts";
import { FileKnowledgeBase } from "./knowledge.ts";
import { WITHDRAW } from "./pending.ts";
import type { Consent, Facts, JournalRecord, RunStatus, Settlement } from "./records.ts";
import { Refusals } from "./refusals.ts";
import { inputsOf, newRun, trackProgress } from "./run-state.ts";
import { trackUnflushed, type Unflushed } from "./unflushed.ts";

/** Everything that the journal says about a session. Only `fold` changes it. */
export class SessionState {
  epoch?: Both<"epoch.started">;
  run?: RunState;
  readonly rounds: RoundState[] = [];
  readonly calls = new Map<string, CallState>();
  /** Calls of unknown outcome, by the hash of their request. */
  readonly unknown = new Map<string, CallState>();
  /** Calls that have outlasted their round by waiting for approval, and have no outcome yet. */
  readonly pending = new Map<string, CallState>();
  /** Calls of earlier rounds whose outcome has yet to reach the model. */
  settledLate: CallState[] = [];
  /** What has been allowed for the whole session. */
  readonly grants: Grant[] = [];
  /** Calls whose changes stand only on a dry run's layer. */
  unreviewed: CallState[] = [];
  reviewing?: Facts<"review.started">;
  readonly undos: UndoState[] = [];
  readonly unflushed: Unflushed = { calls: new Set(), startedAt: 0 };
  /** Requests for rollbacks that were refused, since the last one that went ahead. */
  consents: Consent[] = [];
  readonly spending = new Spending();
  readonly files = new FileKnowledgeBase();
  readonly refusals = new Refusals();
  /** The user's words and Legato's notices that have yet to reach the model. */
  inputs: UserPart[] = [];
  notices: string[] = [];
  /** What the model has been told of folders' instruction files, by file. */
  readonly instructions = new Map<string, string>();
  /** Each text that has told the model where it is. */
  readonly surroundings: string[] = [];
  /** The ids that came with words said during a run. */
  readonly steered = new Set<string>();
  /** What people have said with their answers to approvals. */
  readonly notes: string[] = [];
  readonly heardTags: HeardTags = new Map();
  /** The model has been seen to close a `<think>` that it never opened. */
  startsInReasoning = false;
  readonly runStatuses = new Map<number, RunStatus>();
  compacted?: { through: number; history: Message[] };
  summary?: { through: number; text: string };
  /** How far this model's token counts have run above Legato's estimates. */
  tokenScale = 1;
  /** The smallest estimated request refused as too long. A server's limit can change, so each run learns it anew. */
  refusedTokens?: number;

  private starts = 0;

  get round(): RoundState | undefined {
    return this.rounds.at(-1);
  }

  fold(record: JournalRecord, time = 0): void {
    trackUnflushed(this.unflushed, record, time, this.undos.at(-1));
    switch (record.type) {
      case "epoch.started":
        if (this.epoch?.model !== record.facts.model) {
          Object.assign(this, { startsInReasoning: false, tokenScale: 1, refusedTokens: undefined });
        }
        this.files.startEpoch();
        this.refusals.needsEpoch = false;
        this.epoch = { ...record.facts, ...record.content };
        return;
      case "run.started":
        this.startRun(record);
        return;
      case "run.resumed":
        this.resumeRun(record);
        return;
      case "run.steered":
        this.steer(record);
        return;
      case "round.started":
        this.startRound(record);
        return;
      case "call.received":
        this.receive(record);
        return;
      case "call.decided":
        this.call(record.facts.call).decision = record.facts;
        if (record.content?.parsed) this.call(record.facts.call).parsed = record.content.parsed;
        return;
      case "approval.requested":
        this.call(record.facts.call).approval = { ...record.facts, ...record.content, answers: [] };
        if (record.content.parsed) this.call(record.facts.call).parsed = record.content.parsed;
        return;
      case "approval.answered":
        this.answer(record);
        return;
      case "call.staged":
        this.call(record.facts.call).staged = { changes: record.facts.changes, result: record.content };
        return;
      case "review.started":
        this.reviewing = record.facts;
        return;
      case "review.ended":
        this.endReview(present(this.reviewing));
        return;
      case "summary.started":
        present(this.run).summarising = record.facts;
        return;
      case "summary.attempted":
        present(this.run).summarising = undefined;
        present(this.run).summaries.push(record.facts);
        this.charge(record.facts, time);
        if (record.content.summary) this.summary = { through: record.facts.through, text: record.content.summary };
        return;
      case "context.compacted":
        this.compacted = { through: record.facts.through, history: record.content.history };
        return;
      case "provider.called":
        present(this.round).usedProviderTools = true;
        hear(this.heardTags, JSON.stringify(record.content.output ?? null));
        return;
      case "grant.revoked":
      case "session.shared":
      case "run.parked":
        return;
      case "call.started":
        this.start(record.facts);
        return;
      case "call.settled":
        this.settle(merged(record.facts, record.content));
        return;
      case "call.resolved":
        this.resolve(this.call(record.facts.call), record.facts.applied);
        return;
      case "round.cut":
        present(this.round).cuts.push(record.facts);
        for (const id of record.facts.pending ?? []) this.keepPending(this.call(id));
        if (record.facts.cause === "orphan-think") this.startsInReasoning = true;
        return;
      case "round.ended":
        this.endRound(record);
        this.charge(record.facts, time);
        return;
      case "notice":
        if (record.facts.file) this.instruct(record.facts.file, record.content.text);
        else this.notices.push(record.content.text);
        if (record.facts.withheld) this.refusals.withhold(present(this.epoch).model, record.facts.withheld);
        if (record.facts.kind === "answer") present(this.run).wrongAnswers++;
        if (record.facts.kind === "near-miss") present(this.round).nearMisses.push(record.content.text);
        return;
      case "undo.started":
        this.undos.push({ ...record.facts });
        this.consents = [];
        return;
      case "undo.refused":
        if (record.facts.consent) this.consents.push(record.facts.consent);
        return;
      case "call.undoing":
        this.call(record.facts.call).undo = "started";
        return;
      case "call.undone":
        this.call(record.facts.call).undo = record.facts.undone ? "done" : undefined;
        this.call(record.facts.call).ownUndoRan = record.facts.undone;
        return;
      case "undo.ended":
        this.endUndo(record.facts);
        return;
      case "run.ended":
        this.refusals.endRun(this.round);
        this.runStatuses.set(record.facts.run, record.facts.status);
        present(this.run).end = { ...record.facts, ...record.content };
        return;
      default:
        record satisfies never;
    }
  }

  call(id: string): CallState {
    return present(this.calls.get(id));
  }

  roundOf(call: CallState): RoundState {
    return present(this.rounds[call.round - 1]);
  }

  private keepPending(call: CallState): void {
    const { number, principal, hasContext, secrets } = present(this.run);
    const version = this.epoch?.versions.find(({ name }) => name === call.approval?.tool)?.version;
    call.pending ??= { run: number, principal, version, hasContext, secrets };
    this.pending.set(call.call, call);
  }

  private startRun(record: JournalRecord<"run.started">): void {
    const { facts, content } = record;
    this.inputs.push(...inputsOf(facts.followsUp ? { ...content, prompt: "" } : content));
    if (content.surroundings) this.surroundings.push(content.surroundings);
    for (const text of [content.prompt, ...content.attachments])
      if (typeof text === "string") hear(this.heardTags, text);
    this.files.expect(facts.saw);
    Object.assign(this, { refusedTokens: undefined, tokenScale: 1 });
    this.run = newRun(record);
  }

  private resumeRun({ facts: { principal, revision, setup }, content }: JournalRecord<"run.resumed">): void {
    const run = present(this.run);
    if (run.end) Object.assign(this, { refusedTokens: undefined, tokenScale: 1 });
    if (run.end) Object.assign(run, { attemptStart: run.rounds.length, wrongAnswers: 0 });
    Object.assign(run, { end: undefined, principal, revision, settings: content.settings });
    run.hasContext ||= setup?.hasContext;
    if (setup?.answerForm === "code") run.answerForm = "code";
    if (!content.surroundings) return;
    this.surroundings.push(content.surroundings);
    this.inputs.push({ type: "text", text: content.surroundings });
  }

  private steer({ facts, content, actor = "" }: JournalRecord<"run.steered">): void {
    const { rounds, steeredBy } = present(this.run);
    const round = rounds.at(-1);
    this.inputs.push({ type: "text", text: content.text });
    hear(this.heardTags, content.text);
    steeredBy.add(actor);
    if (facts.id !== undefined) this.steered.add(facts.id);
    if (round) round.steered = true;
  }

  private instruct(file: string, text: string): void {
    const round = present(this.run).rounds.at(-1);
    this.instructions.set(file, text);
    this.inputs.push({ type: "text", text });
    if (round) round.blocked = true;
  }

  private startRound({ facts, content }: JournalRecord<"round.started">): void {
    const round: RoundState = {
      number: facts.round,
      epoch: present(this.epoch).epoch,
      run: present(this.run).number,
      estimate: facts.estimate,
      request: facts.request,
      price: facts.price,
      allowance: facts.allowance,
      receipts: content.receipts,
      inputs: this.inputs,
      said: [],
      calls: [],
      cuts: [],
      nearMisses: [],
      plannedIn: new Map(),
    };
    this.rounds.push(round);
    present(this.run).rounds.push(round);
    this.inputs = [];
    this.notices = [];
    this.settledLate = [];
    this.refusals.isAnswered = false;
    this.files.deliver(facts.trimmed === true);
  }

  private receive({ facts, content }: JournalRecord<"call.received">): void {
    const round = present(this.round);
    for (const piece of content.said) round.said.push(piece);
    const last = content.said.at(-1);
    const call: CallState = merged(facts, {
      number: this.calls.size + 1,
      round: round.number,
      args: content.args,
      problem: content.problem,
      nativeId: last?.type === "call" ? last.id : undefined,
      saidLength: round.said.length,
    });
    round.calls.push(call);
    this.calls.set(call.call, call);
  }

  private start(intent: Facts<"call.started">): void {
    const call = this.call(intent.call);
    if (!call.intent) for (const { spending } of [this, present(this.run)]) spending.count(intent.tool);
    call.intent = intent;
    call.startOrder = ++this.starts;
    const { principal, hasContext, secrets } = present(this.run);
    if (!intent.plan) call.startedIn = { principal, hasContext, secrets };
    for (const { path } of intent.plan?.changes ?? []) present(this.round).plannedIn.set(folderOf(path), path);
  }

  private charge(charge: Charge, time: number): void {
    for (const { spending } of [this, present(this.run)]) spending.charge(charge, time);
  }

  private endRound({ facts, content: { said, ...rest } }: JournalRecord<"round.ended">): void {
    const round = present(this.round);
    for (const piece of said) round.said.push(piece);
    round.end = { ...facts, ...rest };
    this.refusals.endRound(round);
    const text = () => round.said.map((piece) => (piece.type === "text" ? piece.text : "")).join("");
    if (facts.stop === "end") this.startsInReasoning &&= text().includes("</think>");
    if (rest.error?.code === "overflow") this.refusedTokens = Math.min(round.estimate, this.refusedTokens ?? Infinity);
    // A provider's own tools add input of their own, so such a round says nothing about the scale.
    if (!facts.usage.estimated && facts.usage.inputTokens > 0 && !round.usedProviderTools)
      this.tokenScale = Math.min(2, Math.max(1, facts.usage.inputTokens / round.estimate));
  }

  private answer({ facts, content, actor = "" }: JournalRecord<"approval.answered">): void {
    const call = this.call(facts.call);
    const approval = present(call.approval);
    if (content.note) this.notes.push(content.note);
    approval.answers.push({ ...facts, by: actor, note: content.note });
    if (facts.scope === "session" && approval.offer) this.grants.push(approval.offer);
    if (!content.args) return;
    const isNew = ([name, value]: [string, unknown]) => !isDeepStrictEqual(call.edits?.[name], value);
    approval.edited = Object.fromEntries(Object.entries(content.args).filter(isNew));
    call.edits = { ...call.edits, ...content.args };
  }

  private settle(settlement: Settlement): void {
    const { outcome, request } = settlement;
    const call = this.call(settlement.call);
    const round = this.roundOf(call);
    call.settlement = settlement;
    if (!settlement.instructs) hear(this.heardTags, settlement.observation);
    if (this.pending.delete(call.call)) this.settleLate(call, settlement);
    if (outcome === "ok" && settlement.tool === WITHDRAW) this.withdraw(this.pending.get(String(call.args.call)));
    round.blocked ||= settlement.blocks;
    round.halted ||= settlement.halts;

    trackProgress(present(this.run), call, settlement);
    if (settlement.of) this.relate(call, this.call(settlement.of));
    if (outcome === "unknown" && request) this.unknown.set(request, call);

    if (outcome === "ok" && call.intent?.plan?.onLayer) this.unreviewed.push(call);
    // A model knows what it wrote at once, but what it read only when the result reaches it.
    if (outcome === "ok") this.files.learn(call.intent?.plan?.saw ?? []);
    this.files.expect(settlement.saw ?? []);
  }

  /** The model was told that the call waits, so even a plain success is news. */
  private settleLate(call: CallState, { outcome, blocks }: Settlement): void {
    const latest = this.run?.rounds.at(-1);
    if (latest) latest.blocked ||= blocks || outcome === "ok";
    if (call.round !== this.round?.number) this.settledLate.push(call);
  }

  private withdraw({ pending, approval }: Partial<CallState> = {}): void {
    if (!pending || !approval) return;
    const { call, subject } = approval;
    pending.withdrawnByModel = true;
    approval.answers.push({ call, subject, decision: "deny", scope: "once", withdrawn: true, by: "model" });
  }

  /** From here on, a staged call counts as having made just those of its changes that really landed. */
  private endReview({ changes, rejected }: Facts<"review.started">): void {
    const landed = new Set(changes.map(({ path }) => path));
    for (const call of this.unreviewed) {
      const { intent } = call;
      if (!intent?.plan) continue;
      call.intent = {
        ...intent,
        plan: { ...intent.plan, changes: intent.plan.changes.filter(({ path }) => landed.has(path)) },
      };
    }
    this.files.forget(rejected);
    this.unreviewed = [];
    this.reviewing = undefined;
  }

  private resolve(call: CallState, applied: boolean): void {
    if (call.undo === "started") Object.assign(call, { undo: applied ? undefined : "done", ownUndoRan: !applied });
    else Object.assign(call, { resolvedApplied: applied, resolvedAfterRound: this.rounds.length });
  }

  private relate(call: CallState, source: CallState): void {
    source.family ??= [source];
    source.family.push(call);
    call.family = source.family;
    if (call.settlement?.kept) source.extendedBy = call.call;
  }

  private endUndo({ applied, calls }: Facts<"undo.ended">): void {
    const undo = present(this.undos.at(-1));
    undo.applied = applied;
    if (!applied) return;
    this.files.forget(undo.changes.map((change) => change.path));
    undo.calls = calls;
    for (const id of calls) this.call(id).undo = undo.reverts === undefined ? "done" : undefined;
  }
}

/** V8 gives each object that is spread and then extended a shape of its own, which makes a long fold several times slower. */
function merged<A extends object, B extends object>(a: A, b: B): A & B {
  return Object.assign({}, a, b);
}

function present<Value>(value: Value | undefined): Value {
  if (value === undefined) throw new Error("The journal refers to something that it never recorded.");
  return value;
}

export function unresolvedCalls(state: SessionState): CallState[] {
  return [...state.calls.values()].filter(
    (call) => call.settlement?.outcome === "unknown" && call.resolvedApplied === undefined,
  );
}
