import { accessTo } from "../../core/access.ts";
import type { SessionInfo } from "../../core/store.ts";
import { oneLine } from "../../core/text.ts";
import { summarise } from "../../trace/sessions.ts";
import { titleOf } from "../../trace/title.ts";
import type { Session, SessionState } from "../api.ts";
import type { QueueEntry } from "../control/queue-entry.ts";
import type { Call } from "../http/route.ts";
import { lastUserOf } from "./access.ts";

/** A session as the journal has it, with what the queue knows besides. */
export async function viewOf(
  { store, tenant, principal }: Call<unknown, unknown>,
  info: SessionInfo,
  latest: QueueEntry | undefined,
): Promise<Session & Pick<SessionState, "rollback">> {
  const entry = latest?.spec.neverStarted ? undefined : latest;
  const { session, createdAt, updatedAt } = info;
  const summary = await summarise(store, info);
  const status = entry?.state === "active" ? "running" : entry?.state === "failed" ? "failed" : summary.status;
  const queued = entry?.spec.input?.prompt;
  const user = entry?.spec.principal.user ?? (await lastUserOf(store, info));
  const [owner, access] = [info.owner ?? null, accessTo(info, principal) ?? "read"];
  return {
    session,
    title: queued !== undefined && entry?.run === 1 ? titleOf(session, { prompt: queued }) : summary.title,
    status,
    workspace: tenant.workspaces.nameOf(info) ?? null,
    owner,
    access,
    user,
    prompt: queued === undefined ? summary.prompt : oneLine(queued, 200),
    origin: summary.origin,
    agent: summary.agent,
    observed: summary.observed,
    rollback: status === summary.status ? summary.rollback : undefined,
    createdAt,
    updatedAt,
  };
}
