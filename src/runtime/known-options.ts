import { LegatoError } from "../core/errors.ts";
import { isObject } from "../core/json.ts";
import { type KeysOf, refuseUnknownKeys } from "../core/known-keys.ts";
import { runHandle } from "../core/loop/run-handle.ts";
import { EFFORTS } from "../core/model.ts";
import type { Principal } from "../core/tool.ts";
import { FLOWS } from "../inline/flows.ts";
import type {
  Approvals,
  CallOptions,
  ResumeOptions,
  RunOptions,
  Runtime,
  RuntimeOptions,
  SessionOptions,
} from "./options.ts";

/** The options of a method, which are its last parameter. */
type OptionsOf<Method> = Method extends (...args: infer Args) => unknown
  ? Required<Args> extends [...unknown[], infer Last]
    ? KeysOf<Last>
    : never
  : never;

export const RUNTIME_OPTIONS: KeysOf<RuntimeOptions> = {
  ...{ model: true, fallback: true, reasoningEffort: true, instructions: true, workspace: true, tools: true },
  ...{ guidance: true, policy: true, onApproval: true, secrets: true, flow: true, reasoningCalls: true },
  ...{
    limits: true,
    prices: true,
    env: true,
    store: true,
    checks: true,
    formatters: true,
    todos: true,
    subagents: true,
    hooks: true,
    callbacks: true,
    onElicitation: true,
  },
};

const PRINCIPAL: KeysOf<Principal> = { tenant: true, user: true, roles: true, via: true };
/** Every method takes these, so that one object can serve them all. */
const SESSION: KeysOf<SessionOptions> = { principal: true, context: true, secrets: true, abortSignal: true };
const RUN: KeysOf<RunOptions> = {
  ...SESSION,
  output: true,
  session: true,
  attachments: true,
  dryRun: true,
  plan: true,
  tools: true,
  instructions: true,
};
/** A resume may be given the run's own options again. */
const RESUME: KeysOf<ResumeOptions> = {
  ...SESSION,
  output: true,
  tools: true,
  ...{ session: true, attachments: true, instructions: true },
};
const ROLLBACK: OptionsOf<Runtime["rollback"]> = {
  ...SESSION,
  ...{ to: true, undo: true, dryRun: true, force: true, previewId: true, tools: true },
};
const FORK: OptionsOf<Runtime["fork"]> = { ...SESSION, at: true, beforeRun: true, as: true };
const REVIEW: OptionsOf<Runtime["review"]> = { ...SESSION, accept: true, force: true, previewId: true };
const RESOLVE: OptionsOf<Runtime["resolve"]> = { ...SESSION, applied: true, note: true };
const CALL: KeysOf<CallOptions> = {
  key: true,
  parent: true,
  origin: true,
  agent: true,
  abortSignal: true,
  onProgress: true,
};
const CHAT: OptionsOf<Runtime["chat"]> = {
  ...{ principal: true, context: true, secrets: true, tools: true, instructions: true, output: true },
  ...{ outputs: true, onError: true },
};
const MESSAGES: OptionsOf<Runtime["messages"]> = { ...SESSION, limit: true, before: true, outputs: true };
const JOB: OptionsOf<Runtime["jobs"]["check"]> = { ...SESSION, tools: true };
const SHARE: OptionsOf<Runtime["share"]> = { ...SESSION, access: true };
const LIST: OptionsOf<Approvals["list"]> = { ...SESSION, onUnreadable: true };
const REFUSE: OptionsOf<Approvals["deny"]> = { ...SESSION, by: true, roles: true, note: true, question: true };
const APPROVE: OptionsOf<Approvals["approve"]> = { ...REFUSE, scope: true, prefix: true, args: true };

