import { describe, expect, onTestFinished, test, vi } from "vitest";
import type { Store } from "../../src/core/store.ts";
import { createRuntime, sqliteStore } from "../../src/index.ts";
import { withTelemetry } from "../../src/telemetry/index.ts";
import { finished, harness, write } from "../support/harness.ts";
import { receiver } from "./receiver.ts";

const KEY = { tenant: "default", session: "s1" };
const reading = (path: string) => ({ call: "read_file", args: { path } });
const REPLIES = [
  [`Private prose.\n${write("private-plan.txt", "private body\n")}`, reading("private-missing.txt")],
  "Private answer.",
];
const CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";

function memory() {
  const store = sqliteStore(":memory:");
  onTestFinished(() => store.close());
  return store;
}

/** One process's view of `base`. */
function traced(base: Store, env: Record<string, string>) {
  const warnings: string[] = [];
  return { warnings, store: withTelemetry(base, env, { borrowed: true, warn: (text) => warnings.push(text) }) };
}

async function runWith(env: Record<string, string>, replies = REPLIES, setup = {}) {
  const base = memory();
  const { store, warnings } = traced(base, env);
  const world = await harness(replies, { store, ...setup });
  const result = await world.run("A private prompt.", { session: "s1", principal: { user: "ana" } });
  await store.close();
  return { ...world, result, warnings, records: await base.read(KEY) };
}

function expectOneTree(spans) {
  const ids = spans.map(({ spanId }) => spanId);
  expect(new Set(ids).size).toBe(ids.length);
  expect(new Set(spans.map(({ traceId }) => traceId)).size).toBe(1);
  expect(
    spans.filter(({ parentSpanId }) => !ids.includes(parentSpanId)).map(({ parentSpanId }) => parentSpanId),
  ).toEqual([undefined]);
}

describe.each([
  [undefined, "application/x-protobuf"],
  ["http/json", "application/json"],
])("with the protocol %s", (protocol, contentType) => {
  const envOf = (collector) => ({ ...collector.env, OTEL_EXPORTER_OTLP_PROTOCOL: protocol });

  test("a run arrives as one trace, with the journal's times, tokens and cost", async () => {
    const collector = await receiver();
    const prices = { "compatible/scripted": { input: 3, output: 15, cacheRead: 0.3 } };
    const { records, warnings } = await runWith(envOf(collector), REPLIES, { prices });
    const of = (type: string) => records.filter((record) => record.type === type);
    const total = (count) => of("round.ended").reduce((sum, { facts }) => sum + count(facts), 0);

    expect(warnings).toEqual([]);
    expect(collector.requests.map(({ headers }) => headers["content-type"])).toEqual(
      collector.requests.map(() => contentType),
    );
    expectOneTree(collector.spans());
    expect(collector.spansOf("invoke_agent")).toMatchObject([
      {
        name: "invoke_agent legato",
        start: of("run.started")[0].time,
        end: of("run.ended")[0].time,
        resource: { "service.name": "legato" },
        attributes: {
          "gen_ai.conversation.id": "s1",
          "gen_ai.usage.input_tokens": total(({ usage }) => usage.inputTokens),
          "legato.cost.usd": expect.closeTo(
            total(({ cost }) => cost),
            9,
          ),
          "legato.status": "done",
          "user.id": "ana",
        },
      },
    ]);
    expect(collector.spansOf("chat")).toMatchObject(
      of("round.ended").map(({ time, facts: { usage, cost } }, index) => ({
        name: "chat scripted",
        kind: 3,
        start: of("round.started")[index].time,
        end: time,
        attributes: {
          "gen_ai.operation.name": "chat",
          "gen_ai.provider.name": "compatible",
          "gen_ai.usage.output_tokens": usage.outputTokens,
          "gen_ai.usage.cache_read.input_tokens": usage.cachedTokens,
          "legato.cost.usd": cost,
        },
      })),
    );
    expect(collector.spansOf("execute_tool")).toMatchObject([
      { name: "execute_tool write_file", attributes: { "gen_ai.tool.call.id": "c1", "legato.call.rule": "mode:edit" } },
      { name: "execute_tool read_file", status: { code: 2 }, attributes: { "error.type": "failed" } },
    ]);

    const counted = (name: string) => collector.points(name).map((point) => point.total);
    const usage = "gen_ai.client.inference.usage";
    expect(counted(`${usage}.input_tokens`)).toEqual([total(({ usage }) => usage.inputTokens)]);
    expect(counted(`${usage}.output_tokens`)).toEqual([total(({ usage }) => usage.outputTokens)]);
    expect(counted(`${usage}.cache_read.input_tokens`)).toEqual([total(({ usage }) => usage.cachedTokens)]);
    expect(counted("legato.cost")).toEqual([
      expect.closeTo(
        total(({ cost }) => cost),
        9,
      ),
    ]);
    expect(collector.points("gen_ai.client.token.usage")).toMatchObject([
      { count: 2, attributes: { "gen_ai.token.type": "input" } },
      { count: 2, attributes: { "gen_ai.token.type": "output" } },
    ]);
    expect(collector.points("gen_ai.execute_tool.duration")[0].attributes["gen_ai.tool.name"]).toBe("write_file");
  });

  test("no prompt, body, path or error message leaves by default", async () => {
    const collector = await receiver();
    const refusal = { status: 400, body: { error: { message: "private complaint" } } };
    const { root, result } = await runWith(envOf(collector), [REPLIES[0], refusal]);
    expect(result.error.message).toContain("private complaint");
    expect(collector.spansOf("invoke_agent")).toMatchObject([{ attributes: { "error.type": "rejected" } }]);
    expect(collector.everything()).toContain("write_file");
    expect(collector.everything()).not.toMatch(/private/i);
    expect(collector.everything()).not.toContain(root);
  });
});

