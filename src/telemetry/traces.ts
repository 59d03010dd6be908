import { ROOT_CONTEXT, type SpanContext, SpanKind, SpanStatusCode, TraceFlags } from "@opentelemetry/api";
import { millisToHrTime, parseTraceParent, TraceState } from "@opentelemetry/core";
import { JsonTraceSerializer, ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import {
  BatchSpanProcessor,
  type ReadableSpan,
  SamplingDecision,
  TraceIdRatioBasedSampler,
} from "@opentelemetry/sdk-trace";
import { digest } from "../core/digest.ts";
import { ERROR_TYPE, GEN_AI, OPERATION } from "./conventions.ts";
import { deliver, type Exporter, type Pipeline } from "./exporter.ts";
import { nameOf, type Span } from "./spans.ts";

/** Spans are made whole rather than through a tracer, because their ids and times come from the journal. */
export function traceExporter(pipeline: Pipeline): Exporter {
  const { collector, settings, resource, scope, report } = pipeline;
  const serializer = collector.destination.json ? JsonTraceSerializer : ProtobufTraceSerializer;
  const sampler = new TraceIdRatioBasedSampler(settings.sampling.ratio);
  const parent = parseTraceParent(settings.traceParent ?? "");
  const traceState = parent && settings.traceState ? new TraceState(settings.traceState) : undefined;
  const outer = parent ? { ...parent, traceState, isRemote: true } : undefined;
  let queued = 0;

  const processor = new BatchSpanProcessor({
    ...settings.batch,
    exportTimeoutMillis: collector.destination.timeoutMs,
    exporter: {
      export(spans, done) {
        queued -= spans.length;
        void deliver(pipeline, serializer.serializeRequest(spans)).then(done);
      },
      shutdown: () => collector.idle(),
    },
  });

  function isSampled(traceId: string): boolean {
    if (outer && settings.sampling.followsParent) return (outer.traceFlags & TraceFlags.SAMPLED) !== 0;
    return sampler.shouldSample(ROOT_CONTEXT, traceId).decision === SamplingDecision.RECORD_AND_SAMPLED;
  }

  function readable(span: Span, traceId: string): ReadableSpan {
    const contextOf = (seq: number): SpanContext => {
      const spanId = digest(`${span.run} ${seq}`).slice(0, 16);
      return { traceId, spanId, traceFlags: TraceFlags.SAMPLED, traceState };
    };
    const context = contextOf(span.seq);
    const within = span.parentSeq === undefined ? undefined : contextOf(span.parentSeq);
    const failed = span.attributes[ERROR_TYPE] !== undefined;
    return {
      name: nameOf(span),
      kind: span.kind === "round" ? SpanKind.CLIENT : SpanKind.INTERNAL,
      spanContext: () => context,
      parentSpanContext: span.kind === "run" ? (outer ?? within) : (within ?? outer),
      startTime: millisToHrTime(span.start),
      endTime: millisToHrTime(span.end),
      duration: millisToHrTime(span.end - span.start),
      status: failed ? { code: SpanStatusCode.ERROR, message: span.errorMessage } : { code: SpanStatusCode.UNSET },
      attributes: { [GEN_AI.operation]: OPERATION[span.kind], ...span.attributes },
      events: span.events.map((event) => ({ ...event, time: millisToHrTime(event.time) })),
      links: [],
      ended: true,
      resource,
      instrumentationScope: scope,
      droppedAttributesCount: 0,
      droppedEventsCount: 0,
      droppedLinksCount: 0,
    };
  }

  return {
    add(span) {
      const traceId = outer?.traceId ?? digest(span.run).slice(0, 32);
      if (!isSampled(traceId)) return;
      if (queued >= settings.batch.maxQueueSize) {
        report(`${collector.address} is not keeping up. Check it, or raise OTEL_BSP_MAX_QUEUE_SIZE.`);
        return;
      }
      queued++;
      processor.onEnd(readable(span, traceId));
    },
    close: () => processor.shutdown(),
  };
}
