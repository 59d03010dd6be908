import type { JsonObject } from "../core/json.ts";
import type { SessionInfo, Store } from "../core/store.ts";
import { isInTreeOf } from "../core/task-ids.ts";
import { pagesOf, sessionsOf } from "./chains.ts";
import {
  type AuditEntry,
  type AuditFilter,
  argumentsIn,
  Entries,
  type Envelope,
  GIVES_ARGUMENTS,
  matches,
} from "./entries.ts";
import { formatHead } from "./heads.ts";
import type { AuditProblem } from "./report.ts";

export const EXPORT_VERSION = 1;

interface RecordLine extends AuditEntry {
  kind: "record";
  arguments: JsonObject | null;
  erased: boolean;
  hash: string;
  envelope: string;
  /** The stored texts that the arguments come from, unless an earlier line of this call had them. */
  contents: string[];
}

export type ExportLine =
  | { kind: "export"; version: number; tenant: string; filter: AuditFilter }
  | RecordLine
  /** A record outside the filter, without which the chain could not be followed. */
  | { kind: "link"; hash: string; envelope: string }
  | { kind: "head"; tenant: string; session: string; seq: number; hash: string; head: string }
  | ({ kind: "problem" } & AuditProblem)
  | { kind: "end"; sessions: number };

/**
 * A tenant's records, checked as they are read, a session at a time. A sound session ends with its head; a damaged one
 * has problems instead. An unknown session is refused before the first line.
 */
export async function* exportAudit(store: Store, tenant: string, filter: AuditFilter = {}): AsyncGenerator<ExportLine> {
  const { session, user, since, until } = filter;
  const named = await sessionsOf(store, tenant, session);
  const isBelow = (other: SessionInfo) => other.session !== session && isInTreeOf(session ?? "", other.session);
  const all = session === undefined ? named : [...named, ...(await sessionsOf(store, tenant)).filter(isBelow)];
  yield { kind: "export", version: EXPORT_VERSION, tenant, filter: { session, user, since, until } };
  let sessions = 0;
  for (const info of all) {
    for await (const line of sessionLines(store, info, filter)) {
      if (line.kind === "head") sessions++;
      yield line;
    }
  }
  yield { kind: "end", sessions };
}

async function* sessionLines(store: Store, info: SessionInfo, filter: AuditFilter): AsyncGenerator<ExportLine> {
  const entries = new Entries();
  const open = new OpenCalls();
  /** Links wait until a record matches, since a session in which none does is left out. */
  let waiting: ExportLine[] | undefined = [];
  let last: { seq: number; hash: string } | undefined;
  let isSound = true;
  for await (const { records, problems } of pagesOf(store, info)) {
    for (const { seq, hash, envelope: text, content, erased = false } of records) {
      const envelope: Envelope = JSON.parse(text);
      const { entry, sources } = entries.next(envelope);
      if (content && envelope.content && GIVES_ARGUMENTS.includes(entry.type))
        open.add(entry, envelope.content, JSON.stringify(content));
      last = { seq, hash };
      if (matches(entry, filter)) {
        yield* waiting ?? [];
        waiting = undefined;
        const shown = argumentsIn(sources.map((source) => open.get(entry, source)));
        const contents = open.unsent(entry, sources);
        yield { kind: "record", ...entry, arguments: shown, erased, hash, envelope: text, contents };
      } else if (waiting) waiting.push({ kind: "link", hash, envelope: text });
      else yield { kind: "link", hash, envelope: text };
      open.forgetIfSettled(entry);
    }
    for (const problem of problems) yield { kind: "problem", ...problem };
    isSound &&= problems.length === 0;
  }
  if (!isSound || !last || waiting) return;
  const head = { tenant: info.tenant, session: info.session, ...last };
  yield { kind: "head", ...head, head: formatHead(head) };
}

/** The texts that hold the arguments of unsettled calls. A settled call's are dropped, which bounds the memory. */
export class OpenCalls {
  private readonly calls = new Map<string | null, Map<string, { text: string; isSent: boolean }>>();

  add({ call }: AuditEntry, hash: string, text: string): void {
    const texts = this.calls.get(call) ?? new Map();
    this.calls.set(call, texts.set(hash, { text, isSent: false }));
  }

  get({ call }: AuditEntry, hash: string): string | undefined {
    return this.calls.get(call)?.get(hash)?.text;
  }

  unsent({ call }: AuditEntry, hashes: string[]): string[] {
    return hashes.flatMap((hash) => {
      const held = this.calls.get(call)?.get(hash);
      if (!held || held.isSent) return [];
      held.isSent = true;
      return held.text;
    });
  }

  forgetIfSettled({ call, type }: AuditEntry): void {
    if (type === "call.settled") this.calls.delete(call);
  }
}