test("content is sent when asked for, cut to the limit and still JSON", async () => {
  const collector = await receiver();
  const env = { ...collector.env, [CAPTURE]: "SPAN_ONLY", OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT: "500" };
  await runWith(env, [[write("a.txt", '"long"\n'.repeat(1000)), reading("a.txt")], "Private answer."]);
  const [{ attributes: run }] = collector.spansOf("invoke_agent");
  const [{ attributes: written }, { attributes: read }] = collector.spansOf("execute_tool");
  expect(JSON.parse(run["gen_ai.input.messages"])).toEqual([
    { role: "user", parts: [{ type: "text", content: "A private prompt." }] },
  ]);
  expect(run["gen_ai.output.messages"]).toContain("Private answer.");
  expect(JSON.parse(written["gen_ai.tool.call.arguments"])).toMatchObject({
    path: "a.txt",
    content: expect.stringMatching(/^"long".*…$/s),
  });
  expect(written["gen_ai.tool.call.arguments"].length).toBeLessThanOrEqual(500);
  expect(read["gen_ai.tool.call.result"]).toContain("long");
});

test("a parked run, answered and resumed by other processes, is one trace", async () => {
  const [collector, base] = [await receiver(), memory()];
  const first = traced(base, collector.env);
  const policy = { mode: "ask", approvals: "park" } as const;
  const { run, options } = await harness([write("a.txt", "a\n"), "Done."], { store: first.store, policy });
  expect((await run("Write.", { session: "s1" })).status).toBe("needs-approval");
  await first.store.close();
  expect(collector.spansOf("invoke_agent")).toMatchObject([{ attributes: { "legato.status": "parked" } }]);

  const second = traced(base, collector.env);
  const runtime = createRuntime({ ...options, store: second.store });
  await runtime.approvals.approve("s1", "c1", { by: "bo" });
  expect((await finished(runtime.resume("s1"))).status).toBe("done");
  await Promise.all([runtime.close(), second.store.close()]);

  expectOneTree(collector.spans());
  const [, resumed] = collector.spansOf("invoke_agent");
  expect(resumed.attributes).toMatchObject({ "legato.resumed": true, "legato.status": "done" });
  expect(collector.spansOf("execute_tool")).toMatchObject([
    { parentSpanId: resumed.spanId, attributes: { "legato.call.approved_by": ["bo"], "legato.call.outcome": "ok" } },
  ]);
});

