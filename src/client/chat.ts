import { ChatRefusal, readChatBody, readChatRequest } from "../chat/request.ts";
import type { ChatRunOptions } from "../server/api.ts";
import { ApiError, type Connection } from "./connection.ts";

const ROUTE = /\/([\w-][\w.:@%-]*\/(stream|messages|cancel))$/;
/** Any other refusal may be about the application's own options, and name tools, models or settings. */
const FOR_THE_USER = ["not-found", "conflict", "session-busy", "too-large", "rate-limited", "too-many-runs"];
const UNAVAILABLE = {
  status: 503,
  code: "unavailable",
  message: "The assistant is not available.",
  retryAfterSeconds: 2,
};

export interface ChatProxyOptions extends ChatRunOptions {
  /** With `false`, a card says that its call succeeded, and not what it returned. */
  outputs?: boolean;
  /** Gets the cause of a failure, of which the user is told nothing. */
  onError?(error: unknown): void;
}

/**
 * Passes a chat client's request on to the server, and gives the response to send back. Nothing that the browser sends
 * can name a user, choose an option or reach another route.
 */
export async function forwardChat(
  connection: Connection,
  request: Request,
  given: ChatProxyOptions,
): Promise<Response> {
  const { outputs, onError, ...options } = given;
  const { method, signal } = request;
  const url = new URL(request.url);
  const [, path, action = ""] = ROUTE.exec(url.pathname) ?? [];
  const paging = ["after", "before", "limit", "format"].map((name) => [name, url.searchParams.get(name) ?? undefined]);

  async function send(): Promise<Response> {
    switch (`${method} ${action}`) {
      case "POST ": {
        const body = { ...options, chat: await readChatBody(request) };
        // Checked here too, since the server's 400 does not say whether the browser or the application is at fault.
        readChatRequest(body.chat);
        return connection.send(method, "/runs/chat", { query: { outputs }, body, signal });
      }
      case "GET stream":
        return connection.send(method, `/chat/${path}`, { query: { outputs }, signal });
      case "GET messages":
        return connection.send(method, `/chat/${path}`, { query: { ...Object.fromEntries(paging), outputs }, signal });
      case "POST cancel":
        return connection.send(method, `/chat/${path}`, { signal });
      default:
        throw new ApiError(404, "not-found", "There is no such route.");
    }
  }

  try {
    const { status, headers, body } = await send();
    const kept = ["content-type", "cache-control", "x-accel-buffering", "x-vercel-ai-ui-message-stream"];
    return new Response(body, { status, headers: [...headers].filter(([name]) => kept.includes(name)) });
  } catch (error) {
    if (error instanceof ChatRefusal) return error.toResponse();
    // A 401 is about the application's own key.
    if (error instanceof ApiError && error.status === 401) throw error;
    const isForTheUser = error instanceof ApiError && FOR_THE_USER.includes(error.code);
    if (!isForTheUser && !signal.aborted) onError?.(error);
    const { status, code, retryAfterSeconds } = error instanceof ApiError ? error : UNAVAILABLE;
    const message = isForTheUser
      ? error.message
      : status === 400
        ? "The request could not be taken."
        : UNAVAILABLE.message;
    const headers = retryAfterSeconds ? { "retry-after": String(retryAfterSeconds) } : undefined;
    return Response.json({ error: { code, message } }, { status, headers });
  }
}
