import { isDeepStrictEqual } from "node:util";
import { isWithin } from "../paths.ts";
import { type Grant, grantIn } from "../policy.ts";
import { type FileChange, folderOf } from "../workspace.ts";
import type { Call, Caller, ToolVersion, UndoState } from "./call.ts";
import { belongsToRun, changesMadeBy, isWithHost, mayHaveApplied } from "./call.ts";
import type { Consent } from "./call-records.ts";
import { FileKnowledgeBase } from "./knowledge.ts";
import type { Facts, JournalRecord, Settlement } from "./records.ts";
import { dataOf, isInherited, recorded } from "./records.ts";

/** The executor's fold: a session's calls, approvals and undos. Only `fold` changes it. */
export class CallLog {
  readonly all = new Map<string, Call>();
  /** The calls that have no outcome yet, oldest first. */
  readonly open = new Set<Call>();
  /** The calls whose jobs are running. They are not `open`: a crash leaves nothing of theirs to recover. */
  readonly jobs = new Set<Call>();
  readonly byKey = new Map<string, Call>();
  /** Calls of unknown outcome, by the hash of their request. */
  readonly unknown = new Map<string, Call>();
  /** Effects whose results no MCP client has been sent, with the time at which each was settled. */
  readonly undelivered = new Map<Call, number>();
  /** The tools that the session has been using. It keeps to these versions. */
  readonly tools = new Map<string, ToolVersion & { hasUndo: boolean }>();
  /** How many calls of each tool have started, for quotas. */
  readonly started = new Map<string, number>();
  readonly startedInRun = new Map<string, number>();
  /** What has been allowed for the whole session. */
  readonly grants: Grant[] = [];
  /** What callers outside the loop have read and written, which decides whether they may replace a file. */
  readonly knownOutside = new FileKnowledgeBase();

  /** Calls whose changes stand only on a dry run's layer. */
  unreviewed: Call[] = [];
  reviewing?: Facts<"review.started">;
  readonly undos: UndoState[] = [];
  /** Requests for rollbacks that were refused, since the last one that went ahead. */
  consents: Consent[] = [];

  /** The calls that have started since files were last flushed, in that order. A power cut can take their changes. */
  readonly unflushed = new Set<Call>();
  /** One path from each folder that those calls wrote in. After a crash, temporary files are looked for there. */
  readonly foldersWritten = new Map<string, string>();
  /** When the latest call, undo or review started. */
  lastStartedAt = 0;

  /** Calls up to this number were inherited from the session that this one is a fork of. */
  fork?: { from: string; calls: number };
  /** It holds inherited records, and the copying never finished. */
  isPartialFork = false;

  /** Whom the model's next call acts for, and the tools that it is written for. */
  private modelCaller: Caller = { principal: {}, steeredBy: new Set() };
  private modelVersions: ToolVersion[] = [];
  private starts = 0;

  get(id: string): Call {
    return recorded(this.all.get(id));
  }

  get nextId(): string {
    return `c${this.all.size + 1}`;
  }

  fold(record: JournalRecord, time: number): void {
    this.isPartialFork = isInherited(record);
    switch (record.type) {
      case "session.forked":
        this.fork = { from: record.facts.from, calls: this.all.size };
        return;
      case "call.received":
        this.add(record, { origin: "model", caller: this.modelCaller, versions: this.modelVersions });
        return;
      case "call.submitted":
        this.submit(record);
        return;
      case "approval.requested":
        this.get(record.facts.call).approval = Object.assign(dataOf(record), { answers: [] });
        if (record.content.parsed) this.get(record.facts.call).parsed = record.content.parsed;
        return;
      case "approval.answered":
        this.answer(record);
        return;
      case "call.decided":
        this.get(record.facts.call).decision = record.facts;
        if (record.content?.parsed) this.get(record.facts.call).parsed = record.content.parsed;
        return;
      case "call.started":
        this.lastStartedAt = time;
        this.start(record.facts);
        return;
      case "elicitation.requested":
        Object.assign(this.get(record.facts.call), { elicited: record.facts.number, elicitation: dataOf(record) });
        return;
      case "elicitation.answered":
        this.get(record.facts.call).elicitation = undefined;
        return;
      case "job.started": {
        const call = this.get(record.facts.call);
        call.job = Object.assign(dataOf(record), { startedAt: time });
        this.open.delete(call);
        this.jobs.add(call);
        return;
      }
      case "hook.ran": {
        const call = this.all.get(record.facts.call ?? "");
        if (call) call.hooks = [...(call.hooks ?? []), dataOf(record)];
        return;
      }
      case "call.reverted":
        this.revert(this.get(record.facts.call));
        return;
      case "call.staged":
        this.get(record.facts.call).overlay = { ...record.facts, result: record.content };
        return;
      case "call.settled":
        this.settle(dataOf(record), time);
        return;
      case "call.delivered":
        this.deliver(this.get(record.facts.call));
        return;
      case "call.resolved":
        this.resolve(this.get(record.facts.call), record.facts.applied);
        return;
      case "undo.started":
        this.lastStartedAt = time;
        this.undos.push({ ...record.facts });
        this.consents = [];
        return;
      case "undo.refused":
        if (record.facts.consent) this.consents.push(record.facts.consent);
        return;
      case "call.undoing":
        this.get(record.facts.call).undo = "started";
        return;
      case "call.undone":
        this.get(record.facts.call).undo = record.facts.undone ? "done" : undefined;
        this.get(record.facts.call).ownUndoRan = record.facts.undone;
        return;
      case "undo.ended":
        this.endUndo(record.facts);
        return;
      case "review.started":
        this.lastStartedAt = time;
        this.reviewing = record.facts;
        return;
      case "review.ended":
        this.endReview(recorded(this.reviewing));
        return;
      default:
        this.followLoop(record);
    }
  }

