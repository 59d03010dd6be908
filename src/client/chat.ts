import type { ChatRunOptions } from "../server/api.ts";
import { ApiError, type Connection } from "./connection.ts";

const LARGEST_BODY_BYTES = 8 * 1024 * 1024;
const ROUTE = /\/(\w[\w.:@%-]*\/(stream|messages|cancel))$/;

export interface ChatProxyOptions extends ChatRunOptions {
  /** With `false`, a card says that its call succeeded, and not what it returned. */
  outputs?: boolean;
  /** Gets what kept the request from reaching the server, of which the user is told nothing. */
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
        const body = { ...options, chat: await bodyOf(request) };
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
    // A 401 is about the application's own key, and any other error says that the server is out of reach.
    if (error instanceof ApiError && error.status === 401) throw error;
    if (!(error instanceof ApiError) && !signal.aborted) onError?.(error);
    const { status, code, message, retryAfterSeconds } =
      error instanceof ApiError ? error : new ApiError(503, "unavailable", "The assistant is not available.", 2);
    const headers = retryAfterSeconds ? { "retry-after": String(retryAfterSeconds) } : undefined;
    return Response.json({ error: { code, message } }, { status, headers });
  }
}

async function bodyOf({ headers, body }: Request): Promise<unknown> {
  // Another site's form can post text with the user's cookies, but not JSON.
  if (!/^application\/json\b/i.test(headers.get("content-type") ?? ""))
    throw new ApiError(400, "bad-request", "The body must be sent as application/json.");
  let size = 0;
  const bounded = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      size += chunk.length;
      controller.enqueue(chunk);
      if (size > LARGEST_BODY_BYTES) controller.error(new RangeError());
    },
  });
  return new Response(body?.pipeThrough(bounded)).json().catch(() => {
    if (size > LARGEST_BODY_BYTES) throw new ApiError(413, "too-large", "The body is over the limit of 8 MB.");
    throw new ApiError(400, "bad-request", "The body is not JSON.");
  });
}
