import { messageOf } from "../../core/errors.ts";
import type { SessionKey } from "../../core/store.ts";
import { plural } from "../../core/text.ts";
import type { RunAccepted } from "../api.ts";
import type { IdempotencyKey } from "../control/idempotency.ts";
import { MOST_MESSAGES } from "../control/inbox.ts";
import type { Message, QueueEntry } from "../control/queue-entry.ts";
import type { Admission } from "../control/run-queue.ts";
import type { ServerNode } from "../node.ts";
import { Refusal } from "../refusal.ts";
import { quotasOfUser } from "../tenants/quotas.ts";
import type { Tenant } from "../tenants/tenant.ts";
import type { Dispatcher, WakeReason } from "./dispatcher.ts";

const REMINDERS_AT_ONCE = 20;

/** Accepts entries, and messages for them. Each is stored before it is dispatched, so none is lost if the node dies. */
export class RunQueue {
  constructor(
    private readonly node: ServerNode,
    private readonly dispatcher: Dispatcher,
  ) {}

  async admit(
    tenant: Tenant,
    entry: Omit<QueueEntry, "state" | "version">,
    idempotency?: IdempotencyKey,
  ): Promise<RunAccepted> {
    const most = tenant.settings.quotas.concurrentRuns;
    const mostOfUser = quotasOfUser(tenant.settings.quotas, entry.spec.principal).concurrentRuns;
    const accepted = acceptedOf(
      await this.node.control.runQueue.admit(entry, most, idempotency, mostOfUser),
      most,
      mostOfUser,
    );
    await this.wake({ tenant: tenant.name, session: accepted.session }, "start");
    return accepted;
  }

  /** False if the session has no entry. Without a message, it only tells the entry that its journal has changed. */
  async post(key: SessionKey, message?: Message): Promise<boolean> {
    const posted = await this.node.control.runQueue.post(key, message);
    if (posted === "full") throw new Refusal("rate-limited", `${MOST_MESSAGES} messages already wait for this run.`, 1);
    if (posted === "no-entry") return false;
    await this.wake(key, message?.kind === "steer" || message?.kind === "cancel" ? message.kind : "approval");
    return true;
  }

  /** Tells a session that there is news of one of its tools' long jobs. */
  async nudge(key: SessionKey): Promise<void> {
    if (await this.node.control.runQueue.nudge(key)) await this.wake(key, "reminder");
  }

  /** Dispatches the entries whose first dispatch failed, and wakes the parked ones whose time has come. */
  async remind(): Promise<void> {
    const { runQueue } = this.node.control;
    const remindOf = async (entry: Pick<QueueEntry, "tenant" | "session" | "state">) => {
      if (entry.state === "parked") await runQueue.nudge(entry);
      await this.dispatch(entry, "reminder");
    };
    for (const due = await runQueue.due(); due.length > 0; ) {
      const results = await Promise.allSettled(due.splice(0, REMINDERS_AT_ONCE).map(remindOf));
      // The dispatcher must be down, so the rest would fail too.
      if (results.every((result) => result.status === "rejected")) throw results[0]?.reason;
    }
  }

  /** Wakes parked runs whose journal has changed without a `post`, as after an answer from the command line. */
  async catchUp(): Promise<void> {
    for (const key of await this.node.control.runQueue.parkedWithNewRecords()) await this.post(key);
  }

  private async dispatch({ tenant, session }: SessionKey, reason: WakeReason): Promise<void> {
    const { control, pubsub } = this.node;
    const key = { tenant, session };
    const entry = await control.runQueue.find(key);
    await this.dispatcher.wake(key, reason);
    pubsub.publish(key);
    if (entry) await control.runQueue.markDispatched(entry);
  }

  /** An entry that cannot be dispatched now stays due for `remind`, so a failure here is only a delay. */
  private async wake(key: SessionKey, reason: WakeReason): Promise<void> {
    try {
      await this.dispatch(key, reason);
    } catch (error) {
      this.node.log("warn", "A run will be passed on later.", {
        tenant: key.tenant,
        session: key.session,
        cause: messageOf(error),
      });
    }
  }
}

export function acceptedOf(admission: Admission, most: number, mostOfUser = most): RunAccepted {
  if (admission === "busy")
    throw new Refusal("session-busy", "The session has a run going. Steer it, cancel it, or wait.");
  if (admission === "too-many")
    throw new Refusal("too-many-runs", `This tenant may have ${most} runs going at once.`, 1);
  if (admission === "too-many-of-user")
    throw new Refusal("too-many-runs", `One user may have ${plural(mostOfUser, "run")} going at once.`, 1);
  if (admission === "key-reused") throw new Refusal("key-reused", "That Idempotency-Key was used for another request.");
  return { session: admission.session, run: admission.run, after: String(admission.afterSeq) };
}
