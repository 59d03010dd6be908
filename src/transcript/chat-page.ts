import { toAgUiMessages } from "../chat/ag-ui.ts";
import { toUIMessages } from "../chat/ai-sdk.ts";
import { isOpen } from "../chat/messages.ts";
import type { ChatPage } from "../chat/watch.ts";
import type { SessionInfo } from "../core/store.ts";
import { type ChatHost, changesOf, POLL_MS } from "./follow.ts";
import { type PageOptions, readTranscript } from "./pages.ts";

const LONGEST_WAIT_MS = 25_000;

export interface MessagesQuery extends PageOptions {
  format?: "ai-sdk" | "ag-ui";
  /** Waits until the chat has changed since this `cursor`. */
  after?: string;
}

/** A chat's messages in its client's format. One that does not exist yet has none, and nor has somebody else's. */
export async function messagesOfChat(host: ChatHost, session: string, query: MessagesQuery): Promise<Response> {
  const { format, after, ...paging } = query;
  let now = await standingOf(host, session);
  if (now.info && now.cursor === after) {
    const timeUp = new AbortController();
    const timer = setTimeout(() => timeUp.abort(), LONGEST_WAIT_MS);
    try {
      for await (const _ of changesOf(host, now.info, POLL_MS.idle, AbortSignal.any([host.signal, timeUp.signal]))) {
        now = await standingOf(host, session);
        if (now.cursor !== after) break;
      }
    } finally {
      clearTimeout(timer);
    }
    if (now.cursor === after) return new Response(null, { status: 204 });
  }
  const { info, isRunning, cursor } = now;
  const read = info ? await readTranscript(host.store, info, host.viewer, paging) : { messages: [], before: null };
  const page: ChatPage<object> = {
    messages: (format === "ag-ui" ? toAgUiMessages : toUIMessages)(read.messages),
    before: read.before,
    cursor,
    open: isRunning || read.messages.some(isOpen) || (info !== undefined && (await awaitsReport(host, info))),
  };
  return Response.json(page, { headers: { "cache-control": "no-store" } });
}

/** A no, or the end of a job, is recorded between runs, ahead of the run in which the model reports on it. */
async function awaitsReport({ store }: ChatHost, info: SessionInfo): Promise<boolean> {
  const last = await store.lastRecord(info, ["run.parked", "run.ended", "approval.answered", "call.settled"]);
  return last !== undefined && (!last.type.startsWith("run.") || last.seq > info.seq);
}

async function standingOf(host: ChatHost, session: string) {
  const info = await host.find(session);
  const isRunning = info !== undefined && (await host.activity(info)).isRunning;
  // A run is still going for a moment after its last record.
  return { info, isRunning, cursor: `${info?.seq ?? 0}.${Number(isRunning)}` };
}
