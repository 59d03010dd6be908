// Webhooks are derived from the journal, so none depends on the process that wrote a record staying alive. A session is
// watched from before the server first writes to it, until it is idle and its records have been read.
import { ADMIN_LOG } from "../../core/admin-log.ts";
import { LegatoError } from "../../core/errors.ts";
import { statusOf } from "../../core/executor/approval.ts";
import { callStatusOf } from "../../core/journal/call.ts";
import type { CallLog } from "../../core/journal/call-log.ts";
import { readState } from "../../core/journal/checkpoint.ts";
import type { RunError } from "../../core/journal/conversation-records.ts";
import type { Facts, JournalRecord } from "../../core/journal/records.ts";
import type { ScannedRecord, SessionKey, Store } from "../../core/store.ts";
import { isChild } from "../../core/task-ids.ts";
import type { QueueEntry } from "../control/queue-entry.ts";
import type { Watch } from "../control/watches.ts";
import type { ServerNode } from "../node.ts";
import { Refusal } from "../refusal.ts";
import { approvalRequested, approvalWithdrawn, callUnknown, type Message, runEnded } from "./messages.ts";
import type { WebhookEvent } from "./settings.ts";

const TYPES = ["approval.requested", "approval.answered", "call.settled", "run.ended"] as const;
const UNREADABLE = ["store-damaged", "session-erased", "unknown-session"];
type NewRecord = JournalRecord<(typeof TYPES)[number]> & ScannedRecord;

/** `store.acquire`, which also starts the watch. */
export function watchingAcquire(store: Store, node: Pick<ServerNode, "control" | "directory">): Store["acquire"] {
  return async (key) => {
    // What becomes of a child session shows in its parent's call.
    const isWatched = key.session !== ADMIN_LOG && !isChild(key.session) && (await eventsOf(node, key))?.length !== 0;
    const lease = await store.acquire(key);
    try {
      if (isWatched) await node.control.watches.start(lease);
      return lease;
    } catch (error) {
      await store.release(lease).catch(() => {});
      throw error;
    }
  };
}

/** Moves what is new in the watched journals to the outbox. Any number of nodes may do so at once. */
export async function collectWebhooks(node: ServerNode): Promise<void> {
  const wanted = new Map<string, WebhookEvent[] | undefined>();
  let failure: unknown;
  for (const watch of await node.control.watches.due(Date.now())) {
    const { tenant, session } = watch;
    if (!wanted.has(tenant)) wanted.set(tenant, await eventsOf(node, watch));
    const events = wanted.get(tenant);
    try {
      if (events) await collect(node, watch, events);
    } catch (error) {
      const code = error instanceof LegatoError ? error.code : "internal";
      if (code === "store-unavailable") throw error;
      if (code === "store-damaged") node.log("error", "A damaged session can send no webhooks.", { tenant, session });
      if (UNREADABLE.includes(code)) await node.control.watches.end(watch);
      else failure = error;
    }
  }
  // Thrown last, so that one session does not hold up the others.
  if (failure) throw failure;
}

/** A run that cannot start or go on leaves no record. Call this before its entry is failed, so that a crash repeats it. */
export async function announceFailure(node: ServerNode, entry: QueueEntry, { code }: RunError): Promise<void> {
  if ((await eventsOf(node, entry))?.includes("run.ended") === false) return;
  const ending = { run: entry.run, user: entry.spec.principal.user, status: "failed", code } as const;
  await node.control.outbox.add(runEnded(entry, [entry.version], Date.now(), ending));
}

/** Undefined while the tenant's settings cannot be used. Its events are then kept until they can. */
async function eventsOf({ directory }: Pick<ServerNode, "directory">, { tenant }: SessionKey) {
  try {
    return (await directory.get(tenant)).settings.webhook?.events ?? [];
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

async function collect({ store, control }: ServerNode, watch: Watch, events: WebhookEvent[]): Promise<void> {
  const { tenant, session, seq, head } = watch;
  const filter = { tenant, sessions: [session], types: [...TYPES], afterSeq: seq, throughSeq: head };
  const records = (await store.scan(filter)) as NewRecord[];
  const { messages, ...next } = await readCalls(store, watch, records);
  for (const record of records) {
    if (record.type !== "run.ended") continue;
    const { run, status, waiting } = record.facts;
    const started = (await store.lastRecord(watch, ["run.started"], record.seq))?.facts as Facts<"run.started">;
    messages.push(
      runEnded(watch, [record.seq, record.time], record.time, { run, user: started.principal.user, status, waiting }),
    );
  }
  const chosen = messages.filter(({ type }) => events.includes(type));
  const isOver = !watch.isHeld && !next.hasQuestions && next.wakeAt === undefined;
  if ((await control.watches.advance(watch, next, chosen)) && isOver) await control.watches.end(watch);
}

/** Most new records are of calls that simply ran, and for those the session need not be folded. */
async function readCalls(store: Store, watch: Watch, records: NewRecord[]) {
  const now = Date.now();
  const matters = (record: NewRecord) =>
    record.type === "call.settled"
      ? watch.hasQuestions || record.facts.outcome === "unknown"
      : record.type !== "run.ended";
  if (!records.some(matters) && now < (watch.wakeAt ?? Infinity))
    return { messages: [] as Message[], hasQuestions: watch.hasQuestions, wakeAt: watch.wakeAt };

  const found = await readState(store, watch, ({ calls }) => {
    const asking = [...calls.open].filter((call) => callStatusOf(call) === "awaiting-approval");
    const questions = asking.flatMap(({ approval }) => approval ?? []);
    const open = questions.filter((approval) => ["waiting", "approved"].includes(statusOf(approval, now)));
    const expiries = open.flatMap(({ expiresAt }) => expiresAt ?? []);
    // Nothing is written when a question expires.
    const expired = asking.filter(({ approval }) => approval && statusOf(approval, now) === "expired");
    return {
      messages: [
        ...records.flatMap((record) => messagesOf(watch, calls, record)),
        ...expired.flatMap((call) => approvalWithdrawn(watch, call, now) ?? []),
      ],
      hasQuestions: open.length > 0,
      wakeAt: expiries.length > 0 ? Math.ceil(Math.min(...expiries)) : undefined,
    };
  });
  // If the fold was ahead of the records, a question that it shows as closed has yet to be announced.
  return (await store.findSession(watch))?.seq === watch.head ? found : { ...found, wakeAt: now };
}

function messagesOf(key: SessionKey, calls: CallLog, record: NewRecord): Message[] {
  const call = record.type === "run.ended" ? undefined : calls.all.get(record.facts.call);
  if (!call) return [];
  if (record.type === "approval.requested") return [approvalRequested(key, call, record.facts)];
  if (record.type === "call.settled" && record.facts.outcome === "unknown")
    return [callUnknown(key, call, record.facts.tool, record.time)];
  if (record.type === "approval.answered" && !record.facts.withdrawn) return [];
  const withdrawn = approvalWithdrawn(key, call, record.time);
  return withdrawn ? [withdrawn] : [];
}
