import { join } from "node:path";
import { checkAccess, isHost, may, userOf } from "../core/access.ts";
import { sleep, systemClock } from "../core/clock.ts";
import type { SessionContext } from "../core/context.ts";
import { LegatoError } from "../core/errors.ts";
import { allGrants } from "../core/grants.ts";
import { answerApproval, listApprovals } from "../core/journal/approvals.ts";
import type { RunEvent } from "../core/journal/events.ts";
import { checkSessionId, DEFAULT_TENANT, findSession, resolveCall, withSession } from "../core/journal/session.ts";
import { changeShare, recordShareChanges } from "../core/journal/sharing.ts";
import { review, stagedChanges } from "../core/recovery/review.ts";
import { rollback } from "../core/recovery/rollback.ts";
import { checkRunSecrets, Secrets } from "../core/secrets.ts";
import type { Share, Store } from "../core/store.ts";
import type { Tool, ToolContext } from "../core/tool.ts";
import type { Workspace } from "../core/workspace.ts";
import { sqliteStore } from "../store/index.ts";
import { stateFolder } from "../system/state-folder.ts";
import type { Pins } from "../tools/registry.ts";
import { checkMayHold, grantsFor, type Purpose, questionsFor } from "./access.ts";
import { revoke, summaryOf } from "./grants.ts";
import type { Approvals, Internals, Runtime, SessionOptions } from "./options.ts";
import { UndoValues } from "./undo-values.ts";

/** Another answer holds the session only for a moment, so this one waits its turn. */
const ANSWER_RETRY_WAITS_MS = [10, 20, 50, 100, 200, 500, 1000, 1000];

export interface SessionParts extends Pick<Internals, "clock" | "checksAccess"> {
  store: Store;
  workspace?: Workspace;
  /** The tools in the versions that a session has pinned. */
  toolsFor?(pins: Pins | undefined): ReadonlyMap<string, Tool>;
  secrets?: Secrets;
  oversight?: SessionContext["oversight"];
  forTools?: Pick<ToolContext, "env" | "secrets">;
}

interface Holding extends SessionOptions {
  emit?: (event: RunEvent) => void;
  create?: boolean;
  /** The work touches no file, so the session may belong to any workspace. */
  anywhere?: boolean;
  purpose?: Purpose;
}

export function defaultStorePath(env: Record<string, string | undefined>): string {
  return join(stateFolder(env), "legato.db");
}

export function defaultStore(env: Record<string, string | undefined>): Store {
  return sqliteStore(defaultStorePath(env));
}

/** The real workspace must not be changed on the strength of calls that have changed only a layer. */
export function withNothingStaged<Session extends SessionContext>(session: Session): Session {
  const { state } = session.journal;
  if (stagedChanges(state).length === 0 && !state.reviewing) return session;
  const id = session.lease.session;
  throw new LegatoError(
    "usage",
    `Session ${id} has staged changes. Run \`legato accept ${id}\` or \`legato reject ${id}\` first.`,
  );
}

