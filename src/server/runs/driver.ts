import { LegatoError } from "../../core/errors.ts";
import type { RunError } from "../../core/journal/conversation-records.ts";
import type { JournalRecord } from "../../core/journal/records.ts";
import { findSession } from "../../core/session/hold.ts";
import type { SessionInfo, SessionKey } from "../../core/store.ts";
import { wireSessions } from "../../runtime/sessions.ts";
import { isDamage } from "../../store/driver.ts";
import { type Job, leftBy, type Posted, parkedOrder } from "../control/job.ts";
import { undeliveredPrompt, undeliveredSteer } from "../control/undelivered.ts";
import type { Node } from "../node.ts";
import { Refusal } from "../refusal.ts";
import { announceQuestions } from "../webhooks.ts";
import { Attempt, Overtaken } from "./attempt.ts";
import { idOf } from "./bulletin.ts";
import { skipLapsedCalls } from "./lapsed.ts";
import { standingOf, type Waits, waitsOf } from "./standing.ts";

const INBOX_POLL_MS = 200;
/** These say nothing about the run, which is taken up again once they pass. */
const PASSING = ["store-unavailable", "session-busy", "lease-lost", "store-too-new"];
const CANCELLED_FIRST = { code: "cancelled", message: "The run was cancelled before the model was given these words." };

/** `suspended`: this process is stopping, and another must take the run up. */
export type Driven = "ended" | "parked" | "suspended";

/** This process does not see a session's workspace. Another may, so the run waits. */
export class WorkspaceUnseen extends Error {
  readonly code = "workspace-unseen";
}

/**
 * Takes jobs as far as they can go. Every decision is read from the store, so driving a job twice, at once or after a
 * crash, does no harm: the session's lease lets one writer through.
 */
export class Driver {
  private readonly attempts = new Set<Attempt>();
  private polling?: NodeJS.Timeout;

  /** A worker shares the model's text with followers on other nodes, and leaves a workspace it lacks to its peers. */
  constructor(
    private readonly node: Node,
    private readonly role: "alone" | "worker",
  ) {}

  /** Rejects if the store is away or another writer has the session; the caller then tries again. */
  async drive(key: SessionKey, suspend: AbortSignal): Promise<Driven> {
    const { jobs } = this.node.control;
    try {
      while (!suspend.aborted) {
        const job = await jobs.find(key);
        if (!job || job.state === "failed") return "ended";
        const driven = await this.advance(job, suspend).catch((error) => this.giveUp(job, error));
        if (driven) return driven;
      }
      return "suspended";
    } finally {
      this.node.bulletin.announce(key);
    }
  }

  /** Has running jobs look at their inboxes now, rather than at the next poll. */
  nudge(keys: SessionKey[]): void {
    const ids = new Set(keys.map(idOf));
    for (const attempt of this.attempts) if (ids.has(idOf(attempt.job))) void attempt.readInbox();
  }

  /** Nothing, if the job is to be looked at again. */
  private async advance(job: Job, suspend: AbortSignal): Promise<Driven | undefined> {
    const { store, control } = this.node;
    const mail = await control.jobs.inbox(job);
    await this.recordAnswers(job, mail);
    const orders = mail.filter(({ kind }) => kind !== "answer");
    // Read first, so that whatever is written after the standing has been read shows as a later record.
    const info = await findSession(store, job);
    const standing = await standingOf(store, job);

    if (standing.is === "ended") return this.finish(job, standing, orders);
    if (standing.is === "waiting" && (await skipLapsedCalls(this.node, job, standing.waits))) return undefined;
    if (standing.is === "waiting" && orders.length === 0) return this.park(job, info.seq, standing.waits);
    // The call was settled from the command line. A resume would now carry on the run before, which nobody asked for.
    if (standing.is === "unstarted" && job.order.followsUp && !(await waitsOf(store, job)).due)
      return this.finish(job, { seq: info.seq, run: job.run - 1 }, orders);
    if (job.state === "parked") return control.jobs.unpark(job).then(() => undefined);
    if (this.role === "worker") await this.checkWorkspace(info, orders);

    const attempt = new Attempt(this.node, job, info.seq, this.role === "worker");
    const { error } = await this.whileWatched(attempt, () =>
      attempt.make(standing.is === "unstarted", orders, suspend),
    );
    if (error && PASSING.includes(error.code)) throw new LegatoError(error.code as "lease-lost", error.message);
    if (suspend.aborted) return undefined;
    const { seq } = await findSession(store, job);
    // It was to resume a run that is done.
    const run = standing.is === "unstarted" ? job.run - 1 : job.run;
    if (!error) return seq === info.seq ? this.finish(job, { seq, run }, orders) : undefined;
    const after = await standingOf(store, { ...job, afterSeq: info.seq });
    const isStuck = after.is === "unstarted" || (after.is === "open" && error.code !== "parked");
    return isStuck ? this.fail(job, error, seq) : undefined;
  }

