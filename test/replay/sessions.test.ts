import { expect, test } from "vitest";
import { defineTool } from "../../src/index.ts";
import { wireRuntime } from "../../src/runtime.ts";
import { source, stdioServer } from "../mcp/support.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { edit, finished, scripted, temporaryFolder, untilHangUp, write } from "../support/harness.ts";
import { command, legato, payments, payTag, read, recorder } from "./support.ts";

const lines = (count: number) =>
  Array.from({ length: count }, (_, index) => `line ${index} of the harbour log\n`).join("");

test("approvals that are given, edited, granted, refused and broken while the run waits", async () => {
  const answers = [
    () => ({ decision: "allow", by: "first" }),
    () => ({ decision: "allow", args: { path: "edited.txt" } }),
    () => ({ decision: "deny", note: "Not that one." }),
    () => Promise.reject(new Error("The pager is down.")),
    () => ({ decision: "allow", scope: "session" }),
  ];
  const replies = [
    write("a", "1\n") + write("b", "2\n"),
    write("c", "3\n"),
    write("d", "4\n"),
    write("e", "5\n"),
    "Done.",
  ];
  const h = await recorder(replies, { policy: { mode: "ask" }, onApproval: () => answers.shift()?.() ?? true });
  const { session, outcomes } = await h.run();
  expect([outcomes, h.list()]).toEqual([
    ["ok", "ok", "denied", "denied", "ok"],
    ["a", "e", "edited.txt"],
  ]);
  await h.expectToReplay(session);
});

test("parked approvals, answered from outside by two people, edited, denied and overtaken by a change", async () => {
  const rules = [{ id: "two", path: "a", decision: "ask", approvers: 2 }];
  const replies = [write("a", "1\n") + write("b", "2\n"), write("c", "3\n"), edit("old", "x", "y"), "Done."];
  const h = await recorder(replies, { files: { old: "x\n" }, policy: { mode: "ask", approvals: "park", rules } });
  const { session } = await h.run();
  const { approvals } = h.runtime;
  await approvals.approve(session, "c1", { by: "first" });
  await finished(h.runtime.resume(session));
  await approvals.approve(session, "c1", { by: "second" });
  await approvals.approve(session, "c2", { args: { path: "edited" } });
  expect((await finished(h.runtime.resume(session))).outcomes).toEqual(["ok", "ok"]);
  await approvals.deny(session, "c3", { note: "No." });
  expect((await finished(h.runtime.resume(session))).outcomes).toEqual(["denied"]);
  await approvals.approve(session, "c4");
  h.put("old", "x\nmore\n");
  expect(await finished(h.runtime.resume(session))).toMatchObject({ status: "done", outcomes: ["failed"] });
  await h.expectToReplay(session);
});

describeBubblewrap("commands", () => {
  test("that change files, fail, print too much, and have their changes refused", async () => {
    const replies = [
      [command("echo one > made.txt; seq 20000")],
      [command("exit 3"), { call: "write_file", args: { path: "late", content: "x" } }],
      [command("sh -c 'touch $(echo locked)'")],
      "Done.",
    ];
    const rules = [{ id: "locked", path: "locked", decision: "deny" }];
    const h = await recorder(replies, { flow: "native", policy: { mode: "edit", rules }, onApproval: () => true });
    const { session, outcomes } = await h.run();
    expect([outcomes, h.list()]).toEqual([["ok", "ok", "skipped", "denied"], ["made.txt"]]);
    expect(await h.expectToReplay(session)).toContain("call.staged");
  });
});

test("compaction, with summaries that fail and that work", async () => {
  let [rounds, summaries] = [0, 0];
  const h = await recorder(
    ({ raw }) => {
      if (raw.includes("Summarise this record")) return ++summaries < 4 ? "" : "Some work was done.";
      return ++rounds < 24 ? [`${lines(50)}\n`, read("log")] : "Done.";
    },
    { files: { log: lines(100) }, limits: { contextWindow: 8000, maxRepeats: 100 }, provider: { chunkSize: 4000 } },
  );
  const { session, status } = await h.run();
  expect([status, summaries > 3]).toEqual(["done", true]);
  expect(await h.expectToReplay(session)).toContain("context.compacted");
});