/** The part of a runtime that needs no model. */
export function wireSessions({
  store,
  workspace,
  toolsFor = () => new Map(),
  secrets = new Secrets({}),
  clock = systemClock,
  forTools,
  checksAccess,
  oversight,
}: SessionParts) {
  const tenantOf = ({ principal }: SessionOptions = {}) => principal?.tenant ?? DEFAULT_TENANT;

  const undoValues = new UndoValues();

  async function hold<Result>(
    id: string,
    given: Holding,
    work: (session: SessionContext, mayOnly?: "read" | "resume") => Promise<Result>,
  ): Promise<Result> {
    const { principal = {}, anywhere } = given;
    const own = checkRunSecrets(given.secrets);
    const key = { tenant: tenantOf(given), session: checkSessionId(id) };
    const place = workspace ? { id: workspace.id, root: workspace.root } : null;
    const info = await (given.create
      ? store.createSession(key, place, clock.now(), userOf(principal))
      : findSession(store, key));
    if (checksAccess) await checkMayHold(store, info, principal, given);
    const mayOnly =
      !checksAccess || may(principal, "write", info) ? undefined : may(principal, "read", info) ? "read" : "resume";
    const emit = (mayOnly !== "resume" && given.emit) || (() => {});
    if (!anywhere && info.workspace?.id !== workspace?.id) {
      const home = info.workspace ? `belongs to ${info.workspace.root}` : "has no workspace";
      throw new LegatoError("usage", `Session ${id} ${home}. Continue it there, or start a new one.`);
    }
    // A signal for this run alone, so that many runs under one of the host's do not pile listeners onto it.
    const signal = AbortSignal.any(given.abortSignal ? [given.abortSignal] : []);
    const parts = {
      ...{ store, clock, tools: new Map(), principal, hostContext: given.context, signal, emit, oversight },
      secrets: secrets.forRun(own, given.context),
      forTools: { env: forTools?.env ?? {}, secrets: Object.freeze({ ...forTools?.secrets, ...own }) },
      runSecrets: Object.keys(own),
    };
    return withSession({ ...parts, workspace: anywhere ? undefined : workspace }, info, (session) => {
      const tools = toolsFor(session.journal.state.epoch?.versions);
      session.journal.open(anywhere ? undefined : tools);
      return work({ ...session, tools }, mayOnly).finally(() => undoValues.keep({ ...session, tools }));
    }).finally(() => recordShareChanges(store, key));
  }

  /** Throws unless the principal has this much access. */
  async function reach(id: string, given: SessionOptions, need: "write" | "own") {
    const info = await findSession(store, { tenant: tenantOf(given), session: checkSessionId(id) });
    if (checksAccess) checkAccess(given.principal ?? {}, need, info);
    return info;
  }

  async function setAccess(id: string, user: string, access: Share["access"] | null, given: SessionOptions) {
    const by = userOf(given.principal ?? {}) || "user";
    return changeShare(store, await reach(id, given, "own"), { user, access, by, time: clock.now() });
  }

  /** Who is asking, as far as lists are concerned. */
  const viewerOf = (given?: SessionOptions) => (checksAccess && given?.principal) || {};

  async function holdBriefly<Result>(id: string, given: Holding, work: (session: SessionContext) => Promise<Result>) {
    for (const waitMs of ANSWER_RETRY_WAITS_MS) {
      try {
        return await hold(id, { ...given, anywhere: true }, work);
      } catch (error) {
        if (!(error instanceof LegatoError && error.code === "session-busy")) throw error;
        await sleep(clock, waitMs);
      }
    }
    return hold(id, { ...given, anywhere: true }, work);
  }

  const visibleGrants = async (given?: SessionOptions) =>
    grantsFor(viewerOf(given), await allGrants(store, tenantOf(given)));

  const approvals: Approvals = {
    async list(given) {
      const [tenant, viewer] = [tenantOf(given), viewerOf(given)];
      const unreadable: { session: string; error: LegatoError }[] = [];
      const all = await listApprovals(store, tenant, clock.now(), (session, error) =>
        unreadable.push({ session, error }),
      );
      for (const { session, error } of await questionsFor(store, tenant, viewer, unreadable))
        given?.onUnreadable?.(session, error);
      return questionsFor(store, tenant, viewer, all);
    },
    approve: (id, call, given = {}) =>
      holdBriefly(id, { ...given, purpose: { answer: call } }, (session) =>
        answerApproval(session, call, { ...given, decision: "allow" }),
      ),
    deny: (id, call, given = {}) =>
      holdBriefly(id, { ...given, purpose: { answer: call } }, (session) =>
        answerApproval(session, call, { by: given.by, note: given.note, question: given.question, decision: "deny" }),
      ),
    withdraw: (id, call, { by, note, question, ...given } = {}) =>
      holdBriefly(id, given, (session) =>
        answerApproval(session, call, { by, note, question, decision: "deny", withdrawn: true }),
      ),
    grants: async (given) => (await visibleGrants(given)).map(summaryOf),
    async revoke(id, given = {}) {
      const grant = (await visibleGrants(given)).find((candidate) => candidate.id === id);
      if (!grant) throw new LegatoError("usage", `There is no grant ${id}. \`legato approvals --grants\` lists them.`);
      const holding = { ...given, anywhere: true, purpose: "revoke" } as const;
      const parts = { store, tenant: tenantOf(given), now: clock.now() };
      await revoke({ ...parts, hold: (session, work) => hold(session, holding, work) }, grant);
    },
  };

  const methods: Pick<Runtime, "rollback" | "review" | "resolve" | "approvals" | "share" | "unshare"> = {
    approvals,
    share: (id, user, given = {}) => setAccess(id, user, given.access ?? "read", given),
    unshare: (id, user, given = {}) => setAccess(id, user, null, given),
    rollback: (id, given = {}) =>
      hold(id, given, (session) => rollback(undoValues.lend(withNothingStaged(session)), given)),
    review: (id, given = {}) => hold(id, given, (session) => review(session, given)),
    resolve: (id, call, given) => holdBriefly(id, given, (session) => resolveCall(session, call, given)),
  };
  /** A host may end a session that it has already deleted. */
  const checkMayEnd = async (id: string, given: SessionOptions) => isHost(viewerOf(given)) || reach(id, given, "write");
  return { ...methods, hold, checkMayEnd, undoValues };
}
