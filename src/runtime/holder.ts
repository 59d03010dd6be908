import { type Access, checkAccess, isHost, may, userOf } from "../core/access.ts";
import { whenFree } from "../core/busy.ts";
import type { Clock } from "../core/clock.ts";
import { systemClock } from "../core/clock.ts";
import type { HeldSession } from "../core/conversation/context.ts";
import { LegatoError } from "../core/errors.ts";
import type { Tasks } from "../core/executor/context.ts";
import type { Callbacks } from "../core/job.ts";
import type { CallLog } from "../core/journal/call-log.ts";
import { readState } from "../core/journal/checkpoint.ts";
import type { RunEvent } from "../core/journal/events.ts";
import type { Oversight } from "../core/policy.ts";
import { checkRunSecrets, Secrets } from "../core/secrets.ts";
import { checkSessionId, DEFAULT_TENANT, findSession, withSession } from "../core/session/hold.ts";
import type { OutsideCalls } from "../core/session/outside-calls.ts";
import { recordShareChanges } from "../core/session/sharing.ts";
import type { SessionInfo, Store } from "../core/store.ts";
import { isChild, rootOf } from "../core/task-ids.ts";
import type { Principal, Tool, ToolContext } from "../core/tool.ts";
import type { Workspace } from "../core/workspace.ts";
import type { Pins } from "../tools/registry.ts";
import type { Purpose } from "./access.ts";
import { checkMayHold } from "./access.ts";
import type { Internals, SessionOptions } from "./options.ts";
import type { UndoValues } from "./undo-values.ts";

export interface HolderParts extends Pick<Internals, "clock" | "checksAccess" | "givenToRun"> {
  store: Store;
  workspace?: Workspace;
  /** The tools in the versions that a session has pinned. The session is given by `nameOf`. */
  toolsFor?(pins: Pins, session: string): ReadonlyMap<string, Tool>;
  secrets?: Secrets;
  oversight?: Oversight;
  tasks?: Tasks;
  callbacks?: Callbacks;
  forTools?: Pick<ToolContext, "env" | "secrets">;
}

export interface Holding extends SessionOptions {
  emit?: (event: RunEvent) => void;
  create?: boolean;
  /** The work touches no file, so the session may belong to any workspace. */
  anywhere?: boolean;
  purpose?: Purpose;
  /** The work only records something about this call, so it can be done while the session's other calls run. */
  about?: string;
}

/** `mayOnly` is set for someone who may carry a run on, but not write to its session. */
type Work<Result> = (session: HeldSession, mayOnly?: "read" | "resume") => Promise<Result>;

export function tenantOf({ principal }: SessionOptions = {}): string {
  return principal?.tenant ?? DEFAULT_TENANT;
}

export function nameOf(id: string, given: SessionOptions): string {
  return JSON.stringify([tenantOf(given), id]);
}

/** Checks who may use a session, and holds it for them. */
export class SessionHolder {
  readonly clock: Clock;
  /** The sessions that this runtime holds for outside calls, by `nameOf`. */
  readonly heldForCalls = new Map<string, { session: HeldSession; calls: OutsideCalls }>();
  private readonly secrets: Secrets;
  private readonly underWay = new Set<Promise<unknown>>();
  private closing = new AbortController();

  constructor(
    private readonly parts: HolderParts,
    private readonly undoValues: UndoValues,
  ) {
    this.clock = parts.clock ?? systemClock;
    this.secrets = parts.secrets ?? new Secrets({});
  }

  hold<Result>(id: string, given: Holding, work: Work<Result>): Promise<Result> {
    return this.track(async () => {
      checkRunSecrets(given.secrets);
      const info = await this.admit(id, given);
      const held = this.heldForCalls.get(nameOf(id, given));
      return held && given.about !== undefined && !held.calls.isRunning(given.about)
        ? work({ ...held.session, ...this.callerOf(given) })
        : this.holdAdmitted(info, given, work);
    });
  }

  /** Makes `cancelAll` wait for this work. */
  track<Result>(work: () => Promise<Result>): Promise<Result> {
    const done = work().finally(() => this.underWay.delete(done));
    this.underWay.add(done);
    return done;
  }

  /** Cancels every run and call that is under way, and waits until each has recorded how it ended. */
  async cancelAll(): Promise<void> {
    this.closing.abort();
    while (this.underWay.size > 0) await Promise.allSettled(this.underWay);
    this.closing = new AbortController();
  }