test("a dry run, of which a part is accepted", async () => {
  const { pay, paid } = payments();
  const replies = [write("x/a", "1\n") + write("y/b", "2\n") + edit("old", "x", "y") + payTag(1), "Done.", "Fine."];
  const h = await recorder(replies, { files: { old: "x\n" }, tools: [pay] });
  const { session, outcomes } = await h.run("Try.", { dryRun: true });
  await h.runtime.review(session, { accept: ["x", "old"] });
  await h.run("And now?", { session });
  expect([outcomes, paid, h.list()]).toEqual([["ok", "ok", "ok", "skipped"], [], ["old", "x", "x/a"]]);
  await h.expectToReplay(session);
});

test("rollbacks: forced over a user's edit, with a tool's own undo, and taken back", async () => {
  const undone = [];
  const { pay, paid } = payments({ undo: (input) => void undone.push(input) });
  const replies = [`${write("d/a", "1\n") + payTag(5) + write("d/b", "2\n")}Done.`];
  const h = await recorder(replies, { tools: [pay], onApproval: () => true });
  const { session } = await h.run();
  h.put("d/b", "mine\n");
  h.put("d/other", "mine\n");
  await h.runtime.rollback(session, { to: "c2", force: true });
  await h.runtime.rollback(session);
  await h.runtime.rollback(session, { undo: true });
  expect(await h.expectToReplay(session)).toContain("call.undone");
  expect([paid.length, undone.length]).toEqual([1, 1]);
});

test("a fallback model that takes over", async () => {
  const spare = await scripted({ replies: [`${write("a", "1\n")}Done.`] });
  const down = {
    id: "scripted/down",
    async *stream() {
      yield { type: "failure", failure: { kind: "unavailable", message: "It is down." } };
    },
  };
  const h = await recorder([], { model: down, fallback: [spare.model("anthropic")] });
  const { session, status } = await h.run();
  expect(status).toBe("done");
  expect((await h.expectToReplay(session)).filter((type) => type === "epoch.started")).toHaveLength(2);
});

test.each([
  ["a tag", '<act:pay amount="5" card="41111111"/>\n'],
  ["a native call", { call: "pay", args: { amount: 5, card: 41111111 } }],
])("redacted arguments in %s", async (_form, call) => {
  const { pay, paid } = payments();
  const rules = [{ id: "cards", tool: "pay", redact: "card" }];
  const replies = [[{ reasoning: "It is 41111111." }, "With 41111111:\n", call], "Charged 41111111."];
  const h = await recorder(replies, { format: "anthropic", tools: [pay], policy: { rules }, onApproval: () => true });
  const { session } = await h.run();
  await h.expectToReplay(session);
  expect(paid).toEqual([{ amount: 5, card: 41111111 }]);
});

test("custom tools whose output is long, only summarised, or an error", async () => {
  const inputSchema = { type: "object" };
  const tool = (name: string, execute, more = {}) =>
    defineTool({ name, description: name, risk: "read", inputSchema, execute, ...more });
  const tools = [
    tool("long", () => "ab\n".repeat(6_000_000), { parallelSafe: true }),
    tool("brief", () => lines(5), { parallelSafe: true, outputPolicy: { maxChars: 50, modelSummary: "summary_only" } }),
    tool("broken", () => Promise.reject(new Error("It broke."))),
  ];
  const h = await recorder([["long", "brief", "broken", "absent"].map((call) => ({ call, args: {} })), "Done."], {
    tools,
  });
  const { session, outcomes } = await h.run();
  expect(outcomes).toEqual(["ok", "ok", "failed", "invalid"]);
  await h.expectToReplay(session);
});

test("the tools of an MCP server, which is not started again", async () => {
  const server = stdioServer();
  const replies = [[{ call: "mcp__mock__echo", args: { text: "hello" } }], "Done."];
  const h = await recorder(replies, { tools: [source({ servers: { mock: server.config } })], onApproval: () => true });
  const { session, outcomes } = await h.run();
  const log = server.log();
  await h.expectToReplay(session);
  expect([outcomes, server.log()]).toEqual([["ok"], log]);
});

