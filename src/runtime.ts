import { Secrets } from "./core/secrets.ts";
import { DEFAULT_TENANT } from "./core/session/hold.ts";
import { callbacksOf } from "./runtime/callbacks.ts";
import { Chats } from "./runtime/chat.ts";
import { type HolderParts, nameOf } from "./runtime/holder.ts";
import { SessionJobs } from "./runtime/jobs.ts";
import { checkOptions } from "./runtime/known-options.ts";
import { loopSettingsOf } from "./runtime/loop-settings.ts";
import type { Internals, Runtime, RuntimeOptions } from "./runtime/options.ts";
import { openResources } from "./runtime/resources.ts";
import type { Runs } from "./runtime/runs.ts";
import { wireRuns } from "./runtime/runs.ts";
import { SessionCalls } from "./runtime/session-calls.ts";
import { defaultStore, wireSessions } from "./runtime/sessions.ts";
import { Toolbox } from "./runtime/toolbox.ts";
import { withTelemetry } from "./telemetry/index.ts";
import type { Sandbox } from "./workspace/sandbox/index.ts";

export type { Runtime, RuntimeOptions, SessionOptions } from "./runtime/options.ts";

export function createRuntime(options: RuntimeOptions): Runtime {
  // A tool can read the process's environment, whichever one the runtime is given.
  return wireRuntime(options, { checksAccess: true, outerSecrets: options?.env && new Secrets(process.env) });
}

/** A runtime as Legato's own front ends have it. */
export type WiredRuntime = Runs & Runtime & { calls: SessionCalls; jobs: SessionJobs; sandbox?: Sandbox };

export function wireRuntime(options: RuntimeOptions, internals: Internals): WiredRuntime {
  checkOptions(options);
  const { env = process.env } = options;
  const resources = openResources(options, internals);
  const { workspace, sandbox, secrets, policy } = resources;
  const tools = new Toolbox(options, internals, resources);
  const loop = loopSettingsOf(options, resources);
  const store = withTelemetry(options.store ?? defaultStore(env), env, { borrowed: Boolean(options.store) });
  const callbacks = internals.callbacks ?? callbacksOf(options.callbacks);
  if (options.callbacks) secrets.add([["callbacks", options.callbacks.secret]]);
  const parts: HolderParts = {
    store,
    callbacks,
    givenToRun: internals.givenToRun,
    workspace,
    clock: internals.clock,
    secrets,
    forTools: { env, secrets: options.secrets ?? {} },
    checksAccess: internals.checksAccess,
    oversight: { ...internals.oversight, policy },
    toolsFor: (pins, session) =>
      new Map([...tools.select(resources, { pins, allowanceTokens: loop.toolTokens() }).all, ...tools.lentTo(session)]),
  };
  const { holder, undoValues, ...sessions } = wireSessions(parts);
  const wiring = { options, internals, resources, tools, holder };
  const jobs = new SessionJobs(wiring, parts);
  const calls = new SessionCalls(wiring, sessions.approvals);
  const runs = wireRuns(wiring, loop, jobs);
  const chats = new Chats({ store, holder, runs, jobs, approvals: sessions.approvals });

  return {
    ...sessions,
    ...runs,
    resume: chats.resume,
    chat: (request, given) => chats.respond(request, given),
    messages: (session, given) => chats.messages(session, given),
    calls,
    jobs,
    prompts: tools.prompts,
    sandbox,
    session: (id, given) => calls.session(id, given),
    async rollback(id, given = {}) {
      // A tool that comes from a source can have an undo too.
      await tools.refresh(given.abortSignal ?? new AbortController().signal);
      return sessions.rollback(id, given);
    },
    async endSession(session, { principal = {} } = {}) {
      await holder.checkMayEnd(session, { principal });
      undoValues.forget({ tenant: principal.tenant ?? DEFAULT_TENANT, session });
      tools.takeBack(nameOf(session, { principal }));
      await sandbox?.endSession({ session, principal });
    },
    async close() {
      await holder.cancelAll();
      undoValues.forget();
      await Promise.all([sandbox?.close(), tools.close()]);
      if (store !== options.store) await store.close();
    },
  };
}