  /** Finds or creates the session. Throws unless this principal may hold it, from this workspace. */
  async admit(id: string, given: Holding): Promise<SessionInfo> {
    const { store, workspace, checksAccess } = this.parts;
    const { principal = {} } = given;
    const key = { tenant: tenantOf(given), session: checkSessionId(id) };
    // Only answers, which touch no file, go to a sub-agent's own session.
    if (isChild(id) && !given.anywhere)
      throw new LegatoError("usage", `Session ${id} is a sub-agent's. Use session ${rootOf(id)}, which covers it.`);
    const place = workspace ? { id: workspace.id, root: workspace.root } : null;
    const info = await (given.create
      ? store.createSession(key, place, this.clock.now(), userOf(principal))
      : findSession(store, key));
    if (checksAccess) await checkMayHold(store, info, principal, given);
    if (!given.anywhere && info.workspace?.id !== workspace?.id) {
      const home = info.workspace ? `belongs to ${info.workspace.root}` : "has no workspace";
      throw new LegatoError("usage", `Session ${id} ${home}. Continue it there, or start a new one.`);
    }
    return info;
  }

  holdAdmitted<Result>(info: SessionInfo, given: Holding, work: Work<Result>): Promise<Result> {
    const { store, oversight, tasks, callbacks, checksAccess, toolsFor } = this.parts;
    const { principal = {}, anywhere } = given;
    const mayWrite = !checksAccess || may(principal, "write", info);
    const mayOnly = mayWrite ? undefined : may(principal, "read", info) ? "read" : "resume";
    const parts = {
      ...{ store, oversight, tasks, callbacks, clock: this.clock, tools: new Map(), ...this.callerOf(given) },
      workspace: anywhere ? undefined : this.parts.workspace,
      emit: (mayOnly !== "resume" && given.emit) || (() => {}),
    };
    return withSession(parts, info, (session) => {
      const tools = toolsFor?.([...session.calls.tools.values()], nameOf(info.session, given)) ?? session.tools;
      const givenToRun = this.parts.givenToRun && ((run: number) => this.givenToRun(run));
      return work({ ...session, tools, givenToRun }, mayOnly).finally(() =>
        this.undoValues.keep({ ...session, tools }),
      );
    }).finally(() => recordShareChanges(store, { tenant: info.tenant, session: info.session }));
  }

  private givenToRun(run: number) {
    const given = this.parts.givenToRun?.(run);
    if (!given) return undefined;
    const { forTools, secrets, runSecrets } = this.callerOf(given);
    return { forTools, secrets, runSecrets };
  }

  /** The parts of a session's context that belong to whoever is using it now. */
  callerOf({ principal = {}, context, abortSignal, secrets }: SessionOptions) {
    const { forTools } = this.parts;
    const own = checkRunSecrets(secrets);
    return {
      principal,
      // A signal of its own, so that many runs under one of the host's do not pile listeners onto it.
      signal: AbortSignal.any([this.closing.signal, ...(abortSignal ? [abortSignal] : [])]),
      secrets: this.secrets.forRun(own, context),
      forTools: { context, env: forTools?.env ?? {}, secrets: Object.freeze({ ...forTools?.secrets, ...own }) },
      runSecrets: Object.keys(own),
    };
  }

  /** Tries again for a few seconds while someone else holds the session. */
  whenFree<Result>(hold: () => Promise<Result>): Promise<Result> {
    return whenFree(this.clock, hold);
  }

  /** Throws unless the principal has this much access. */
  async reach(id: string, given: SessionOptions, need: Access): Promise<SessionInfo> {
    const info = await findSession(this.parts.store, { tenant: tenantOf(given), session: checkSessionId(id) });
    if (this.parts.checksAccess) checkAccess(given.principal ?? {}, need, info);
    return info;
  }

  /** Looks at a session's calls without holding it. Nothing, if it has not started or is not this principal's to use. */
  async read<Result>(id: string, given: SessionOptions, look: (calls: CallLog) => Result): Promise<Result | undefined> {
    const { store } = this.parts;
    const info = await store.findSession({ tenant: tenantOf(given), session: id });
    if (!info || !may(this.viewerOf(given), "write", info)) return undefined;
    return readState(store, info, ({ calls }) => look(calls));
  }

  /** Who is asking, as far as lists are concerned. */
  viewerOf(given?: SessionOptions): Principal {
    return (this.parts.checksAccess && given?.principal) || {};
  }

  /** A host may end a session that it has already deleted. */
  async checkMayEnd(id: string, given: SessionOptions): Promise<void> {
    if (!isHost(this.viewerOf(given))) await this.reach(id, given, "write");
  }
}
