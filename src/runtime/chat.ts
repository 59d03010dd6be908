import type { Transcript } from "../chat/messages.ts";
import { ChatRefusal, type NewMessage, readChatRequest } from "../chat/request.ts";
import { may } from "../core/access.ts";
import { LegatoError } from "../core/errors.ts";
import { parseJson } from "../core/json.ts";
import type { Run } from "../core/loop/run-handle.ts";
import { checkSessionId, isSessionId } from "../core/session/hold.ts";
import type { SessionInfo, Store } from "../core/store.ts";
import { isChild } from "../core/task-ids.ts";
import type { Principal } from "../core/tool.ts";
import { type MessagesQuery, messagesOfChat, postToChat, resumeChat } from "../transcript/chat.ts";
import type { ChatHost } from "../transcript/follow.ts";
import { type PageOptions, readTranscript } from "../transcript/pages.ts";
import type { Viewer } from "../transcript/reader.ts";
import { answersOpenTo } from "./access.ts";
import { nameOf, type SessionHolder, tenantOf } from "./holder.ts";
import type { Approvals, RunOptions, SessionOptions } from "./options.ts";
import type { Runs } from "./runs.ts";

const LARGEST_BODY_BYTES = 8 * 1024 * 1024;
const PROBE_EVERY_MS = 1000;
const ROUTE = /\/([^/]+)\/(stream|messages|cancel)$/;
const STATUSES: Record<ChatRefusal["code"], number> = {
  ...{ "bad-request": 400, forbidden: 403, "not-found": 404 },
  ...{ conflict: 409, "session-busy": 409, "too-large": 413 },
};

export interface ChatOptions<Context = unknown>
  extends Pick<RunOptions<unknown, Context>, "context" | "secrets" | "tools" | "instructions" | "output"> {
  /** Who has signed in. Their chats are theirs alone. */
  principal: Principal & { user: string };
  /** With `false`, a card says that its call succeeded, and not what it returned. */
  outputs?: boolean;
  /** Gets the cause of a failure, of which the user is told nothing. */
  onError?(error: unknown): void;
}

export interface MessagesOptions extends PageOptions, Pick<SessionOptions, "principal">, Pick<ChatOptions, "outputs"> {}

export function viewerOf(principal: Principal, outputs: boolean | undefined): Viewer {
  return { outputs, mayApprove: (quorum) => answersOpenTo(principal, quorum).mayApprove };
}

/** A run that a chat's request has started in this process. */
interface Going {
  run: Run;
  cancel: AbortController;
  /** The id of its prompt. */
  message?: string;
  ended: Promise<void>;
}

/** A runtime's chats. Their runs outlast the requests that start them. */
export class Chats {
  private readonly going = new Map<string, Going>();
  private readonly listeners = new Map<string, Set<() => void>>();

  constructor(
    private readonly store: Store,
    private readonly holder: SessionHolder,
    private readonly runs: Runs,
    private readonly approvals: Approvals,
  ) {}

