import { LegatoError } from "../../core/errors.ts";
import type { RunError } from "../../core/journal/conversation-records.ts";
import type { JournalRecord } from "../../core/journal/records.ts";
import { Queues } from "../../core/queues.ts";
import { findSession } from "../../core/session/hold.ts";
import type { SessionInfo, SessionKey } from "../../core/store.ts";
import { wireSessions } from "../../runtime/sessions.ts";
import { isDamage } from "../../store/driver.ts";
import { credentialsOf, type InboxMessage, parkedSpec, type QueueEntry } from "../control/queue-entry.ts";
import { undeliveredPrompt, undeliveredSteer } from "../control/undelivered.ts";
import type { ServerNode } from "../node.ts";
import { Refusal } from "../refusal.ts";
import { announceFailure } from "../webhooks/collect.ts";
import { Attempt, StaleEntry } from "./attempt.ts";
import { checkLongJobs, mayStartRunFor, openDespiteFailure, runsWithJobs, wakeTimeOf } from "./long-jobs.ts";
import { idOf } from "./pubsub.ts";
import { skipRevokedCalls } from "./revoked-calls.ts";
import { type OpenCalls, openCallsOf, progressOf } from "./run-progress.ts";

const INBOX_POLL_MS = 200;
/** These errors say nothing about the run, so it is retried. */
const TRANSIENT = ["store-unavailable", "session-busy", "lease-lost", "store-too-new"];
const CANCELLED_FIRST = { code: "cancelled", message: "The run was cancelled before the model was given these words." };

/** `suspended`: this process is stopping, and another must take the run up. */
export type DriveResult = "ended" | "parked" | "suspended";

/** This process does not see a session's workspace. Another may, so the run waits. */
export class WorkspaceUnseen extends Error {
  readonly code = "workspace-unseen";
}

/**
 * Takes entries as far as they can go. Every decision is read from the store, so driving an entry twice, at once or after a
 * crash, does no harm: the session's lease lets one writer through.
 */
export class Driver {
  private readonly attempts = new Set<Attempt>();
  /** Runs that end together would otherwise all have their journals in memory at once. */
  private readonly folds = new Queues(64);
  private polling?: NodeJS.Timeout;

  /** A `worker` stores its live view for readers on other nodes, and leaves a workspace that it lacks to its peers. */
  constructor(
    private readonly node: ServerNode,
    private readonly role: "alone" | "worker",
  ) {}

  /** Rejects if the store is down or another writer holds the session. The caller then tries again. */
  async drive(key: SessionKey, suspend: AbortSignal): Promise<DriveResult> {
    const { runQueue } = this.node.control;
    this.node.pubsub.setDriven(key, true);
    try {
      while (!suspend.aborted) {
        const entry = await runQueue.find(key);
        if (!entry || entry.state === "failed") return "ended";
        const result = await this.advance(entry, suspend).catch((error) => this.handleError(entry, error));
        if (result) return result;
      }
      return "suspended";
    } finally {
      this.node.pubsub.setDriven(key, false);
    }
  }

  /** Has running entries look at their inboxes now, rather than at the next poll. */
  checkInboxes(keys: SessionKey[]): void {
    const ids = new Set(keys.map(idOf));
    for (const attempt of this.attempts) if (ids.has(idOf(attempt.entry))) void attempt.readInbox();
  }

  /** Takes one step. Gives undefined if the entry needs another. */
  private async advance(entry: QueueEntry, suspend: AbortSignal): Promise<DriveResult | undefined> {
    const { store, control } = this.node;
    if (entry.state === "parked" && !(await checkLongJobs(this.node, entry, suspend))) return "parked";
    const inbox = await control.runQueue.inbox(entry);
    await this.recordAnswers(entry, inbox);
    const messages = inbox.filter(({ kind }) => kind === "steer" || kind === "cancel");
    // Read before the progress, so that any later write shows as a change of `seq`.
    const info = await findSession(store, entry);
    const progress = await progressOf(store, entry);

    if (progress.is === "ended") return this.finish(entry, progress, messages);
    if (progress.is === "waiting" && (await skipRevokedCalls(this.node, entry, progress.open))) return undefined;
    if (progress.is === "waiting" && messages.length === 0) return this.park(entry, info.seq, progress.open);
    // The call to follow up on was settled from the command line. Resuming now would continue the previous run, which
    // nobody asked for.
    if (progress.is === "unstarted" && entry.spec.followsUp && !(await openCallsOf(store, entry)).due)
      return this.finish(entry, { seq: info.seq, run: entry.run - 1 }, messages);
    if (entry.state === "parked") return control.runQueue.unpark(entry).then(() => undefined);
    if (this.role === "worker") await this.checkWorkspace(info, messages);

    const attempt = new Attempt(this.node, entry, info.seq, this.role === "worker");
    const { error } = await this.whilePolling(attempt, () =>
      attempt.execute(progress.is === "unstarted", messages, suspend),
    );
    if (error && TRANSIENT.includes(error.code)) throw new LegatoError(error.code as "lease-lost", error.message);
    if (suspend.aborted) return undefined;
    const { seq } = await findSession(store, entry);
    // If no new run started, the entry was to resume the previous one.
    const run = progress.is === "unstarted" ? entry.run - 1 : entry.run;
    if (!error) return seq === info.seq ? this.finish(entry, { seq, run }, messages) : undefined;
    const after = await progressOf(store, { ...entry, afterSeq: info.seq });
    const isStuck = after.is === "unstarted" || (after.is === "open" && error.code !== "parked");
    return isStuck ? this.fail(entry, error, seq) : undefined;
  }

