import { randomUUID } from "node:crypto";
import type { Attributes } from "@opentelemetry/api";
import { resourceFromAttributes } from "@opentelemetry/resources";
import manifest from "../../package.json" with { type: "json" };
import { sleep, systemClock } from "../core/clock.ts";
import type { Environment } from "../core/environment.ts";
import { messageOf } from "../core/errors.ts";
import type { Lease, NewRecord, Store } from "../core/store.ts";
import { Collector } from "./collector.ts";
import { Content } from "./content.ts";
import type { Exporter } from "./exporter.ts";
import { metricExporter } from "./metrics.ts";
import { DRIVING_TYPES, SessionTrace, type TimedRecord } from "./session-trace.ts";
import { readSettings, type TelemetrySettings } from "./settings.ts";
import type { Span } from "./spans.ts";
import { traceExporter } from "./traces.ts";

const CLOSE_LIMIT_MS = 2000;

interface Followed {
  trace: Promise<SessionTrace>;
  /** The last record seen. */
  seq: number;
}

/** Follows the sessions that are written through one store, and exports what they do. Nothing here throws. */
export class Telemetry {
  private readonly settings: TelemetrySettings;
  private readonly collectors: Collector[];
  private readonly exporters: Exporter[];
  /** By lease, so that a session takes no memory here once it is let go, however that comes about. */
  private readonly followed = new WeakMap<Lease, Followed>();
  private readonly folding = new Set<Promise<void>>();
  private hasReported = false;

  constructor(
    private readonly store: Store,
    env: Environment,
    private readonly warn: (message: string) => void,
  ) {
    const settings = readSettings(env);
    for (const problem of settings.problems) warn(problem);
    const resource = resourceFromAttributes({
      "service.name": "legato",
      // Each keeps its own running totals, which a backend must not take for one series.
      "service.instance.id": randomUUID(),
      "telemetry.sdk.name": "opentelemetry",
      "telemetry.sdk.language": "nodejs",
      ...settings.resource,
    });
    const scope = { name: "legato", version: manifest.version };
    const shared = { settings, resource, scope, report: (problem: string) => this.report(problem) };
    this.settings = settings;
    this.collectors = settings.destinations.map((destination) => new Collector(destination));
    this.exporters = this.collectors.map((collector) =>
      (collector.destination.signal === "TRACES" ? traceExporter : metricExporter)({ ...shared, collector }),
    );
  }

  /** These records are durable, and follow record `afterSeq`. */
  observe(lease: Lease, afterSeq: number, records: NewRecord[]): void {
    const known = this.followed.get(lease);
    const isRepeat = known && afterSeq < known.seq;
    if (isRepeat || this.exporters.length === 0) return;
    if (!known && !records.some(({ type }) => DRIVING_TYPES.includes(type))) return;
    const trace = known?.trace ?? this.follow(lease, afterSeq);
    this.followed.set(lease, { trace, seq: afterSeq + records.length });

    const folded: Promise<void> = trace
      .then((session) => {
        for (const [index, record] of records.entries())
          session.fold({ ...record, seq: afterSeq + index + 1 } as TimedRecord);
      })
      .catch((error) => this.report(`session ${lease.session} cannot be followed: ${messageOf(error)}`))
      .finally(() => this.folding.delete(folded));
    this.folding.add(folded);
  }

  async close(): Promise<void> {
    const finished = new AbortController();
    await Promise.race([this.flush(), sleep(systemClock, CLOSE_LIMIT_MS, finished.signal)]);
    finished.abort();
    for (const collector of this.collectors) collector.abandon();
    await Promise.all(this.collectors.map((collector) => collector.idle()));
  }

  private async flush(): Promise<void> {
    await Promise.all(this.folding);
    for (const collector of this.collectors) collector.hurry();
    await Promise.allSettled(this.exporters.map((exporter) => exporter.close()));
  }

  private async follow({ tenant, session }: Lease, throughSeq: number): Promise<SessionTrace> {
    const { store, settings } = this;
    const trace = new SessionTrace({ tenant, session }, new Content(settings.contentLimit));
    if (throughSeq > 0) {
      const history = await (settings.contentLimit === undefined
        ? store.scan({ tenant, sessions: [session], types: [...DRIVING_TYPES] })
        : store.read({ tenant, session }));
      for (const record of history) if (record.seq <= throughSeq) trace.fold(record as TimedRecord);
    }
    trace.takeOver((span) => this.export(span));
    return trace;
  }

  private export(span: Span): void {
    const events = span.events.map((event) => ({ ...event, attributes: withValues(event.attributes) }));
    const whole = { ...span, attributes: withValues(span.attributes), events };
    for (const exporter of this.exporters) exporter.add(whole);
  }

  private report(problem: string): void {
    if (!this.hasReported) this.warn(`Telemetry is being lost, but runs are not affected: ${problem}`);
    this.hasReported = true;
  }
}

function withValues(attributes: Attributes): Attributes {
  return Object.fromEntries(Object.entries(attributes).filter(([, value]) => value !== undefined));
}
