import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createRuntime, defineTool, type RunEvent, sqliteStore } from "../../src/index.ts";
import { wireRuntime } from "../../src/runtime.ts";
import { usageOf } from "../../src/usage/report.ts";
import { append, edit, finished, harness, temporaryFolder, untilHangUp, write } from "../support/harness.ts";
import { answer, modelThat, prices, read } from "./support.ts";

const tokensOf = ({ usage }) => usage.inputTokens + usage.outputTokens;
const prose = (words: number) => "word ".repeat(words);
/** Holds a request until some other run says that it is waiting for room in the budget. */
const untilOneWaits = (events: RunEvent[]) =>
  vi.waitUntil(() => events.some((event) => event.type === "notice" && event.kind === "waiting"), 60_000);

describe("cost", () => {
  test("cache reads and writes are charged at their own rates, and a long request at its tier's", async () => {
    const usage = { inputTokens: 1000, cachedTokens: 600, cacheWriteTokens: 300, outputTokens: 50 };
    const { model } = modelThat(() => answer("Done.", usage));
    expect((await (await harness([], { model, prices })).run()).cost).toBe(0.1 + 0.06 + 0.375 + 0.1);
    const tiered = { "test/model": { input: 1, output: 1, above: { tokens: 999, input: 2000, output: 4000 } } };
    expect((await (await harness([], { model, prices: tiered })).run()).cost).toBe(2.2);
  });

  test("a model with no price has no cost, rather than a cost of nothing", async () => {
    const result = await (await harness(["Done."])).run();
    expect(result).not.toHaveProperty("cost");
    expect(result.saved.batched).not.toHaveProperty("cost");
  });

  test.each([
    [{ limits: { maxCost: 1 } }, "maxCost"],
    [{ policy: { budgets: { day: { cost: 1 } } } }, "policy.budgets.day.cost"],
    [{ limits: { maxCost: 1 }, prices, model: "compatible/scripted", fallback: ["compatible/other"] }, "maxCost"],
  ])("an unpriced model under a cost limit is an error: %j", (options, source) => {
    const env = { LEGATO_HOME: temporaryFolder().root, LEGATO_BASE_URL: "http://127.0.0.1:9" };
    const other = (id) => ({ ...modelThat(() => []).model, id });
    const models = { model: other(options.model ?? "compatible/other"), fallback: options.fallback?.map(other) };
    expect(() => createRuntime({ env, ...options, ...models })).toThrow(
      `compatible/other has no price, so the cost limit (${source})`,
    );
  });

  test.each([
    [{ limits: { maxCost: -1 } }, "maxCost must be an amount in dollars"],
    [{ prices: { "a/b": { input: 1 } } }, "prices.a/b: a price needs input and output"],
    [{ prices: { b: { input: 1, output: 1 } } }, "is not provider/model"],
    [{ policy: { budgets: { daily: {} } } }, 'unknown key "daily"'],
    [{ policy: { budgets: { run: { tokens: "100k" } } } }, "tokens must be a whole number"],
  ])("%j is refused by name", (options, cause) => {
    expect(() => createRuntime({ model: modelThat(() => []).model, env: {}, ...options })).toThrow(cause);
  });

  test("a cut round is charged, as an estimate", async () => {
    const h = await harness([[prose(2000), "\n", edit("absent", "a", "b"), untilHangUp], "Gave up."], { prices });
    const [cut] = (await h.run()).events.filter((event) => event.type === "round.ended");
    expect(cut).toMatchObject({ stop: "cut", usage: { estimated: true } });
    expect(cut.usage.outputTokens).toBeGreaterThan(2000);
    expect(cut.cost).toBeCloseTo(cut.usage.inputTokens / 1000 + cut.usage.outputTokens / 500);
  });
});

