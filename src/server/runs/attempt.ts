import { LegatoError } from "../../core/errors.ts";
import type { RunResult } from "../../core/journal/events.ts";
import type { Run } from "../../core/loop/run-handle.ts";
import { findSession } from "../../core/session/hold.ts";
import type { Store } from "../../core/store.ts";
import type { Runtime } from "../../runtime/options.ts";
import { attachmentsOf, type InboxMessage, type Live, type QueueEntry } from "../control/queue-entry.ts";
import { undeliveredSteer } from "../control/undelivered.ts";
import { hasLostIssuer } from "../identity/claims.ts";
import type { ServerNode } from "../node.ts";
import { Refusal } from "../refusal.ts";
import { denying, stopsOf } from "../stops.ts";
import { OpenElicitations } from "./elicitations.ts";
import { liveAfter } from "./live.ts";

const STORE_LIVE_EVERY_MS = 150;

/** The entry or its journal changed between the decision to make an attempt and the taking of the session's lease. */
export class StaleEntry extends Error {}

/** One stretch of a run in this process: from its start or a resume, until it ends, parks or is suspended. */
export class Attempt {
  private readonly cancel = new AbortController();
  private readonly delivered = new Set<string>();
  private readonly steers: Promise<void>[] = [];
  private run?: Run;
  private elicitations?: OpenElicitations;
  private live?: Live;
  private storingLive?: Promise<void>;

  constructor(
    private readonly node: ServerNode,
    readonly entry: QueueEntry,
    /** The journal's last record when this attempt was decided on. */
    private readonly seq: number,
    private readonly storesLive: boolean,
  ) {}

  async execute(isNew: boolean, inbox: InboxMessage[], suspend: AbortSignal): Promise<RunResult> {
    const { node, entry } = this;
    const store = { ...node.store, acquire: this.acquire };
    const { directory, pubsub, metrics, log } = node;
    const info = await findSession(store, entry);
    const tenant = await directory.get(entry.tenant);
    await directory.learnSecrets();
    const stopOn = stopsOf(node.control, entry.tenant, { givesReason: !entry.spec.principal.via });
    this.elicitations = new OpenElicitations(node, entry, suspend);
    const users = [entry.spec.principal.user ?? []].flat();
    const runtime = tenant.runtime(
      tenant.workspaces.rootOf(info),
      entry.spec.choices,
      { store, users, onElicitation: this.elicitations.ask, policy: { authorize: denying(stopOn) } },
      { suspend, givenToRun: this.givenToRun, oversight: { stopOn } },
    );
    try {
      // A tenant stop or a key revocation cancels the entries that exist at the time, so check again for one that came
      // while this entry was being admitted.
      const stop = await node.control.tenants.wholeStop(entry.tenant);
      if (stop) this.cancel.abort({ by: stop.by });
      const key = entry.spec.key === undefined ? undefined : await node.control.keys.find(entry.spec.key);
      const isRevoked = key ? key.revokedAt !== undefined : hasLostIssuer(entry.spec.principal, tenant.settings.oidc);
      if (isRevoked && !inbox.some(({ kind }) => kind === "cancel")) this.cancel.abort();
      this.run = isNew && !entry.spec.followsUp ? this.start(runtime) : await this.resume(runtime);
      this.deliver(inbox);
      for await (const event of this.run) {
        metrics.count(event);
        if (event.type === "elicitation.answered") await this.elicitations.clear(event);
        if (event.type === "notice" && event.kind === "tools") log("warn", event.message, { tenant: entry.tenant });
        this.show(liveAfter(this.live, event, entry.run));
      }
      const result = await this.run.result;
      const { session, status, rounds, cost, error } = result;
      log("info", "A run stopped.", {
        tenant: entry.tenant,
        session,
        run: entry.run,
        status,
        rounds,
        cost,
        code: error?.code,
      });
      return result;
    } finally {
      this.live = undefined;
      pubsub.setLive(entry, undefined);
      await Promise.all([this.storingLive, ...this.steers, runtime.close()]);
    }
  }

  async readInbox(): Promise<void> {
    // If the store is down, the next poll finds the messages.
    this.deliver(await this.node.control.runQueue.inbox(this.entry).catch(() => []));
  }

