import { compactOnRequest } from "../core/compaction/on-request.ts";
import type { Requested } from "../core/compaction/summary.ts";
import type { FolderInstructions, RunContext, ToolPrompt } from "../core/conversation/context.ts";
import { LegatoError } from "../core/errors.ts";
import { answerApproval } from "../core/executor/answers.ts";
import type { SessionContext } from "../core/executor/context.ts";
import { revokeGrant } from "../core/executor/grants.ts";
import type { RunSetup } from "../core/journal/conversation-records.ts";
import { questionId } from "../core/journal/questions.ts";
import type { Opening, RecordData } from "../core/journal/records.ts";
import type { JsonObject } from "../core/json.ts";
import { abandonRun } from "../core/loop/interrupted.ts";
import { resumeRun, startRun } from "../core/loop/loop.ts";
import { skipPending } from "../core/loop/pending.ts";
import type { Model, ProviderTool } from "../core/model.ts";
import { REDACTED, Redactor } from "../core/redaction.ts";
import { Secrets } from "../core/secrets.ts";
import { resolveCall } from "../core/session/resolve.ts";
import { review, stagedChanges } from "../core/session/review.ts";
import { rollback } from "../core/session/rollback.ts";
import type { SessionInfo, ShownPiece, Store } from "../core/store.ts";
import { whyNotUndoable } from "../core/undo/plan.ts";
import { finishInterruptedUndo } from "../core/undo/undo.ts";
import { callWords } from "../core/wording/calls.ts";
import { scannersFor } from "../inline/scanner.ts";
import type { Calls } from "./calls.ts";
import type { CheckingJournal } from "./journal.ts";
import { recordedAnswerSchema, recordedBudget, recordedModels } from "./model.ts";
import type { Taped } from "./tape.ts";
import { recordedTool } from "./tools.ts";
import { answerIn, recordedApprover, recordedPolicy, recordedUndoPolicy } from "./verdicts.ts";
import { firstUndone, RecordedWorkspace } from "./workspace.ts";

type Epoch = RecordData<"epoch.started">;
type ToolChanges = NonNullable<Opening["opens"]>["tools"];

/** Redacted values are not in the journal. This gives the gate something in their place, if the run had them then. */
class RecordedRedactor extends Redactor {
  constructor(private readonly calls: Calls) {
    super();
  }

  override conceal(_call: string, args: JsonObject): JsonObject {
    return args;
  }

  override reveal(args: JsonObject): JsonObject {
    if (!this.calls.director.isRedacting) return args;
    const text = JSON.stringify(args);
    const revealed = text.replace(REDACTED, "redacted");
    return revealed === text ? args : JSON.parse(revealed);
  }
}

/** The pieces from which a crashed round's end was made. */
function shownIn(record: Taped | undefined): ShownPiece[] {
  if (record?.type !== "round.ended") return [];
  const { said, prose } = record.content;
  const rest = said[0]?.type === "text" ? said[0].text : "";
  return [
    { after: -1, text: prose.slice(0, prose.length - rest.length) },
    { after: Infinity, text: rest },
  ];
}

/** The real core, with a stand-in at every port, set to do what one stint of the session did. */
export class Stint {
  private readonly workspace: RecordedWorkspace;
  private readonly session: SessionContext;

  constructor(
    private readonly calls: Calls,
    journal: CheckingJournal,
    { tenant, session, workspace }: SessionInfo,
    private readonly toolChanges: ToolChanges,
  ) {
    const { director } = calls;
    this.workspace = new RecordedWorkspace(calls);
    const store: Partial<Store> = {
      readBlob: async () => new Uint8Array(),
      readShown: async () => shownIn(calls.tape.nextOf("response")),
      lockWorkspace: async () => {
        director.cancelIfItEndsHere();
        return true;
      },
      unlockWorkspace: () => director.unlock(),
    };
    this.session = {
      store: store as Store,
      lease: { tenant, session, fence: 0 },
      journal,
      identity: "replay",
      clock: director.clock,
      tools: this.toolsOf(director.state.epoch, toolChanges),
      workspace: this.workspace,
      workspaceRoot: workspace?.root ?? null,
      secrets: new Secrets({}),
      redactor: new RecordedRedactor(calls),
      principal: director.state.run?.principal ?? {},
      hostContext: undefined,
      oversight: { policy: recordedUndoPolicy(calls) },
      signal: director.signal,
      emit() {},
    };
    director.beforeCommit = () => this.cancelIfAnUndoWas();
  }