describe("a run's budget", () => {
  test("too small for the first request sends none", async () => {
    const h = await harness(["Done."], { limits: { maxTokens: 50 } });
    expect(await h.run()).toMatchObject({ status: "over-budget", rounds: 0, error: { code: "maxTokens" } });
    expect(h.provider.requests).toHaveLength(0);
  });

  test.each([
    ["maxTokens", 4000, tokensOf, 40],
    ["maxCost", 7, ({ cost }) => cost, 0.08],
  ])(
    "%s cuts a provider that ignores the output limit, and a higher one carries on",
    async (code, most, spent, slack) => {
      const body = `${prose(20)}\n`.repeat(400);
      const replies = [
        [write("a.md", "first\n"), write("b.md", body), "Done."],
        '<act:continue_call call="c2">\nEnd.\n</act:continue_call>\nDone.',
      ];
      const { model, requests } = modelThat(function* (_request, index) {
        for (const [text] of [replies[index]]
          .flat()
          .join("")
          .matchAll(/.{1,64}/gs))
          yield { type: "text", text };
        yield { type: "stop", reason: "end", raw: "stop" };
      });
      const h = await harness([], { model, prices, limits: { [code]: most } });
      const stopped = await h.run();
      expect(stopped).toMatchObject({ status: "over-budget", outcomes: ["ok", "incomplete"], error: { code } });
      expect(requests[0].maxOutputTokens).toBeLessThan(3100);
      expect(spent(stopped)).toBeGreaterThan(most * 0.8);
      expect(spent(stopped)).toBeLessThan(most + slack);
      expect(h.list()).toEqual(["a.md"]);

      expect(await h.runtime.resume(stopped.session).result).toMatchObject({ status: "over-budget", rounds: 1 });
      const richer = createRuntime({ ...h.options, limits: { [code]: most * 10 } });
      onTestFinished(() => richer.close());
      expect(await richer.resume(stopped.session).result).toMatchObject({ status: "done", rounds: 2 });
      expect(h.read("b.md")).toMatch(/^(word |\n){1000,}.*End\.\n$/s);
    },
  );

  test("with room to spare leaves the request as it was", async () => {
    const h = await harness(["Done."], { limits: { maxTokens: 1_000_000 } });
    await h.run();
    expect(h.provider.requests[0].body).not.toHaveProperty("max_tokens");
  });

  test("covers summaries too", async () => {
    const reply = (request, n) =>
      request.tools.length === 0 ? "A summary." : `${prose(900)}\n${append("a", `${n}\n`)}`;
    const h = await harness(reply, { prices, limits: { contextWindow: 8000, maxTokens: 60_000 } });
    const result = await h.run();
    expect(result.status).toBe("over-budget");
    expect(h.provider.requests.length).toBeGreaterThan(result.rounds);
    const counted = h.provider.requests.reduce((sum, request) => sum + request.inputTokens + request.outputTokens, 0);
    expect(tokensOf(result)).toBe(counted);
    expect(counted).toBeLessThanOrEqual(60_000);
  });
});

describe("longer budgets", () => {
  const spending = () => modelThat(() => answer("Done.", { inputTokens: 10, outputTokens: 990 }));

  test("a session's spans its runs, and leaves other sessions alone", async () => {
    const policy = { budgets: { session: { tokens: 2000 } } };
    const h = await harness([], { model: spending().model, workspace: undefined, policy });
    const statuses = [];
    for (const session of ["one", "one", "one", "two"]) statuses.push((await h.run("Go.", { session })).status);
    expect(statuses).toEqual(["done", "done", "over-budget", "done"]);
  });

  test("a day's spans a tenant's sessions, counts what was spent before it was set, and ends at midnight", async () => {
    const store = sqliteStore(":memory:");
    onTestFinished(() => store.close());
    let now = Date.parse("2026-12-01T23:00Z");
    const clock = { now: () => now, after: () => () => {} };
    const { model } = spending();
    const runtime = (budgets) => wireRuntime({ model, store, prices, env: {}, policy: { budgets } }, { clock });
    const run = (tenant) => runtime({ day: { cost: 3.99 } }).run("Go.", { principal: { tenant } }).result;

    await runtime({}).run("Go.", { principal: { tenant: "a" } }).result;
    expect((await run("a")).status).toBe("done");
    const stopped = await run("a");
    expect(stopped.error.message).toMatch(
      /^Today's budget of \$3\.99 \(policy\.budgets\.day\.cost\) has no room: \$3\.98 is spent/,
    );
    expect((await run("b")).status).toBe("done");
    now += 3_600_000;
    expect((await run("a")).status).toBe("done");
  });

  test("a day's sees what another process spends, and does not read old sessions' spending again", async () => {
    const file = temporaryFolder().path("legato.db");
    const stores = [sqliteStore(file), sqliteStore(file)];
    for (const store of stores) onTestFinished(() => store.close());
    let now = Date.parse("2026-12-01T08:00Z");
    const clock = { now: () => now, after: () => () => {} };
    const { model } = modelThat(() => answer("Done.", { inputTokens: 0, outputTokens: 1000 }));
    const options = { model, env: {}, policy: { budgets: { day: { tokens: 20_000 } } } };
    const runtimes = stores.map((store) => wireRuntime({ ...options, store }, { clock }));
    const reads = vi.spyOn(stores[0], "readLedger");
    const statuses = [];
    for (let index = 0; index < 22; index++, now += 600_000)
      statuses.push((await runtimes[index % 2].run("Go.").result).status);
    expect(statuses.indexOf("over-budget")).toBe(20);
    expect(Math.max(...reads.mock.settledResults.map(({ value }) => value.length))).toBe(2);
  });

  test("ten runs at once under an allowance that covers three spend no more than it", async () => {
    const events: RunEvent[] = [];
    const { model, requests } = modelThat(async function* () {
      await untilOneWaits(events);
      yield* answer("Done.", { inputTokens: 5, outputTokens: 1000 });
    });
    const policy = { budgets: { day: { tokens: 3030 } } };
    const h = await harness([], { model, workspace: undefined, policy, limits: { maxOutputTokens: 1000 } });
    const results = await Promise.all(Array.from({ length: 10 }, () => finished(h.runtime.run("Go."), events)));
    expect(results.filter(({ status }) => status === "done")).toHaveLength(3);
    expect(results.filter(({ status }) => status === "over-budget")).toHaveLength(7);
    expect(requests).toHaveLength(3);
    expect((await usageOf(h.store, { tenant: "default", by: ["day"] })).total.outputTokens).toBe(3000);
  });

  test("a run waits for room that another holds and does not use", async () => {
    const events: RunEvent[] = [];
    const { model } = modelThat(async function* () {
      await untilOneWaits(events);
      yield* answer("Done.", { inputTokens: 5, outputTokens: 5 });
    });
    const h = await harness([], { model, workspace: undefined, policy: { budgets: { day: { tokens: 3000 } } } });
    const results = await Promise.all(Array.from({ length: 4 }, () => finished(h.runtime.run("Go."), events)));
    expect(results.map(({ status }) => status)).toEqual(["done", "done", "done", "done"]);
  });
});