test.each(["resume", "a new prompt"])(
  "after a crash at any commit, %s completes the trace",
  async (how) => {
    let crashes = 0;
    for (let commits = 1; ; commits++) {
      const [collector, base] = [await receiver(), memory()];
      let left = commits;
      const append: Store["append"] = (...args) =>
        left-- > 0 ? base.append(...args) : Promise.reject(new Error("died"));
      const first = traced({ ...base, append }, collector.env);
      const { run, options } = await harness((_request, index) => REPLIES[index] ?? "Done.", { store: first.store });
      const survived = await run("Write.", { session: "s1" }).then(
        ({ status }) => status === "done",
        () => false,
      );
      await first.store.close();
      if (survived) break;
      crashes++;
      const diedAt = (await base.read(KEY)).at(-1).time;

      const second = traced(base, collector.env);
      const runtime = createRuntime({ ...options, store: second.store });
      await finished(how === "resume" ? runtime.resume("s1") : runtime.run("Again.", { session: "s1" }));
      await Promise.all([runtime.close(), second.store.close()]);

      expectOneTree(collector.spans().filter(({ attributes }) => attributes["legato.run"] === 1));
      expect(collector.spansOf("invoke_agent")[0]).toMatchObject({
        end: diedAt,
        attributes: { "error.type": "crashed" },
      });
      const types = (await base.read(KEY)).map(({ type }) => type);
      expect(collector.spansOf("chat")).toHaveLength(types.filter((type) => type === "round.ended").length);
      expect(collector.spansOf("execute_tool")).toHaveLength(types.filter((type) => type === "call.settled").length);
      expect(second.warnings).toEqual([]);
    }
    expect(crashes).toBeGreaterThan(3);
  },
  30_000,
);

test("each run of each tenant has its own trace, and they share one series", async () => {
  const collector = await receiver();
  const { store } = traced(memory(), collector.env);
  const { run } = await harness(() => "Done.", { store, workspace: undefined });
  const twice = async (tenant: string) => {
    for (const prompt of ["One.", "Two."]) await run(prompt, { session: "s1", principal: { tenant } });
  };
  await Promise.all(["a", "b", "c"].map(twice));
  await store.close();
  const rounds = collector.spansOf("chat scripted");
  expect(rounds.map(({ attributes }) => attributes["legato.tenant"] + attributes["legato.run"]).sort()).toEqual([
    "a1",
    "a2",
    "b1",
    "b2",
    "c1",
    "c2",
  ]);
  expect(new Set(rounds.map(({ traceId }) => traceId)).size).toBe(6);
  expect(collector.points("gen_ai.invoke_agent.duration")).toMatchObject([{ count: 6 }]);
});

test("TRACEPARENT makes the run a child of the caller's span", async () => {
  const [collector, traceId, parentSpanId] = [await receiver(), "ab".repeat(16), "cd".repeat(8)];
  await runWith({ ...collector.env, TRACEPARENT: `00-${traceId}-${parentSpanId}-01` }, ["Done."]);
  const [round, run] = collector.spans();
  expect(run).toMatchObject({ traceId, parentSpanId });
  expect(round).toMatchObject({ traceId, parentSpanId: run.spanId });
});

const UNSAMPLED = `00-${"ab".repeat(16)}-${"cd".repeat(8)}-00`;
test.each([
  [{ OTEL_TRACES_SAMPLER: "always_off" }, 0],
  [{ OTEL_TRACES_SAMPLER: "traceidratio", OTEL_TRACES_SAMPLER_ARG: "0" }, 0],
  [{ OTEL_TRACES_EXPORTER: "none" }, 0],
  [{ TRACEPARENT: UNSAMPLED }, 0],
  [{ TRACEPARENT: UNSAMPLED, OTEL_TRACES_SAMPLER: "always_on" }, 2],
  [{ TRACEPARENT: "nonsense" }, 2],
])("with %o there are %i spans, and tokens are still counted", async (env, spans) => {
  const collector = await receiver();
  await runWith({ ...collector.env, ...env }, ["Done."]);
  expect(collector.spans()).toHaveLength(spans);
  expect(collector.points("gen_ai.client.inference.usage.input_tokens")).toHaveLength(1);
});

