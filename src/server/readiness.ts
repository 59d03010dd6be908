import { hostname } from "node:os";
import { sleep, systemClock } from "../core/clock.ts";
import { messageOf } from "../core/errors.ts";
import type { ServerNode } from "./node.ts";
import { checkPackImports } from "./tenants/check.ts";
import { Tenant } from "./tenants/tenant.ts";

const CHECK_EVERY_MS = 15_000;
/** `/readyz` needs no key, so requests that come faster than this share one look at the tenants. */
const FRESH_MS = 1000;

/** What is known of a tenant's tools, which are tried in the background since they may hang. */
interface Trial {
  cause?: string;
  isRunning: boolean;
  hasEnded: boolean;
}

/** Knows which tenants cannot run on this node: for their settings, their model's key, a pack or an MCP server. */
export class Readiness {
  private readonly name = `${hostname()}:${process.pid}`;
  private readonly trials = new WeakMap<Tenant, Trial>();
  private causes: ReadonlyMap<string, string> = new Map();
  private isSettled = false;
  private latest?: { at: number; done: Promise<void> };
  private reportedAt = 0;

  constructor(
    private readonly node: ServerNode,
    private readonly stopping: AbortSignal,
  ) {}

  /** Keeps the metric, the log and `legato tenants list` up to date until the node stops. */
  async keepChecking(): Promise<void> {
    // Every request fails while the database is away, so that is logged often enough.
    for (; !this.stopping.aborted; await sleep(systemClock, CHECK_EVERY_MS, this.stopping))
      await this.check().catch(() => {});
    await this.latest?.done.catch(() => {});
    if (this.causes.size > 0) await this.node.control.problems.report(this.name, new Map()).catch(() => {});
  }

  /**
   * The answer to `/readyz`, which rejects while the database is away. A broken tenant is usually broken on every node,
   * so it fails only a `strict` probe: otherwise one tenant could take them all out of service. It names no tenant.
   */
  async answer({ searchParams }: URL): Promise<Response> {
    await this.node.control.tenants.find("");
    await this.check();
    const brokenTenants = this.causes.size;
    const ok = !searchParams.has("strict") || (brokenTenants === 0 && this.isSettled);
    const status = brokenTenants > 0 ? "degraded" : this.isSettled ? "ready" : "checking";
    return Response.json(
      { ok, status, brokenTenants },
      { status: ok ? 200 : 503, headers: { "cache-control": "no-store" } },
    );
  }

  private check(): Promise<void> {
    if (this.latest && Date.now() - this.latest.at < FRESH_MS) return this.latest.done;
    const latest = { at: Infinity, done: this.look().finally(() => void Object.assign(latest, { at: Date.now() })) };
    this.latest = latest;
    return latest.done;
  }

  private async look(): Promise<void> {
    const { directory, control, metrics, log } = this.node;
    const causes = new Map<string, string>();
    let isSettled = true;
    for (const [name, tenant] of await directory.all()) {
      const trial = tenant instanceof Tenant ? this.tryTools(tenant) : undefined;
      const cause = tenant instanceof Tenant ? (tenant.problem ?? trial?.cause) : tenant;
      if (cause !== undefined) causes.set(name, cause);
      if (trial && !trial.hasEnded) isSettled = false;
    }
    const broken = [...causes].filter(([tenant, cause]) => this.causes.get(tenant) !== cause);
    const mended = [...this.causes.keys()].filter((tenant) => !causes.has(tenant));
    const isReportOld = causes.size > 0 && Date.now() - this.reportedAt >= CHECK_EVERY_MS;
    if (broken.length > 0 || mended.length > 0 || isReportOld) {
      await control.problems.report(this.name, causes);
      this.reportedAt = Date.now();
    }
    for (const [tenant, cause] of broken) log("warn", "A tenant cannot run on this node.", { tenant, cause });
    for (const tenant of mended) log("info", "A tenant can run again.", { tenant });
    metrics.brokenTenants.set(causes.size);
    [this.causes, this.isSettled] = [causes, isSettled];
  }

  /** Packs are imported unasked. MCP servers are not started, and are only tried again once a run has found one failing. */
  private tryTools(tenant: Tenant): Trial {
    const trial = this.trials.get(tenant) ?? { isRunning: false, hasEnded: !tenant.settings.packs?.length };
    this.trials.set(tenant, trial);
    const lacksTools = tenant.tools.problem !== undefined;
    if (trial.isRunning || (trial.hasEnded && trial.cause === undefined && !lacksTools)) return trial;
    trial.isRunning = true;
    // A source that still fails is reported by `tenant.problem`.
    const attempt = lacksTools ? tenant.tools.check(this.stopping).catch(() => {}) : checkPackImports(tenant);
    void attempt
      .then(() => undefined, messageOf)
      .then((cause) => Object.assign(trial, { cause, isRunning: false, hasEnded: true }));
    return trial;
  }
}
