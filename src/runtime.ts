import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { type Clock, systemClock } from "./core/clock.ts";
import type { RunContext, SessionContext } from "./core/context.ts";
import { LegatoError, ToolError } from "./core/errors.ts";
import { type RunEvent, type RunResult, resultOf } from "./core/journal/events.ts";
import type { Flow } from "./core/journal/records.ts";
import {
  checkSessionId,
  DEFAULT_TENANT,
  findSession,
  type Resolution,
  resolveCall,
  withSession,
} from "./core/journal/session.ts";
import type { JsonObject } from "./core/json.ts";
import { type Limits, resolveLimits } from "./core/limits.ts";
import type { Model } from "./core/model.ts";
import type { Approver } from "./core/policy.ts";
import { type RollbackOptions, type RollbackResult, rollback } from "./core/recovery/rollback.ts";
import { resumeRun, startRun } from "./core/run/loop.ts";
import { type Run, runHandle } from "./core/run/run-handle.ts";
import type { Store } from "./core/store.ts";
import type { Principal } from "./core/tool.ts";
import { promptWords } from "./core/wording/prompt.ts";
import { FLOWS, offerTools } from "./inline/flows.ts";
import { TagScanner } from "./inline/scanner.ts";
import { MODES, modePolicy, type PolicyOptions } from "./policy/modes.ts";
import { createModel } from "./providers/index.ts";
import { sqliteStore, stateFolder } from "./store/index.ts";
import type { AnyToolDefinition } from "./tools/define-tool.ts";
import { createRegistry } from "./tools/registry.ts";
import { type Attachment, readAttachments } from "./workspace/attachments.ts";
import { type Disk, openWorkspace } from "./workspace/index.ts";

export interface RuntimeOptions {
  /** `provider/model`, or a model from `createModel`. */
  model: string | Model;
  /** The start of the system prompt. With a workspace it replaces the short coding prompt. */
  instructions?: string;
  /** The folder that the file and shell tools work in. Without one there are no such tools. */
  workspace?: string;
  tools?: AnyToolDefinition[];
  policy?: PolicyOptions;
  /** Default: `legato.db` in `LEGATO_HOME`, or in the platform's data folder. */
  store?: Store;
  /** Answers whatever policy asks about. Without it, such calls are refused. */
  onApproval?: Approver;
  /** Default `inline`. */
  flow?: Flow;
  /** Lets tags in the model's reasoning run. */
  reasoningCalls?: boolean;
  limits?: Partial<Limits>;
  /** Where keys and `LEGATO_HOME` are read, and what commands inherit. Default `process.env`. */
  env?: Record<string, string | undefined>;
}

export interface SessionOptions {
  principal?: Principal;
  /** Passed to tools as it is, and never stored. */
  context?: unknown;
  abortSignal?: AbortSignal;
}

export interface RunOptions extends SessionOptions {
  /** The session to continue, or to start under this id. By default a new one. */
  session?: string;
  attachments?: Attachment[];
}

export interface Runtime {
  run(prompt: string, options?: RunOptions): Run;
  /** Carries the session's last run on, after a crash, a cancel or any other stop. */
  resume(session: string, options?: SessionOptions): Run;
  rollback(session: string, options?: RollbackOptions & SessionOptions): Promise<RollbackResult>;
  /** Records what became of a call whose outcome was `unknown`. */
  resolve(session: string, call: string, resolution: Resolution & SessionOptions): Promise<void>;
  /** Closes the store, unless it was given. */
  close(): Promise<void>;
}

/** What the command line and the simulator set, and the library's users do not. */
export interface Internals {
  clock?: Clock;
  disk?: Disk;
  singleRound?: boolean;
  /** Stored with each run, for a later resume to read. */
  settings?: JsonObject;
}

export function createRuntime(options: RuntimeOptions): Runtime {
  return wireRuntime(options, {});
}