test("endpoints, headers, compression, resource and temporality follow the standard variables", async () => {
  const collector = await receiver();
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `${collector.url}/base/`,
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${collector.url}/own-traces`,
    OTEL_EXPORTER_OTLP_HEADERS: "Authorization=Basic%20ZHVtbXk=, x-team=all",
    OTEL_EXPORTER_OTLP_METRICS_HEADERS: "x-team=metrics",
    OTEL_EXPORTER_OTLP_COMPRESSION: "gzip",
    OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE: "Delta",
    OTEL_RESOURCE_ATTRIBUTES: "service.name=loses,team=a%2Cb",
    OTEL_SERVICE_NAME: "billing",
  };
  await runWith(env, ["Done."]);
  const common = { authorization: "Basic ZHVtbXk=", "content-encoding": "gzip" };
  expect(Object.fromEntries(collector.requests.map(({ path, headers }) => [path, headers]))).toMatchObject({
    "/own-traces": { ...common, "x-team": "all" },
    "/base/v1/metrics": { ...common, "x-team": "metrics" },
  });
  expect(collector.spans()[0].resource).toMatchObject({ "service.name": "billing", team: "a,b" });
  expect(collector.points("gen_ai.client.token.usage")[0].isDelta).toBe(true);
});

test.each([
  [{ OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" }, 'is "grpc". Use http/protobuf', 0],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: "collector" }, "is not a full address", 0],
  [{ OTEL_TRACES_EXPORTER: "zipkin" }, "Use otlp or none", 0],
  [{ OTEL_EXPORTER_OTLP_HEADERS: "Bearer dummy-secret" }, "OTEL_EXPORTER_OTLP_HEADERS is not understood", 2],
  [{ OTEL_EXPORTER_OTLP_HEADERS: "a=dummy-secret%0D%0Ab" }, "printable ASCII", 2],
  [{ OTEL_METRIC_EXPORT_INTERVAL: "-1" }, "a whole number", 2],
  [{ [CAPTURE]: "maybe" }, "one of false, true", 2],
])("the wrong setting %o is named once, and the run goes on", async (env, words, spans) => {
  const collector = await receiver();
  const { result, warnings } = await runWith({ ...collector.env, ...env }, ["Private answer."]);
  expect(result.status).toBe("done");
  expect(warnings).toEqual([expect.stringContaining(words)]);
  expect(collector.spans()).toHaveLength(spans);
  expect(warnings[0] + collector.everything()).not.toMatch(/dummy-secret|private/i);
});

describe("a collector", () => {
  const eager = { OTEL_BSP_SCHEDULE_DELAY: "1", OTEL_BSP_MAX_EXPORT_BATCH_SIZE: "1" };

  test("that is down is reported once", async () => {
    const collector = await receiver();
    await collector.stop();
    const { result, warnings } = await runWith({ ...collector.env, ...eager });
    expect(result.status).toBe("done");
    expect(warnings).toEqual([expect.stringMatching(/cannot be reached \(ECONNREFUSED\)\. Check OTEL_/)]);
  });

  test("that refuses the key is reported once, and not asked again", async () => {
    const collector = await receiver(() => 401);
    const { warnings } = await runWith({ ...collector.env, OTEL_METRICS_EXPORTER: "none", ...eager }, ["Done."]);
    expect(warnings).toEqual([expect.stringContaining("answered 401. Check OTEL_EXPORTER_OTLP_HEADERS.")]);
    expect(collector.requests).toHaveLength(2);
  });

  test("that is briefly busy loses nothing, and gets spans before the store closes", async () => {
    const collector = await receiver((index) => (index === 0 ? 503 : 200));
    const { store, warnings } = traced(memory(), { ...collector.env, ...eager });
    await (await harness(["Done."], { store })).run();
    await vi.waitFor(() => expect(collector.spans()).toHaveLength(2), 5000);
    await store.close();
    expect(warnings).toEqual([]);
  });

  test("that never answers holds up no run, fills no memory, and is hung up on", async () => {
    const collector = await receiver(() => undefined);
    const patient = { OTEL_EXPORTER_OTLP_TIMEOUT: "3600000", OTEL_BSP_MAX_QUEUE_SIZE: "2" };
    const { result, warnings } = await runWith({ ...collector.env, ...eager, ...patient });
    expect(result.status).toBe("done");
    expect(warnings).toEqual([expect.stringContaining("is not keeping up")]);
    // Of five spans: the one that hung, and the two that the queue holds.
    expect(collector.requests.filter(({ path }) => path.endsWith("traces"))).toHaveLength(3);
    await vi.waitFor(() => expect(collector.requests.filter(({ closed }) => !closed)).toEqual([]));
  }, 15_000);
});

test("off, or already on, it is the same store", async () => {
  const [{ env }, store] = [await receiver(), memory()];
  for (const off of [
    {},
    { OTEL_SERVICE_NAME: "x", OTEL_EXPORTER_OTLP_ENDPOINT: " " },
    { ...env, OTEL_SDK_DISABLED: "TRUE" },
  ])
    expect(withTelemetry(store, off)).toBe(store);
  const wrapped = withTelemetry(store, env);
  expect(wrapped).not.toBe(store);
  expect(withTelemetry(wrapped, env)).toBe(wrapped);
  await wrapped.close();
  await expect(store.findSession(KEY)).rejects.toThrow("closed");
});
