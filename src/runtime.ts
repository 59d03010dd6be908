import { randomBytes } from "node:crypto";
import { compactOnRequest } from "./core/context/on-request.ts";
import type { RunContext, SessionContext } from "./core/context.ts";
import { LegatoError, ToolError } from "./core/errors.ts";
import { type RunResult, resultOf } from "./core/journal/events.ts";
import { DEFAULT_TENANT } from "./core/journal/session.ts";
import { resolveLimits } from "./core/limits.ts";
import type { Model } from "./core/model.ts";
import { restoreLayer, stagedWork } from "./core/recovery/review.ts";
import type { AnswerSchema } from "./core/run/answer.ts";
import { closeUnfinishedWork, resumeRun, startRun } from "./core/run/loop.ts";
import { callToFollowUp, followUpOf, isAtRest } from "./core/run/pending.ts";
import { runHandle } from "./core/run/run-handle.ts";
import type { Steering } from "./core/run/steering.ts";
import { checkSecretsGiven, Secrets } from "./core/secrets.ts";
import { loadGuidance } from "./guidance/index.ts";
import { withTelemetry } from "./insight/telemetry/index.ts";
import { createModel } from "./providers/index.ts";
import { smallWindowNotices } from "./providers/windows.ts";
import { withoutWords } from "./runtime/access.ts";
import { budgetOf, priceList } from "./runtime/budget.ts";
import { type Equipment, equip } from "./runtime/equipment.ts";
import { chooseFlow } from "./runtime/flow.ts";
import { checkNames } from "./runtime/name-checks.ts";
import { offerOf } from "./runtime/offer.ts";
import {
  checkOptions,
  type Internals,
  type ResumeOptions,
  type Runtime,
  type RuntimeOptions,
} from "./runtime/options.ts";
import { answerSchemaOf, answerSchemaToResume, checkContext } from "./runtime/resume-needs.ts";
import { defaultStore, wireSessions, withNothingStaged } from "./runtime/sessions.ts";
import { surroundingsFor } from "./runtime/surroundings.ts";
import { type Pins, Registry, type Toolset } from "./tools/registry.ts";
import { readAttachments } from "./workspace/attachments.ts";
import { withHiddenCopies } from "./workspace/hidden-copies.ts";

export type { Runtime, RuntimeOptions, SessionOptions } from "./runtime/options.ts";

export function createRuntime(options: RuntimeOptions): Runtime {
  // A tool can read the process's environment, whichever one the runtime is given.
  return wireRuntime(options, { checksAccess: true, outerSecrets: options?.env && new Secrets(process.env) });
}

const MOST_TOOL_TOKENS = 10_000;

