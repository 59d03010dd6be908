import { setTimeout as pause } from "node:timers/promises";
import type { ChatAnswer, NewMessage } from "../chat/request.ts";
import { LegatoError } from "../core/errors.ts";
import type { SessionInfo, SessionKey, Store } from "../core/store.ts";
import { settlesWithin } from "../system/waiting.ts";
import type { Viewer } from "./reader.ts";

/** Changes that come faster than this go out together. */
const LEAST_GAP_MS = 40;
/** How often to look at a run, which another process may be driving, and at a session that is at rest. */
export const POLL_MS = { running: 250, idle: 1000 };

/** What a chat needs of the library or the server, for one request by one user. Each checks that user's access. */
export interface ChatHost {
  store: Store;
  viewer: Viewer;
  /** Aborts when the user hangs up, or the host stops. */
  signal: AbortSignal;
  /** Nothing if there is no such session, or none that the user may read. */
  find(session: string): Promise<SessionInfo | undefined>;
  /** Starts a run, or steers the one that is going. A message that is already on its way is not sent again. */
  send(session: string, message: NewMessage): Promise<void>;
  /** Records the answers and carries the run on. One that comes too late is passed over. */
  answer(info: SessionInfo, answers: ChatAnswer[]): Promise<void>;
  resume(info: SessionInfo): Promise<void>;
  /** `error` is the code of what kept a run from starting or going on. Throws once the user may no longer read. */
  activity(info: SessionInfo): Promise<{ isRunning: boolean; error?: string }>;
  /** Tells of changes that this process makes. Gives the function that ends it. */
  subscribe(key: SessionKey, listener: () => void): () => void;
  /** For the operator: what broke a stream. */
  report(error: unknown): void;
  /** Called when the response's stream has ended, or its reader has gone. */
  onClose?(): void;
}

/** Yields at once, and again whenever the session may have changed, until the signal aborts. */
export async function* changesOf(host: ChatHost, key: SessionKey, pollMs: number, signal: AbortSignal) {
  let wake = () => {};
  const unsubscribe = host.subscribe(key, () => wake());
  try {
    while (!signal.aborted) {
      const changed = new Promise<void>((resolve) => (wake = resolve));
      yield;
      await pause(LEAST_GAP_MS);
      await settlesWithin(changed, pollMs - LEAST_GAP_MS, signal);
    }
  } finally {
    unsubscribe();
  }
}

/** A stream outlasts a database that is away for a while. */
export function unlessStoreIsAway(error: unknown): undefined {
  if (error instanceof LegatoError && error.code === "store-unavailable") return undefined;
  throw error;
}