  private async checkWorkspace(info: SessionInfo, messages: InboxMessage[]): Promise<void> {
    if (!info.workspace || (await this.node.directory.get(info.tenant)).workspaces.nameOf(info) !== undefined) return;
    // The folder may be gone for good, so a cancel must be able to end the entry.
    if (messages.some(({ kind }) => kind === "cancel"))
      throw new Refusal("conflict", "The run was given up: it was cancelled, and its workspace is out of reach.");
    throw new WorkspaceUnseen(
      `This worker does not see the workspace ${info.workspace.root}. Mount the shared volume at the same path as on the API nodes, and give the same --workspaces and -C.`,
    );
  }

  private async recordAnswers(entry: QueueEntry, inbox: InboxMessage[]): Promise<void> {
    const { store, control, log } = this.node;
    for (const message of inbox) {
      // Its question ended with the attempt that asked it.
      if (message.kind === "elicitation") await control.runQueue.handled(entry, message);
      if (message.kind !== "answer") continue;
      const { approvals } = wireSessions({ store });
      const answer = { ...message, principal: { tenant: entry.tenant, user: message.by, via: message.via } };
      const verb = message.decision === "allow" ? "approve" : message.withdrawn ? "withdraw" : "deny";
      await approvals[verb](entry.session, message.call, answer).catch((error) => {
        if (!(error instanceof LegatoError) || TRANSIENT.includes(error.code)) throw error;
        log("warn", "An answer came too late.", {
          ...keyOf(entry),
          call: message.call,
          by: message.by,
          code: error.code,
        });
      });
      await control.runQueue.handled(entry, message);
    }
  }

  private async park(entry: QueueEntry, seq: number, open: OpenCalls): Promise<DriveResult | undefined> {
    const until = await wakeTimeOf(this.node, entry, open);
    return (await this.node.control.runQueue.park(entry, seq, runsOf(open), until)) ? "parked" : undefined;
  }

  /** The entry's run has ended. The entry ends too, unless a steer came too late for the run, or a call still waits. */
  private async finish(
    entry: QueueEntry,
    end: { seq: number; run: number },
    messages: InboxMessage[],
  ): Promise<DriveResult | undefined> {
    const { store, control } = this.node;
    const { seq } = await findSession(store, entry);
    const open = await this.folds.inTurn("all", () => openCallsOf(store, entry));
    if (await skipRevokedCalls(this.node, entry, open)) return undefined;
    const steers = await this.unrecordedSteers(entry, messages);
    const [late] = steers;
    if (late && !messages.some(({ kind }) => kind === "cancel")) return this.startWith(late, entry, end, open);

    const undelivered = steers.map((steer) => undeliveredSteer(steer, CANCELLED_FIRST));
    // A call that this run was to follow up on, and could not, waits for its user's next prompt or resume.
    const isNew =
      open.due && open.due.id !== entry.spec.followsUp && (await mayStartRunFor(this.node, entry, open.due));
    const due = isNew ? open.due : undefined;
    if (!due && open.questions.length + open.jobs.length === 0)
      return (await control.runQueue.finish(entry, undelivered)) ? "ended" : undefined;

    for (const steer of undelivered) await control.runQueue.markUndelivered(entry, steer);
    for (const message of messages) await control.runQueue.handled(entry, message);
    if (!due) return this.park(entry, seq, open);
    // The next run takes the answered call up as the user who made it, with the key and secrets that its run had.
    const earlier = credentialsOf(entry);
    const { choices } = entry.spec;
    const spec = { ...earlier[due.run], principal: due.principal, choices, earlier, followsUp: due.id };
    await control.runQueue.startNextRun(entry, { run: end.run + 1, afterSeq: seq, spec });
    return undefined;
  }

