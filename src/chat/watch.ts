import type { UIMessage } from "./ai-sdk.ts";

const RETRY_WAITS_MS = { first: 250, longest: 5000 };

/** What a chat's `messages` route answers. */
export interface ChatPage<Message = UIMessage> {
  messages: Message[];
  /** Give it as `before` for earlier messages. `null` if there are none. */
  before: number | null;
  /** Give it as `after` to wait for a change. */
  cursor: string;
  /** A reply is being written, or a call has no outcome yet. */
  open: boolean;
}

export interface WatchOptions {
  /** A function is asked before each request, so that a token can be renewed. */
  headers?: Record<string, string> | (() => Record<string, string> | Promise<Record<string, string>>);
  fetch?: typeof fetch;
  /** Told of the refusal, such as a 401, that has ended the watch. */
  onError?(error: Error): void;
}

/**
 * Keeps an idle `useChat` up to date for as long as a call waits or a job runs, across restarts of the server. `url` is the chat's
 * `api`, a slash and its id. Gives the function that stops it.
 */
export function watchChat<Message extends { id: string; role: string }>(
  url: string,
  setMessages: (update: (current: Message[]) => Message[]) => void,
  { headers, fetch: ask = fetch, onError }: WatchOptions = {},
): () => void {
  const stop = new AbortController();
  const { signal } = stop;

  async function pageAfter(cursor: string | undefined): Promise<ChatPage<Message> | undefined> {
    const given = typeof headers === "function" ? await headers() : headers;
    const query = cursor === undefined ? "" : `?after=${cursor}`;
    const response = await ask(`${url}/messages${query}`, { headers: given, signal });
    if (response.ok) return response.status === 204 ? undefined : ((await response.json()) as ChatPage<Message>);
    const error = new Error(`The chat's server answered ${response.status}.`);
    if (response.status === 429 || response.status >= 500) throw error;
    stop.abort();
    onError?.(error);
    return undefined;
  }

  async function watch(): Promise<void> {
    for (let cursor: string | undefined, waitMs = RETRY_WAITS_MS.first; !signal.aborted; ) {
      try {
        const page = await pageAfter(cursor);
        waitMs = RETRY_WAITS_MS.first;
        if (!page || signal.aborted) continue;
        setMessages((current) => merged(current, page));
        if (!page.open) return;
        cursor = page.cursor;
      } catch {
        if (!signal.aborted) await new Promise((resolve) => setTimeout(resolve, waitMs));
        waitMs = Math.min(waitMs * 2, RETRY_WAITS_MS.longest);
      }
    }
  }
  void watch();
  return () => stop.abort();
}

/** Keeps what is older than the page and, where they stood, the messages that could not be sent. */
function merged<Message extends { id: string; role: string }>(current: Message[], { messages }: ChatPage<Message>) {
  const ids = new Set(messages.map(({ id }) => id));
  const first = Math.max(
    0,
    current.findIndex(({ id }) => ids.has(id)),
  );
  const unsentBefore = new Map<string, Message[]>();
  let unsent: Message[] = [];
  for (const message of current.slice(first)) {
    if (ids.has(message.id)) {
      unsentBefore.set(message.id, unsent);
      unsent = [];
    } else if (message.role === "user") unsent.push(message);
  }
  const page = messages.flatMap((message) => [...(unsentBefore.get(message.id) ?? []), message]);
  return [...current.slice(0, first), ...page, ...unsent];
}
