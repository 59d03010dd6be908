import { type ChatAnswer, ChatRefusal, type NewMessage } from "../chat/request.ts";
import { LegatoError } from "../core/errors.ts";
import type { RunResult } from "../core/journal/events.ts";
import { waitingCalls } from "../core/loop/pending.ts";
import type { Run } from "../core/loop/run-handle.ts";
import type { SessionInfo } from "../core/store.ts";
import type { Principal } from "../core/tool.ts";
import { nameOf, type SessionHolder } from "./holder.ts";
import type { Jobs } from "./jobs.ts";
import type { Approvals, RunOptions, SessionOptions } from "./options.ts";
import type { Runs } from "./runs.ts";

const MOST_UNFINISHED = 10_000;

export interface ChatRunOptions<Context = unknown>
  extends Pick<RunOptions<unknown, Context>, "context" | "secrets" | "tools" | "instructions" | "output"> {
  /** Who has signed in. Their chats are theirs alone. */
  principal: Principal & { user: string };
  /** Gets the cause of a failure, of which the user is told nothing. */
  onError?(error: unknown): void;
}

export interface ChatParts {
  holder: SessionHolder;
  runs: Runs;
  approvals: Approvals;
  jobs: Jobs;
}

/** One request. `failure` is the code of what stopped its run, which the journal may not say. */
export interface Visit {
  options: ChatRunOptions;
  failure?: string;
}

interface Going {
  run: Run;
  cancel: AbortController;
  /** The id of its prompt. */
  messageId?: string;
  ended: Promise<void>;
}

/** The runs of chats in this process. They outlast the requests that start them. */
export class ChatRuns {
  private readonly going = new Map<string, Going>();
  /** The latest visit to each chat that has a call waiting or a job running, the oldest first. */
  private readonly unfinished = new Map<string, Visit>();
  private readonly jobWaits = new Map<string, AbortController>();
  private readonly listeners = new Map<string, Set<() => void>>();

  constructor(private readonly parts: ChatParts) {}

  send(session: string, { id, text, attachments: files }: NewMessage, visit: Visit): Promise<void> {
    const { holder, runs } = this.parts;
    const { onError: _onError, ...given } = visit.options;
    const { principal } = given;
    const name = nameOf(session, given);
    return holder.whenFree(async () => {
      for (let other = this.going.get(name); other; other = this.going.get(name)) {
        await holder.admit(session, { principal, create: true, anywhere: true });
        if (other.messageId === id) return;
        if (files.length > 0) throw new ChatRefusal("session-busy", "Send files once the reply has ended.");
        if (await other.run.steer(text, { id, by: principal.user })) return;
        await other.ended;
      }
      const attachments = files.map((file) => ({ name: file.name, bytes: Buffer.from(file.data, "base64") }));
      const options = { ...given, session, attachments, messageId: id };
      await this.begin(session, visit, (abortSignal) => runs.run(text, { ...options, abortSignal }), id);
    });
  }

  async answer(session: string, answers: ChatAnswer[], visit: Visit): Promise<void> {
    const { approve, deny } = this.parts.approvals;
    const { principal } = visit.options;
    await this.going.get(nameOf(session, { principal }))?.ended;
    for (const { call, decision, ...answer } of answers) {
      await (decision === "allow" ? approve : deny)(session, call, { ...answer, principal }).catch((error) => {
        if (!(error instanceof LegatoError && error.code === "not-waiting")) throw error;
      });
    }
    await this.resume(session, visit);
  }

  resume(session: string, visit: Visit, onlyFollowsUp = false): Promise<void> {
    const { holder, runs } = this.parts;
    const { onError: _onError, ...given } = visit.options;
    return holder.whenFree(() =>
      this.begin(session, visit, (abortSignal) => runs.resume(session, { ...given, abortSignal, onlyFollowsUp })),
    );
  }

  /** The application's own resume, as after an approver's answer. A chat can stop and steer it, and follows its jobs. */
  adopt<Output>(session: string, given: SessionOptions, start: (signal: AbortSignal) => Run<Output>): Run<Output> {
    const name = nameOf(session, given);
    const cancel = new AbortController();
    const run = start(AbortSignal.any([cancel.signal, ...(given.abortSignal ? [given.abortSignal] : [])]));
    // Its events, and any failure, are the application's to read.
    const over = run.result.then((result) => {
      const visit = this.unfinished.get(name);
      if (visit) this.followUp(session, result, visit);
    });
    void this.track(name, { run, cancel }, over);
    return run;
  }