  private async checkWorkspace(info: SessionInfo, orders: Posted[]): Promise<void> {
    if (!info.workspace || (await this.node.directory.get(info.tenant)).workspaces.nameOf(info) !== undefined) return;
    // The folder may be gone for good, so there has to be a way out.
    if (orders.some(({ kind }) => kind === "cancel"))
      throw new Refusal("conflict", "The run was given up: it was cancelled, and its workspace is out of reach.");
    throw new WorkspaceUnseen(
      `This worker does not see the workspace ${info.workspace.root}. Mount the shared volume at the same path as on the API nodes, and give the same --workspaces and -C.`,
    );
  }

  private async recordAnswers(job: Job, mail: Posted[]): Promise<void> {
    const { store, control, log } = this.node;
    for (const message of mail) {
      if (message.kind !== "answer") continue;
      const { approvals } = wireSessions({ store });
      const answer = { ...message, principal: { tenant: job.tenant, user: message.by } };
      const verb = message.decision === "allow" ? "approve" : message.withdrawn ? "withdraw" : "deny";
      await approvals[verb](job.session, message.call, answer).catch((error) => {
        if (!(error instanceof LegatoError) || PASSING.includes(error.code)) throw error;
        log("warn", "An answer came too late.", {
          ...keyOf(job),
          call: message.call,
          by: message.by,
          code: error.code,
        });
      });
      await control.jobs.handled(job, message);
    }
  }

  private async park(job: Job, seq: number, waits: Waits): Promise<Driven | undefined> {
    await announceQuestions(this.node, job, waits);
    return (await this.node.control.jobs.park(job, seq, runsOf(waits), waits.until)) ? "parked" : undefined;
  }

  /** The job's run has ended. The job ends too, unless it has late words or a waiting call to see to. */
  private async finish(job: Job, end: { seq: number; run: number }, orders: Posted[]): Promise<Driven | undefined> {
    const { store, control } = this.node;
    const { seq } = await findSession(store, job);
    const waits = await waitsOf(store, job);
    if (await skipLapsedCalls(this.node, job, waits)) return undefined;
    const unheard = await this.unheard(job, orders);
    const [late] = unheard;
    if (late && !orders.some(({ kind }) => kind === "cancel")) return this.startWith(late, job, end, waits);

    const undelivered = unheard.map((steer) => undeliveredSteer(steer, CANCELLED_FIRST));
    // A call that this run was to follow up on, and could not, waits for its user's next prompt or resume.
    const due = waits.due?.id === job.order.followsUp ? undefined : waits.due;
    if (!due && waits.questions.length === 0)
      return (await control.jobs.finish(job, undelivered)) ? "ended" : undefined;

    for (const steer of undelivered) await control.jobs.giveBack(job, steer);
    for (const message of orders) await control.jobs.handled(job, message);
    if (!due) return this.park(job, seq, waits);
    // The next run takes the answered call up as the user who made it, with the key and secrets that its run had.
    const earlier = leftBy(job);
    const { choices } = job.order;
    const order = { ...earlier[due.run], principal: due.principal, choices, earlier, followsUp: due.id };
    await control.jobs.carryOn(job, { run: end.run + 1, afterSeq: seq, order });
    return undefined;
  }

  /** Words that came too late to steer the run start the next one, as their author's. */
  private async startWith(late: Posted & { kind: "steer" }, job: Job, end: { seq: number; run: number }, waits: Waits) {
    const { store, control } = this.node;
    // They were meant for that run, so after a dry run they too must change nothing.
    const last = (await store.lastRecord(job, ["run.started"])) as JournalRecord<"run.started"> | undefined;
    const replaced = { run: job.run, afterSeq: job.afterSeq, order: parkedOrder(job, runsOf(waits)) };
    const order = {
      principal: { tenant: job.tenant, user: late.by, roles: late.roles },
      key: late.key,
      sealedSecrets: late.by === job.order.principal.user ? job.order.sealedSecrets : undefined,
      choices: job.order.choices,
      input: { prompt: late.text, dryRun: last?.facts.dryRun, output: last?.content.answer?.schema },
      ...(waits.makers.length > 0 && { replaced, earlier: leftBy(replaced) }),
    };
    await control.jobs.carryOn(job, { run: end.run + 1, afterSeq: end.seq, order }, late);
    return undefined;
  }

