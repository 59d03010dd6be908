import type { Transcript } from "../chat/messages.ts";
import { ChatRefusal, readChatBody, readChatRequest } from "../chat/request.ts";
import { may } from "../core/access.ts";
import { isBusy } from "../core/busy.ts";
import { LegatoError } from "../core/errors.ts";
import { checkSessionId, isSessionId } from "../core/session/hold.ts";
import type { SessionInfo, Store } from "../core/store.ts";
import { isChild } from "../core/task-ids.ts";
import type { Principal } from "../core/tool.ts";
import { postToChat, resumeChat } from "../transcript/chat.ts";
import { type MessagesQuery, messagesOfChat } from "../transcript/chat-page.ts";
import type { ChatHost } from "../transcript/follow.ts";
import { type PageOptions, readTranscript } from "../transcript/pages.ts";
import type { Viewer } from "../transcript/reader.ts";
import { answersOpenTo } from "./access.ts";
import { type ChatParts, type ChatRunOptions, ChatRuns, type Visit } from "./chat-runs.ts";
import { tenantOf } from "./holder.ts";
import type { SessionOptions } from "./options.ts";
import type { Runs } from "./runs.ts";

const PROBE_EVERY_MS = 1000;
const ROUTE = /\/([^/]+)\/(stream|messages|cancel)$/;

export interface ChatOptions<Context = unknown> extends ChatRunOptions<Context> {
  /** With `false`, a card says that its call succeeded, and not what it returned. */
  outputs?: boolean;
}

export interface MessagesOptions extends PageOptions, Pick<SessionOptions, "principal">, Pick<ChatOptions, "outputs"> {}

export function viewerOf(principal: Principal, outputs: boolean | undefined): Viewer {
  return { outputs, mayApprove: (quorum) => answersOpenTo(principal, quorum).mayApprove };
}

/** A runtime's side of a chat's routes. */
export class Chats {
  private readonly runs: ChatRuns;

  constructor(private readonly parts: ChatParts & { store: Store }) {
    this.runs = new ChatRuns(parts);
  }

  readonly resume: Runs["resume"] = (session, given = {}) =>
    this.runs.adopt(session, given, (abortSignal) => this.parts.runs.resume(session, { ...given, abortSignal }));

  async messages(session: string, { principal, outputs, ...page }: MessagesOptions = {}): Promise<Transcript> {
    const info = await this.parts.holder.reach(checkSessionId(session), { principal }, "read");
    return readTranscript(this.parts.store, info, viewerOf(principal ?? {}, outputs), page);
  }

  async respond(request: Request, options: ChatOptions): Promise<Response> {
    if (!options?.principal?.user)
      throw new LegatoError("usage", "chat needs principal: { user }, or every visitor could read every chat.");
    const url = new URL(request.url);
    const [, id = "", action = ""] = ROUTE.exec(url.pathname) ?? [];
    // A session's id has no other characters that a URL escapes.
    const session = id.replace(/%3A/gi, ":").replace(/%40/g, "@");
    const host = this.hostFor(options, request.signal);
    try {
      const info = request.method === "GET" ? await host.find(session) : undefined;
      if (info) await this.runs.revisit(info, { options: runOptionsOf(options) });
      switch (`${request.method} ${action}`) {
        case "POST ":
          return await postToChat(host, readChatRequest(await readChatBody(request)));
        case "GET stream":
          return await resumeChat(host, session);
        case "GET messages":
          return await messagesOfChat(host, session, queryOf(url.searchParams));
        case "POST cancel": {
          const info = await this.parts.holder.reach(session, options, "write");
          if (!this.runs.cancel(session, options) && (await host.activity(info)).isRunning)
            throw new ChatRefusal("conflict", "The reply is being written elsewhere, and cannot be stopped from here.");
          return Response.json({ ok: true }, { status: 202 });
        }
        default:
          throw new ChatRefusal("not-found", "There is no such route.");
      }
    } catch (error) {
      const refusal = refusalFor(error);
      if (error instanceof LegatoError) options.onError?.(error);
      return refusal.toResponse();
    }
  }

  private hostFor(given: ChatOptions, signal: AbortSignal): ChatHost {
    const options = runOptionsOf(given);
    const { store, holder } = this.parts;
    const { principal, onError } = options;
    const { runs } = this;
    const visit: Visit = { options };
    let probedAt = -Infinity;

    /** A run that the journal leaves open is going only if some process holds its session. */
    const isRunningElsewhere = async (info: SessionInfo) => {
      const last = await store.lastRecord(info, ["run.started", "run.resumed", "run.parked", "run.ended"]);
      if (last?.type !== "run.started" && last?.type !== "run.resumed") return false;
      if (Date.now() - probedAt < PROBE_EVERY_MS) return true;
      try {
        await store.release(await store.acquire(info));
        return false;
      } catch (error) {
        if (!isBusy(error)) throw error;
        probedAt = Date.now();
        return true;
      }
    };

    return {
      ...{ store, signal, viewer: viewerOf(principal, given.outputs), report: (error) => onError?.(error) },
      async find(session) {
        if (!isSessionId(session) || isChild(session)) return undefined;
        const info = await store.findSession({ tenant: tenantOf(options), session });
        return info && may(principal, "read", info) ? info : undefined;
      },
      send: (session, message) => runs.send(session, message, visit),
      answer: ({ session }, answers) => runs.answer(session, answers, visit),
      resume: ({ session }) => runs.resume(session, visit),
      async activity(info) {
        if (info.owner !== principal.user) await holder.reach(info.session, options, "read");
        const isRunning = runs.isGoing(info.session, options) || (await isRunningElsewhere(info));
        return { isRunning, error: visit.failure };
      },
      subscribe: ({ session }, listener) => runs.subscribe(session, options, listener),
    };
  }
}

function runOptionsOf({ outputs: _outputs, ...options }: ChatOptions): ChatRunOptions {
  return options;
}

function queryOf(given: URLSearchParams): MessagesQuery {
  const [before, limit] = ["before", "limit"].map((name) => {
    const text = given.get(name);
    if (text === null || /^\d{1,15}$/.test(text)) return text === null ? undefined : Number(text);
    throw new ChatRefusal("bad-request", `${name} must be a whole number.`);
  });
  const format = given.get("format") ?? "ai-sdk";
  if (format !== "ai-sdk" && format !== "ag-ui")
    throw new ChatRefusal("bad-request", "format must be ai-sdk or ag-ui.");
  return { after: given.get("after") ?? undefined, before, limit, format };
}

/** A `LegatoError` may name a folder, a setting or another user. One that is no fault of the request's is thrown on. */
function refusalFor(error: unknown): ChatRefusal {
  if (error instanceof ChatRefusal) return error;
  switch (error instanceof LegatoError && error.code) {
    case "unknown-session":
    case "session-erased":
    case "forbidden":
      return new ChatRefusal("not-found", "There is no such chat, or it is not yours to write in.");
    case "session-busy":
      return new ChatRefusal("session-busy", "The chat is busy. Try again shortly.");
    case "usage":
      return new ChatRefusal("bad-request", "The request could not be taken.");
    default:
      throw error;
  }
}