  /** The model's calls do not say whom they act for, or for which versions of the tools. The loop's records do. */
  private followLoop(record: JournalRecord): void {
    switch (record.type) {
      case "epoch.started":
        this.modelVersions = record.facts.versions;
        for (const { name, version } of record.facts.versions) this.tools.set(name, { name, version, hasUndo: false });
        for (const { name, has } of record.content.traits ?? [])
          recorded(this.tools.get(name)).hasUndo = has.includes("undo");
        return;
      case "run.started": {
        const { principal, setup } = record.facts;
        this.modelCaller = { principal, steeredBy: new Set(), hasContext: setup?.hasContext, secrets: setup?.secrets };
        this.startedInRun.clear();
        return;
      }
      case "run.resumed":
        this.modelCaller.principal = record.facts.principal;
        this.modelCaller.hasContext ||= record.facts.setup?.hasContext;
        return;
      case "run.steered":
        this.modelCaller.steeredBy.add(record.actor ?? "");
        return;
      case "run.parked":
      case "run.ended":
        this.markFlushed();
    }
  }

  private add(
    { facts, content }: JournalRecord<"call.received" | "call.submitted">,
    { origin, caller, versions }: Pick<Call, "origin" | "caller" | "versions">,
  ): Call {
    const call = {
      id: facts.call,
      number: Number(facts.call.slice(1)),
      tool: facts.tool,
      args: content.args,
      origin,
      parent: facts.parent,
      caller,
      versions,
    };
    this.all.set(call.id, call);
    this.open.add(call);
    return call;
  }

  private submit(record: JournalRecord<"call.submitted">): void {
    const { tool: name, version, hasUndo = false, origin, principal, hasContext, secrets } = record.facts;
    const { key } = record.content;
    const caller = { principal, steeredBy: new Set<string>(), hasContext, secrets };
    const call = this.add(record, { origin, caller, versions: version === undefined ? [] : [{ name, version }] });
    call.key = key;
    if (record.facts.check) call.check = record.facts.check;
    const { agent, via, hosted } = record.facts;
    if (agent ?? via ?? hosted) Object.assign(call, { agent, via, hosted });
    if (via && this.undelivered.size > 0) call.madeAfter = [...this.undelivered.keys()].map(({ id }) => id);
    if (key !== undefined) this.byKey.set(key, call);
    if (version !== undefined && !call.check && !hosted) this.tools.set(name, { name, version, hasUndo });
  }

  private answer({ facts, content, actor = "" }: JournalRecord<"approval.answered">): void {
    const call = this.get(facts.call);
    const approval = recorded(call.approval);
    approval.answers.push({ ...facts, by: actor, note: content.note, prefix: content.prefix });
    const grant = grantIn(approval.offer, content.prefix);
    if (facts.scope === "session" && grant) this.grants.push(grant);
    if (!content.args) return;
    const isNew = ([name, value]: [string, unknown]) => !isDeepStrictEqual(call.edits?.[name], value);
    approval.edited = Object.fromEntries(Object.entries(content.args).filter(isNew));
    call.edits = { ...call.edits, ...content.args };
  }

