import { type ExportResult, ExportResultCode } from "@opentelemetry/core";
import type { Resource } from "@opentelemetry/resources";
import type { Collector } from "./collector.ts";
import type { TelemetrySettings } from "./settings.ts";
import type { Span } from "./spans.ts";

/** What one signal's exporter is made from. */
export interface Pipeline {
  collector: Collector;
  settings: TelemetrySettings;
  resource: Resource;
  scope: { name: string; version: string };
  /** Something was lost: the cause, then the remedy. */
  report(problem: string): void;
}

export interface Exporter {
  add(span: Span): void;
  /** Sends what is left. */
  close(): Promise<void>;
}

/** A failure is reported here and not to the SDK, which would only log it and cut its own flush short. */
export async function deliver({ collector, report }: Pipeline, message: Uint8Array | undefined): Promise<ExportResult> {
  const problem = message && (await collector.send(message));
  if (problem) report(problem);
  return { code: ExportResultCode.SUCCESS };
}
