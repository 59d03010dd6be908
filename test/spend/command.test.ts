import { expect, onTestFinished, test, vi } from "vitest";
import { sqliteStore } from "../../src/index.ts";
import { wireRuntime } from "../../src/runtime.ts";
import { timeIn } from "../../src/usage/periods.ts";
import { usageOf } from "../../src/usage/report.ts";
import { cliHarness } from "../support/cli.ts";
import { edit, temporaryFolder, untilHangUp, write } from "../support/harness.ts";
import { answer, modelThat, prices, read } from "./support.ts";

const PRICED = "prices:\n  compatible/scripted: { input: 1000, output: 2000 }\n";

test("a run that --max-cost stops exits 4, resumes with more, and shows up in usage", async () => {
  const h = await cliHarness([write("a.md", "one\n"), `${write("b.md", "two\n")}Done.`]);
  const unpriced = await h.run(["--max-cost", "2"]);
  expect([unpriced.code, h.provider.requests.length]).toEqual([2, 0]);
  expect(unpriced.stderr).toContain("compatible/scripted has no price");

  h.home.put("prices.yaml", PRICED);
  const stopped = await h.run(["--policy", h.home.path("prices.yaml"), "--max-cost", "$1.5"]);
  const { session } = stopped.last();
  expect(stopped.code).toBe(4);
  expect(stopped.stderr).toContain(`legato resume ${session} --max-cost <more>`);
  const resumed = await h.legato(["resume", session, "--max-cost", "10"]);
  expect(resumed.code).toBe(0);
  expect(resumed.stderr).toMatch(/Saved, as an estimate: 1 request \(\$[\d.]+\) against batched calls/);

  const [, cost] = /out, (\$[\d.]+)/.exec(resumed.stderr);
  const table = (await h.legato(["usage", "--by", "model"])).stdout;
  expect(table.split("\n")[1].split(/ +/)).toEqual([
    "compatible/scripted",
    "2",
    ...Array(3).fill(expect.any(String)),
    cost,
  ]);
  for (const [flags, cause] of [
    [["--by", "week"], 'grouped by "week"'],
    [["--session", "absent"], "no session absent"],
  ]) {
    expect(await h.legato(["usage", ...flags])).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
  }
});

test("an untrusted project can set a budget, but not a price", async () => {
  const files = { "legato.yaml": `${PRICED.replaceAll(/\d000/g, "0")}budgets:\n  day:\n    cost: 5\n` };
  const { code, stderr } = await (await cliHarness(["Done."], { files })).run();
  expect(code).toBe(2);
  expect(stderr).toMatch(/ignored: prices.*has no price, so the cost limit \(.*legato\.yaml:5\)/s);
});

test("a run says so when streaming was the dearer way", async () => {
  const wasted = write("b.md", "word ".repeat(2000));
  const h = await cliHarness([[edit("absent", "a", "b") + wasted], "Gave up."], { chunkSize: 100_000 });
  h.home.put("prices.yaml", PRICED);
  const { stderr } = await h.legato([
    "run",
    ...h.model,
    "--mode",
    "edit",
    "--policy",
    h.home.path("prices.yaml"),
    "Go.",
  ]);
  expect(stderr).toMatch(/0 requests \(but \$[\d.]+ dearer\) against one call a round/);
});

test("a request that a crash ended holds its room, and is charged on resume", async () => {
  const h = await cliHarness([["Some words.\n", write("a.md", "one\n"), untilHangUp], "Done."]);
  h.home.put("day.yaml", `${PRICED}budgets: { day: { cost: 100 } }`);
  const running = h.start(["run", ...h.model, "--json", "--mode", "edit", "--policy", h.home.path("day.yaml"), "Go."]);
  await vi.waitFor(() => expect(h.has("a.md")).toBe(true), 30_000);
  running.child.kill("SIGKILL");
  const [{ session }] = (await running.exited).events();
  const store = sqliteStore(h.home.path("legato.db"));
  onTestFinished(() => store.close());
  expect((await store.readLedger("default", "reserved"))[0].value.cost).toBeGreaterThan(20);

  const { cost } = (await h.legato(["resume", session, "--json"])).last();
  expect(await store.readLedger("default", "reserved")).toEqual([]);
  expect((await usageOf(store, { tenant: "default", by: ["day"] })).total).toMatchObject({
    requests: 2,
    estimated: 1,
    cost,
  });
});

test("usage groups and filters by session, day, model, tool and user", async () => {
  const store = sqliteStore(":memory:");
  onTestFinished(() => store.close());
  const workspace = temporaryFolder({ a: "1" }).root;
  const env = { LEGATO_HOME: temporaryFolder().root };
  async function run(day: number, session: string, id: string, principal: object) {
    const { model } = modelThat((_request, n) =>
      answer(n ? "Done." : read("a") + read("absent"), { inputTokens: 100, outputTokens: 50 }),
    );
    const clock = { now: () => Date.UTC(2026, 11, day, 12), after: () => () => {} };
    const runtime = wireRuntime({ model: { ...model, id }, flow: "text", store, workspace, env, prices }, { clock });
    await runtime.run("Go.", { session, principal }).result;
    await runtime.close();
  }
  await run(1, "one", "test/model", { user: "ada" });
  await run(2, "one", "test/unpriced", { user: "bo" });
  await run(2, "two", "test/model", { user: "ada" });
  await run(2, "other", "test/model", { user: "ada", tenant: "other" });

  const rows = async (by: string, filter = {}) =>
    (await usageOf(store, { tenant: "default", by: [by], ...filter })).rows.map((row) => [
      row[by],
      row.requests,
      row.unpriced,
      row.cost,
    ]);
  expect(await rows("session")).toEqual([
    ["one", 4, 2, 0.4],
    ["two", 2, 0, 0.4],
  ]);
  expect(await rows("day")).toEqual([
    ["2026-12-01", 2, 0, 0.4],
    ["2026-12-02", 4, 2, 0.4],
  ]);
  expect(await rows("model")).toEqual([
    ["test/model", 4, 0, 0.8],
    ["test/unpriced", 2, 2, 0],
  ]);
  expect(await rows("user", { since: timeIn("2026-12-02", "since") })).toEqual([
    ["ada", 2, 0, 0.4],
    ["bo", 2, 2, 0],
  ]);
  expect(await rows("session", { user: "ada", until: timeIn("2026-12-02", "until") })).toEqual([["one", 2, 0, 0.4]]);
  const [tool] = (await usageOf(store, { tenant: "default", by: ["tool"] })).rows;
  expect(tool).toMatchObject({ tool: "read_file", calls: 6, notOk: 3, unpriced: 2 });
  expect(tool.cost).toBeGreaterThan(0);
});

test("a time is a day, a moment or an age, and nothing ambiguous", () => {
  expect(timeIn("2026-12-01 09:30+08:00", "t")).toBe(Date.UTC(2026, 11, 1, 1, 30));
  // As `legato show` prints it.
  expect(timeIn("2026-12-01 09:30:05 UTC", "t")).toBe(Date.UTC(2026, 11, 1, 9, 30, 5));
  expect(timeIn("36h", "t", 0)).toBe(-36 * 3_600_000);
  for (const text of ["01/02/2026", "2026-02-30", "yesterday", "", "7", "6M", "99999999999w"])
    expect(() => timeIn(text, "t")).toThrow("t must be");
});
