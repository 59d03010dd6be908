import { ADMIN_LOG, type AdminFacts } from "../core/admin-log.ts";
import { type Store, TOMBSTONE } from "../core/store.ts";
import { pagesOf, sessionsOf } from "./chains.ts";
import { type Head, KeptHeads } from "./heads.ts";
import { type AuditProblem, countChain, emptyVerification, erasureOf, type Verification } from "./report.ts";

export interface VerifyOptions {
  /** Default: every session. */
  session?: string;
  /** Heads that were kept elsewhere. A session may have grown since. */
  against?: Head[];
}

/** Checks each chain, its content and its blobs. */
export async function verifyStore(store: Store, tenant: string, options: VerifyOptions = {}): Promise<Verification> {
  const { session: only, against } = options;
  const kept = new KeptHeads(against, tenant, only);
  const report = emptyVerification();
  const isGone = only !== undefined && kept.has(only) && !(await store.findSession({ tenant, session: only }));
  for (const info of isGone ? [] : await sessionsOf(store, tenant, only)) {
    const { session } = info;
    const found: AuditProblem[] = [];
    let lastSeq = info.seq;
    for await (const { records, problems } of pagesOf(store, info)) {
      found.push(...problems);
      report.records += records.length;
      for (const record of records) {
        found.push(...kept.compare(session, record));
        if (record.type === TOMBSTONE) report.erased.push(erasureOf(session, record));
        lastSeq = Math.max(lastSeq, record.seq);
      }
    }
    countChain(report, session);
    if (kept.has(session)) report.anchored++;
    found.push(...kept.close(session, lastSeq));
    for (const problem of found.sort((a, b) => (a.seq ?? 0) - (b.seq ?? 0))) report.problems.push(problem);
  }
  const expiries = against ? await store.scan({ tenant, sessions: [ADMIN_LOG], types: ["session.expired"] }) : [];
  for (const { facts, time } of expiries) {
    const { session, seq, head } = facts as AdminFacts["session.expired"];
    if (!kept.has(session)) continue;
    report.problems.push(...kept.compare(session, { seq, hash: head ?? "" }), ...kept.close(session, seq));
    report.expired ??= [];
    report.expired.push({ session, time: new Date(time).toISOString() });
  }
  const problems = [...report.problems, ...kept.absent()];
  return { ...report, ok: problems.length === 0, problems };
}