  private async unheard(job: Job, orders: Posted[]) {
    const steers = orders.filter((message) => message.kind === "steer");
    if (steers.length === 0) return [];
    const heard = await this.recordsOf(job, "run.steered");
    const ids = new Set(heard.map(({ facts }) => (facts as { id?: string }).id));
    return steers.filter(({ id }) => !ids.has(id));
  }

  /** None from a journal that is garbled, whose job must still be able to fail. */
  private recordsOf({ tenant, session }: Job, type: JournalRecord["type"]) {
    return this.node.store.scan({ tenant, sessions: [session], types: [type] }).catch((error) => {
      if (isDamage(error)) return [];
      throw error;
    });
  }

  private async giveUp(job: Job, error: unknown): Promise<Driven | undefined> {
    if (error instanceof Overtaken) return undefined;
    if (isPassing(error)) throw error;
    if (error instanceof Refusal || error instanceof LegatoError)
      return this.fail(job, { code: error.code, message: error.message });
    // A fault in Legato itself would come back on every try.
    this.node.log("error", "A run broke.", {
      ...keyOf(job),
      stack: error instanceof Error ? error.stack : String(error),
    });
    return this.fail(job, { code: "internal", message: "The run broke. The server's log says why." });
  }

  /** Under the session's lease, and with the journal still at `seq`, so never a run that another has taken over. */
  private async fail(job: Job, error: RunError, seq?: number): Promise<Driven | undefined> {
    const { store, log } = this.node;
    const lease = await store.acquire(job).catch((refusal) => {
      // Otherwise the session is gone, erased or damaged, and nobody can have it.
      if (isPassing(refusal)) throw refusal;
    });
    try {
      if (seq !== undefined && (await store.findSession(job))?.seq !== seq) return undefined;
      if (!(await this.recordFailure(job, error))) return undefined;
    } finally {
      if (lease) await store.release(lease).catch(() => {});
    }
    log("warn", "A run cannot go on.", { ...keyOf(job), code: error.code });
    // A parked job may have come back in its place.
    return undefined;
  }

  /** Whatever people had written for the run, and its journal does not have, is kept for them. */
  private async recordFailure(job: Job, error: RunError): Promise<boolean> {
    const { control } = this.node;
    const starts = await this.recordsOf(job, "run.started");
    const neverStarted = job.order.input !== undefined && starts.every(({ seq }) => seq <= job.afterSeq);
    const prompt = neverStarted ? undeliveredPrompt(job, error) : [];
    if (neverStarted && job.order.replaced) return control.jobs.reinstate(job, error, prompt);
    const steers = (await this.unheard(job, await control.jobs.inbox(job))).map((steer) =>
      undeliveredSteer(steer, error),
    );
    const order = { ...job.order, neverStarted: (neverStarted && starts.length > 0) || undefined };
    return control.jobs.fail({ ...job, order }, error, [...prompt, ...steers]);
  }

  /** One query finds the mail of every run in this process. */
  private async whileWatched<Result>(attempt: Attempt, work: () => Promise<Result>): Promise<Result> {
    const poll = async () => {
      this.nudge(await this.node.control.jobs.withMail().catch(() => []));
      this.polling?.refresh();
    };
    this.attempts.add(attempt);
    this.polling ??= setTimeout(poll, INBOX_POLL_MS);
    this.node.metrics.driving.inc();
    try {
      return await work();
    } finally {
      this.node.metrics.driving.dec();
      this.attempts.delete(attempt);
      if (this.attempts.size === 0) {
        clearTimeout(this.polling);
        this.polling = undefined;
      }
    }
  }
}

function runsOf({ makers }: Waits): number[] {
  return makers.map(({ run }) => run);
}

function isPassing(error: unknown): boolean {
  return error instanceof WorkspaceUnseen || (error instanceof LegatoError && PASSING.includes(error.code));
}

function keyOf({ tenant, session, run }: Job) {
  return { tenant, session, run };
}
