import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { userOf } from "../core/access.ts";
import type { HeldSession } from "../core/conversation/context.ts";
import { LegatoError } from "../core/errors.ts";
import { answerApproval, listApprovals } from "../core/executor/answers.ts";
import type { SessionContext } from "../core/executor/context.ts";
import { allGrants } from "../core/executor/grants.ts";
import { closeInheritedWork, copyRecords, findForkPoint } from "../core/session/fork.ts";
import { checkSessionId } from "../core/session/hold.ts";
import { resolveCall } from "../core/session/resolve.ts";
import { review, stagedChanges } from "../core/session/review.ts";
import { rollback } from "../core/session/rollback.ts";
import { changeShare } from "../core/session/sharing.ts";
import type { Share, Store } from "../core/store.ts";
import { isChild, rootOf } from "../core/task-ids.ts";
import { tasks } from "../core/tasks/children.ts";
import { sqliteStore } from "../store/index.ts";
import { stateFolder } from "../system/state-folder.ts";
import { grantsFor, questionsFor } from "./access.ts";
import { revoke, summaryOf } from "./grants.ts";
import type { HolderParts, Holding } from "./holder.ts";
import { SessionHolder, tenantOf } from "./holder.ts";
import type { Approvals, Runtime, SessionOptions } from "./options.ts";
import { definitionsIn } from "./run-scope.ts";
import { UndoValues } from "./undo-values.ts";

export function newSessionId(): string {
  return randomBytes(6).toString("hex");
}

export function defaultStorePath(env: Record<string, string | undefined>): string {
  return join(stateFolder(env), "legato.db");
}

export function defaultStore(env: Record<string, string | undefined>): Store {
  return sqliteStore(defaultStorePath(env));
}

/** The real workspace must not be changed on the strength of calls that have changed only a layer. */
export function withNothingStaged<Session extends SessionContext>(session: Session): Session {
  const { calls } = session;
  if (stagedChanges(calls).length === 0 && !calls.reviewing) return session;
  const id = session.lease.session;
  throw new LegatoError(
    "usage",
    `Session ${id} has staged changes. Run \`legato accept ${id}\` or \`legato reject ${id}\` first.`,
  );
}

/** The part of a runtime that works on stored sessions: approvals, sharing, rollback and review. */
export function wireSessions(parts: HolderParts) {
  const { store } = parts;
  const undoValues = new UndoValues();
  const holder = new SessionHolder({ ...parts, tasks }, undoValues);
  const { clock } = holder;

  const holdBriefly = <Result>(
    id: string,
    call: string,
    given: Holding,
    work: (session: HeldSession) => Promise<Result>,
  ) => holder.whenFree(() => holder.hold(id, { ...given, anywhere: true, about: call }, work));

  async function setAccess(id: string, user: string, access: Share["access"] | null, given: SessionOptions) {
    const by = userOf(given.principal ?? {}) || "user";
    return changeShare(store, await holder.reach(id, given, "own"), { user, access, by, time: clock.now() });
  }

  const fork: Runtime["fork"] = async (id, { as: session = newSessionId(), ...given } = {}) => {
    const source = await holder.reach(id, given, "write");
    if (isChild(id)) throw new LegatoError("usage", `Session ${id} is a sub-agent's. Fork ${rootOf(id)} instead.`);
    const key = { tenant: source.tenant, session: checkSessionId(session) };
    if (isChild(session) || (await store.findSession(key)))
      throw new LegatoError("usage", `The session id ${session} is taken. Give the fork another.`);
    const through = await findForkPoint(store, source, given);
    await store.createSession(key, source.workspace, clock.now(), userOf(given.principal ?? {}));
    const lease = await store.acquire(key);
    await copyRecords(store, source, through, lease, clock).finally(() => store.release(lease));
    await holder.hold(session, { principal: given.principal, anywhere: true }, (held) => {
      closeInheritedWork(held);
      return held.journal.commit();
    });
    return { session };
  };

  const visibleGrants = async (given?: SessionOptions) =>
    grantsFor(holder.viewerOf(given), await allGrants(store, tenantOf(given)));

  const approvals: Approvals = {
    async list(given) {
      const [tenant, viewer] = [tenantOf(given), holder.viewerOf(given)];
      const unreadable: { session: string; error: LegatoError }[] = [];
      const all = await listApprovals(store, tenant, clock.now(), (session, error) =>
        unreadable.push({ session, error }),
      );
      for (const { session, error } of await questionsFor(store, tenant, viewer, unreadable))
        given?.onUnreadable?.(session, error);
      return questionsFor(store, tenant, viewer, all);
    },
    approve: (id, call, given = {}) =>
      holdBriefly(id, call, { ...given, purpose: { answer: call } }, (session) =>
        answerApproval(session, call, { ...given, decision: "allow" }),
      ),
    deny: (id, call, given = {}) =>
      holdBriefly(id, call, { ...given, purpose: { answer: call } }, (session) =>
        answerApproval(session, call, {
          by: given.by,
          roles: given.roles,
          note: given.note,
          question: given.question,
          decision: "deny",
        }),
      ),
    withdraw: (id, call, { by, note, question, ...given } = {}) =>
      holdBriefly(id, call, given, (session) =>
        answerApproval(session, call, { by, note, question, decision: "deny", withdrawn: true }),
      ),
    grants: async (given) => (await visibleGrants(given)).map(summaryOf),
    async revoke(id, given = {}) {
      const grant = (await visibleGrants(given)).find((candidate) => candidate.id === id);
      if (!grant) throw new LegatoError("usage", `There is no grant ${id}. \`legato approvals --grants\` lists them.`);
      const holding = { ...given, anywhere: true, purpose: "revoke" } as const;
      const where = { store, tenant: tenantOf(given), now: clock.now() };
      await revoke({ ...where, hold: (session, work) => holder.hold(session, holding, work) }, grant);
    },
  };

  const methods: Pick<Runtime, "rollback" | "fork" | "review" | "resolve" | "approvals" | "share" | "unshare"> = {
    approvals,
    fork,
    share: (id, user, given = {}) => setAccess(id, user, given.access ?? "read", given),
    unshare: (id, user, given = {}) => setAccess(id, user, null, given),
    rollback: (id, given = {}) =>
      holder.hold(id, given, (session) => {
        const own = definitionsIn(given.tools).map((tool) => [tool.name, tool] as const);
        const withOwn = { ...session, tools: new Map([...session.tools, ...own]) };
        return rollback(undoValues.lend(withNothingStaged(withOwn)), given);
      }),
    review: (id, given = {}) => holder.hold(id, given, (session) => review(session, given)),
    resolve: (id, call, given) => holdBriefly(id, call, given, (session) => resolveCall(session, call, given)),
  };
  return { ...methods, holder, undoValues };
}
