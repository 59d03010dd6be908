import type { Message, UserPart } from "../model.ts";
import type { Todo } from "../todos.ts";
import { type Call, changesMadeBy } from "./call.ts";
import type { CallLog } from "./call-log.ts";
import type { CheckFinding } from "./check-log.ts";
import type { RunScope, RunStatus } from "./conversation-records.ts";
import type { HeardTags } from "./heard-tags.ts";
import { hear } from "./heard-tags.ts";
import { FileKnowledgeBase } from "./knowledge.ts";
import type { JournalRecord, RecordData } from "./records.ts";
import { isInherited, recorded } from "./records.ts";
import { Refusals } from "./refusals.ts";
import type { ModelCall, RoundState, RunState } from "./rounds.ts";
import { inputsOf, newRun, trackProgress } from "./run-state.ts";
import type { Charge } from "./spending.ts";
import { Spending } from "./spending.ts";

/** The model loop's fold: runs, rounds, and what the model has been told. Only `fold` changes it. */
export class Conversation {
  epoch?: RecordData<"epoch.started">;
  run?: RunState;
  readonly rounds: RoundState[] = [];
  /** The calls that the model wrote. A session may hold others too. */
  readonly calls = new Map<string, ModelCall>();
  /** Calls that have outlasted their round by waiting for approval, and have no outcome yet. */
  readonly pending = new Map<string, ModelCall>();
  /** The model's calls whose jobs are running, and those whose jobs have ended with news that it has yet to be sent. */
  readonly jobs = new Set<ModelCall>();
  jobsEnded: ModelCall[] = [];
  /** Calls of earlier rounds whose outcome, or the start of whose job, has yet to reach the model. */
  settledLate: ModelCall[] = [];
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
  /** By run. A run that follows up on a call has the tools and instructions of the one that made it. */
  readonly scopes = new Map<number, RunScope>();
  todos: Todo[] = [];
  compacted?: { through: number; history: Message[] };
  summary?: { through: number; text: string };
  /** How far this model's token counts have run above Legato's estimates. */
  tokenScale = 1;
  /** The smallest estimated request refused as too long. A server's limit can change, so each run learns it anew. */
  refusedTokens?: number;

  get round(): RoundState | undefined {
    return this.rounds.at(-1);
  }

