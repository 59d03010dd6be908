import { expect, test } from "vitest";
import { recoveryHarness } from "../recovery/support.ts";
import { append, edit, finished, untilHangUp, write } from "../support/harness.ts";
import { inProcess, PRICES, read, traceHarness } from "./support.ts";

const callsOf = (trace) => trace.runs.flatMap((run) => run.rounds.flatMap((round) => round.calls));

test("shows the overlap, the cut, and each call's verdict, diff, duration and cost", async () => {
  const first = [
    edit("a.md", "old", "new"),
    { until: () => h.read("a.md") === "new\n" },
    write("../b", "x"),
    untilHangUp,
  ];
  const h = await traceHarness([first, `${write("b", "x\n")}Done.`], { files: { "a.md": "old\n" }, prices: PRICES });
  const result = await h.run("Fix it.");

  const trace = await h.json("show");
  expect(trace.runs[0]).toMatchObject({ status: "done", prompt: "Fix it.", saved: result.saved });
  expect(trace.totals).toMatchObject({ rounds: 2, calls: 3, cost: result.cost, usage: result.usage });
  expect(trace.runs[0].cause).toBeUndefined();
  const [round] = trace.runs[0].rounds;
  expect(round).toMatchObject({ stop: "cut", cut: { cause: "failure", call: "c2" } });
  expect(round.calls[0]).toMatchObject({ overlapped: true, verdicts: [{ decision: "allow", rule: "mode:edit" }] });

  const text = await h.text("show", result.session);
  expect(text).toMatch(/Round 1 compatible\/scripted +━*╳ .*~\$0\.\d+\n +cut: c2 failed/);
  expect(text).toMatch(/✓ c1 edit_file a\.md .*█ +\d+ ms +~\$0\.\d+\n.*mode:edit · ran mid-stream\n +-old\n +\+new/);
  expect(text).toMatch(/an estimate\n +against batched calls: \d+ requests?.*\$0\.\d+/);
  expect(await h.json("show", "--call", "c1")).toMatchObject({
    args: { old_text: "old" },
    diff: [{ path: "a.md", lines: ["@@ -1,1 +1,1 @@", "-old", "+new"] }],
  });
});

test("in classic nothing overlaps, and an unpriced model is never free", async () => {
  const call = { call: "write_file", args: { path: "a", content: "x" } };
  const h = await traceHarness([[call], "Done."], { flow: "classic" });
  await h.run();
  expect((await h.json("show")).totals).toMatchObject({ calls: 1, overlapped: 0, cost: null, unpricedRequests: 2 });
  for (const flags of [[], ["--call", "c1"], ["--html", "-"]]) {
    const text = await h.text("show", ...flags);
    expect([text.includes("unpriced"), text.includes("$")]).toEqual([true, false]);
  }
});

test("shows a run in progress, then who approved, and a rollback", async () => {
  let answer: (value: object) => void;
  const onApproval = () => new Promise((resolve) => (answer = resolve));
  const h = await traceHarness([`${write("a", "x\n")}Done.`], { policy: { mode: "ask" }, onApproval });
  const run = finished(h.runtime.run("Go."));
  await expect.poll(() => answer).toBeDefined();
  const waiting = await h.json("show");
  expect([waiting.runs[0].status, callsOf(waiting)[0].outcome]).toEqual(["unfinished", "waiting"]);
  expect(await h.text("show")).toMatch(/░[\s\S]*mode:ask asked for approval \(0 of 1\)/);

  answer({ decision: "allow", by: "reviewer" });
  await h.runtime.rollback((await run).session);
  expect(await h.text("show")).toMatch(
    /approved by reviewer after .*, asked by mode:ask.* undone[\s\S]*» Rollback .* undid c1/,
  );
});

test("shows a crash and the resume, and leaves the time between them off the timeline", async () => {
  const h = await recoveryHarness([[write("a", "1\n"), untilHangUp], "Done."]);
  const session = await h.crash("after", "a");
  const show = async (...flags: string[]) => (await inProcess(["show", session, ...flags], h.home.root, {})).stdout;
  expect(await show()).toContain("still running, or it crashed");
  await h.legato(["resume", session]);
  const [run] = JSON.parse(await show("--json")).runs;
  expect(run.events.map(({ kind }) => kind)).toEqual(["crash", "resume"]);
  expect(run.rounds[0]).toMatchObject({ stop: "crashed", endedAt: run.pauses[0].from });
  expect(await show()).toMatch(/lost in a crash[\s\S]*» Crash[\s\S]*» Resumed by[\s\S]*Round 2/);
});

test("shows a compaction, and counts its request", async () => {
  let round = 0;
  const replies = ({ text }) => {
    if (/summar/i.test(text.slice(-1500)) && !text.includes("word word")) return "So far, so good.";
    return round++ < 6 ? [`${"Some chatter. ".repeat(400)}\n`, read(`${round}.md`)] : "Done.";
  };
  const h = await traceHarness(replies, { limits: { contextWindow: 7000 }, prices: PRICES });
  const { usage, cost } = await h.run();
  expect((await h.json("show")).totals).toMatchObject({ usage, cost });
  expect(await h.text("show")).toMatch(/» Compacted through round \d/);
});