  /**
   * Checks that the entry is unchanged once the lease is held. Otherwise a process that froze before taking the lease
   * could wake and repeat a run that another has finished.
   */
  private readonly acquire: Store["acquire"] = async (key) => {
    const { store, control } = this.node;
    const lease = await store.acquire(key);
    // The log of a tool's long job has leases of its own.
    if (key.session !== this.entry.session) return lease;
    try {
      const [entry, info] = [await control.runQueue.find(key), await store.findSession(key)];
      if (entry?.version === this.entry.version && info?.seq === this.seq) return lease;
      throw new StaleEntry();
    } catch (error) {
      await store.release(lease).catch(() => {});
      throw error;
    }
  };

  private start(runtime: Runtime): Run {
    const { input, principal } = this.entry.spec;
    if (!input) throw new Refusal("conflict", "The run's prompt was never stored. Start it again.");
    const { prompt, ...given } = { ...input, attachments: attachmentsOf(input) };
    const { session } = this.entry;
    return runtime.run(prompt, { ...given, ...this.options(), principal, session });
  }

  /** Only the entry's first resume can be a person's. Those after an answer or a restart are the server's own. */
  private async resume(runtime: Runtime): Promise<Run> {
    const { tenant, session, afterSeq, spec } = this.entry;
    const last = await this.node.store.lastRecord(this.entry, ["run.resumed"]);
    const isTheirs = (last?.seq ?? 0) <= afterSeq && spec.resumedBy;
    const resumer = isTheirs ? { user: spec.resumedBy, via: spec.resumedVia } : { user: "legato" };
    return runtime.resume(session, { ...this.options(), principal: { tenant, ...resumer } });
  }

  private readonly givenToRun = (run: number) => {
    const earlier = run < this.entry.run ? this.entry.spec.earlier?.[run] : undefined;
    return earlier && this.node.vault.open(this.entry, earlier.sealedSecrets);
  };

  private options() {
    return { abortSignal: this.cancel.signal, ...this.node.vault.open(this.entry, this.entry.spec.sealedSecrets) };
  }

  /** Hands cancels, steers and answers for MCP servers to the run. Answers to approvals wait in the inbox until it has parked. */
  private deliver(inbox: InboxMessage[]): void {
    for (const message of inbox) {
      if (!this.run || this.delivered.has(message.id)) continue;
      if (message.kind === "elicitation" && !this.elicitations?.take(message)) continue;
      this.delivered.add(message.id);
      if (message.kind === "cancel") this.cancel.abort({ by: message.by, via: message.via });
      // After a failure the steer stays in the inbox, and its id keeps it from being recorded twice.
      if (message.kind === "steer") this.steers.push(this.steer(this.run, message).catch(() => {}));
    }
  }

  private async steer(run: Run, message: InboxMessage & { kind: "steer" }): Promise<void> {
    const { control, pubsub } = this.node;
    try {
      if (await run.steer(message.text, { by: message.by, via: message.via, id: message.id }))
        await control.runQueue.handled(this.entry, message);
    } catch (error) {
      if (!(error instanceof LegatoError && error.code === "usage")) throw error;
      // The text does not fit the model's window, and a retry would not help.
      await control.runQueue.markUndelivered(
        this.entry,
        undeliveredSteer(message, { code: "contextWindow", message: error.message }),
      );
      pubsub.publish(this.entry);
    }
  }

  private show(live: Live | undefined): void {
    if (live === this.live) return;
    this.live = live;
    this.node.pubsub.setLive(this.entry, live);
    if (this.storesLive) this.storingLive ??= this.storeLive();
  }

  /** Stores the live view for readers on other nodes, until it stops changing. A lost write only delays them. */
  private async storeLive(): Promise<void> {
    for (let stored: Live | undefined; ; ) {
      await new Promise((resolve) => setTimeout(resolve, STORE_LIVE_EVERY_MS));
      if (!this.live || this.live === stored) break;
      stored = this.live;
      await this.node.control.runQueue.storeLive(this.entry, stored).catch(() => {});
    }
    this.storingLive = undefined;
  }
}
