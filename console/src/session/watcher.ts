import { useEffect, useMemo, useState } from "preact/hooks";
import { type Answers, ApiError, type Client } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { isTransient } from "../requests.ts";
import { Feed } from "./feed.ts";
import type { Trace } from "./shapes.ts";

const PAINT_MS = 60;
/** How often a session with no run is polled. */
const IDLE_MS = 3000;
/**
 * The pause after reading a trace is several times what the reading took. A user action, or a run that stops, cuts it
 * short.
 */
const BACKOFF = { leastMs: 700, mostMs: 10_000, times: 4, afterFailureMs: 2000 };

interface Snapshot {
  state: Answers["SessionState"];
  trace: Trace;
  /** When this trace's last record was first seen, by the browser's clock. */
  seenAt: number;
}

const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

function unlessDamaged(error: unknown): undefined {
  if (error instanceof ApiError && error.code === "store-damaged") return undefined;
  throw error;
}

/** A session that has lost a record has no state to give, but its trace shows what is left. */
function damagedState({ session, workspace, createdAt, runs }: Trace): Snapshot["state"] {
  const { user = null, lastAt = createdAt } = runs.at(-1) ?? {};
  return {
    session,
    title: `Session ${session}`,
    workspace,
    createdAt,
    updatedAt: lastAt,
    owner: user,
    access: "read",
    shares: [],
    user,
    prompt: "",
    status: "damaged",
    mode: "read-only",
    undelivered: [],
  };
}

/** Follows one session. Events only mark the trace as stale, so any number of them costs one reading. */
class Watcher {
  feed = new Feed();
  snapshot?: Snapshot;
  error?: unknown;
  private after?: string;
  private isStale = true;
  private wake = { reader: () => {}, follower: () => {}, backoff: () => {} };
  private painting?: number;

  constructor(
    private readonly client: Client,
    private readonly session: string,
    private readonly paint: () => void,
  ) {}

  watch(signal: AbortSignal): void {
    this.isStale = true;
    void this.read(signal);
    void this.follow(signal);
  }

  /** After the user has done something to the session. */
  readonly refresh = () => {
    this.markStale();
    this.wake.follower();
    this.wake.backoff();
  };

  private markStale(): void {
    this.isStale = true;
    this.wake.reader();
  }

  /** What has been erased, or is no longer shared, must not stay on a page that was already open. */
  private onRefusal(refusal: string): void {
    if (refusal === "not-found" && this.snapshot) [this.snapshot, this.after] = [undefined, undefined];
    else if (refusal !== "erased" || this.snapshot?.state.status === "erased") return;
    this.feed = new Feed();
    this.markStale();
  }

  private changed(): void {
    this.painting ??= window.setTimeout(() => {
      this.painting = undefined;
      this.paint();
    }, PAINT_MS);
  }

  private async read(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      if (!this.isStale) {
        await new Promise<void>((resolve) => (this.wake.reader = resolve));
        continue;
      }
      this.isStale = false;
      const hurried = new Promise<void>((resolve) => (this.wake.backoff = resolve));
      const startedAt = performance.now();
      try {
        // In this order, so that a run which is said to be over is over in the trace too.
        const found = await this.client.session(this.session).catch(unlessDamaged);
        const trace = await this.client.trace(this.session);
        const state = found ?? damagedState(trace);
        if (signal.aborted) return;
        const seenAt = trace.seq === this.snapshot?.trace.seq ? this.snapshot.seenAt : Date.now();
        [this.snapshot, this.error] = [{ state, trace, seenAt }, undefined];
        // The server lets go of a run just after its last event.
        this.isStale ||= state.status === "running" && trace.runs.at(-1)?.status !== "unfinished";
      } catch (error) {
        this.error = error;
        if (error instanceof ApiError && error.code === "not-found") this.onRefusal(error.code);
        this.isStale ||= isTransient(error);
      }
      this.changed();
      const backoffMs = Math.max(
        BACKOFF.leastMs,
        Math.min((performance.now() - startedAt) * BACKOFF.times, BACKOFF.mostMs),
      );
      await Promise.race([hurried, pause(this.error ? BACKOFF.afterFailureMs : backoffMs)]);
    }
  }

  private async follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const woken = new Promise<void>((resolve) => (this.wake.follower = resolve));
      try {
        for await (const event of this.client.events({ session: this.session, after: this.after }, { signal })) {
          if (signal.aborted) return;
          this.after = event.id ?? this.after;
          this.feed.take(event);
          if (event.type === "error") this.onRefusal(event.error.code);
          if (event.type === "undelivered") this.markStale();
          if (event.id !== undefined && event.type !== "text") this.markStale();
          if (event.type === "run.ended" || event.type === "run.parked") this.wake.backoff();
          this.changed();
        }
      } catch (error) {
        // A session that cannot be followed may still have a trace. If not, reading it says why.
        if (error instanceof ApiError) this.onRefusal(error.code);
      }
      if (this.snapshot?.state.status === "running") this.markStale();
      await Promise.race([woken, pause(IDLE_MS)]);
    }
  }
}

export function useWatcher(session: string): Pick<Watcher, "feed" | "snapshot" | "error" | "refresh"> {
  const { client } = useAccount();
  const [, setPaints] = useState(0);
  const watcher = useMemo(() => new Watcher(client, session, () => setPaints((count) => count + 1)), [client, session]);
  useEffect(() => {
    // A browser allows six connections to a server, so a tab that is out of view gives its stream up.
    let watching: AbortController | undefined;
    const update = () => {
      watching?.abort();
      watching = new AbortController();
      if (!document.hidden) watcher.watch(watching.signal);
    };
    update();
    document.addEventListener("visibilitychange", update);
    return () => {
      document.removeEventListener("visibilitychange", update);
      watching?.abort();
    };
  }, [watcher]);
  return watcher;
}
