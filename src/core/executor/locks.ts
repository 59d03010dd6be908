import { sleep } from "../clock.ts";
import { ToolError } from "../errors.ts";
import { callWords } from "../wording/calls.ts";
import type { GateContext, SessionContext } from "./context.ts";
import { touchesWorkspace } from "./effects.ts";
import type { Validated } from "./prepare.ts";
import { isCounted } from "./quotas.ts";

const LONGEST_LOCK_WAIT_MS = 15 * 60_000;

/** A lock that all sessions in the store respect. Without a name it is the workspace's, if there is one. */
export class StoreLock {
  private held = false;

  constructor(
    private readonly session: SessionContext,
    private readonly name = session.workspace?.id,
  ) {}

  async take(): Promise<void> {
    const { name, session } = this;
    if (this.held || name === undefined) return;
    // Asked before lining up, because a session may take again a lock that those in the queue are waiting for.
    if (!(await session.store.lockWorkspace(session.lease, name))) await this.waitFor(name);
    this.held = true;
  }

  /** If every waiting session asked the store, their questions would hold up the one that has the lock. */
  private async waitFor(name: string): Promise<void> {
    const { session } = this;
    const { store, lease, clock, signal } = session;
    const giveUpAt = clock.now() + LONGEST_LOCK_WAIT_MS;
    const stopTelling = clock.after(1000, () =>
      session.emit({ type: "notice", kind: "waiting", message: "Waiting for another session to finish a call." }),
    );
    const leaveQueue = await store.lockQueues?.enter(name, signal);
    try {
      for (let waitMs = 2; !signal.aborted; waitMs = Math.min(waitMs * 2, 100)) {
        if (await store.lockWorkspace(lease, name)) return;
        if (clock.now() > giveUpAt) break;
        await sleep(clock, waitMs, signal);
      }
      throw new ToolError(callWords.workspaceBusy);
    } finally {
      stopTelling();
      leaveQueue?.();
    }
  }

  async release(): Promise<void> {
    if (!this.held || this.name === undefined) return;
    this.held = false;
    await this.session.store.unlockWorkspace(this.session.lease, this.name);
  }
}

/** Runs `work` with other sessions' effects kept out of the workspace. */
export async function withWorkspaceLock<Result>(session: SessionContext, work: () => Promise<Result>): Promise<Result> {
  const lock = new StoreLock(session);
  await lock.take();
  try {
    return await work();
  } finally {
    await lock.release();
  }
}

/** The locks that the calls under way have taken. */
export class CallLocks {
  private workspace?: StoreLock;
  /** Held from reading a running total until the call has been added to it. */
  private totals?: StoreLock;

  async take(context: GateContext, { tool, declared }: Validated): Promise<void> {
    if (touchesWorkspace(declared)) {
      this.workspace ??= new StoreLock(context);
      await this.workspace.take();
    }
    if (isCounted(context, tool.name)) {
      this.totals ??= new StoreLock(context, `totals:${context.lease.tenant}`);
      await this.totals.take();
    }
  }

  async releaseTotals(): Promise<void> {
    await this.totals?.release();
    this.totals = undefined;
  }

  async release(): Promise<void> {
    await this.releaseTotals();
    await this.workspace?.release();
    this.workspace = undefined;
  }
}