  /** After a restart, the owner's first look at a chat brings back what its open calls need to be followed. */
  async revisit({ session, owner }: SessionInfo, visit: Visit): Promise<void> {
    const name = nameOf(session, visit.options);
    const isKnown = () => this.unfinished.has(name) || this.going.has(name);
    if (owner !== visit.options.principal.user || isKnown()) return;
    const open = await this.parts.holder.read(session, visit.options, waitingCalls);
    if (open && !isKnown()) this.followUp(session, open, visit);
  }

  /** False if no run is going in this process. */
  cancel(session: string, given: ChatRunOptions): boolean {
    const going = this.going.get(nameOf(session, given));
    going?.cancel.abort({ by: given.principal.user });
    return going !== undefined;
  }

  isGoing(session: string, given: SessionOptions): boolean {
    return this.going.has(nameOf(session, given));
  }

  subscribe(session: string, given: SessionOptions, listener: () => void): () => void {
    const name = nameOf(session, given);
    const all = this.listeners.get(name) ?? new Set();
    this.listeners.set(name, all.add(listener));
    return () => {
      if (all.delete(listener) && all.size === 0) this.listeners.delete(name);
    };
  }

  /** Resolves once the run holds its session, and rejects if it cannot start. */
  private async begin(session: string, visit: Visit, start: (signal: AbortSignal) => Run, messageId?: string) {
    const { onError } = visit.options;
    const name = nameOf(session, visit.options);
    const cancel = new AbortController();
    const run = start(cancel.signal);
    const events = run[Symbol.asyncIterator]();
    const first = events.next();
    const drain = async () => {
      while (!(await events.next()).done) this.tell(name);
      const result = await run.result;
      const { status, error } = result;
      visit.failure = error?.code;
      if (error && !["needs-approval", "cancelled"].includes(status)) onError?.(new Error(error.message));
      this.followUp(session, result, visit);
    };
    const drained = first.then(() => drain().catch((error) => onError?.(error)));
    const ended = this.track(name, { run, cancel, messageId }, drained);
    await first.catch((error) => ended.then(() => Promise.reject(error)));
  }

  /** Lists the run as going until it is `over`. Whoever started it hears of its failure. */
  private track(name: string, going: Omit<Going, "ended">, over: Promise<void>): Promise<void> {
    const ended = over
      .catch(() => {})
      .then(() => {
        if (this.going.get(name)?.run === going.run) this.going.delete(name);
        this.tell(name);
      });
    if (!this.going.has(name)) this.going.set(name, { ...going, ended });
    return ended;
  }

  private tell(name: string): void {
    for (const listener of this.listeners.get(name) ?? []) listener();
  }

  /** However the run ended, its jobs go on. */
  private followUp(session: string, { waiting, jobs }: Pick<RunResult, "waiting" | "jobs">, visit: Visit): void {
    const name = nameOf(session, visit.options);
    this.unfinished.delete(name);
    if (waiting || jobs) this.unfinished.set(name, visit);
    const [oldest = ""] = this.unfinished.keys();
    if (this.unfinished.size > MOST_UNFINISHED) this.unfinished.delete(oldest);
    if (jobs) this.followJobs(session, jobs.length, visit).catch((cause) => visit.options.onError?.(cause));
  }

  /** Waits until one of the session's jobs has ended, and has the model tell the user. */
  private async followJobs(session: string, running: number, visit: Visit): Promise<void> {
    const { principal, context, secrets, tools } = visit.options;
    const name = nameOf(session, { principal });
    const wait = new AbortController();
    this.jobWaits.get(name)?.abort();
    this.jobWaits.set(name, wait);
    try {
      const given = { principal, context, secrets, tools, abortSignal: wait.signal };
      const jobs = await this.parts.jobs.wait(session, given);
      await this.going.get(name)?.ended;
      if (!wait.signal.aborted && jobs.filter(({ status }) => status === "running").length < running)
        await this.resume(session, visit, true);
    } finally {
      if (this.jobWaits.get(name) === wait) this.jobWaits.delete(name);
    }
  }
}
