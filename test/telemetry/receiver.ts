import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { gunzipSync } from "node:zlib";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import { onTestFinished } from "vitest";

// The field numbers of opentelemetry-proto, so that what is sent is read by something other than what wrote it.
// A name that ends in [] is repeated.
const value = {
  1: ["stringValue", "string"],
  2: ["boolValue", "bool"],
  3: ["intValue", "int64"],
  4: ["doubleValue", "double"],
};
value[5] = ["arrayValue", { 1: ["values[]", value] }];
const attributes = ["attributes[]", { 1: ["key", "string"], 2: ["value", value] }];
const resource = ["resource", { 1: attributes }];
const span = {
  1: ["traceId", "bytes"],
  2: ["spanId", "bytes"],
  4: ["parentSpanId", "bytes"],
  5: ["name", "string"],
  6: ["kind", "int32"],
  7: ["startTimeUnixNano", "fixed64"],
  8: ["endTimeUnixNano", "fixed64"],
  9: attributes,
  11: ["events[]", { 2: ["name", "string"], 3: attributes }],
  15: ["status", { 2: ["message", "string"], 3: ["code", "int32"] }],
};
const points = (point) => ({ 1: ["dataPoints[]", point], 2: ["aggregationTemporality", "int32"] });
const metric = {
  1: ["name", "string"],
  3: ["unit", "string"],
  7: ["sum", points({ 4: ["asDouble", "double"], 6: ["asInt", "sfixed64"], 7: attributes })],
  9: ["histogram", points({ 4: ["count", "fixed64"], 5: ["sum", "double"], 9: attributes })],
};
const traces = { 1: ["resourceSpans[]", { 1: resource, 2: ["scopeSpans[]", { 2: ["spans[]", span] }] }] };
const metrics = { 1: ["resourceMetrics[]", { 1: resource, 2: ["scopeMetrics[]", { 2: ["metrics[]", metric] }] }] };

function decode(bytes: Uint8Array, fields) {
  const [reader, message] = [new BinaryReader(bytes), {}];
  while (reader.pos < reader.len) {
    const [number, wireType] = reader.tag();
    if (!fields[number]) {
      reader.skip(wireType);
      continue;
    }
    const [name, type] = fields[number];
    const read = typeof type === "string" ? reader[type]() : decode(reader.bytes(), type);
    if (name.endsWith("[]")) message[name.slice(0, -2)] = [...(message[name.slice(0, -2)] ?? []), read];
    else message[name] = type === "bytes" ? Buffer.from(read).toString("hex") : read;
  }
  return message;
}

const plain = (any) =>
  any.arrayValue?.values.map(plain) ?? any.stringValue ?? any.boolValue ?? Number(any.intValue ?? any.doubleValue);
const named = (list = []) => Object.fromEntries(list.map(({ key, value }) => [key, plain(value)]));
const ms = (nanos) => Number(BigInt(nanos) / 1_000_000n);

/** An OTLP/HTTP receiver on loopback. `answer` gives each request's status, or `undefined` to leave it hanging. */
export async function receiver(answer: (index: number) => number | undefined = () => 200) {
  const requests: { path: string; headers: IncomingHttpHeaders; body: Buffer; status?: number; closed: boolean }[] = [];
  const server = createServer(async (request, response) => {
    const { url: path = "", headers } = request;
    const sent = Buffer.concat(await request.toArray());
    const body = headers["content-encoding"] === "gzip" ? gunzipSync(sent) : sent;
    const seen = { path, headers, body, status: answer(requests.length), closed: false };
    requests.push(seen);
    response.on("close", () => Object.assign(seen, { closed: true }));
    if (seen.status) response.writeHead(seen.status).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => new Promise((done) => server.close(done).closeAllConnections());
  onTestFinished(async () => void (await stop()));
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const accepted = (signal: string, fields) =>
    requests
      .filter(({ path, status }) => path.endsWith(signal) && status === 200)
      .map(({ headers, body }) =>
        headers["content-type"] === "application/json" ? JSON.parse(String(body)) : decode(body, fields),
      );
  const spans = () =>
    accepted("traces", traces)
      .flatMap(({ resourceSpans = [] }) => resourceSpans)
      .flatMap(({ resource, scopeSpans }) =>
        scopeSpans[0].spans.map((span) => ({
          ...span,
          parentSpanId: span.parentSpanId || undefined,
          start: ms(span.startTimeUnixNano),
          end: ms(span.endTimeUnixNano),
          attributes: named(span.attributes),
          resource: named(resource.attributes),
        })),
      );
  return {
    url,
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: url },
    requests,
    stop,
    spans,
    spansOf: (operation: string) => spans().filter(({ name }) => name.startsWith(operation)),
    /** One metric's points in the last export. */
    points(name: string) {
      const all = accepted("metrics", metrics).at(-1)?.resourceMetrics[0].scopeMetrics[0].metrics ?? [];
      const found = all.find((metric) => metric.name === name);
      const { dataPoints = [], aggregationTemporality } = found?.sum ?? found?.histogram ?? {};
      return dataPoints.map((point) => ({
        total: Number(point.sum ?? point.asDouble ?? point.asInt),
        count: Number(point.count),
        isDelta: aggregationTemporality === 1,
        attributes: named(point.attributes),
      }));
    },
    everything: () => Buffer.concat(requests.map(({ body }) => body)).toString("latin1"),
  };
}
