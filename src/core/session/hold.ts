import { noSuchSession } from "../access.ts";
import type { HeldSession } from "../conversation/context.ts";
import { resolvedEarlier, resolveModelCall } from "../conversation/resubmit.ts";
import { digest } from "../digest.ts";
import { LegatoError } from "../errors.ts";
import { Executor } from "../executor/executor.ts";
import { findTool, withEdits } from "../executor/request.ts";
import { loadState } from "../journal/checkpoint.ts";
import { eventOf, type RunEvent } from "../journal/events.ts";
import { Journal } from "../journal/journal.ts";
import { isModelCall } from "../journal/rounds.ts";
import { ShownText } from "../journal/shown-text.ts";
import { Redactor } from "../redaction.ts";
import type { SessionInfo, SessionKey, Store } from "../store.ts";

export const DEFAULT_TENANT = "default";

/** A run's handle emits these itself, so that they come first and last even if the run never gets to record them. */
const RUN_BOUNDARIES = ["run.started", "run.resumed", "run.ended"];

export type SessionParts = Pick<
  HeldSession,
  | "store"
  | "clock"
  | "tools"
  | "workspace"
  | "secrets"
  | "principal"
  | "forTools"
  | "runSecrets"
  | "oversight"
  | "tasks"
  | "callbacks"
  | "signal"
  | "emit"
> &
  Partial<Pick<HeldSession, "redactor">>;

export async function findSession(store: Store, key: SessionKey): Promise<SessionInfo> {
  const info = await store.findSession(key);
  if (info) return info;
  throw noSuchSession(key.session);
}

export function isSessionId(id: unknown): boolean {
  return typeof id === "string" && /^[\w-][\w.:@-]{0,127}(~c\d{1,9}){0,5}$/.test(id);
}

export function checkSessionId(id: string): string {
  if (isSessionId(id)) return id;
  throw new LegatoError(
    "usage",
    `${JSON.stringify(id)} is not a session id. Use up to 128 letters, digits and _ . : @ -, not starting with . : or @.`,
  );
}

export function identityOf({ tenant, session, createdAt }: SessionInfo): string {
  return digest(JSON.stringify([tenant, session, createdAt])).slice(0, 20);
}

/** Holds a session for the length of `work`: takes its lease, folds its journal, and lets go whatever happens. */
export async function withSession<Result>(
  parts: SessionParts,
  info: SessionInfo,
  work: (session: HeldSession) => Promise<Result>,
): Promise<Result> {
  const { store, clock } = parts;
  const key = { tenant: info.tenant, session: info.session };
  const lease = await store.acquire(key);
  let journal: Journal | undefined;
  const { redactor = new Redactor() } = parts;
  const shown = new ShownText({
    clock,
    redactor,
    deliver: parts.emit,
    openRound: () => (journal?.state.conversation.round?.end ? undefined : journal?.state.conversation.round?.number),
    save: (round, pieces) => store.addShown(lease, round, pieces),
    // The run meets a failure at its own next commit.
    commit: () => void journal?.commit().catch(() => {}),
  });
  const emit = (event: RunEvent) => shown.emit(event);
  try {
    journal = new Journal(store, lease, clock, await loadState(store, key), (record, { calls, conversation }) => {
      if (RUN_BOUNDARIES.includes(record.type)) return;
      const intentOf = (call: string) => calls.get(call).intent;
      const event = eventOf(record, { session: key.session, run: conversation.run, intentOf });
      if (event) emit(event);
    });
    if (journal.state.calls.isPartialFork)
      throw new LegatoError("usage", `Session ${info.session} is a fork that was not copied to its end. Fork again.`);
    journal.shown = shown;
    return await work({
      ...parts,
      lease,
      ...viewsOf(journal),
      identity: identityOf(info),
      emit,
      redactor,
      workspaceRoot: info.workspace?.root ?? null,
    });
  } finally {
    // The state is only a cache, so failing to keep it costs nothing but time.
    await journal?.close().catch(() => {});
    // A lease that cannot be given back runs out by itself, and must not hide the cause.
    await store.release(lease).catch(() => {});
  }
}

/** The parts of a held session that come from its journal. */
export function viewsOf(journal: Journal) {
  const { calls, conversation, sources } = journal.state;
  return {
    ...{ journal, calls, conversation, sources, executor: new Executor() },
    requestOf(call, tools) {
      if (!isModelCall(call)) return { tool: findTool(call.tool, tools), args: withEdits(call.args, call.edits) };
      return (call.settlement ? resolvedEarlier : resolveModelCall)(call, { conversation, tools });
    },
    knowledgeOf(call, path) {
      if (call.origin !== "model") return calls.knownOutside.get(path);
      const known = conversation.files.get(path);
      // A pending call was written with the file in view, however many epochs have passed since.
      return known && "pending" in call ? { ...known, whole: true } : known;
    },
  } satisfies Partial<HeldSession>;
}
