import { randomBytes } from "node:crypto";
import type { RunContext, SessionContext } from "./core/context.ts";
import { LegatoError, ToolError } from "./core/errors.ts";
import { type RunResult, resultOf } from "./core/journal/events.ts";
import { resolveLimits } from "./core/limits.ts";
import { restoreLayer, stagedWork } from "./core/recovery/review.ts";
import { closeUnfinishedWork, resumeRun, startRun } from "./core/run/loop.ts";
import { runHandle } from "./core/run/run-handle.ts";
import type { Channel } from "./core/scanning.ts";
import { Secrets } from "./core/secrets.ts";
import { promptWords } from "./core/wording/prompt.ts";
import { offerTools } from "./inline/flows.ts";
import { TagScanner } from "./inline/scanner.ts";
import { createModel } from "./providers/index.ts";
import { equip } from "./runtime/equipment.ts";
import { checkOptions, type Internals, type Runtime, type RuntimeOptions } from "./runtime/options.ts";
import { defaultStore, wireSessions, withNothingStaged } from "./runtime/sessions.ts";
import { readAttachments } from "./workspace/attachments.ts";

export type { Runtime, RuntimeOptions, SessionOptions } from "./runtime/options.ts";

export function createRuntime(options: RuntimeOptions): Runtime {
  return wireRuntime(options, {});
}

export function wireRuntime(options: RuntimeOptions, internals: Internals): Runtime {
  checkOptions(options);
  const { flow = "inline", reasoningCalls = false, env = process.env } = options;
  const { settings = {}, singleRound = false, clock } = internals;
  const model = typeof options.model === "string" ? createModel(options.model, { env }) : options.model;
  if (reasoningCalls && model.summarisesReasoning) {
    const message = `${model.id} streams only a summary of its reasoning, so calls cannot run there. Turn reasoning calls off.`;
    throw new LegatoError("usage", message);
  }
  const limits = resolveLimits(options.limits);
  const real = equip(options, internals);
  const { workspace, registry, approvals } = real;
  const store = options.store ?? defaultStore(env);
  const secrets = new Secrets(env, options.secrets);
  const { hold, ...sessions } = wireSessions({ store, workspace, clock, tools: registry.all, secrets });

  const { instructions, toolSpecs } = offerTools(flow, registry.offered, registry.controls, reasoningCalls);
  const opening = options.instructions ?? (workspace && promptWords.coding);
  const system = [opening, instructions, registry.offered.length > 0 && promptWords.data].filter(Boolean).join("\n\n");
  const tags = flow === "classic" || registry.offered.length === 0 ? undefined : registry.all;
  const createScanner = (channel: Channel) =>
    new TagScanner(channel, { tools: tags, reasoningCalls, maxBodyBytes: limits.maxBodyBytes });
  const asking = { approver: approvals === "ask" ? options.onApproval : undefined, parks: approvals === "park" };
  const shared = { model, flow, system, toolSpecs, createScanner, limits, singleRound, ...asking };

  async function drive(session: SessionContext, dryRun: boolean, work: (run: RunContext) => Promise<RunResult>) {
    if (!dryRun)
      return endingInAStatus({ ...withNothingStaged(session), ...shared, policy: real.policy, dryRun }, work);
    const { policy, sandbox, ...staged } = equip(options, internals, true);
    const run = { ...session, ...shared, policy, dryRun, workspace: staged.workspace, tools: staged.registry.all };
    try {
      // What a crash left unfinished in the real workspace has to be settled there.
      if (!session.journal.state.run?.dryRun) await closeUnfinishedWork({ ...session, emit: () => {} });
      await restoreLayer(run);
      return await endingInAStatus(run, async () => ({ ...(await work(run)), staged: await stagedWork(run) }));
    } finally {
      await sandbox?.close();
    }
  }

  return {
    ...sessions,
    run: (prompt, given = {}) =>
      runHandle(async (emit) => {
        if (typeof prompt !== "string" || prompt.trim() === "")
          throw new LegatoError("usage", "The prompt is empty. Say what to do.");
        const input = { prompt, settings, ...readAttachments(given.attachments ?? [], workspace) };
        const id = given.session ?? randomBytes(6).toString("hex");
        return hold(id, { ...given, emit, create: true }, (session) =>
          drive(session, given.dryRun === true, (run) => startRun(run, input)),
        );
      }),
    resume: (id, given = {}) =>
      runHandle((emit) =>
        hold(id, { ...given, emit }, (session) => {
          const last = session.journal.state.run;
          if (!last)
            throw new LegatoError("usage", `Session ${id} stopped before its prompt was stored. Run it again.`);
          // The run goes on for whoever started it, whoever resumes it.
          return drive({ ...session, principal: last.principal }, last.dryRun, (run) => resumeRun(run, last, settings));
        }),
      ),
    async close() {
      await real.sandbox?.close();
      if (!options.store) await store.close();
    },
  };
}

/** If the journal cannot be written, this ending is not in it: the session resumes as after a crash. */
async function endingInAStatus(run: RunContext, work: (run: RunContext) => Promise<RunResult>): Promise<RunResult> {
  try {
    return await work(run);
  } catch (error) {
    if (!(error instanceof LegatoError || error instanceof ToolError)) throw error;
    const cause = { code: error instanceof LegatoError ? error.code : "workspace", message: error.message };
    return resultOf(run.lease.session, run.journal.state.run, { status: "failed", text: "", error: cause });
  }
}