export function checkOptions(options: RuntimeOptions): void {
  if (typeof options !== "object" || !options)
    throw new LegatoError("usage", "createRuntime needs options, such as { model } or { tools }.");
  if (options.model !== undefined && typeof options.model !== "string" && typeof options.model?.stream !== "function")
    throw new LegatoError(
      "usage",
      'model must be a name such as "anthropic/claude-sonnet-4-6", or come from createModel.',
    );
  if (options.reasoningEffort !== undefined && !EFFORTS.includes(options.reasoningEffort)) {
    throw new LegatoError(
      "usage",
      `reasoningEffort must be one of ${EFFORTS.join(", ")}, not ${JSON.stringify(options.reasoningEffort)}.`,
    );
  }
  if (options.flow !== undefined && !FLOWS.includes(options.flow)) {
    throw new LegatoError("usage", `flow must be one of ${FLOWS.join(", ")}, not ${JSON.stringify(options.flow)}.`);
  }
}

function check(method: string, given: unknown, known: Record<string, true>): void {
  refuseUnknownKeys(method, given, known);
  const { principal, abortSignal } = (given ?? {}) as SessionOptions;
  if (principal !== undefined && !isObject(principal))
    throw new LegatoError("usage", 'principal must be an object, such as { user: "ada" }.');
  refuseUnknownKeys("A principal", principal, PRINCIPAL);
  if (abortSignal && !(abortSignal instanceof AbortSignal))
    throw new LegatoError("usage", "abortSignal must be an AbortSignal, such as a controller's `signal`.");
}

/** The same runtime, whose methods refuse options that they do not have. */
export function withOptionsChecked(runtime: Runtime): Runtime {
  function checked<Args extends unknown[], Result>(
    name: string,
    position: number,
    known: Record<string, true>,
    method: (...args: Args) => Promise<Result>,
  ) {
    return async (...args: Args) => {
      check(name, args[position], known);
      return method(...args);
    };
  }
  function checkedRun(name: "run" | "resume", known: Record<string, true>): Runtime["run"] {
    return <Output>(first: string, given?: RunOptions<Output>) => {
      try {
        check(name, given, known);
      } catch (error) {
        return runHandle<Output>(() => Promise.reject(error));
      }
      return runtime[name](first, given);
    };
  }
  const { approvals, jobs, prompts } = runtime;
  return {
    session(id, given) {
      check("session", given, { ...SESSION, userText: true });
      const session = runtime.session(id, given);
      return { ...session, call: checked("call", 2, CALL, session.call) };
    },
    run: checkedRun("run", RUN),
    resume: checkedRun("resume", RESUME),
    rollback: checked("rollback", 1, ROLLBACK, runtime.rollback),
    fork: checked("fork", 1, FORK, runtime.fork),
    compact: checked("compact", 1, SESSION, runtime.compact),
    review: checked("review", 1, REVIEW, runtime.review),
    resolve: checked("resolve", 2, RESOLVE, runtime.resolve),
    chat: checked("chat", 1, CHAT, runtime.chat),
    messages: checked("messages", 1, MESSAGES, runtime.messages),
    share: checked("share", 2, SHARE, runtime.share),
    unshare: checked("unshare", 2, SESSION, runtime.unshare),
    endSession: checked("endSession", 1, SESSION, runtime.endSession),
    close: runtime.close,
    jobs: {
      list: checked("list", 0, { ...SESSION, session: true }, (given) => jobs.list(given)),
      check: checked("check", 1, JOB, (id, given) => jobs.check(id, given)),
      wait: checked("wait", 1, { ...JOB, call: true }, (id, given) => jobs.wait(id, given)),
      cancel: checked("cancel", 2, JOB, (id, call, given) => jobs.cancel(id, call, given)),
      receive: (request) => jobs.receive(request),
    },
    prompts: { list: checked("list", 0, SESSION, prompts.list), get: checked("get", 2, SESSION, prompts.get) },
    approvals: {
      list: checked("list", 0, LIST, approvals.list),
      approve: checked("approve", 2, APPROVE, approvals.approve),
      deny: checked("deny", 2, REFUSE, approvals.deny),
      withdraw: checked("withdraw", 2, REFUSE, approvals.withdraw),
      grants: checked("grants", 0, SESSION, approvals.grants),
      revoke: checked("revoke", 1, SESSION, approvals.revoke),
    },
  };
}