describe("quotas", () => {
  test("overlapping reads cannot slip past one, the model is told, and the next run has its own", async () => {
    const policy = { budgets: { run: { calls: { "read_*": 2 } } } };
    const replies = [read("a").repeat(5), "Done.", read("a"), "Done."];
    const h = await harness(replies, { policy, flow: "text", files: { a: "1" } });
    const first = await h.run();
    expect(first.outcomes).toEqual(["ok", "ok", "denied", "denied", "denied"]);
    expect(h.told(1)).toContain("the quota of 2 calls of read_* for this run is used up");
    expect((await h.run("Again.", { session: first.session })).outcomes).toEqual(["ok"]);
  });

  test.each([
    ["session", ["one", "one", "one", "two"], 3],
    ["day", ["one", "two", "three", "four"], 2],
  ])("one for the %s counts calls that fail", async (scope, sessions, expected) => {
    let started = 0;
    const page = defineTool({
      name: "page",
      description: "Pages someone.",
      inputSchema: { type: "object" },
      execute() {
        started++;
        throw new Error("Nobody is there.");
      },
    });
    const policy = {
      rules: [{ id: "pages", tool: "page", decision: "allow" }],
      budgets: { [scope]: { calls: { page: 2 } } },
    };
    const h = await harness((_request, n) => (n % 2 ? "Done." : [{ call: "page", args: {} }]), {
      tools: [page],
      policy,
    });
    for (const session of sessions) await h.run("Go.", { session });
    expect(started).toBe(expected);
  });
});

describe("savings", () => {
  const chapters = [1, 2, 3].map((n) => write(`${n}.md`, `${prose(200)}\n`)).join("");

  test("agree with what the baselines really send", async () => {
    const context = prose(5000);
    const streamed = await (await harness([`${chapters}Done.`], { prices })).run(context);
    const calls = [1, 2, 3].map((n) => ({ call: "write_file", args: { path: `${n}.md`, content: `${prose(200)}\n` } }));
    const scripts = { oneCallARound: [...calls.map((call) => [call]), "Done."], batched: [calls, "Done."] };
    for (const [name, replies] of Object.entries(scripts)) {
      const baseline = await (await harness(replies, { flow: "classic", prices })).run(context);
      const saved = streamed.saved[name];
      expect(saved.requests).toBe(baseline.rounds - streamed.rounds);
      const more = baseline.usage.inputTokens - streamed.usage.inputTokens;
      expect(Math.abs(saved.inputTokens / more - 1)).toBeLessThan(0.15);
      // The cache makes most of those tokens cheap.
      expect(saved.cost).toBeGreaterThan(saved.inputTokens / 10_000);
      expect(saved.cost).toBeLessThan(saved.inputTokens / 4000);
      expect(baseline.saved.batched).toEqual({ requests: 0, inputTokens: 0, cost: 0 });
    }
  });

  test("count against Legato what its cut threw away, but not what the output limit did", async () => {
    const open = `<act:write_file path="b">\n${prose(500)}`;
    const cost = async (first: Parameters<typeof harness>[0][number]) =>
      (await (await harness([first, "Gave up."], { prices })).run()).saved.oneCallARound.cost;
    expect(await cost({ pieces: [edit("absent", "a", "b"), open], chunkSize: 100_000 })).toBeLessThan(0);
    expect(await cost({ pieces: [open], stop: "length" })).toBe(0);
  });

  test("are nothing for a run that waits for every result", async () => {
    const h = await harness([read("a"), read("a"), "Done."], { files: { a: "1" } });
    expect((await finished(h.runtime.run("Go."))).saved.oneCallARound.requests).toBe(0);
  });
});
