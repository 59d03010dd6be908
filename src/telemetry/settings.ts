import type { Environment } from "../core/environment.ts";
import { LegatoError, messageOf } from "../core/errors.ts";
import { oneLine } from "../core/text.ts";
import { checkHeaders } from "../providers/settings.ts";
import { proxyFor } from "../system/http/proxy.ts";
import { CAPTURE_VARIABLE } from "./conventions.ts";
import { type Signal, signalsAskedFor } from "./signals.ts";

export interface Destination {
  signal: Signal;
  url: URL;
  proxy?: URL;
  json: boolean;
  gzip: boolean;
  headers: Record<string, string>;
  timeoutMs: number;
}

export type TelemetrySettings = ReturnType<typeof readSettings>;

const LONGEST_TIMER_MS = 2 ** 31 - 1;
const CONTENT_CHARACTERS = 8192;
const SAMPLERS = ["always_on", "always_off", "traceidratio"].flatMap((name) => [`parentbased_${name}`, name]);

/** The SDK would read these from `process.env`, which is not always the environment that Legato was given. */
export function readSettings(env: Environment) {
  const variables = new Variables(env);
  const destinations = signalsAskedFor(env).flatMap((signal) => {
    try {
      return destinationOf(signal, variables);
    } catch (error) {
      variables.problems.add(messageOf(error));
      return [];
    }
  });
  const sampler = variables.choice("OTEL_TRACES_SAMPLER", SAMPLERS);
  const capture = variables.choice(CAPTURE_VARIABLE, ["false", "true", "no_content", "span_only", "span_and_event"]);
  const lengthLimit = variables.firstSet("OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT");
  const service = variables.text("OTEL_SERVICE_NAME");
  const temporalities = ["cumulative", "delta", "lowmemory"];
  return {
    destinations,
    resource: { ...variables.pairs("OTEL_RESOURCE_ATTRIBUTES"), ...(service && { "service.name": service }) },
    sampling: {
      followsParent: sampler.startsWith("parentbased_"),
      ratio: sampler.endsWith("ratio") ? variables.ratio("OTEL_TRACES_SAMPLER_ARG") : Number(sampler.endsWith("_on")),
    },
    traceParent: variables.text("TRACEPARENT"),
    traceState: variables.text("TRACESTATE"),
    /** The most characters of content in one attribute. Absent when content is left out. */
    contentLimit: /^(true|span)/.test(capture) ? variables.count(lengthLimit, CONTENT_CHARACTERS) : undefined,
    batch: {
      // The usual five seconds would be five seconds of spans lost to a crash.
      scheduledDelayMillis: variables.count("OTEL_BSP_SCHEDULE_DELAY", 1000),
      maxQueueSize: variables.count("OTEL_BSP_MAX_QUEUE_SIZE", 2048),
      maxExportBatchSize: variables.count("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512),
    },
    metricIntervalMs: variables.count("OTEL_METRIC_EXPORT_INTERVAL", 60_000),
    deltas: variables.choice("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", temporalities) !== "cumulative",
    problems: [...variables.problems],
  };
}

function destinationOf(signal: Signal, variables: Variables): Destination {
  const refuse = (message: string) => new LegatoError("usage", `Telemetry cannot be sent: ${message}`);
  const general = (setting: string) => `OTEL_EXPORTER_OTLP_${setting}`;
  const own = (setting: string) => general(`${signal}_${setting}`);
  const nameOf = (setting: string) => variables.firstSet(own(setting), general(setting));

  const exporter = `OTEL_${signal}_EXPORTER`;
  if (!/(^|,)\s*otlp\s*(,|$)/i.test(variables.text(exporter) ?? "otlp"))
    throw refuse(`${exporter} names an exporter that Legato does not have. Use otlp or none.`);
  const protocol = variables.text(nameOf("PROTOCOL"))?.toLowerCase() ?? "http/protobuf";
  if (protocol !== "http/protobuf" && protocol !== "http/json") {
    const remedy = "Use http/protobuf or http/json, with the collector's HTTP port (usually 4318).";
    throw refuse(`${nameOf("PROTOCOL")} is ${JSON.stringify(oneLine(protocol, 40))}. ${remedy}`);
  }
  const address = variables.text(nameOf("ENDPOINT")) ?? "http://localhost:4318";
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address))
    throw refuse(`${nameOf("ENDPOINT")} is not a full address. Write it like http://localhost:4318.`);
  const url = new URL(address);
  if (url.username || url.password)
    throw refuse(`${nameOf("ENDPOINT")} holds a login. Put it in ${general("HEADERS")}.`);
  if (!variables.text(own("ENDPOINT"))) url.pathname = `${url.pathname.replace(/\/$/, "")}/v1/${signal.toLowerCase()}`;
  for (const name of ["CERTIFICATE", "CLIENT_CERTIFICATE"].map(nameOf).filter((name) => variables.text(name))) {
    const remedy = "Name an issuer in NODE_EXTRA_CA_CERTS, or send through a local collector.";
    variables.problems.add(`${name} is not supported, and is ignored. ${remedy}`);
  }

  return {
    signal,
    url,
    proxy: proxyFor(url, variables.env),
    json: protocol === "http/json",
    gzip: variables.choice(nameOf("COMPRESSION"), ["none", "gzip"]) === "gzip",
    headers: { ...variables.headers(general("HEADERS")), ...variables.headers(own("HEADERS")) },
    timeoutMs: variables.count(nameOf("TIMEOUT"), 10_000),
  };
}

/** As the specification asks, an empty value is no value, and a wrong one is reported and ignored. None is quoted. */
class Variables {
  readonly problems = new Set<string>();

  constructor(readonly env: Environment) {}

  text(name: string): string | undefined {
    return this.env[name]?.trim() || undefined;
  }

  firstSet(name: string, otherwise: string): string {
    return this.text(name) ? name : otherwise;
  }

  /** The first choice is the default. */
  choice(name: string, choices: string[]): string {
    const [usual = ""] = choices;
    const value = this.text(name)?.toLowerCase() ?? usual;
    return choices.includes(value) ? value : this.ignored(name, `one of ${choices.join(", ")}`, usual);
  }

  count(name: string, usual: number): number {
    const value = Number(this.text(name) ?? usual);
    const fits = Number.isInteger(value) && value >= 1 && value <= LONGEST_TIMER_MS;
    return fits ? value : this.ignored(name, `a whole number from 1 to ${LONGEST_TIMER_MS}`, usual);
  }

  ratio(name: string): number {
    const value = Number(this.text(name) ?? 1);
    return value >= 0 && value <= 1 ? value : this.ignored(name, "a number from 0 to 1", 1);
  }

  pairs(name: string): Record<string, string> {
    const members = (this.text(name) ?? "").split(",").filter((member) => member.trim());
    const pairs = members.map((member) => /^\s*([^=\s]+)\s*=(.*)$/.exec(member));
    const ignored = () => this.ignored(name, "name=value pairs between commas, with the values percent-encoded", {});
    if (!pairs.every((pair) => pair !== null)) return ignored();
    try {
      return Object.fromEntries(pairs.map(([, key, value = ""]) => [key, decodeURIComponent(value.trim())]));
    } catch {
      return ignored();
    }
  }

  headers(name: string): Record<string, string> {
    try {
      return checkHeaders(this.pairs(name));
    } catch {
      return this.ignored(name, "names and values in printable ASCII", {});
    }
  }

  private ignored<Value>(name: string, wanted: string, usual: Value): Value {
    this.problems.add(`${name} is not understood, and is ignored. Give ${wanted}.`);
    return usual;
  }
}