  private start(intent: Facts<"call.started">): void {
    const call = this.get(intent.call);
    // A second attempt at a call does not count again.
    const counts = call.intent ? [] : belongsToRun(call) ? [this.started, this.startedInRun] : [this.started];
    for (const count of counts) count.set(intent.tool, (count.get(intent.tool) ?? 0) + 1);
    call.intent = intent;
    // A question of the attempt that crashed can no longer be answered.
    if (call.elicitation) call.elicitation = undefined;
    call.startOrder = ++this.starts;
    this.unflushed.delete(call);
    this.unflushed.add(call);
    for (const { path } of intent.plan?.changes ?? []) this.foldersWritten.set(folderOf(path), path);
  }

  /** It still counts as started, for quotas. A file tool has then left no effect, like a command on an overlay. */
  private revert(call: Call): void {
    const { plan, snapshot: _, ...intent } = recorded(call.intent);
    call.intent = plan ? { ...intent, contained: true } : intent;
    this.unflushed.delete(call);
  }

  private settle(settlement: Settlement, time: number): void {
    const { outcome, request } = settlement;
    const call = this.get(settlement.call);
    call.settlement = settlement;
    this.open.delete(call);
    this.jobs.delete(call);
    if (outcome === "unknown" && request) this.unknown.set(request, call);
    if (outcome === "ok" && call.intent?.plan?.onLayer) this.unreviewed.push(call);
    for (const doubted of settlement.child?.unknown ?? []) this.unknown.set(doubted, call);
    for (const [tool, count] of Object.entries(settlement.child?.started ?? {}))
      for (const counts of [this.started, this.startedInRun]) counts.set(tool, (counts.get(tool) ?? 0) + count);
    if (belongsToRun(call)) return;

    if (call.via && settlement.risk !== "read" && mayHaveApplied(call)) this.undelivered.set(call, time);
    if (call.hosted && settlement.changes && !settlement.unattributed) this.followHost(call, settlement.changes);
    this.knownOutside.learn([...((outcome === "ok" && call.intent?.plan?.saw) || []), ...(settlement.saw ?? [])]);
    // No run will end after an outside call, so its files are flushed before it is settled.
    this.unflushed.delete(call);
    if (this.unflushed.size === 0) this.markFlushed();
  }

  /** A client that has gone on to change the files wants no result from before that, but a new one. */
  private deliver(call: Call): void {
    this.undelivered.delete(call);
    const changed = new Set(changesMadeBy(call).map(({ path }) => path));
    for (const lost of (changed.size > 0 && call.madeAfter?.map((id) => this.get(id))) || [])
      if (lost.tool === "run_command" || lost.intent?.plan?.changes.some(({ path }) => changed.has(path)))
        this.undelivered.delete(lost);
  }

  /** An agent may announce several edits of a file before it makes the first. Each then starts from the one before. */
  private followHost(call: Call, changes: FileChange[]): void {
    call.startOrder = ++this.starts;
    for (const other of this.open) {
      const { intent } = other;
      if (!intent?.snapshot || !isWithHost(other)) continue;
      const { paths } = intent.snapshot;
      const entries = new Map(intent.snapshot.entries);
      for (const { path, after } of changes) {
        if (!paths.some((own) => isWithin(own, path) || isWithin(path, own))) continue;
        if (after) entries.set(path, after);
        else entries.delete(path);
      }
      other.intent = { ...intent, snapshot: { paths, entries: [...entries] } };
    }
  }

  private resolve(call: Call, applied: boolean): void {
    if (call.undo === "started") Object.assign(call, { undo: applied ? undefined : "done", ownUndoRan: !applied });
    else Object.assign(call, { resolvedApplied: applied, resolvedAfterCall: this.all.size });
  }

  private endUndo({ applied, calls }: Facts<"undo.ended">): void {
    const undo = recorded(this.undos.at(-1));
    undo.applied = applied;
    if (undo.changes.length > 0) this.markFlushed();
    if (!applied) return;
    this.knownOutside.forget(undo.changes.map(({ path }) => path));
    undo.calls = calls;
    for (const id of calls) this.get(id).undo = undo.reverts === undefined ? "done" : undefined;
  }

  /** From here on, a dry run's call counts as having made just those of its changes that were accepted. */
  private endReview({ changes }: Facts<"review.started">): void {
    const accepted = new Set(changes.map(({ path }) => path));
    for (const call of this.unreviewed) {
      const { intent } = call;
      if (!intent?.plan) continue;
      call.intent = {
        ...intent,
        plan: { ...intent.plan, changes: intent.plan.changes.filter(({ path }) => accepted.has(path)) },
      };
    }
    this.unreviewed = [];
    this.reviewing = undefined;
    this.markFlushed();
  }

  /** Each record that leads here is written only after `flushFiles`. */
  private markFlushed(): void {
    this.unflushed.clear();
    this.foldersWritten.clear();
  }
}
