import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { RunEvent } from "../core/journal/events.ts";

/** No label names a tenant, a user or a tool, since `/metrics` needs no key. */
export class Metrics {
  readonly registry = new Registry();
  private readonly registers = [this.registry];

  readonly requests = new Histogram({
    name: "legato_http_request_duration_seconds",
    help: "API requests, until their headers are sent.",
    labelNames: ["method", "route", "status"],
    buckets: [0.005, 0.025, 0.1, 0.5, 2.5],
    registers: this.registers,
  });
  readonly driving = this.gauge("legato_runs_active", "Runs that this process is driving.");
  readonly followers = this.gauge("legato_event_streams_open", "Open event streams.");
  readonly webhooks = this.counter("legato_webhook_attempts_total", "Webhook attempts.", "outcome");
  readonly brokenTenants = this.gauge("legato_tenants_broken", "Tenants that cannot run on this node.");
  readonly expired = this.counter("legato_retention_deleted_sessions_total", "Sessions deleted by retention.");
  readonly freed = this.counter("legato_retention_freed_bytes_total", "Content freed by retention.");
  readonly retentionFailures = this.counter("legato_retention_failures_total", "Retention passes that failed.");
  readonly retries = this.counter("legato_run_retries_total", "Times that a run had to be taken up again.");
  private readonly runs = this.counter("legato_runs_total", "Runs that ended or parked.", "status");
  private readonly calls = this.counter("legato_calls_total", "Calls that settled.", "outcome");
  private readonly rounds = this.counter("legato_rounds_total", "Model requests that ended.", "stop");
  private readonly tokens = this.counter("legato_tokens_total", "Tokens of rounds. Input includes cached.", "kind");
  private readonly cost = this.counter("legato_cost_dollars_total", "The cost of priced rounds.");

  constructor() {
    collectDefaultMetrics({ register: this.registry });
  }

  count(event: RunEvent): void {
    if (event.type === "run.ended") this.runs.inc({ status: event.status });
    if (event.type === "call.settled") this.calls.inc({ outcome: event.outcome });
    if (event.type !== "round.ended") return;
    this.rounds.inc({ stop: event.stop });
    this.tokens.inc({ kind: "input" }, event.usage.inputTokens);
    this.tokens.inc({ kind: "cached" }, event.usage.cachedTokens);
    this.tokens.inc({ kind: "output" }, event.usage.outputTokens);
    this.cost.inc(event.cost ?? 0);
  }

  private gauge(name: string, help: string): Gauge {
    return new Gauge({ name, help, registers: this.registers });
  }

  private counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: this.registers });
  }
}
