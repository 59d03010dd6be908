import type { Facts } from "../core/journal/records.ts";
import type { ScannedRecord, SessionInfo, Store } from "../core/store.ts";
import { isDamageOrErasure } from "./reading.ts";
import type { SessionSummary } from "./sessions.ts";
import { WordSearch, wordsIn } from "./text-search.ts";
import { titleOf } from "./title.ts";

// There is no index of people's words, so there is none to keep in step with an erasure. A search reads the journal,
// the latest sessions first, and stops at the first of these bounds.
const MOST_SESSIONS = 5000;
const MOST_BYTES = 32 * 1024 * 1024;
const MOST_VIEWS = 400;
const SESSIONS_AT_ONCE = 200;

/** The records that hold what was said, each with the field of its content. */
const MESSAGES: Record<string, string> = { "run.started": "prompt", "run.steered": "text", "run.ended": "text" };

type Filter = Parameters<Store["listSessions"]>[0];
type Status = SessionSummary["status"] | "running";

export interface SessionSearch extends Omit<Filter, "erased" | "children"> {
  limit: number;
  /** Words that must all be among its prompts, steers, answers, title, id and owner. */
  text?: string;
  status?: Status;
}

/** How the searcher sees sessions. A server knows more of some than the journal does. */
export interface Viewer<View> {
  view(info: SessionInfo): Promise<View>;
  /** Those that a server's queue holds, whose status the journal cannot tell. */
  queued?: ReadonlySet<string>;
  /** The prompt of a first run that has yet to start. */
  queuedPrompt?(info: SessionInfo): Promise<string | undefined>;
}

export interface SearchPage<View> {
  /** `excerpt` is from the message in which the text was found. */
  sessions: (View & { excerpt?: string })[];
  /** Give it as `after` to go on. The page may be short, or empty, if a bound was reached. */
  next?: Filter["after"];
}

/** One page of the sessions that match, the most recently written first. */
export async function searchSessions<View extends { status: Status }>(
  store: Store,
  { text = "", status, limit, ...filter }: SessionSearch,
  viewer: Viewer<View>,
): Promise<SearchPage<View>> {
  const words = wordsIn(text);
  const most = status || words.length > 0 ? MOST_SESSIONS : limit;
  const listed = await store.listSessions({ ...filter, children: false, limit: most + 1 });
  const sessions: SearchPage<View>["sessions"] = [];
  let [next, views, bytes] = [filter.after, 0, 0];

  for (let start = 0; start < Math.min(listed.length, most); start += SESSIONS_AT_ONCE) {
    const batch = listed.slice(start, Math.min(start + SESSIONS_AT_ONCE, most));
    const candidates = status ? await thoseThatMayBe(store, batch, status, viewer.queued) : batch;
    const read = await readTexts(store, candidates, words, MOST_BYTES - bytes, viewer);
    bytes += read.bytes;
    for (const info of batch) {
      const search = read.searches.get(info.session);
      if (info === read.firstUnread) return { sessions, next };
      if (search?.isMatch) {
        if (!status && sessions.length === limit) return { sessions, next };
        if (status && ++views > MOST_VIEWS) return { sessions, next };
        const view = await viewer.view(info);
        if (!status || view.status === status) {
          if (sessions.length === limit) return { sessions, next };
          // It may have been erased since its messages were read.
          const excerpt = view.status === "erased" ? undefined : search.excerpt;
          sessions.push({ ...view, ...(excerpt && { excerpt }) });
        }
      }
      next = info;
    }
  }
  return { sessions, next: listed.length > most ? next : undefined };
}

/** Working out a status takes a dozen queries, so two records are first used to rule out most sessions at once. */
async function thoseThatMayBe(store: Store, batch: SessionInfo[], status: Status, queued?: ReadonlySet<string>) {
  if (status === "running") return batch.filter(({ session }) => queued?.has(session));
  if (status === "damaged") return batch;
  const [ends, outside] = [await latestIn(store, batch, "run.ended"), await latestIn(store, batch, "call.submitted")];
  if (!ends || !outside) return batch;
  return batch.filter(({ session, seq }) => {
    const end = ends.get(session);
    if (queued?.has(session)) return true;
    if (!end) return !["failed", "stuck", "over-budget", "cancelled"].includes(status);
    const facts = end.facts as Facts<"run.ended">;
    if (end.seq !== seq || facts.waiting || facts.status === status) return true;
    return outside.has(session) && ["needs-approval", "unfinished", "unresolved"].includes(status);
  });
}

async function readTexts(
  store: Store,
  infos: SessionInfo[],
  words: string[],
  mostBytes: number,
  viewer: Viewer<unknown>,
) {
  const searches = new Map(infos.map(({ session }) => [session, new WordSearch(words)]));
  if (!infos[0] || words.length === 0) return { searches, bytes: 0 };
  const silent = new Set(searches.keys());
  const filter = { tenant: infos[0].tenant, sessions: [...silent], types: Object.keys(MESSAGES), mostBytes };
  const { sessions, bytes } = await store.scanContents(filter, ({ session, type, content }) => {
    const said = content[MESSAGES[type] ?? ""];
    silent.delete(session);
    if (typeof said === "string") searches.get(session)?.lookIn(said, "message");
  });

  const read = infos.slice(0, sessions);
  const callers = await latestIn(
    store,
    read.filter(({ session }) => silent.has(session)),
    "call.submitted",
  );
  for (const info of read) {
    const { session, owner = "", seq } = info;
    const caller = callers?.get(session)?.facts as Facts<"call.submitted"> | undefined;
    const search = searches.get(session);
    if (seq === 0) search?.lookIn((await viewer.queuedPrompt?.(info)) ?? "", "message");
    search?.lookIn(`${session} ${owner} ${caller ? titleOf(session, caller) : ""}`, "name");
  }
  return { searches, bytes, firstUnread: infos[sessions] };
}

/** By session, its last record of a type. Nothing if one is garbled, which must not end a search of the others. */
async function latestIn(store: Store, infos: SessionInfo[], type: string) {
  if (!infos[0]) return new Map<string, ScannedRecord>();
  try {
    const sessions = infos.map(({ session }) => session);
    const records = await store.scan({ tenant: infos[0].tenant, sessions, types: [type], latest: true });
    return new Map(records.map((record) => [record.session, record]));
  } catch (error) {
    if (isDamageOrErasure(error)) return undefined;
    throw error;
  }
}
