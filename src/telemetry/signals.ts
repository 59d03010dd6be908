import type { Environment } from "../core/environment.ts";

const SIGNALS = ["TRACES", "METRICS"] as const;
export type Signal = (typeof SIGNALS)[number];

/** Naming an exporter turns a signal on or off. Without one, naming an endpoint turns it on. */
export function signalsAskedFor(env: Environment): Signal[] {
  const given = (name: string) => env[name]?.trim().toLowerCase();
  if (given("OTEL_SDK_DISABLED") === "true") return [];
  return SIGNALS.filter((signal) => {
    const exporter = given(`OTEL_${signal}_EXPORTER`);
    if (exporter) return exporter !== "none";
    return given(`OTEL_EXPORTER_OTLP_${signal}_ENDPOINT`) || given("OTEL_EXPORTER_OTLP_ENDPOINT");
  });
}
