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
    const { store, lease, clock, signal } = this.session;
    if (this.held || this.name === undefined) return;
    const startedAt = clock.now();
    let told = false;
    for (let waitMs = 2; !(await store.lockWorkspace(lease, this.name)); waitMs = Math.min(waitMs * 2, 100)) {
      if (signal.aborted || clock.now() - startedAt > LONGEST_LOCK_WAIT_MS)
        throw new ToolError(callWords.workspaceBusy);
      if (!told && clock.now() - startedAt > 1000) {
        told = true;
        this.session.emit({
          type: "notice",
          kind: "waiting",
          message: "Waiting for another session to finish a call.",
        });
      }
      await sleep(clock, waitMs, signal);
    }
    this.held = true;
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