  fold(record: JournalRecord, time: number, log: CallLog): void {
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
        this.receive(record, log.get(record.facts.call));
        return;
      case "approval.answered":
        if (record.content.note && this.calls.has(record.facts.call)) this.notes.push(record.content.note);
        return;
      case "review.started":
        this.files.forget(record.facts.rejected);
        return;
      case "summary.started":
        recorded(this.run).summarising = record.facts;
        return;
      case "summary.attempted":
        recorded(this.run).summarising = undefined;
        recorded(this.run).summaries.push(record.facts);
        this.charge(record.facts, time);
        if (record.content.summary) this.summary = { through: record.facts.through, text: record.content.summary };
        return;
      case "context.compacted":
        this.compacted = { through: record.facts.through, history: record.content.history };
        return;
      case "provider.called":
        recorded(this.round).usedProviderTools = true;
        hear(this.heardTags, JSON.stringify(record.content.output ?? null));
        return;
      case "call.submitted":
        if (record.facts.check && this.run) this.run.checks.afterRound = this.run.rounds.at(-1)?.number;
        return;
      case "call.settled":
        if (this.calls.has(record.facts.call)) this.settle(this.call(record.facts.call));
        this.followChecks(log.get(record.facts.call));
        return;
      case "job.started":
        if (this.calls.has(record.facts.call)) this.startJob(this.call(record.facts.call));
        return;
      case "round.cut":
        recorded(this.round).cuts.push(record.facts);
        for (const id of record.facts.pending ?? []) this.keepPending(this.call(id));
        if (record.facts.cause === "orphan-think") this.startsInReasoning = true;
        return;
      case "round.ended":
        this.endRound(record);
        this.charge(record.facts, time);
        return;
      case "notice":
        if (record.facts.file) this.instruct(record.facts.file, record.content.text);
        else if (record.facts.check) this.tellOfCheck(record.facts.check, record.content.text, log);
        else this.notices.push(record.content.text);
        if (record.facts.withheld) this.refusals.withhold(recorded(this.epoch).model, record.facts.withheld);
        if (record.facts.kind === "answer") {
          recorded(this.run).wrongAnswers++;
          recorded(this.round).hasWrongAnswer = true;
        }
        if (record.facts.kind === "near-miss") recorded(this.round).nearMisses.push(record.content.text);
        return;
      case "hook.ran":
        this.hearHook(record);
        return;
      case "undo.ended":
        if (record.facts.applied) this.files.forget(recorded(log.undos.at(-1)).changes.map(({ path }) => path));
        return;
      case "run.ended":
        this.refusals.endRun(this.round);
        this.runStatuses.set(record.facts.run, record.facts.status);
        recorded(this.run).end = { ...record.facts, ...record.content };
        return;
    }
  }

  call(id: string): ModelCall {
    return recorded(this.calls.get(id));
  }

  roundOf(call: ModelCall): RoundState {
    return recorded(this.rounds[call.round - (this.rounds[0]?.number ?? 1)]);
  }

  private keepPending(call: ModelCall): void {
    call.pending = true;
    this.pending.set(call.id, call);
  }

  private startRun(record: JournalRecord<"run.started">): void {
    const { facts, content } = record;
    this.inputs.push(...inputsOf(facts.followsUp ? { ...content, prompt: "" } : content));
    if (content.surroundings) this.surroundings.push(content.surroundings);
    for (const text of [content.prompt, ...content.attachments])
      if (typeof text === "string") hear(this.heardTags, text);
    if (content.scope) this.scopes.set(facts.run, content.scope);
    this.files.expect(facts.saw);
    Object.assign(this, { refusedTokens: undefined, tokenScale: 1 });
    this.run = newRun(record);
  }

  private resumeRun({ facts: { principal, revision, setup }, content }: JournalRecord<"run.resumed">): void {
    const run = recorded(this.run);
    // A run that had ended gets a new attempt. One that was only interrupted goes on with its counts.
    if (run.end) {
      Object.assign(this, { refusedTokens: undefined, tokenScale: 1 });
      Object.assign(run, { attemptStart: run.rounds.length, wrongAnswers: 0 });
      run.hooks = { ran: new Set(), reopenings: 0 };
      run.checks.resume();
    }
    Object.assign(run, { end: undefined, principal, revision, settings: content.settings });
    run.hasContext ||= setup?.hasContext;
    if (setup?.answerForm === "code") run.answerForm = "code";
    if (!content.surroundings) return;
    this.surroundings.push(content.surroundings);
    this.inputs.push({ type: "text", text: content.surroundings });
  }

  private steer({ facts, content }: JournalRecord<"run.steered">): void {
    const round = recorded(this.run).rounds.at(-1);
    this.inputs.push({ type: "text", text: content.text });
    hear(this.heardTags, content.text);
    if (facts.id !== undefined) this.steered.add(facts.id);
    if (round) round.steered = true;
  }

  private instruct(file: string, text: string): void {
    const round = recorded(this.run).rounds.at(-1);
    this.instructions.set(file, text);
    this.inputs.push({ type: "text", text });
    if (round) round.blocked = true;
  }

  private hearHook({
    facts: { call, ending, effect },
    content: { hook, refuse, text },
  }: JournalRecord<"hook.ran">): void {
    if (call !== undefined && !this.calls.has(call)) return;
    const { hooks, rounds } = recorded(this.run);
    const round = rounds.at(-1);
    if (ending) hooks.ran.add(`${ending} ${hook}`);
    if (text) this.notices.push(text);
    if (effect === "reopens") hooks.reopenings++;
    if (effect === "ends") hooks.refusal = refuse;
    hear(this.heardTags, text ?? "");
    if (round && (effect === "reopens" || (text && call))) round.blocked = true;
  }

  private followChecks(call: Call): void {
    this.run?.checks.settle(call);
    if (call.check) this.files.followFormatter(changesMadeBy(call));
  }

  private tellOfCheck(finding: CheckFinding, text: string, log: CallLog): void {
    const { checks, rounds } = recorded(this.run);
    checks.find(finding, log.get(finding.call));
    if (finding.verdict !== "failed") return;
    this.notices.push(text);
    hear(this.heardTags, text);
    const round = rounds.at(-1);
    if (round && finding.effect !== "ends") round.blocked = true;
  }

  private startRound({ facts, content }: JournalRecord<"round.started">): void {
    const round: RoundState = {
      number: facts.round,
      epoch: recorded(this.epoch).epoch,
      run: recorded(this.run).number,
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
    };
    this.rounds.push(round);
    recorded(this.run).rounds.push(round);
    this.inputs = [];
    this.notices = [];
    this.settledLate = [];
    this.jobsEnded = [];
    this.refusals.isAnswered = false;
    this.files.deliver(facts.trimmed === true);
  }

  private receive({ facts, content }: JournalRecord<"call.received">, received: Call): void {
    const round = recorded(this.round);
    for (const piece of content.said) round.said.push(piece);
    const last = content.said.at(-1);
    const { form, arrival, openedAt, proseBefore, awaits, behindNearMiss, concealed } = facts;
    const call: ModelCall = Object.assign(
      received,
      { form, arrival, openedAt, proseBefore, awaits, behindNearMiss, concealed },
      {
        round: round.number,
        run: round.run,
        problem: content.problem,
        nativeId: last?.type === "call" ? last.id : undefined,
        saidLength: round.said.length,
      },
    );
    round.calls.push(call);
    this.calls.set(call.id, call);
  }

  private charge(charge: Charge, time: number): void {
    for (const { spending } of [this, recorded(this.run)])
      if (isInherited({ facts: charge })) spending.include(charge);
      else spending.charge(charge, time);
  }

  private endRound({ facts, content: { said, ...rest } }: JournalRecord<"round.ended">): void {
    const round = recorded(this.round);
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

  private settle(call: ModelCall): void {
    const settlement = recorded(call.settlement);
    const round = this.roundOf(call);
    if (!settlement.instructs) hear(this.heardTags, settlement.observation);
    if (this.jobs.has(call) && settlement.blocks) this.jobsEnded.push(call);
    if (this.pending.delete(call.id) || this.jobs.delete(call))
      this.tellLate(call, settlement.blocks || settlement.outcome === "ok");
    if (settlement.child) {
      const run = recorded(this.run);
      run.tasks.push(settlement.child);
      for (const { spending } of [this, run]) spending.include(settlement.child);
    }
    this.todos = settlement.todos ?? this.todos;
    round.blocked ||= settlement.blocks;
    round.halted ||= settlement.halts;

    trackProgress(recorded(this.run), call, settlement);
    if (settlement.of) this.relate(call, this.call(settlement.of));
    // A model knows what it wrote at once, but what it read only when the result reaches it.
    if (settlement.outcome === "ok") this.files.learn(call.intent?.plan?.saw ?? []);
    this.files.expect(settlement.saw ?? []);
  }

  private startJob(call: ModelCall): void {
    Object.assign(call, { pending: true, novel: true });
    this.pending.delete(call.id);
    this.jobs.add(call);
    hear(this.heardTags, call.job?.message ?? "");
    this.tellLate(call, true);
  }

  /** The model was told that the call waits, so even a plain success is news. */
  private tellLate(call: ModelCall, isNews: boolean): void {
    const latest = this.run?.rounds.at(-1);
    if (latest) latest.blocked ||= isNews;
    if (call.round !== this.round?.number && !this.settledLate.includes(call)) this.settledLate.push(call);
  }

  private relate(call: ModelCall, source: ModelCall): void {
    source.family ??= [source];
    source.family.push(call);
    call.family = source.family;
    if (call.settlement?.kept) source.extendedBy = call.id;
  }
}