  async messages(session: string, { principal, outputs, ...page }: MessagesOptions = {}): Promise<Transcript> {
    const info = await this.holder.reach(checkSessionId(session), { principal }, "read");
    return readTranscript(this.store, info, viewerOf(principal ?? {}, outputs), page);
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
      switch (`${request.method} ${action}`) {
        case "POST ":
          return await postToChat(host, readChatRequest(await bodyOf(request)));
        case "GET stream":
          return await resumeChat(host, session);
        case "GET messages":
          return await messagesOfChat(host, session, queryOf(url.searchParams));
        case "POST cancel":
          await this.holder.reach(session, options, "write");
          this.going.get(nameOf(session, options))?.cancel.abort({ by: options.principal.user });
          return Response.json({ ok: true }, { status: 202 });
        default:
          throw new ChatRefusal("not-found", "There is no such route.");
      }
    } catch (error) {
      const { code, message } = refusalFor(error);
      if (error instanceof LegatoError) options.onError?.(error);
      return Response.json({ error: { code, message } }, { status: STATUSES[code] });
    }
  }

  private hostFor({ outputs, onError, instructions, ...given }: ChatOptions, signal: AbortSignal): ChatHost {
    const { store, holder, runs, approvals, going, listeners } = this;
    const { principal } = given;
    const name = (session: string) => nameOf(session, given);
    /** Why this request's run stopped, which the journal may not say. */
    let failure: string | undefined;
    let probedAt = -Infinity;

    /** Resolves once the run holds its session, and rejects if it cannot start. */
    const begin = async (session: string, start: (abortSignal: AbortSignal) => Run, message?: string) => {
      const cancel = new AbortController();
      const run = start(cancel.signal);
      const events = run[Symbol.asyncIterator]();
      const first = events.next();
      const tell = () => {
        for (const listener of listeners.get(name(session)) ?? []) listener();
      };
      const drain = async () => {
        for (let next = await first; !next.done; next = await events.next()) tell();
        const { status, error } = await run.result;
        failure = error?.code;
        if (error && status !== "cancelled" && status !== "needs-approval") onError?.(new Error(error.message));
      };
      const ended = drain()
        .catch((error) => first.then(() => onError?.(error)))
        .catch(() => {})
        .then(() => {
          if (going.get(name(session))?.run === run) going.delete(name(session));
          tell();
        });
      if (!going.has(name(session))) going.set(name(session), { run, cancel, message, ended });
      await first.catch((error) => ended.then(() => Promise.reject(error)));
    };

    const send = async (session: string, { id, text, attachments: files }: NewMessage) => {
      for (let other = going.get(name(session)); other; other = going.get(name(session))) {
        await holder.admit(session, { principal, create: true, anywhere: true });
        if (other.message === id) return;
        if (files.length > 0) throw new ChatRefusal("session-busy", "Send files once the reply has ended.");
        if (await other.run.steer(text, { id, by: principal.user })) return;
        await other.ended;
      }
      const attachments = files.map(({ name, data }) => ({ name, bytes: Buffer.from(data, "base64") }));
      const options = { ...given, session, instructions, attachments, messageId: id };
      await begin(session, (abortSignal) => runs.run(text, { ...options, abortSignal }), id);
    };

    const resume = ({ session }: SessionInfo) =>
      holder.whenFree(() => begin(session, (abortSignal) => runs.resume(session, { ...given, abortSignal })));

    /** A run that the journal leaves open is going only if some process holds its session. */
    const isRunningElsewhere = async (info: SessionInfo) => {
      const last = await store.lastRecord(info, ["run.started", "run.resumed", "run.parked", "run.ended"]);
      if (last?.type !== "run.started" && last?.type !== "run.resumed") return false;
      if (Date.now() - probedAt < PROBE_EVERY_MS) return true;
      probedAt = Date.now();
      try {
        await store.release(await store.acquire(info));
        return false;
      } catch (error) {
        if (error instanceof LegatoError && error.code === "session-busy") return true;
        throw error;
      }
    };

    return {
      ...{ store, signal, resume, viewer: viewerOf(principal, outputs), report: (error) => onError?.(error) },
      async find(session) {
        if (!isSessionId(session) || isChild(session)) return undefined;
        const info = await store.findSession({ tenant: tenantOf(given), session });
        return info && may(principal, "read", info) ? info : undefined;
      },
      send: (session, message) => holder.whenFree(() => send(session, message)),
      async answer(info, answers) {
        await going.get(name(info.session))?.ended;
        for (const { call, decision, ...answer } of answers) {
          await approvals[decision === "allow" ? "approve" : "deny"](info.session, call, {
            ...answer,
            principal,
          }).catch((error) => (error.code === "not-waiting" ? undefined : Promise.reject(error)));
        }
        await resume(info);
      },
      async activity(info) {
        if (info.owner !== principal.user) await holder.reach(info.session, given, "read");
        return { isRunning: going.has(name(info.session)) || (await isRunningElsewhere(info)), error: failure };
      },
      subscribe({ session }, listener) {
        const all = listeners.get(name(session)) ?? new Set();
        listeners.set(name(session), all.add(listener));
        return () => all.delete(listener) && all.size === 0 && listeners.delete(name(session));
      },
    };
  }
}

async function bodyOf({ headers, body }: Request): Promise<unknown> {
  // Another site's form can post text with the user's cookies, but not JSON.
  if (!/^application\/json\b/i.test(headers.get("content-type") ?? ""))
    throw new ChatRefusal("bad-request", "The body must be sent as application/json.");
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.length;
    if (size > LARGEST_BODY_BYTES) throw new ChatRefusal("too-large", "The body is over the limit of 8 MB.");
    chunks.push(chunk);
  }
  return parseJson(Buffer.concat(chunks).toString());
}

function queryOf(given: URLSearchParams): MessagesQuery {
  const [after, before, limit] = ["after", "before", "limit"].map((name) => {
    const text = given.get(name);
    if (text === null || /^\d{1,15}$/.test(text)) return text === null ? undefined : Number(text);
    throw new ChatRefusal("bad-request", `${name} must be a whole number.`);
  });
  const format = given.get("format") ?? "ai-sdk";
  if (format !== "ai-sdk" && format !== "ag-ui")
    throw new ChatRefusal("bad-request", "format must be ai-sdk or ag-ui.");
  return { after, before, limit, format };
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
