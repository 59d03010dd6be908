import { randomUUID } from "node:crypto";
import type { Attributes } from "@opentelemetry/api";
import { resourceFromAttributes } from "@opentelemetry/resources";
import manifest from "../../package.json" with { type: "json" };
import type { Environment } from "../core/environment.ts";
import { messageOf } from "../core/errors.ts";
import type { Lease, NewRecord, Store } from "../core/store.ts";
import { settlesWithin } from "../system/waiting.ts";
import { Collector } from "./collector.ts";
import { Content } from "./content.ts";
import type { Exporter } from "./exporter.ts";
import { metricExporter } from "./metrics.ts";
import { SessionTrace, SPAN_TYPES, type TimedRecord } from "./session-trace.ts";
import { readSettings, type TelemetrySettings } from "./settings.ts";
import type { Span } from "./spans.ts";
import { traceExporter } from "./traces.ts";

const CLOSE_LIMIT_MS = 2000;

interface Followed {
  trace: SessionTrace;
  /** The records from before this lease have been folded in. Most outside calls do without them. */
  hasHistory: boolean;
  /** Resolves when the records seen so far have been folded. */
  folded: Promise<void>;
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
    if (!known && !records.some(({ type }) => SPAN_TYPES.includes(type))) return;
    const followed = known ?? {
      trace: this.follow(lease),
      hasHistory: afterSeq === 0,
      folded: Promise.resolve(),
      seq: 0,
    };
    followed.seq = afterSeq + records.length;
    this.followed.set(lease, followed);

    const folded: Promise<void> = followed.folded
      .then(async () => {
        for (const [index, record] of records.entries()) {
          const timed = { ...record, seq: afterSeq + index + 1 } as TimedRecord;
          if (!followed.hasHistory && followed.trace.needsHistory(timed)) {
            followed.trace = this.follow(lease, await this.historyOf(lease, timed.seq - 1));
            followed.hasHistory = true;
          }
          followed.trace.fold(timed);
        }
      })
      .catch((error) => this.report(`session ${lease.session} cannot be followed: ${messageOf(error)}`))
      .finally(() => this.folding.delete(folded));
    followed.folded = folded;
    this.folding.add(folded);
  }

  async close(): Promise<void> {
    await settlesWithin(this.flush(), CLOSE_LIMIT_MS);
    for (const collector of this.collectors) collector.abandon();
    await Promise.all(this.collectors.map((collector) => collector.idle()));
  }

  private async flush(): Promise<void> {
    await Promise.all(this.folding);
    for (const collector of this.collectors) collector.hurry();
    await Promise.allSettled(this.exporters.map((exporter) => exporter.close()));
  }

  private async historyOf({ tenant, session }: Lease, throughSeq: number): Promise<TimedRecord[]> {
    const records = await (this.settings.contentLimit === undefined
      ? this.store.scan({ tenant, sessions: [session], types: [...SPAN_TYPES] })
      : this.store.read({ tenant, session }));
    return records.filter(({ seq }) => seq <= throughSeq) as TimedRecord[];
  }

  private follow({ tenant, session }: Lease, history: TimedRecord[] = []): SessionTrace {
    const trace = new SessionTrace({ tenant, session }, new Content(this.settings.contentLimit));
    for (const record of history) trace.fold(record);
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