export function wireRuntime(options: RuntimeOptions, internals: Internals): Runtime {
  checkOptions(options);
  const { flow = "inline", reasoningCalls = false, env = process.env } = options;
  const model = typeof options.model === "string" ? createModel(options.model, { env }) : options.model;
  if (reasoningCalls && model.summarisesReasoning) {
    const message = `${model.id} streams only a summary of its reasoning, so calls cannot run there. Turn reasoning calls off.`;
    throw new LegatoError("usage", message);
  }
  const { hold, registry, workspace, ...sessions } = wireSessions(options, internals);
  const limits = resolveLimits(options.limits);
  const policy = modePolicy(options.policy ?? {});
  const { settings = {}, singleRound = false } = internals;

  const { instructions, toolSpecs } = offerTools(flow, registry.offered, registry.controls, reasoningCalls);
  const system = [options.instructions ?? (workspace && promptWords.coding), instructions].filter(Boolean).join("\n\n");
  const tags = flow === "classic" || registry.offered.length === 0 ? undefined : registry.all;
  const scannerOptions = { tools: tags, reasoningCalls, maxBodyBytes: limits.maxBodyBytes };
  const shared = {
    model,
    flow,
    reasoningCalls,
    system,
    toolSpecs,
    limits,
    policy,
    singleRound,
    approver: options.onApproval,
  };

  const drive = async (session: SessionContext, work: (run: RunContext) => Promise<RunResult>) => {
    try {
      return await work({ ...session, ...shared, createScanner: (channel) => new TagScanner(channel, scannerOptions) });
    } catch (error) {
      if (!(error instanceof LegatoError || error instanceof ToolError)) throw error;
      // The journal could not be written, so this ending is not in it: the session resumes as after a crash.
      const cause = { code: error instanceof LegatoError ? error.code : "workspace", message: error.message };
      return resultOf(session.lease.session, session.journal.state.run, { status: "failed", text: "", error: cause });
    }
  };

  return {
    ...sessions,
    run: (prompt, given = {}) =>
      runHandle(async (emit) => {
        if (typeof prompt !== "string" || prompt.trim() === "")
          throw new LegatoError("usage", "The prompt is empty. Say what to do.");
        const input = { prompt, settings, ...readAttachments(given.attachments ?? [], workspace) };
        const id = given.session ?? randomBytes(6).toString("hex");
        return hold(id, { ...given, emit, create: true }, (session) => drive(session, (run) => startRun(run, input)));
      }),
    resume: (id, given = {}) =>
      runHandle((emit) =>
        hold(id, { ...given, emit }, (session) => {
          const last = session.journal.state.run;
          if (!last)
            throw new LegatoError("usage", `Session ${id} stopped before its prompt was stored. Run it again.`);
          const principal = given.principal ?? last.principal;
          return drive({ ...session, principal }, (run) => resumeRun(run, last, settings));
        }),
      ),
  };
}

/** The part of a runtime that needs no model. */
export function wireSessions(options: Omit<RuntimeOptions, "model">, { clock = systemClock, disk }: Internals) {
  const { env = process.env } = options;
  const home = stateFolder(env);
  const workspace =
    options.workspace === undefined ? undefined : openWorkspace(options.workspace, { disk, protectedFolders: [home] });
  const registry = createRegistry(options.tools ?? [], workspace, env);
  const store = options.store ?? defaultStore(env);

  async function hold<Result>(
    id: string,
    given: SessionOptions & { emit?: (event: RunEvent) => void; create?: boolean },
    work: (session: SessionContext) => Promise<Result>,
  ): Promise<Result> {
    const { principal = {}, emit = () => {} } = given;
    const key = { tenant: principal.tenant ?? DEFAULT_TENANT, session: checkSessionId(id) };
    const place = workspace ? { id: workspace.id, root: workspace.root } : null;
    const info = await (given.create ? store.createSession(key, place, clock.now()) : findSession(store, key));
    const signal = ownSignal(given.abortSignal);
    const parts = { store, clock, workspace, tools: registry.all, principal, hostContext: given.context, signal, emit };
    return withSession(parts, info, work);
  }

  const methods: Pick<Runtime, "rollback" | "resolve" | "close"> = {
    rollback: (id, given = {}) => hold(id, given, (session) => rollback(session, given)),
    resolve: (id, call, given) => hold(id, given, (session) => resolveCall(session, call, given)),
    close: async () => (options.store ? undefined : store.close()),
  };
  return { ...methods, hold, registry, workspace };
}

export function defaultStore(env: Record<string, string | undefined>): Store {
  return sqliteStore(join(stateFolder(env), "legato.db"));
}

/** A signal for this run alone, so that many runs under one of the host's do not pile listeners onto it. */
function ownSignal(given: AbortSignal | undefined): AbortSignal {
  return AbortSignal.any(given ? [given] : []);
}

function checkOptions(options: RuntimeOptions): void {
  if (typeof options?.model !== "string" && typeof options?.model?.stream !== "function") {
    throw new LegatoError("usage", 'createRuntime needs a model, such as "anthropic/claude-sonnet-4-6".');
  }
  const choices: [string, string | undefined, readonly string[]][] = [
    ["flow", options.flow, FLOWS],
    ["policy.mode", options.policy?.mode, MODES],
    ["policy.sandbox", options.policy?.sandbox, ["auto", "none"]],
  ];
  for (const [name, value, allowed] of choices) {
    if (value === undefined || allowed.includes(value)) continue;
    throw new LegatoError("usage", `${name} must be one of ${allowed.join(", ")}, not ${JSON.stringify(value)}.`);
  }
}
