import { compactOnRequest } from "../core/compaction/on-request.ts";
import type { HeldSession, RunContext } from "../core/conversation/context.ts";
import type { Steering } from "../core/conversation/steering.ts";
import { LegatoError, ToolError } from "../core/errors.ts";
import type { RunResult } from "../core/journal/events.ts";
import { resultOf } from "../core/journal/events.ts";
import { jobToFollowUp } from "../core/loop/jobs.ts";
import { resumeRun, startRun } from "../core/loop/loop.ts";
import type { PastedReply } from "../core/loop/pasted.ts";
import { applyReply, resumeReply } from "../core/loop/pasted.ts";
import { callToFollowUp, followUpOf, isAtRest, waitingCalls } from "../core/loop/pending.ts";
import { closeUnfinishedWork } from "../core/loop/run.ts";
import type { Run } from "../core/loop/run-handle.ts";
import { runHandle } from "../core/loop/run-handle.ts";
import { checkSecretsGiven } from "../core/secrets.ts";
import { closeOutsideCalls } from "../core/session/outside-recovery.ts";
import { restoreLayer, stagedWork } from "../core/session/review.ts";
import { rootOf } from "../core/task-ids.ts";
import { promptWords } from "../core/wording/prompt.ts";
import { readAttachments } from "../workspace/attachments.ts";
import { withoutWords } from "./access.ts";
import { nameOf } from "./holder.ts";
import type { SessionJobs } from "./jobs.ts";
import type { LoopSettings } from "./loop-settings.ts";
import type { ResumeOptions, RunOptions, RunOverrides, Runtime } from "./options.ts";
import type { Resources } from "./resources.ts";
import { openResources } from "./resources.ts";
import { answerSchemaOf, answerSchemaToResume, checkContext } from "./resume-needs.ts";
import type { RunChoices } from "./run-context.ts";
import { replyContextOf, requireModel, runContextOf } from "./run-context.ts";
import { scopeOf, scopeToResume } from "./run-scope.ts";
import { newSessionId, withNothingStaged } from "./sessions.ts";
import { surroundingsFor } from "./surroundings.ts";
import { boundsOf, TaskTree } from "./tasks.ts";
import type { Wiring } from "./wiring.ts";
import { gateSettingsOf } from "./wiring.ts";

interface ResumeOverrides extends RunOverrides {
  /** A run that was stopped or has failed stays so, unless a call has news for the model. */
  onlyFollowsUp?: boolean;
}

export interface Runs extends Pick<Runtime, "compact"> {
  run<Output = unknown>(
    prompt: string,
    options?: RunOptions<Output> & RunOverrides & { messageId?: string },
  ): Run<Output>;
  resume<Output = unknown>(session: string, options?: ResumeOptions<Output> & ResumeOverrides): Run<Output>;
  /** Throws unless a run could be given the tools of these names. */
  checkTools(names: string[], signal: AbortSignal): Promise<void>;
  /** Runs the tags in a reply that was written elsewhere. `source` says where it is from. It needs no model. */
  apply(
    reply: PastedReply,
    source: string,
    options?: Omit<RunOptions, "attachments" | "output" | "tools" | "instructions">,
  ): Run;
}

