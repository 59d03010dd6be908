import type { ListSessionsRequest, ListSessionsResponse, SessionInfo } from "@agentclientprotocol/sdk";
import { LegatoError } from "../core/errors.ts";
import type { JournalRecord } from "../core/journal/records.ts";
import type { RoundState } from "../core/journal/rounds.ts";
import { DEFAULT_TENANT } from "../core/session/hold.ts";
import type { SessionKey, Store } from "../core/store.ts";
import { EventReader } from "../trace/event-reader.ts";
import { summarise } from "../trace/sessions.ts";
import { type Folder, workspaceAt } from "./folder.ts";
import type { SessionView, ShownEvent } from "./view.ts";

const PAGE_SIZE = 50;

/** The conversations that can be loaded, latest first. */
export async function listSessions(store: Store, { cwd, cursor }: ListSessionsRequest): Promise<ListSessionsResponse> {
  const workspace = typeof cwd === "string" ? workspaceAt(cwd).id : undefined;
  const filter = { tenant: DEFAULT_TENANT, workspace, erased: false, children: false, limit: PAGE_SIZE } as const;
  const page = await store.listSessions({ ...filter, after: cursor ? positionIn(cursor) : undefined });
  const sessions: SessionInfo[] = [];
  for (const info of page) {
    const { prompt: title, updatedAt } = await summarise(store, info);
    if (info.workspace && title !== "")
      sessions.push({ sessionId: info.session, cwd: cwd ?? info.workspace.root, title, updatedAt });
  }
  const after = page[PAGE_SIZE - 1];
  return { sessions, ...(after && { nextCursor: `${after.updatedAt} ${after.createdAt} ${after.session}` }) };
}

function positionIn(cursor: string) {
  const [, updatedAt, createdAt, session] = /^(\d{1,15}) (\d{1,15}) (\S+)$/.exec(cursor) ?? [];
  if (session === undefined) throw new LegatoError("usage", "That cursor did not come from session/list.");
  return { session, updatedAt: Number(updatedAt), createdAt: Number(createdAt) };
}

/** Shows a stored session as it was shown when it ran, without its reasoning and its passing notices. */
export async function replay(store: Store, key: SessionKey, view: SessionView, folder: Folder): Promise<void> {
  const reader = new EventReader(store, key);
  // A round's prose is known only at its end, so its events wait, and the two are then put back in order.
  let held: ShownEvent[] = [];
  const release = (prose = "", round?: RoundState) => {
    let shown = 0;
    const showProseUpTo = (end: number) => {
      if (end > shown) view.show({ type: "text", text: prose.slice(shown, end) });
      shown = Math.max(shown, end);
    };
    const starts = new Map(round?.calls.map(({ id, proseBefore }) => [id, proseBefore]));
    for (const event of held) {
      if (event.type === "call.received") showProseUpTo(Math.min(starts.get(event.call) ?? Infinity, prose.length));
      if (event.type === "run.steered") {
        showProseUpTo(prose.length);
        userSaid(event.text);
      } else if (event.type !== "notice") view.show(event);
    }
    showProseUpTo(prose.length);
    held = [];
  };
  const userSaid = (text: string) =>
    view.post({ sessionUpdate: "user_message_chunk", content: { type: "text", text: folder.mask(text) } });

  for (const stored of await store.read(key)) {
    const round = reader.run?.rounds.at(-1);
    const { prose, event } = await reader.read(stored);
    if (/^(round\.started|run\.(started|parked|ended))$/.test(stored.type)) release(prose, round);
    const record = stored as JournalRecord;
    if (record.type === "run.started" && !record.facts.followsUp) userSaid(record.content.prompt);
    if (event) held.push({ ...event, seq: stored.seq });
  }
  release();
  view.endCalls(reader.run?.end?.waiting);
  await view.flushed();
}