test("keeps within a narrow terminal with Chinese text, and sends it no command", async () => {
  const body = `${"第一章，很长的一行。".repeat(20)}\n\x1b[2J\x1b]0;title\x07\n`;
  const h = await traceHarness([`${write("小说/很长很长很长很长很长很长的名字.md", body)}写完了。`]);
  await h.run(`${"写一部小说。".repeat(30)}\x1b[31m`);
  const cells = (line: string) => line.length + (line.match(/[\p{Script=Han}，。]/gu)?.length ?? 0);
  for (const columns of [32, 60, 80]) {
    for (const flags of [[], ["--diff"], ["--call", "c1"]]) {
      const { stdout } = await h.legato(["show", ...flags], { columns, isTTY: true, env: { NO_COLOR: "1" } });
      expect(stdout).toContain("[2J");
      expect(stdout).not.toContain("\x1b");
      expect(stdout.split("\n").filter((line) => cells(line) > columns)).toEqual([]);
    }
  }
  expect((await h.legato(["show"], { isTTY: true })).stdout).toContain("\x1b[32m");
});

test("past its limit it keeps both ends and the cause, and counts the rest", async () => {
  const many = (from: number) => Array.from({ length: 20 }, (_, index) => append("log", `${from + index}\n`)).join("");
  const rules = [{ id: "no-db", path: "db/**", decision: "deny" as const, reason: "Not there." }];
  const h = await traceHarness([many(0) + write("db/x", "x"), `${many(20)}Done.`, "Hello."], {
    policy: { mode: "edit", rules },
  });
  const { session } = await h.run();
  await h.run("Again.", { session });
  const text = await h.text("show", "--limit", "4");
  expect(text.match(/(?<=[✓✗] )c\d+/g)).toEqual(["c1", "c21", "c39", "c40", "c41"]);
  expect(text).toMatch(/19 calls not shown \(c2 to c20\)[\s\S]*Not shown: 36 calls/);
  expect((await h.json("show", "--run", "2")).totals).toMatchObject({ rounds: 1, calls: 0 });
});

test("a diff gives away neither a secret file nor a key", async () => {
  const key = `sk-ant-${"a".repeat(30)}`;
  const files = { ".env": "PASSWORD=hunter2\n", "notes.md": `${key}\nold\n` };
  const h = await traceHarness([`${edit("notes.md", "old", "new")}${append(".env", "A=1\n")}Done.`], {
    files,
    policy: { mode: "edit", rules: [{ id: "env", path: ".env", decision: "allow" }] },
    onApproval: () => true,
  });
  expect((await h.run()).outcomes).toEqual(["ok", "ok"]);
  const all = [
    ["show", "--diff"],
    ["show", "--html", "-"],
    ["blame", ".env:1"],
    ["blame", "notes.md:1"],
  ];
  for (const args of all) expect(await h.text(...args)).not.toMatch(/hunter2|sk-ant-/);
  expect(await h.text("show")).toContain("the file holds secrets");
});

test("shows what is left, whichever record is lost", async () => {
  const h = await traceHarness([[write("a", "1\n"), read("a")], "Done.", `${write("b", "2\n")}Done.`], {
    policy: { mode: "ask" },
    onApproval: () => true,
  });
  const { session } = await h.run();
  await h.run("More.", { session });
  await h.runtime.rollback(session, { to: "c2" });
  const { seq } = await h.json("show");
  for (let lost = 1; lost <= seq; lost++) {
    await h.sql(`UPDATE legato_records SET session = 'away' WHERE seq = ${lost}`);
    const { code, stdout, stderr } = await h.legato(["show"]);
    expect([code, stderr]).toEqual([1, expect.stringContaining(`record ${lost} is missing`)]);
    expect(stdout.match(/Run \d|Round \d|c\d(?= \w+_file)/g)?.join(), `without ${lost}`).toBe(
      "Run 1,Round 1,c1,c2,Round 2,Run 2,Round 3,c3",
    );
    await h.sql(`UPDATE legato_records SET session = '${session}' WHERE seq = ${lost}`);
  }
});

test("wrong usage names the cause, and a page replaces only an older page", async () => {
  const h = await traceHarness(["Hello."], { files: { "notes.md": "mine" } });
  const refuses = async (message: string, ...args: string[]) =>
    expect(await h.legato(["show", ...args])).toEqual({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(message),
    });
  await refuses("No session has run in");
  const { session } = await h.run();
  await refuses("There is no session nope", "nope");
  await refuses("has no call c9", "--call", "c9");
  await refuses("has no run 4. Its last is 1", "--run", "4");
  await refuses("is not a page that Legato wrote", "--html", "notes.md");
  await refuses("cannot be written", "--html", "nowhere/page.html");
  for (const _time of [1, 2]) expect((await h.json("show", "--html")).file).toBe(h.path(`legato-${session}.html`));
  expect(h.read("notes.md")).toBe("mine");
});

test("an erased session gives its facts and none of its text, even where another session keeps the same file", async () => {
  const h = await traceHarness([`${write("a", "private\n")}Done, private.`, `${write("b", "private\n")}Done.`], {
    prices: PRICES,
  });
  const { session, saved, cost } = await h.run("A private prompt.");
  await h.run();
  await h.store.erase({
    tenant: "default",
    time: Date.now(),
    actor: "admin",
    sessions: [{ session, facts: {} }],
    rewrite: false,
  });

  expect(await h.json("show", session)).toMatchObject({
    ...{ erased: true, problems: [], totals: { cost } },
    runs: [{ status: "done", prompt: null, saved, events: [] }],
  });
  for (const flags of [[], ["--call", "c1"], ["--html", "-"]]) {
    const text = await h.text("show", session, ...flags);
    expect([text.includes("allowed by mode:edit"), text.includes("private")]).toEqual([true, false]);
  }
  expect((await h.json("blame", "a")).author).toMatchObject({ session, prompt: null, call: { call: "c1" } });
});