export function wireRuntime(options: RuntimeOptions, internals: Internals): Runtime {
  checkOptions(options);
  const { reasoningEffort, env = process.env } = options;
  const { settings = {}, singleRound = false, clock, suspend } = internals;
  const [model, fallbacks] = [
    modelOf(options.model, options),
    (options.fallback ?? []).map((other) => modelOf(other, options)),
  ];
  const limits = resolveLimits(options.limits);
  const toolTokens = () =>
    limits.maxToolTokens ?? Math.min(MOST_TOOL_TOKENS, (limits.contextWindow ?? model.contextWindow ?? Infinity) / 10);
  const real = equip(options, internals);
  const { workspace, approvals } = real;
  const flowChoice = chooseFlow(options.flow, [model, ...fallbacks], real.providerTools);
  const { flow } = flowChoice;
  const offering = { ...options, ...flowChoice };
  // A pasted reply spends nothing.
  const paidFor = singleRound ? [] : [model, ...fallbacks];
  const budget = budgetOf(real.layers, limits, priceList(real.layers, options.prices), paidFor);
  const guidance = options.guidance
    ? loadGuidance({ env, workspace: workspace?.root, alone: internals.standsAlone })
    : undefined;
  const registry = new Registry(options.tools ?? []);
  const toolset = ({ builtIn }: Equipment, pins?: Pins, hasPending = false) =>
    registry.select([...builtIn, ...(guidance?.tools ?? [])], pins, toolTokens(), hasPending);
  const [clash] = toolset(real).clashes;
  if (clash) throw new LegatoError("usage", `Two tools are named ${clash}. Rename yours, or give it another version.`);
  // A name may belong to a tool that a source has yet to list.
  const checkNamesOf = (tools: Toolset) => checkNames(real.layers, [...tools.all.values()]);
  if (!registry.hasSources) checkNamesOf(toolset(real));

  const store = withTelemetry(options.store ?? defaultStore(env), env, { borrowed: Boolean(options.store) });
  const { secrets } = real;
  const { hold, checkMayEnd, undoValues, ...sessions } = wireSessions({
    store,
    workspace,
    clock,
    secrets,
    forTools: { env, secrets: options.secrets ?? {} },
    checksAccess: internals.checksAccess,
    oversight: { ...internals.oversight, policy: real.policy },
    toolsFor: (pins) => toolset(real, pins).all,
  });
  const asking = { approver: approvals === "ask" ? options.onApproval : undefined, parks: approvals === "park" };
  const shared = { model, fallbacks, flow, reasoningEffort, limits, budget, singleRound, suspend, ...asking };

  function contextOf(
    session: SessionContext,
    equipment: Equipment,
    answerSchema: AnswerSchema | undefined,
  ): RunContext {
    const { policy, mode, providerTools } = equipment;
    const { state } = session.journal;
    const pinned = () => toolset(equipment, state.epoch?.versions, state.pending.size > 0);
    const absent = providerTools.filter(({ kind }) => !model.providerTools?.includes(kind));
    const hides = withHiddenCopies(workspace, (path) => policy.hides(path, session.principal, session.hostContext));
    const { instructions, withheld = [] } = guidance?.forPrompt(hides) ?? {};
    const standing = [
      ...(guidance?.warnings ?? []),
      ...withheld,
      ...flowChoice.notices,
      ...smallWindowNotices(model),
      ...absent.map(({ kind }) => `The provider of ${model.id} has no ${kind} tool.`),
    ];
    const told = new Set<string>();
    async function currentOffer() {
      const problems = await registry.refresh(session.signal);
      const { clashes, ...tools } = pinned();
      if (registry.hasSources) checkNamesOf(tools);
      if (clashes[0] && internals.refusesClashes)
        throw new LegatoError(
          "tools-missing",
          `Two tools are named ${clashes[0]}. Rename one, or give it another version.`,
        );
      for (const message of [
        ...standing,
        ...problems,
        ...clashes.map((name) => `Two tools are named ${name}, so the later is left out.`),
      ]) {
        if (!told.has(message)) session.emit({ type: "notice", kind: "tools", message: secrets.mask(message) });
        told.add(message);
      }
      return offerOf(tools, offering, limits, policy, instructions);
    }
    const offer = offerOf(pinned(), offering, limits, policy, instructions);
    return {
      ...session,
      ...shared,
      ...offer,
      policy,
      mode,
      providerTools,
      currentOffer,
      folderInstructions: guidance?.inFolders({
        hides,
        warn: (message) => session.emit({ type: "notice", kind: "tools", message: secrets.mask(message) }),
      }),
      answerSchema,
      workspace: equipment.workspace,
      dryRun: equipment !== real,
    };
  }

  async function drive(
    session: SessionContext,
    how: { dryRun?: boolean; answer?: AnswerSchema },
    work: (run: RunContext, surroundings: string | undefined) => Promise<RunResult>,
  ) {
    await model.refreshContextWindow?.(session.signal);
    real.learned?.reload();
    const workOn = (equipment: Equipment) => async (run: RunContext) =>
      work(run, await surroundingsFor(run, equipment, internals.disk ? undefined : env));
    if (!how.dryRun) return endingInAStatus(contextOf(withNothingStaged(session), real, how.answer), workOn(real));
    const staged = equip(options, { ...internals, secrets }, true);
    const run = contextOf(session, staged, how.answer);
    try {
      // What a crash left unfinished in the real workspace has to be settled there.
      if (!session.journal.state.run?.dryRun) await closeUnfinishedWork({ ...session, emit: () => {} });
      await restoreLayer(run);
      return await endingInAStatus(run, async () => ({
        ...(await workOn(staged)(run)),
        staged: await stagedWork(run),
      }));
    } finally {
      await staged.sandbox?.close();
    }
  }

  function resume(session: SessionContext, given: ResumeOptions, steering: Steering): Promise<RunResult> {
    const id = session.lease.session;
    const last = session.journal.state.run;
    if (!last) throw new LegatoError("usage", `Session ${id} stopped before its prompt was stored. Run it again.`);
    const { state } = session.journal;
    const answer = answerSchemaToResume(id, given, last);
    const waited = callToFollowUp(state, session.clock.now(), asking.approver !== undefined);
    checkContext(id, given, waited ? waited.pending?.hasContext : last.hasContext && last.end?.status !== "done");
    if (waited?.pending) {
      checkSecretsGiven(id, waited.pending.secrets, session.runSecrets);
      const owner = { ...session, principal: waited.pending.principal };
      return drive(owner, { answer }, (run) =>
        startRun({ ...run, steering }, { ...followUpOf(state, waited), settings }),
      );
    }
    if (!isAtRest(last)) checkSecretsGiven(id, last.secrets, session.runSecrets);
    const how = { dryRun: last.dryRun, answer };
    // The run goes on for whoever started it, whoever resumes it.
    return drive({ ...session, principal: last.principal }, how, (run, surroundings) =>
      resumeRun({ ...run, steering }, last, settings, given.principal?.user, surroundings),
    );
  }

  return {
    ...sessions,
    async rollback(id, given = {}) {
      // A tool that comes from a source can have an undo too.
      await registry.refresh(given.abortSignal ?? new AbortController().signal);
      return sessions.rollback(id, given);
    },
    run: (prompt, given = {}) =>
      runHandle(async (emit, steering) => {
        if (typeof prompt !== "string" || prompt.trim() === "")
          throw new LegatoError("usage", "The prompt is empty. Say what to do.");
        const hides = (path: string) => real.policy.hides(path, given.principal ?? {}, given.context);
        const input = { prompt, settings, ...readAttachments(given.attachments ?? [], workspace, hides) };
        const how = { dryRun: given.dryRun, answer: answerSchemaOf(given.output) };
        const id = given.session ?? randomBytes(6).toString("hex");
        return hold(id, { ...given, emit, create: true }, (session) =>
          drive(session, how, (run, surroundings) => startRun({ ...run, steering }, { ...input, surroundings })),
        );
      }),
    resume: (id, given = {}) =>
      runHandle((emit, steering) =>
        hold(id, { ...given, emit, purpose: "resume" }, async (session, mayOnly) => {
          if (mayOnly) steering.close();
          const result = await resume(session, given, steering);
          return mayOnly === "resume" ? withoutWords(result) : result;
        }),
      ),
    compact: (id, given = {}) =>
      hold(id, given, async (session) => {
        await model.refreshContextWindow?.(session.signal);
        const run = contextOf(withNothingStaged(session), real, undefined);
        return compactOnRequest({ ...run, ...(await run.currentOffer()) });
      }),
    async endSession(session, { principal = {} } = {}) {
      await checkMayEnd(session, { principal });
      undoValues.forget({ tenant: principal.tenant ?? DEFAULT_TENANT, session });
      await real.sandbox?.endSession({ session, principal });
    },
    async close() {
      undoValues.forget();
      await Promise.all([real.sandbox?.close(), registry.close()]);
      if (store !== options.store) await store.close();
    },
  };
}

function modelOf(given: string | Model, { env = process.env, reasoningCalls }: RuntimeOptions): Model {
  const model = typeof given === "string" ? createModel(given, { env }) : given;
  if (!reasoningCalls || !model.summarisesReasoning) return model;
  const message = `${model.id} streams only a summary of its reasoning, so calls cannot run there. Turn reasoning calls off.`;
  throw new LegatoError("usage", message);
}

/** If the journal cannot be written, this ending is not in it: the session resumes as after a crash. */
async function endingInAStatus(run: RunContext, work: (run: RunContext) => Promise<RunResult>): Promise<RunResult> {
  try {
    return await work(run);
  } catch (error) {
    if (!(error instanceof LegatoError || error instanceof ToolError)) throw error;
    const cause = {
      code: error instanceof LegatoError ? error.code : "workspace",
      message: run.secrets.mask(error.message),
    };
    return resultOf(run.lease.session, run.journal.state.run, { status: "failed", text: "", error: cause });
  }
}