  async perform(): Promise<unknown> {
    const { session, calls } = this;
    const { state } = session.journal;
    const first = calls.tape.earliest;
    switch (first?.type) {
      case "run.started": {
        const { principal, saw, dryRun, setup, followsUp } = first.facts;
        const { answer, ...input } = first.content;
        return startRun(
          { ...this.runOf(setup, answer?.schema), principal, dryRun: dryRun === true },
          { ...input, saw, followsUp },
        );
      }
      case "run.resumed": {
        if (!state.run) break;
        const run = { ...this.runOf(first.facts.setup, state.run.answerSchema), dryRun: state.run.dryRun };
        return resumeRun(run, state.run, first.content.settings, first.actor, first.content.surroundings);
      }
      case "summary.started":
        return compactOnRequest(this.runOf((first.facts as Partial<Requested>).setup, undefined));
      case "approval.answered": {
        const asked = state.calls.get(first.facts.call)?.approval;
        return answerApproval(session, first.facts.call, { ...answerIn(first), question: asked && questionId(asked) });
      }
      case "call.resolved":
        return resolveCall(session, first.facts.call, { applied: first.facts.applied, note: first.content.note });
      case "session.shared": {
        const { number, user, access } = first.facts;
        session.journal.record({ type: first.type, actor: first.actor, facts: { number, user, access } });
        return session.journal.commit();
      }
      case "grant.revoked":
        return revokeGrant(session, first.facts);
      case "review.started":
        return review(session, { accept: this.acceptedBy(first), force: true });
      case "undo.refused":
        if (first.actor === "policy") break;
        // A rollback that was refused at the outset did nothing, so there is nothing to do again.
        return session.journal.record(first);
      case "undo.started": {
        if (first.facts.round !== undefined) break;
        const kept = firstUndone(first) - 1;
        return rollback(
          session,
          first.facts.reverts ? { undo: true, force: true } : { to: kept > 0 ? `c${kept}` : undefined, force: true },
        );
      }
    }
    if (state.reviewing) return review(session, {});
    await finishInterruptedUndo(session);
    const cut = calls.tape.nextOf("cuts");
    const { cause = "new-input", pending = [] } = cut?.type === "round.cut" ? cut.facts : {};
    await abandonRun(
      session,
      cause,
      pending.map((call) => state.call(call)),
    );
    // Outside a run, only a rollback or the server gives a pending call up.
    const isCancelled = first?.type === "call.settled" && first.content.observation === callWords.skipped("cancel");
    return skipPending(session, isCancelled ? "cancel" : "rollback", ({ call }) => calls.endOf(call) !== undefined);
  }