/** The part of a runtime that drives the model loop. */
export function wireRuns(wiring: Wiring, loop: LoopSettings, jobs: SessionJobs): Runs {
  const { options, internals, resources: real, holder, tools } = wiring;
  const settingsWith = (given: RunOverrides) => ({ ...internals.settings, ...overridesIn(given) });
  boundsOf(options);

  /** Gives `work` the real workspace or, for a dry run, a layer over it. */
  async function drive(
    session: HeldSession,
    dryRun: boolean | undefined,
    work: (resources: Resources) => Promise<RunResult>,
  ) {
    await loop.model?.refreshContextWindow?.(session.signal);
    real.learned?.reload();
    if (!dryRun) withNothingStaged(session);
    await closeOutsideCalls(session);
    if (!dryRun) return endingInAStatus(session, () => work(real));

    const layered = openResources(options, { ...internals, secrets: real.secrets }, true);
    const onLayer = { ...session, workspace: layered.workspace };
    try {
      // What a crash left unfinished in the real workspace has to be settled there.
      if (!session.conversation.run?.dryRun) await closeUnfinishedWork({ ...session, emit: () => {} });
      await restoreLayer(onLayer);
      return await endingInAStatus(session, async () => ({
        ...(await work(layered)),
        staged: await stagedWork(onLayer),
      }));
    } finally {
      await layered.sandbox?.close();
    }
  }

  function driveModel(
    session: HeldSession,
    { dryRun, mode, ...choices }: Omit<RunChoices, "resources"> & RunOverrides & { dryRun?: boolean },
    work: (run: RunContext, surroundings: string | undefined) => Promise<RunResult>,
  ) {
    requireModel(loop);
    if (choices.scope?.own.length)
      tools.lend(nameOf(session.lease.session, { principal: session.principal }), choices.scope.own);
    return drive(session, dryRun, async (usual) => {
      const resources = usual.inMode(choices.plans ? "read-only" : (mode ?? usual.mode));
      const run = options.subagents
        ? new TaskTree(wiring, loop).contextOf(session, { ...choices, resources })
        : runContextOf(wiring, loop, session, { ...choices, resources });
      return work(run, await surroundingsFor(run, resources, wiring));
    });
  }

  async function resume(
    session: HeldSession,
    given: ResumeOptions & ResumeOverrides,
    steering: Steering,
  ): Promise<RunResult> {
    const { conversation, lease, clock, runSecrets } = session;
    const [id, last] = [lease.session, conversation.run];
    if (!last) throw nothingToResume(id, session.calls.all.size > 0);
    const answerSchema = answerSchemaToResume(id, given, last);
    const choices = { ...overridesIn(given), answerSchema, steering };
    const settings = settingsWith(given);
    if (session.calls.jobs.size > 0 && isAtRest(last)) await jobs.beforeResume(session, given);
    const canAsk = gateSettingsOf(options, real).approver !== undefined;
    const waited =
      callToFollowUp(conversation, clock.now(), false) ??
      (await jobToFollowUp(session)) ??
      callToFollowUp(conversation, clock.now(), canAsk);
    if (given.onlyFollowsUp && !waited && last.end && !isAtRest(last))
      return resultOf(id, last, { status: last.end.status, text: "", ...waitingCalls(session.calls) });
    checkContext(id, given, waited ? waited.caller.hasContext : last.hasContext && last.end?.status !== "done");
    if (waited) {
      checkSecretsGiven(id, waited.caller.secrets, runSecrets);
      const scope = scopeToResume(id, conversation.scopes.get(waited.run), given.tools);
      return driveModel({ ...session, principal: waited.caller.principal }, { ...choices, scope }, (run) =>
        startRun(run, { ...followUpOf(conversation, waited), settings, scope: scope?.stored }),
      );
    }
    if (!isAtRest(last)) checkSecretsGiven(id, last.secrets, runSecrets);
    // The run goes on for whoever started it, whoever resumes it.
    const asOwner = { ...session, principal: last.principal };
    const { user: by, via } = given.principal ?? {};
    if (!loop.model && last.isPasted && !last.end) {
      return drive(asOwner, last.dryRun, (resources) =>
        resumeReply(replyContextOf(wiring, loop, asOwner, { resources }), last, { by, via, settings }),
      );
    }
    const scope = isAtRest(last) ? undefined : scopeToResume(id, conversation.scopes.get(last.number), given.tools);
    return driveModel(asOwner, { ...choices, dryRun: last.dryRun, plans: last.plans, scope }, (run, surroundings) =>
      resumeRun(run, last, { by, via, settings, surroundings }),
    );
  }

  return {
    run: (prompt, given = {}) =>
      runHandle(async (emit, steering) => {
        requireModel(loop);
        if (typeof prompt !== "string" || prompt.trim() === "")
          throw new LegatoError("usage", "The prompt is empty. Say what to do.");
        const hides = (path: string) => real.policy.hides(path, given.principal ?? {}, given.context);
        const settings = settingsWith(given);
        const attached = readAttachments(given.attachments ?? [], real.workspace, hides);
        const scope = scopeOf(given);
        if (scope?.stored.tools) await holder.track(() => tools.checkScope(scope, holder.callerOf(given).signal));
        const input = { prompt, settings, messageId: given.messageId, scope: scope?.stored, ...attached };
        const choices = {
          ...overridesIn(given),
          dryRun: given.dryRun,
          plans: given.plan,
          answerSchema: answerSchemaOf(given.output),
          steering,
          scope,
        };
        return holder.hold(given.session ?? newSessionId(), { ...given, emit, create: true }, (session) =>
          driveModel(session, choices, (run, surroundings) => startRun(run, { ...input, surroundings })),
        );
      }),
    checkTools: (names, signal) => tools.checkScope({ stored: { tools: names }, own: [] }, signal),
    apply: (reply, source, given = {}) =>
      runHandle((emit) => {
        const input = { prompt: promptWords.pasted(source), settings: settingsWith({}), attachments: [], saw: [] };
        return holder.hold(given.session ?? newSessionId(), { ...given, emit, create: true }, (session) =>
          drive(session, given.dryRun, (resources) =>
            applyReply(replyContextOf(wiring, loop, session, { resources }), input, reply),
          ),
        );
      }),
    resume: (id, given = {}) =>
      runHandle((emit, steering) =>
        holder.hold(
          typeof id === "string" ? rootOf(id) : id,
          { ...given, emit, purpose: "resume" },
          async (session, mayOnly) => {
            if (mayOnly) steering.close();
            const result = await resume(session, given, steering);
            return mayOnly === "resume" ? withoutWords(result) : result;
          },
        ),
      ),
    compact: (id, given = {}) =>
      holder.hold(id, given, async (session) => {
        await requireModel(loop).refreshContextWindow?.(session.signal);
        const stored = session.conversation.scopes.get(session.conversation.run?.number ?? 0);
        const scope = stored && { stored, own: [] };
        const run = runContextOf(wiring, loop, withNothingStaged(session), { resources: real, scope });
        return compactOnRequest({ ...run, ...(await run.refreshTools()) });
      }),
  };
}

function overridesIn({ mode, reasoningEffort }: RunOverrides): RunOverrides {
  return { ...(mode && { mode }), ...(reasoningEffort && { reasoningEffort }) };
}

export function nothingToResume(session: string, hasCalls: boolean): LegatoError {
  const why = hasCalls
    ? "has no run, only calls from outside. To go on with one, make it again with its key."
    : "stopped before its prompt was stored. Run it again.";
  return new LegatoError("usage", `Session ${session} ${why}`);
}

/** If the journal cannot be written, this ending is not in it: the session resumes as after a crash. */
async function endingInAStatus(session: HeldSession, work: () => Promise<RunResult>): Promise<RunResult> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof LegatoError || error instanceof ToolError)) throw error;
    const cause = {
      code: error instanceof LegatoError ? error.code : "workspace",
      message: session.secrets.mask(error.message),
    };
    return resultOf(session.lease.session, session.conversation.run, { status: "failed", text: "", error: cause });
  }
}