  /** A steer that came too late for its run becomes the prompt of the next, which acts for whoever wrote it. */
  private async startWith(
    late: InboxMessage & { kind: "steer" },
    entry: QueueEntry,
    end: { seq: number; run: number },
    open: OpenCalls,
  ) {
    const { store, control } = this.node;
    // It was meant for that run, so after a dry run the next is a dry run too.
    const last = (await store.lastRecord(entry, ["run.started"])) as JournalRecord<"run.started"> | undefined;
    const replaced = { run: entry.run, afterSeq: entry.afterSeq, order: parkedSpec(entry, runsOf(open)) };
    const { tools, instructions } = last?.content.scope ?? {};
    const spec = {
      principal: { tenant: entry.tenant, user: late.by, roles: late.roles, via: late.via },
      key: late.key,
      sealedSecrets: late.by === entry.spec.principal.user ? entry.spec.sealedSecrets : undefined,
      choices: entry.spec.choices,
      input: {
        prompt: late.text,
        messageId: late.messageId,
        dryRun: last?.facts.dryRun,
        output: last?.content.answer?.schema,
        tools,
        instructions,
      },
      ...(open.owners.length > 0 && { replaced, earlier: credentialsOf({ run: entry.run, spec: replaced.order }) }),
    };
    await control.runQueue.startNextRun(entry, { run: end.run + 1, afterSeq: end.seq, spec }, late);
    return undefined;
  }

  private async unrecordedSteers(entry: QueueEntry, messages: InboxMessage[]) {
    const steers = messages.filter((message) => message.kind === "steer");
    if (steers.length === 0) return [];
    const recorded = await this.recordsOf(entry, "run.steered");
    const ids = new Set(recorded.map(({ facts }) => (facts as { id?: string }).id));
    return steers.filter(({ id }) => !ids.has(id));
  }

  /** Gives none if the journal is damaged, so that its entry can still be marked as failed. */
  private recordsOf({ tenant, session }: QueueEntry, type: JournalRecord["type"]) {
    return this.node.store.scan({ tenant, sessions: [session], types: [type] }).catch((error) => {
      if (isDamage(error)) return [];
      throw error;
    });
  }

  private async handleError(entry: QueueEntry, error: unknown): Promise<DriveResult | undefined> {
    if (error instanceof StaleEntry) return undefined;
    if (isTransient(error)) throw error;
    if (error instanceof Refusal || error instanceof LegatoError)
      return this.fail(entry, { code: error.code, message: error.message });
    // A fault in Legato itself would come back on every try.
    this.node.log("error", "A run broke.", {
      ...keyOf(entry),
      stack: error instanceof Error ? error.stack : String(error),
    });
    return this.fail(entry, { code: "internal", message: "The run broke. The server's log says why." });
  }

  /**
   * Fails the entry under the session's lease, and only if the journal is still at `seq`, so that a run which another
   * process has taken over is left alone.
   */
  private async fail(entry: QueueEntry, error: RunError, seq?: number): Promise<DriveResult | undefined> {
    const { store, log } = this.node;
    const open = await openDespiteFailure(this.node, entry);
    if (open) {
      log("warn", "A follow-up cannot start, and will be tried again.", { ...keyOf(entry), code: error.code });
      return this.park(entry, seq ?? entry.afterSeq, open);
    }
    const lease = await store.acquire(entry).catch((refusal) => {
      // Any other refusal means that the session is gone, erased or damaged, so no other process holds it either.
      if (isTransient(refusal)) throw refusal;
    });
    try {
      if (seq !== undefined && (await store.findSession(entry))?.seq !== seq) return undefined;
      if (!(await this.recordFailure(entry, error))) return undefined;
    } finally {
      if (lease) await store.release(lease).catch(() => {});
    }
    log("warn", "A run cannot go on.", { ...keyOf(entry), code: error.code });
    // Look again: the parked entry that this one replaced may have been restored.
    return undefined;
  }

  /** Keeps the prompt and the steers that never reached the journal, so that their authors can get them back. */
  private async recordFailure(entry: QueueEntry, error: RunError): Promise<boolean> {
    const { control } = this.node;
    await announceFailure(this.node, entry, error);
    const starts = await this.recordsOf(entry, "run.started");
    const neverStarted = entry.spec.input !== undefined && starts.every(({ seq }) => seq <= entry.afterSeq);
    const prompt = neverStarted ? undeliveredPrompt(entry, error) : [];
    if (neverStarted && entry.spec.replaced) return control.runQueue.reinstate(entry, error, prompt);
    const steers = (await this.unrecordedSteers(entry, await control.runQueue.inbox(entry))).map((steer) =>
      undeliveredSteer(steer, error),
    );
    const spec = { ...entry.spec, neverStarted: (neverStarted && starts.length > 0) || undefined };
    return control.runQueue.fail(
      { ...entry, spec },
      error,
      [...prompt, ...steers],
      await runsWithJobs(this.node, entry),
    );
  }

  /** Polls for messages while `work` runs. One query serves every run in this process. */
  private async whilePolling<Result>(attempt: Attempt, work: () => Promise<Result>): Promise<Result> {
    const poll = async () => {
      this.checkInboxes(await this.node.control.runQueue.withMessages().catch(() => []));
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

function runsOf({ owners }: OpenCalls): number[] {
  return owners.map(({ run }) => run);
}

function isTransient(error: unknown): boolean {
  return error instanceof WorkspaceUnseen || (error instanceof LegatoError && TRANSIENT.includes(error.code));
}

function keyOf({ tenant, session, run }: QueueEntry) {
  return { tenant, session, run };
}