test("a cancel in the middle of a body, and the resume after it", async () => {
  const stop = new AbortController();
  const h = await recorder([[write("a", "1\n"), '<act:write_file path="b">\nhalf', untilHangUp], "Done."]);
  const run = h.runtime.run("Write.", { abortSignal: stop.signal });
  for await (const event of run) if (event.type === "call.settled") stop.abort();
  const { session, status } = await run.result;
  expect([status, (await finished(h.runtime.resume(session))).status]).toEqual(["cancelled", "done"]);
  await h.expectToReplay(session);
});

test("a run that a budget cuts and stops", async () => {
  const h = await recorder(() => [write("a", "1\n"), lines(3000)], { limits: { maxTokens: 6000 } });
  const { session, status } = await h.run();
  expect(status).toBe("over-budget");
  await h.expectToReplay(session);
});

test("a call that a quota refuses", async () => {
  const policy = { mode: "edit", budgets: { run: { calls: { write_file: 1 } } } };
  const h = await recorder([write("a", "1\n") + write("b", "2\n"), "Done."], { policy });
  const { session, outcomes } = await h.run();
  expect(outcomes).toEqual(["ok", "denied"]);
  await h.expectToReplay(session);
});

test("an answer that first misses its schema, and calls in reasoning", async () => {
  const replies = [[{ reasoning: write("a", "1\n") }, "No JSON."], '{"n":"one"}', '{"n":1}'];
  const h = await recorder(replies, { reasoningCalls: true });
  const { session, output } = await h.run("Count.", {
    output: { type: "object", properties: { n: { type: "number" } } },
  });
  expect([output, h.list()]).toEqual([{ n: 1 }, ["a"]]);
  await h.expectToReplay(session);
});

test.each([
  ["is written blind", `<act:list_dir path="."/>\n${write("a", "1\n")}Done.`],
  ["fails, and then breaks the syntax", `${write("../a", "1\n")}<act:write_file path="b">\n<act:make_dir/>\nrest`],
  ["has a stray closing tag", `${write("a", "1\n")}more\n</act:write_file>\n<act:make_dir path="b"/>\n`],
  ["fails, and goes on", `<act:read_file path="../a"/>\nNext.\n${write("b", "1\n")}`],
  ["ends inside a call that is refused", '<act:write_file path="../a">\nhalf'],
])("a pasted reply that %s", async (_how, reply) => {
  const [home, workspace] = [temporaryFolder({ reply }), temporaryFolder()];
  await legato(["apply", "-C", workspace.root, "--mode", "edit", home.path("reply")], home.root);
  const [{ session }] = (await legato(["sessions", "--json"], home.root)).json();
  const { divergence, replayed } = (await legato(["replay", session, "--json"], home.root)).json();
  expect([divergence, replayed.calls > 0]).toEqual([undefined, true]);
});

test("words that steer a run, before its first request and in the middle of a body", async () => {
  const h = await recorder([[write("a", "1\n"), '<act:write_file path="b">\nhalf', untilHangUp], "Done."]);
  const run = h.runtime.run("Write.");
  const heard = [run.steer("Be brief.")];
  for await (const event of run)
    if (event.type === "call.settled" && event.call === "c1") heard.push(run.steer("Stop."));
  expect(await Promise.all(heard)).toEqual([true, true]);
  expect(await h.expectToReplay((await run.result).session)).toContain("round.cut");
});

test("a run that one process suspends and another finishes", async () => {
  const h = await recorder([[write("a", "1\n"), "More", untilHangUp], "Done."]);
  const stop = new AbortController();
  const first = wireRuntime(h.options, { suspend: stop.signal });
  const run = first.run("Write.");
  for await (const event of run) if (event.type === "call.settled") stop.abort();
  const { session, error } = await run.result;
  await first.close();
  expect([error?.code, (await finished(h.runtime.resume(session))).status]).toEqual(["suspended", "done"]);
  await h.expectToReplay(session);
});
