import { ADMIN_LOG, type AdminChange } from "../core/admin-log.ts";
import type { JournalRecord } from "../core/journal/records.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import type { Verdict } from "../core/policy.ts";
import { TOMBSTONE } from "../core/store.ts";
import { adminEntryOf } from "./admin-entries.ts";

/** What an entry needs of a stored envelope. */
export interface Envelope {
  tenant: string;
  session: string;
  seq: number;
  time: number;
  actor: string;
  type: string;
  facts: object;
  content: string | null;
  prev: string | null;
}

/** A record as an auditor reads it, with what the records before it have said about its run and its call. */
export interface AuditEntry {
  time: string;
  tenant: string;
  session: string;
  seq: number;
  type: string;
  actor: string;
  /** Whom the run or the outside call acted for. */
  user: string | null;
  call: string | null;
  tool: string | null;
  /** `would-` marks a verdict that was only observed. */
  decision: Verdict["decision"] | `would-${Verdict["decision"]}` | null;
  rule: string | null;
  /** The people who decided. */
  by: string[];
  outcome: string | null;
  /** Only on the records of an outside call, so that exports from before there were any still verify. */
  origin?: string;
  agent?: string;
  parent?: string;
  /** Who vouches for the record's actor, or else for its user: a service key or an OIDC issuer. Only if one does. */
  via?: string;
}

type Known = Pick<AuditEntry, "tool" | "decision" | "rule" | "by"> & {
  sources: string[];
  outside?: Pick<AuditEntry, "user" | "origin" | "parent" | "agent" | "via">;
};

/** The records whose content may hold arguments: the caller's, and an approver's changes to them. */
export const GIVES_ARGUMENTS = ["call.received", "call.submitted", "approval.answered"];
const SIGNED_BY_ACTOR = ["approval.answered", "run.steered", "session.shared", "grant.revoked", TOMBSTONE];
const SHOWS_ARGUMENTS = ["call.received", "call.submitted", "call.settled"];

/** Takes one session's envelopes in order. It reads no content, so an export's entries can be derived again from it. */
export class Entries {
  private user: string | null = null;
  private via?: string;
  private reverting = false;
  private readonly calls = new Map<string, Known>();

  /** `sources` are the hashes of the contents that make up the entry's arguments. */
  next(envelope: Envelope): { entry: AuditEntry; sources: string[] } {
    const { tenant, session, seq, type, actor, facts, content } = envelope;
    const record = { type, facts } as JournalRecord;
    if (record.type === "run.started" || record.type === "run.resumed")
      [this.user, this.via] = [record.facts.principal?.user ?? null, record.facts.principal?.via];
    if (record.type === "undo.started") this.reverting = record.facts.reverts !== undefined;

    const { call, calls, tool } = facts as { call?: string; calls?: string[]; tool?: string };
    const ids = calls ?? (call === undefined ? [] : [call]);
    const known = (call !== undefined && this.calls.get(call)) || unknownCall();
    if (call !== undefined) this.calls.set(call, known);
    known.tool = tool ?? known.tool;
    if (record.type === "call.submitted") {
      const { principal, origin, parent, agent } = record.facts;
      known.outside = { user: principal?.user ?? null, origin, parent, agent, via: principal?.via };
    }
    if (content && GIVES_ARGUMENTS.includes(type)) known.sources.push(content);
    Object.assign(known, decisionIn(record, actor, known));
    // A record about several calls names each tool; it has one decision only if it is about one.
    const about = calls?.map((id) => this.calls.get(id) ?? unknownCall()) ?? [known];
    const { decision, rule, by } = rulingOnUndo(record) ?? ((about.length === 1 && about[0]) || unknownCall());
    const { via: ofUser, ...outside } = (about.length === 1 && about[0]?.outside) || { via: this.via };
    // What someone does to a run, such as answering its question, does not rest on whoever vouched for its user.
    const via =
      session === ADMIN_LOG || SIGNED_BY_ACTOR.includes(type)
        ? (facts as { via?: string }).via
        : (viaOfActor(record) ?? ofUser);
    const entry = {
      ...{ time: new Date(envelope.time).toISOString(), tenant, session, seq, type, actor },
      user: type === TOMBSTONE ? null : this.user,
      call: ids.join(" ") || null,
      tool: about.flatMap((each) => each.tool ?? []).join(" ") || null,
      ...{ decision, rule, by, outcome: this.outcomeOf(record) },
      ...outside,
      ...(session === ADMIN_LOG && adminEntryOf({ type, facts } as AdminChange)),
      ...(via && { via }),
    };
    return { entry, sources: SHOWS_ARGUMENTS.includes(type) ? [...known.sources] : [] };
  }