  private runOf(setup: RunSetup | undefined, schema: JsonObject | undefined): RunContext {
    const { calls, workspace } = this;
    const { director, tape } = calls;
    if (!setup) throw new LegatoError("usage", "The session does not say how its run was set up.");
    const { limits, reasoningEffort, mode, asks } = setup;
    const toolPromptOf = (epoch: Epoch | undefined, changes?: ToolChanges): ToolPrompt => {
      const { system = "", tools: toolSpecs = [], tags = "none", taught } = epoch ?? {};
      const tools = this.toolsOf(epoch, changes);
      return { tools, system, toolSpecs, tags, taught, createScanner: scannersFor(tags, tools, limits) };
    };
    // A resume finishes its round with the tools that it finds, before any epoch can tell of them.
    const resumes = tape.earliest?.type === "run.resumed";
    let offer = resumes ? toolPromptOf(director.state.epoch, this.toolChanges) : toolPromptOf(this.comingEpoch());
    let isFirst = true;
    const [model, ...fallbacks] = recordedModels(setup, director, () => offer.tools);
    const { flow = "inline", providerTools = [] } = this.comingEpoch() ?? {};
    return {
      ...this.session,
      runSecrets: setup.secrets,
      ...offer,
      ...{ model: model as Model, fallbacks, flow, limits, reasoningEffort, mode },
      providerTools: providerTools.map(
        (name): ProviderTool =>
          name.startsWith("mcp:") ? { kind: "mcp", name: name.slice(4), url: "" } : { kind: name as "web_search" },
      ),
      refreshTools: async () => {
        if (!isFirst) {
          director.cancelIfNothingElseRemains();
          offer = toolPromptOf(this.comingEpoch());
        }
        isFirst = false;
        return offer;
      },
      answerSchema: setup.checksAnswer
        ? { ...recordedAnswerSchema(tape, schema ?? {}), form: setup.answerForm }
        : undefined,
      hostContext: setup.hasContext ? {} : undefined,
      folderInstructions: () => this.comingInstructions(),
      budget: recordedBudget(director),
      singleRound: setup.singleRound === true,
      dryRun: false,
      policy: recordedPolicy(calls, workspace),
      approver: asks === "approver" ? recordedApprover(calls) : undefined,
      parks: asks === "later",
      steering: director.steering,
      suspend: director.suspension.signal,
      chooseBatch: (call) => calls.batchOf(call),
      beforeSettling: (call) => director.turnOf(call),
    };
  }

  /** The epoch of the next request. */
  private comingEpoch(): Epoch | undefined {
    for (const record of this.calls.tape.ahead()) {
      if (record.type === "epoch.started") return { ...record.facts, ...record.content };
      if (record.type === "round.started") break;
    }
    return this.calls.director.state.epoch;
  }

  private comingInstructions(): ReturnType<FolderInstructions> {
    const coming = [];
    for (const record of this.calls.tape.ahead()) {
      if (record.type !== "notice" || !record.facts.file) break;
      coming.push({ file: record.facts.file, text: record.content.text });
    }
    return coming;
  }

  private toolsOf(epoch: Epoch | undefined, changes: ToolChanges = {}): ToolPrompt["tools"] {
    const tools = (epoch?.traits ?? []).flatMap((traits, index) => {
      const version = Object.hasOwn(changes, traits.name) ? changes[traits.name] : epoch?.versions[index]?.version;
      return typeof version === "string" ? recordedTool(traits, version, this.calls, this.workspace) : [];
    });
    return new Map(tools.map((tool) => [tool.name, tool]));
  }

  /** The accepted files, and the folders that went with them. */
  private acceptedBy({ facts: { accepted, rejected, changes } }: Taped<"review.started">): string[] | undefined {
    if (rejected.length === 0) return undefined;
    const staged = new Set(stagedChanges(this.session.journal.state).map(({ path }) => path));
    return [
      ...accepted,
      ...changes.flatMap(({ path, before }) => (before?.kind === "folder" && staged.has(path) ? path : [])),
    ];
  }

  /** An undo that ends without having tried a call that it could have undone was cancelled. */
  private cancelIfAnUndoWas(): void {
    const { session, calls } = this;
    const { state } = session.journal;
    const [next, undo] = [calls.tape.earliest, state.undos.at(-1)];
    if (next?.type !== "undo.ended" || !next.facts.applied || !undo || undo.reverts) return;
    const undone = new Set(next.facts.calls);
    const tried = new Set(
      calls.tape.records.flatMap((record) =>
        record.seq > next.seq
          ? []
          : record.type === "undo.refused"
            ? record.facts.calls
            : record.type === "call.undoing"
              ? record.facts.call
              : [],
      ),
    );
    const isLeftOut = (call: string) =>
      !undone.has(call) && !tried.has(call) && !whyNotUndoable(session, state.call(call));
    if (undo.calls.some(isLeftOut)) calls.director.cancel();
  }
}
