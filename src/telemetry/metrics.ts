import type { Attributes } from "@opentelemetry/api";
import { JsonMetricsSerializer, ProtobufMetricsSerializer } from "@opentelemetry/otlp-transformer";
import { AggregationTemporality, MeterProvider, PeriodicExportingMetricReader } from "@opentelemetry/sdk-metrics";
import { ERROR_TYPE, GEN_AI, METRIC, OPERATION, SECOND_BUCKETS, TOKEN_BUCKETS } from "./conventions.ts";
import { deliver, type Exporter, type Pipeline } from "./exporter.ts";
import { CALL_DURATION, COST, type Span } from "./spans.ts";

const TOKEN_KINDS = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"] as const;

/** Every span counts, sampled or not. No series is split by tenant, session or user, so their number stays small. */
export function metricExporter(pipeline: Pipeline): Exporter {
  const { collector, settings, resource, scope } = pipeline;
  const serializer = collector.destination.json ? JsonMetricsSerializer : ProtobufMetricsSerializer;
  const reader = new PeriodicExportingMetricReader({
    exportIntervalMillis: settings.metricIntervalMs,
    exporter: {
      export(metrics, done) {
        void deliver(pipeline, serializer.serializeRequest(metrics)).then(done);
      },
      selectAggregationTemporality: () => AggregationTemporality[settings.deltas ? "DELTA" : "CUMULATIVE"],
      forceFlush: () => collector.idle(),
      shutdown: () => collector.idle(),
    },
  });
  const provider = new MeterProvider({ resource, readers: [reader] });
  const meter = provider.getMeter(scope.name, scope.version);
  const histogram = (name: string, unit: string, explicitBucketBoundaries: number[]) =>
    meter.createHistogram(name, { unit, advice: { explicitBucketBoundaries } });

  const counters = [
    ...TOKEN_KINDS.map((kind) => ({
      attribute: GEN_AI[kind],
      counter: meter.createCounter(METRIC[kind], { unit: "{token}" }),
      more: { [GEN_AI.tokenModality]: "unknown" },
    })),
    { attribute: COST, counter: meter.createCounter("legato.cost", { unit: "{USD}" }), more: {} },
  ];
  const tokenUsage = histogram(METRIC.tokenUsage, "{token}", TOKEN_BUCKETS);
  const durations = {
    run: histogram(METRIC.runDuration, "s", SECOND_BUCKETS),
    round: histogram(METRIC.roundDuration, "s", SECOND_BUCKETS),
    call: histogram(METRIC.callDuration, "s", SECOND_BUCKETS),
  };

  function add({ kind, start, end, attributes }: Span): void {
    const amount = (name: string) => Number(attributes[name] ?? 0);
    const series = (...names: string[]): Attributes => ({
      [GEN_AI.operation]: OPERATION[kind],
      ...Object.fromEntries(Object.entries(attributes).filter(([name]) => names.includes(name))),
    });
    // Only a call that ran has a duration, so a name that the model made up never becomes a series.
    if (kind === "call" && attributes[CALL_DURATION] === undefined) return;
    const ms = kind === "call" ? amount(CALL_DURATION) : end - start;
    durations[kind].record(ms / 1000, series(GEN_AI.agent, GEN_AI.provider, GEN_AI.model, GEN_AI.tool, ERROR_TYPE));
    if (kind !== "round") return;

    const model = series(GEN_AI.provider, GEN_AI.model);
    for (const { attribute, counter, more } of counters) {
      if (amount(attribute) > 0) counter.add(amount(attribute), { ...model, ...more });
    }
    tokenUsage.record(amount(GEN_AI.inputTokens), { ...model, [GEN_AI.tokenType]: "input" });
    tokenUsage.record(amount(GEN_AI.outputTokens), { ...model, [GEN_AI.tokenType]: "output" });
  }

  return { add, close: () => provider.shutdown() };
}
