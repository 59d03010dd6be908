import { ADMIN_LOG } from "../core/admin-log.ts";
import { digest } from "../core/digest.ts";
import { LegatoError } from "../core/errors.ts";
import { standingGrants } from "../core/executor/grants.ts";
import { sessionsWaiting } from "../core/executor/ledger.ts";
import type { JournalRecord } from "../core/journal/records.ts";
import { canonicalJson } from "../core/json.ts";
import { type SessionInfo, type Store, type StoredRecord, TOMBSTONE } from "../core/store.ts";
import { rootOf } from "../core/task-ids.ts";
import { pagesOf, sessionsOf } from "./chains.ts";
import type { TombstoneFacts } from "./report.ts";
import { scanSessions } from "./scan.ts";

const LONGEST_REASON_CHARS = 500;
const WRITTEN_BY_PEOPLE = [
  "run.started",
  "call.submitted",
  "run.steered",
  "approval.answered",
  "call.resolved",
] as const;

/** `shared`: also the sessions in which other users ran too. */
export type ErasureTarget = { session: string } | { user: string; shared?: boolean };

export interface PlannedSession {
  session: string;
  /** `erased` already; `deleted`, but it left a grant; `unfinished`: its run is parked, crashed or going on. */
  state: "ended" | "unfinished" | "erased" | "deleted";
  records: number;
  /** Those for whom it ran, or took outside calls. */
  users: string[];
  /** Its parked calls will never run, and its standing grants end. */
  awaitsApproval: boolean;
  grants: string[];
  damage?: string;
}

export interface ErasurePlan {
  user?: string;
  sessions: PlannedSession[];
  /** Sessions that hold the user's content, and are left because they hold others' too. */
  shared: PlannedSession[];
}

/**
 * What an erasure would take. It changes nothing. Sessions go whole, since each round may quote all that came before
 * it, whoever wrote that.
 */
export async function planErasure(store: Store, tenant: string, target: ErasureTarget): Promise<ErasurePlan> {
  if ("session" in target && target.session === ADMIN_LOG)
    throw new LegatoError("usage", `${ADMIN_LOG} is the tenant's admin log. It holds only facts, and is never erased.`);
  const waiting = await sessionsWaiting(store, tenant);
  const grants = await standingGrants(store, tenant);
  const user = "user" in target ? target.user : undefined;
  const plan: ErasurePlan = { user, sessions: [], shared: [] };
  const granting = grants.filter((grant) =>
    "user" in target ? grant.user === user : grant.session === target.session,
  );
  const candidates = new Set([
    ...("user" in target
      ? await sessionsNaming(store, tenant, target.user)
      : await withOffspring(store, tenant, target.session)),
    ...granting.map(({ session }) => session),
  ]);
  for (const session of candidates) {
    const hasGrant = granting.some((grant) => grant.session === session);
    const isDeleted = hasGrant && !(await store.findSession({ tenant, session }));
    const [info] = isDeleted ? [] : await sessionsOf(store, tenant, session);
    const { authors, ...found } = await survey(store, info);
    const own = grants.filter((grant) => grant.session === session);
    if (!info) found.users = [...new Set(own.flatMap((grant) => grant.user ?? []))];
    if (user !== undefined && !hasGrant && !authors.has(user)) continue;
    const planned = { session, ...found, awaitsApproval: waiting.includes(session), grants: own.map(({ id }) => id) };
    const isLeft =
      "user" in target && !target.shared && found.state !== "erased" && found.users.some((other) => other !== user);
    (isLeft ? plan.shared : plan.sessions).push(planned);
  }
  return plan;
}

/** Names what a plan showed. A session's chain only grows, so its number of records stands for its content. */
export function previewIdOf(plan: ErasurePlan): string {
  const shown = (sessions: PlannedSession[]) => sessions.map((planned) => canonicalJson(planned)).sort();
  return digest(JSON.stringify([shown(plan.sessions), shown(plan.shared)])).slice(0, 20);
}

async function sessionsNaming(store: Store, tenant: string, user: string): Promise<string[]> {
  const found: string[] = [];
  for await (const records of scanSessions(store, await sessionsOf(store, tenant), [...WRITTEN_BY_PEOPLE], user)) {
    for (const { actor, session } of records) if (actor === user) found.push(session);
  }
  return found;
}

async function survey(store: Store, info: SessionInfo | undefined) {
  const [users, authors] = [new Set<string>(), new Set<string>()];
  let state: PlannedSession["state"] = info ? "ended" : "deleted";
  let damage: string | undefined;
  for await (const { records, problems } of info ? pagesOf(store, info) : []) {
    damage ??= problems[0]?.message;
    for (const record of records) {
      const startsRun = record.type === "run.started" || record.type === "run.resumed";
      const isRequest = record.type === "run.started" || record.type === "call.submitted";
      if (isRequest) users.add(record.actor);
      if (isRequest || holdsWords(record)) authors.add(record.actor);
      if (startsRun) state = "unfinished";
      else if (record.type === "run.ended") state = "ended";
      else if (record.type === TOMBSTONE) state = "erased";
    }
  }
  return { state, records: info?.seq ?? 0, users: [...users], damage, authors };
}

/** A plain yes or no holds nothing of the person who gave it but their name, which is a fact. */
function holdsWords(stored: StoredRecord): boolean {
  const record = stored as JournalRecord;
  if (record.type !== "approval.answered" && record.type !== "call.resolved" && record.type !== "run.steered")
    return false;
  return !stored.erased && Object.values(record.content).some(Boolean);
}

interface ErasureRequest {
  /** Both stay in the chain for good. */
  actor: string;
  reason: string;
  time: number;
  /** False leaves the deleted bytes in the database's files until a later erasure rewrites them. */
  rewrite?: boolean;
}

export function checkReason(reason: string): string {
  if (reason.trim() !== "" && reason.length <= LONGEST_REASON_CHARS) return reason.trim();
  throw new LegatoError(
    "usage",
    `Give a reason of 1 to ${LONGEST_REASON_CHARS} characters, such as a ticket's number.`,
  );
}

/** Erases the plan's sessions, all or none. Doing so again adds no tombstone, and finishes an interrupted rewrite. */
export async function erase(store: Store, tenant: string, plan: ErasurePlan, request: ErasureRequest) {
  const { actor, time, rewrite = true } = request;
  const reason = checkReason(request.reason);
  // A grant outlives its session, which is then started afresh to hold the tombstone.
  for (const { session, state } of plan.sessions)
    if (state === "deleted") await store.createSession({ tenant, session }, null, time);
  const sessions = plan.sessions.map(({ session, damage }) => {
    return { session, facts: { reason, user: plan.user, damage } satisfies TombstoneFacts };
  });
  const removed = await store.erase({ tenant, time, actor, sessions, rewrite });
  return { ...removed, rewritten: rewrite };
}

/** A session's words live on in its sub-agents' sessions and in its forks, and then in theirs. */
async function withOffspring(store: Store, tenant: string, session: string): Promise<string[]> {
  const all = await store.listSessions({ tenant });
  const found = new Set([session]);
  // A fork of a fork has inherited that one's record of its source too.
  for await (const records of scanSessions(store, all, ["session.forked"], session))
    for (const record of records) found.add(record.session);
  return [...new Set([session, ...all.flatMap((info) => (found.has(rootOf(info.session)) ? info.session : []))])];
}
