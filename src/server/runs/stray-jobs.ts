import { messageOf } from "../../core/errors.ts";
import { sessionsWithJobs } from "../../core/executor/ledger.ts";
import { readState } from "../../core/journal/checkpoint.ts";
import type { SessionInfo, SessionKey } from "../../core/store.ts";
import type { ServerNode } from "../node.ts";
import { checkEach, jobsStillAllowed, runsWithJobs } from "./long-jobs.ts";
import { idOf } from "./pubsub.ts";
import { openCallsOf } from "./run-progress.ts";

/** A session that has a run seldom has a job from the gateway too, so such sessions are looked at less often. */
const SWEEPS_BETWEEN_FULL_ONES = 10;

/**
 * Follows the jobs that no parked run does: those that were started through the gateway, and those of a session whose
 * run could not go on. Their outcomes are recorded, and reach the model with its next request.
 */
export class StrayJobs {
  private readonly checking = new Map<string, Promise<void>>();
  private sweeps = 0;
  private readonly failures = new Map<string, string>();

  constructor(
    private readonly node: ServerNode,
    private readonly stopping: AbortSignal,
  ) {}

  /** Starts the checks and does not wait for them, so that a slow poll holds up no other session. */
  async sweep(): Promise<void> {
    const { store, control } = this.node;
    const takesAll = this.sweeps++ % SWEEPS_BETWEEN_FULL_ONES === 0;
    for (const { tenant } of await control.tenants.list()) {
      const sessions = await sessionsWithJobs(store, tenant);
      const entries = sessions.length > 0 && !takesAll ? await control.runQueue.states(tenant) : [];
      const followed = new Set(entries.flatMap(({ session, state }) => (state === "failed" ? [] : session)));
      for (const session of sessions) if (!followed.has(session)) this.start({ tenant, session });
    }
  }

  async finish(): Promise<void> {
    await Promise.all(this.checking.values());
  }

  private start(key: SessionKey): void {
    const id = idOf(key);
    if (this.checking.has(id)) return;
    const checked = this.check(key).then(
      () => void this.failures.delete(id),
      (error) => {
        const cause = messageOf(error);
        if (this.failures.get(id) !== cause)
          this.node.log("warn", "A session's jobs will be checked later.", { ...key, cause });
        this.failures.set(id, cause);
      },
    );
    this.checking.set(
      id,
      checked.finally(() => this.checking.delete(id)),
    );
  }

  private async check(key: SessionKey): Promise<void> {
    const { node } = this;
    const [info, entry] = [await node.store.findSession(key), await node.control.runQueue.find(key)];
    if (!info) return;
    const failed = entry?.state === "failed" ? entry : undefined;
    const ofRuns = failed ? await jobsStillAllowed(node, failed, info, (await openCallsOf(node.store, key)).jobs) : [];
    const jobs = [...ofRuns, ...(await this.ofTheGateway(info))];
    if (jobs.length > 0) await checkEach(node, { info, entry, jobs }, this.stopping);
    if (failed) await node.control.runQueue.keepSecretsOf(failed, await runsWithJobs(node, failed));
  }

  /** The command line and the library may keep jobs in the same database, and follow those themselves. */
  private async ofTheGateway(info: SessionInfo) {
    const made = await readState(this.node.store, info, ({ calls }) =>
      [...calls.jobs].flatMap(({ id, origin, caller, intent }) =>
        origin !== "model" && caller.principal.tenant !== undefined ? { id, tool: intent?.tool ?? "" } : [],
      ),
    );
    if (made.length === 0) return [];
    const tenant = await this.node.directory.get(info.tenant);
    const tools = await tenant.tools.names();
    return made.filter(({ tool }) => tools.includes(tool) || tenant.personalTools.has(tool));
  }
}