  private outcomeOf(record: JournalRecord): string | null {
    switch (record.type) {
      case "call.settled":
      case "job.ended":
        return record.facts.outcome;
      case "elicitation.answered":
        return record.facts.action;
      case "call.resolved":
        return record.facts.applied ? "applied" : "not-applied";
      case "call.undone":
        return record.facts.undone ? "undone" : "not-undone";
      case "undo.ended":
        if (record.facts.calls.length === 0) return null;
        return this.reverting ? "restored" : "undone";
      case "session.shared": {
        const { user, access } = record.facts;
        return access ? `shared with ${user} to ${access}` : `unshared with ${user}`;
      }
      case "run.ended":
        return record.facts.status;
      default:
        return null;
    }
  }
}

/** Only if someone other than Legato resumed, cancelled or rolled back, and a service key or an issuer vouched for them. */
function viaOfActor(record: JournalRecord): string | undefined {
  if (record.type === "run.resumed" || record.type === "run.ended") return record.facts.via;
  if (record.type === "undo.refused") return record.facts.consent?.via;
  return record.type === "undo.started" ? record.facts.request?.consents.at(-1)?.via : undefined;
}

const unknownCall = (): Known => ({ tool: null, decision: null, rule: null, by: [], sources: [] });

/** An undo is judged by itself, so its entries do not carry the decision that let the call run. */
function rulingOnUndo(record: JournalRecord): Pick<AuditEntry, "decision" | "rule" | "by"> | undefined {
  if (record.type === "undo.refused") return { decision: "deny", rule: record.facts.rules.join(" "), by: [] };
  if (record.type === "call.undoing" && record.facts.rule)
    return { decision: "allow", rule: record.facts.rule, by: [] };
  const consents = record.type === "undo.started" ? record.facts.request?.consents : undefined;
  return consents && { decision: "allow", rule: null, by: [...new Set(consents.map(({ by }) => by))] };
}

function decisionIn(record: JournalRecord, actor: string, known: Known): Partial<Known> {
  switch (record.type) {
    case "approval.requested":
      return { decision: "ask", rule: record.facts.rule, by: [] };
    case "approval.answered": {
      const { decision } = record.facts;
      return { decision, by: decision === "deny" ? [actor] : [...new Set([...known.by, actor])] };
    }
    case "call.decided": {
      const { decision, observed, delegated, rule, by } = record.facts;
      return { decision: observed ? `would-${observed}` : delegated ? "ask" : decision, rule, by };
    }
    default:
      return {};
  }
}

/** The caller's arguments with each approver's changes on top, as stored: whatever policy redacts is not in them. */
export function argumentsIn(contents: (string | undefined)[]): JsonObject | null {
  if (contents.length === 0) return null;
  let merged: JsonObject = {};
  for (const text of contents) {
    if (text === undefined) return null;
    const content: unknown = JSON.parse(text);
    if (isObject(content) && isObject(content.args)) merged = { ...merged, ...(content.args as JsonObject) };
  }
  return merged;
}

export interface AuditFilter {
  session?: string;
  /** Records that this user made, or that were made in a run or an outside call for them. */
  user?: string;
  /** In milliseconds. `until` itself is left out. */
  since?: number;
  until?: number;
}

export function matches(entry: AuditEntry, { user, since = -Infinity, until = Infinity }: AuditFilter): boolean {
  const time = Date.parse(entry.time);
  const isTheirs = user === undefined || entry.user === user || entry.actor === user || entry.by.includes(user);
  return isTheirs && time >= since && time < until;
}
