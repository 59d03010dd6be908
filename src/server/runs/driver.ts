import { LegatoError } from "../../core/errors.ts";
import type { RunError } from "../../core/journal/records.ts";
import type { SessionKey } from "../../core/store.ts";
import { wireSessions } from "../../runtime/sessions.ts";
import type { Job, Posted } from "../control/job.ts";
import type { Node } from "../node.ts";
import { Refusal } from "../refusal.ts";
import { announceQuestions } from "../webhooks.ts";
import { Attempt } from "./attempt.ts";
import { idOf } from "./bulletin.ts";
import { standingOf } from "./standing.ts";

const INBOX_POLL_MS = 200;
/** These say nothing about the run, which is taken up again once they pass. */
const PASSING = ["store-unavailable", "session-busy", "lease-lost"];

/** `suspended`: this process is stopping, and another must take the run up. */
export type Driven = { state: "ended" | "suspended" } | { state: "parked"; until?: number };

/**
 * Takes jobs as far as they can go. Every decision is read from the store, so driving a job twice, at once or after a
 * crash, does no harm: the session's lease lets one writer through.
 */
export class Driver {
  private readonly attempts = new Map<string, Attempt>();
  private polling?: NodeJS.Timeout;

  /** With `sharesLive`, followers on other nodes see the model's text as it streams. */
  constructor(
    private readonly node: Node,
    private readonly sharesLive: boolean,
  ) {}

  /** Rejects if the store is away or another writer has the session; the caller then tries again. */
  async drive(key: SessionKey, suspend: AbortSignal): Promise<Driven> {
    const { jobs } = this.node.control;
    try {
      while (!suspend.aborted) {
        const job = await jobs.find(key);
        if (!job || job.state === "failed") return { state: "ended" };
        const driven = await this.advance(job, suspend).catch((error) => this.giveUp(job, error));
        if (driven) return driven;
      }
      return { state: "suspended" };
    } finally {
      this.node.bulletin.announce(key);
    }
  }

  /** Has a running job look at its inbox now, rather than at the next poll. */
  nudge(key: SessionKey): void {
    void this.attempts.get(idOf(key))?.readInbox();
  }

  /** Nothing, if the job is to be looked at again. */
  private async advance(job: Job, suspend: AbortSignal): Promise<Driven | undefined> {
    const { store, control } = this.node;
    const mail = await control.jobs.inbox(job);
    await this.recordAnswers(job, mail);
    const orders = mail.filter(({ kind }) => kind !== "answer");
    const standing = await standingOf(store, job);

    if (standing.is === "ended") return this.finish(job, standing, orders);
    if (standing.is === "waiting" && orders.length === 0) {
      await announceQuestions(this.node, job, standing.questions);
      return (await control.jobs.park(job, standing.until)) ? { state: "parked", until: standing.until } : undefined;
    }

    const before = (await store.findSession(job))?.seq;
    const attempt = new Attempt(this.node, job, this.sharesLive);
    const { error } = await this.whileWatched(job, attempt, () =>
      attempt.make(standing.is === "unstarted", orders, suspend),
    );
    if (error && PASSING.includes(error.code)) throw new LegatoError(error.code as "lease-lost", error.message);
    if (suspend.aborted) return undefined;
    const after = await standingOf(store, { ...job, afterSeq: before ?? job.afterSeq });
    const isStuck = after.is === "unstarted" || (after.is === "open" && error?.code !== "parked");
    return isStuck && error ? this.fail(job, error) : undefined;
  }

  private async recordAnswers(job: Job, mail: Posted[]): Promise<void> {
    const { store, control, log } = this.node;
    for (const message of mail) {
      if (message.kind !== "answer") continue;
      const { approvals } = wireSessions({ store });
      const answer = { ...message, principal: { tenant: job.tenant, user: message.by } };
      await approvals[message.decision === "allow" ? "approve" : "deny"](job.session, message.call, answer).catch(
        (error) => {
          if (!(error instanceof LegatoError) || PASSING.includes(error.code)) throw error;
          log("warn", "An answer came too late.", {
            ...keyOf(job),
            call: message.call,
            by: message.by,
            code: error.code,
          });
        },
      );
      await control.jobs.handled(job, [message]);
    }
  }

  /** Words that came too late to steer the run start the next one, unless it was to be stopped. */
  private async finish(job: Job, end: { seq: number; run: number }, orders: Posted[]): Promise<Driven | undefined> {
    const { jobs } = this.node.control;
    const [late] = orders.some(({ kind }) => kind === "cancel") ? [] : await this.unheard(job, orders);
    if (!late) {
      await jobs.handled(job, orders);
      return (await jobs.finish(job)) ? { state: "ended" } : undefined;
    }
    // The message stays in the inbox until that run has recorded it, under its id.
    const order = { ...job.order, input: { prompt: late.text, message: late.id } };
    await jobs.change(job, { run: end.run + 1, afterSeq: end.seq, order });
    return undefined;
  }

  private async unheard({ tenant, session, order }: Job, orders: Posted[]) {
    const steers = orders.filter((message) => message.kind === "steer");
    if (steers.length === 0) return [];
    const heard = await this.node.store.scan({ tenant, sessions: [session], types: ["run.steered"] });
    const ids = new Set([order.input?.message, ...heard.map(({ facts }) => (facts as { id?: string }).id)]);
    return steers.filter(({ id }) => !ids.has(id));
  }

  private giveUp(job: Job, error: unknown): Promise<Driven | undefined> {
    const isFinal = error instanceof Refusal || (error instanceof LegatoError && !PASSING.includes(error.code));
    if (isFinal) return this.fail(job, { code: error.code, message: error.message });
    if (error instanceof LegatoError) throw error;
    // A fault in Legato itself would come back on every try.
    this.node.log("error", "A run broke.", {
      ...keyOf(job),
      stack: error instanceof Error ? error.stack : String(error),
    });
    return this.fail(job, { code: "internal", message: "The run broke. The server's log says why." });
  }

  private async fail(job: Job, error: RunError): Promise<Driven | undefined> {
    const { jobs } = this.node.control;
    const latest = await jobs.find(job);
    if (!latest || latest.afterSeq !== job.afterSeq || latest.run !== job.run) return undefined;
    await jobs.handled(job, await jobs.inbox(job));
    if (!(await jobs.fail(latest, error))) return undefined;
    this.node.log("warn", "A run cannot go on.", { ...keyOf(job), code: error.code });
    return { state: "ended" };
  }

  /** One query finds the mail of every run in this process. */
  private async whileWatched<Result>(job: Job, attempt: Attempt, work: () => Promise<Result>): Promise<Result> {
    const poll = async () => {
      for (const key of await this.node.control.jobs.withMail().catch(() => [])) this.nudge(key);
      if (this.attempts.size > 0) this.polling?.refresh();
    };
    this.attempts.set(idOf(job), attempt);
    this.polling ??= setTimeout(poll, INBOX_POLL_MS);
    this.node.metrics.driving.inc();
    try {
      return await work();
    } finally {
      this.node.metrics.driving.dec();
      if (this.attempts.get(idOf(job)) === attempt) this.attempts.delete(idOf(job));
      if (this.attempts.size === 0) {
        clearTimeout(this.polling);
        this.polling = undefined;
      }
    }
  }
}

function keyOf({ tenant, session, run }: Job) {
  return { tenant, session, run };
}
