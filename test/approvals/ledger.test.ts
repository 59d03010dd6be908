import { describe, expect, test } from "vitest";
import { z } from "zod";
import { systemClock } from "../../src/core/clock.ts";
import { createRuntime, defineTool, sqliteStore } from "../../src/index.ts";
import { wireRuntime } from "../../src/runtime.ts";
import { cliHarness } from "../support/cli.ts";
import { append, edit, finished, harness, temporaryFolder, write } from "../support/harness.ts";

const DAY_MS = 86_400_000;
const refund = (amount: number | string) => `<act:refund order="A1" amount="${amount}"/>\n`;

async function shop(replies, policy = {}, more = {}) {
  const refunds: number[] = [];
  const tool = defineTool({
    name: "refund",
    description: "Refund an order.",
    risk: "write",
    feedback: "predictable",
    inputSchema: z.object({ order: z.string(), amount: z.number().positive() }),
    execute: ({ amount }) => void refunds.push(amount),
  });
  const h = await harness(replies, { tools: [tool], policy: { mode: "edit", approvals: "park", ...policy }, ...more });
  /** The same store and tools in a runtime that starts later. */
  const later = (afterMs = 0) => wireRuntime(h.options, { clock: { ...systemClock, now: () => Date.now() + afterMs } });
  return { ...h, refunds, later, records: (session: string) => h.store.read({ tenant: "default", session }) };
}

describe("parking", () => {
  test("a call waits a day, is approved twice at once, and runs once with those behind it and no new request", async () => {
    const h = await shop([`Refunding.\n${refund(20)}${write("log.txt", "refunded\n")}All done.`]);
    const { session, ...parked } = await h.run();
    expect(parked).toMatchObject({
      status: "needs-approval",
      error: { code: "parked" },
      calls: [],
      shown: "Refunding.\n",
    });

    const nextDay = h.later(DAY_MS);
    expect(await nextDay.approvals.list()).toMatchObject([
      { session, call: "c1", tool: "refund", args: { amount: 20 }, status: "waiting" },
    ]);
    await Promise.all([1, 2].map(() => nextDay.approvals.approve(session, "c1", { by: "lead" })));
    expect(await finished(nextDay.resume(session))).toMatchObject({
      status: "done",
      rounds: 1,
      shown: "All done.",
      outcomes: ["ok", "ok"],
    });
    await nextDay.approvals.approve(session, "c1", { by: "lead" });
    await finished(nextDay.resume(session));
    expect([h.refunds, h.list(), h.provider.requests.length, await nextDay.approvals.list()]).toEqual([
      [20],
      ["log.txt"],
      1,
      [],
    ]);
  });

  test("an expired request cannot be approved, and an old yes does not run", async () => {
    const rules = [{ id: "refunds", tool: "refund", decision: "ask", expires: "1h" }];
    const h = await shop(({ text }) => (text.includes("expired") ? "It expired." : refund(20)), { rules });
    const [unanswered, answered] = [(await h.run()).session, (await h.run()).session];
    await h.runtime.approvals.approve(answered, "c1");
    const nextDay = h.later(DAY_MS);
    await expect(nextDay.approvals.approve(unanswered, "c1")).rejects.toThrow(/expired at/);
    for (const session of [unanswered, answered]) {
      expect(await finished(nextDay.resume(session))).toMatchObject({ outcomes: ["denied"], text: "It expired." });
    }
    expect(h.refunds).toEqual([]);
  });

  test("sibling calls wait together, and each decision reaches its own call", async () => {
    const calls = [
      { call: "append_file", args: { path: "count", content: "1" } },
      ...[5, 6].map((amount) => ({ call: "refund", args: { order: "A1", amount } })),
    ];
    const h = await shop([calls, "One of two."], {}, { format: "anthropic" });
    const { session } = await h.run();
    const { approvals, resume } = h.later();
    expect((await approvals.list()).map(({ call }) => call)).toEqual(["c2", "c3"]);
    await approvals.deny(session, "c3", { note: "Only one refund." });
    await approvals.approve(session, "c2");
    expect((await finished(resume(session))).outcomes).toEqual(["ok", "denied"]);
    expect([h.read("count"), h.refunds]).toEqual(["1", [5]]);
    expect(h.provider.requests[1].body.messages.at(-1).content[2]).toMatchObject({ is_error: true });
    expect(h.told(1)).toContain("Only one refund.");
  });

  test("a call that depends on a waiting one is asked about only in its turn", async () => {
    const h = await shop([`${write("d/a", "one\n")}${write("d/b", "two\n")}${append("d/a", "three\n")}Done.`], {
      mode: "ask",
    });
    const { session } = await h.run();
    for (const expected of [["c1", "c2"], ["c3"]]) {
      expect((await h.runtime.approvals.list()).map(({ call }) => call)).toEqual(expected);
      for (const call of expected) await h.runtime.approvals.approve(session, call);
      await finished(h.runtime.resume(session));
    }
    expect([h.read("d/a"), h.provider.requests.length]).toEqual(["one\nthree\n", 1]);
  });

  test("a resume with no answer parks again, and a no stands whatever the mode", async () => {
    const h = await shop([write("a", "x\n"), "Stopping."], { mode: "ask" });
    const { session } = await h.run();
    expect((await finished(h.runtime.resume(session))).error.code).toBe("parked");
    await h.runtime.approvals.deny(session, "c1");
    await expect(h.runtime.approvals.approve(session, "c1")).rejects.toThrow("has been denied");
    const looser = createRuntime({ ...h.options, policy: { mode: "auto" } });
    expect((await finished(looser.resume(session))).outcomes).toEqual(["denied"]);
  });

  test.each(["once", "session", "always"] as const)(
    "a target that changed since the preview is a conflict, after a yes for %s",
    async (scope) => {
      const h = await shop([edit("a", "old", "new"), "Stopping."], { mode: "ask" }, { files: { a: "old\n" } });
      const { session } = await h.run();
      h.put("a", "old\nand mine\n");
      await expect(h.runtime.approvals.approve(session, "c1", { question: "00000000" })).rejects.toThrow(
        "another question",
      );
      await h.runtime.approvals.approve(session, "c1", { scope });
      expect((await finished(h.runtime.resume(session))).outcomes).toEqual(["failed"]);
      expect([h.read("a"), h.told(1)]).toEqual(["old\nand mine\n", expect.stringContaining("Conflict")]);
    },
  );
});

test("a yes to `npm test` is a yes to the script that was behind it", async () => {
  const script = (test: string) => JSON.stringify({ scripts: { test } });
  const npmTest = { call: "run_command", args: { command: "npm test" } };
  const h = await shop(
    [[write("other", "x\n"), npmTest], "Stopping."],
    { mode: "ask", sandbox: "none" },
    { files: { "package.json": script("echo harmless") } },
  );
  const { session } = await h.run();
  for (const call of ["c1", "c2"]) {
    expect(await h.runtime.approvals.list()).toMatchObject([{ call }]);
    await h.runtime.approvals.approve(session, call);
    if (call === "c2") h.put("package.json", script("touch ran"));
    await finished(h.runtime.resume(session));
  }
  expect([h.has("ran"), h.told(1)]).toEqual([false, expect.stringContaining("Conflict")]);
});

test("an approver is shown every line of a long file", async () => {
  let preview = "";
  const onApproval = (request) => {
    preview = request.preview;
    return true;
  };
  const h = await harness([`${write("a", `${"x\n".repeat(500)}${" ".repeat(500)}LAST\n`)}Done.`], {
    policy: { mode: "ask" },
    onApproval,
  });
  await h.run();
  expect(preview).toContain("LAST");
});

describe("edges", () => {
  test("validation comes before the question", async () => {
    const h = await shop([refund(-1), "Sorry."]);
    expect(await h.run()).toMatchObject({ status: "done", outcomes: ["invalid"] });
  });

  test.each([
    [15, "ok", [15]],
    [-5, "invalid", []],
    [5000, "denied", []],
  ])("arguments edited to %i are checked again, recorded, and shown to the model", async (amount, outcome, refunds) => {
    const rules = [{ id: "cap", tool: "refund", when: "args.amount > 1000.0", decision: "deny" }];
    const h = await shop([`${refund(20)}Refunded 20!`, "Noted."], { rules });
    const { session } = await h.run();
    await h.runtime.approvals.approve(session, "c1", { args: { amount } });
    expect(await finished(h.runtime.resume(session))).toMatchObject({ outcomes: [outcome], shown: "Noted." });
    expect(h.refunds).toEqual(refunds);
    expect(h.told(1)).toContain(`{"amount":${amount}}`);
    expect((await h.records(session)).find(({ type }) => type === "approval.answered").content).toEqual({
      args: { amount },
    });
  });
});

describe("several approvers", () => {
  const rules = [{ id: "two", tool: "refund", decision: "ask", approvers: 2 }];

  test("the same person counts once, and an edit needs the others again", async () => {
    const h = await shop(
      [refund(20), "Done."],
      { rules, approvals: "ask" },
      { onApproval: () => ({ decision: "allow", by: "first" }) },
    );
    const { session, error } = await h.run();
    expect(error.code).toBe("parked");
    const { approvals, resume } = createRuntime({ ...h.options, onApproval: undefined });
    expect(await approvals.approve(session, "c1", { by: "first" })).toMatchObject({
      status: "waiting",
      approvedBy: ["first"],
    });
    await expect(approvals.approve(session, "c1", { by: "second", scope: "always" })).rejects.toThrow("only this once");
    await approvals.approve(session, "c1", { by: "second", args: { amount: 10 } });
    await finished(resume(session));
    expect(await approvals.list()).toMatchObject([{ args: { amount: 10 }, approvedBy: ["second"], status: "waiting" }]);
    await expect(approvals.approve(session, "c1", { by: "first" })).rejects.toThrow("another question");
    await approvals.approve(session, "c1", { by: "first", question: (await approvals.list())[0].id });
    await finished(resume(session));
    expect(h.refunds).toEqual([10]);
  });
});

describe("scopes", () => {
  const replies = () =>
    `${write("docs/a.md", "x\n", ' overwrite="true"')}${write("docs/b.md", "x\n", ' overwrite="true"')}${write("src/c.ts", "x\n", ' overwrite="true"')}Done.`;

  test.each([
    ["once", 3, 3],
    ["session", 2, 2],
    ["always", 2, 0],
  ])("after a yes for %s, %i calls ask in this session and %i in the next", async (scope, first, second) => {
    const asked = [];
    const h = await harness(replies, {
      policy: { mode: "ask" },
      onApproval: (request) => asked.push(request) && { decision: "allow", scope },
    });
    await h.run();
    expect(asked[0].scope).toContain("docs");
    expect(asked.splice(0)).toHaveLength(first);
    await h.run();
    expect(asked).toHaveLength(second);
  });

  test("always holds for one user in one workspace, until it is revoked", async () => {
    let asked = 0;
    const onApproval = () => ++asked && { decision: "allow", scope: asked === 1 ? "always" : "once" };
    const h = await harness(() => `${append("a", "x\n")}Done.`, { policy: { mode: "ask" }, onApproval });
    const as = (user: string) => ({ principal: { user } });
    await h.run("Go.", as("one"));
    await h.run("Go.", as("one"));
    expect(asked).toBe(1);
    await h.run("Go.", as("two"));
    await createRuntime({ ...h.options, workspace: temporaryFolder().root }).run("Go.", as("one")).result;
    expect(asked).toBe(3);
    const [grant] = await h.runtime.approvals.grants();
    await h.runtime.approvals.revoke(grant.id);
    await h.run("Go.", as("one"));
    expect([grant.user, asked]).toEqual(["one", 4]);
  });
});

test("concurrent sessions cannot pass a running total together, and a failed call does not count", async () => {
  const totals = { today: { tool: "refund", amount: "args.amount", window: "24h" } };
  const rules = [
    { id: "small", tool: "refund", decision: "allow" },
    { id: "daily", tool: "refund", when: "totals.today > 100.0", decision: "deny" },
  ];
  const h = await shop(({ text }) => (text.includes("denied") ? "Over the limit." : `${refund(40)}Done.`), {
    totals,
    rules,
  });
  const failing = createRuntime({
    ...h.options,
    tools: [{ ...h.options.tools[0], execute: () => Promise.reject(new Error("denied by the bank")) }],
  });
  expect((await finished(failing.run("Go."))).outcomes).toEqual(["failed"]);
  await Promise.all([1, 2, 3, 4, 5].map(() => h.run()));
  expect(h.refunds).toEqual([40, 40]);
  await h.later(DAY_MS + 1000).run("Go.").result;
  expect(h.refunds).toHaveLength(3);
});

test("every decision is stored before its effect, with actor, tenant, rule and outcome", async () => {
  const rules = [
    { id: "notes", path: "notes/**", decision: "allow" },
    { id: "no-db", path: "db/**", decision: "deny" },
  ];
  const short = [write("notes/short.md", "x\n"), { until: () => h.has("notes/short.md") }, "rest\n</act:write_file>\n"];
  const h = await shop(
    [[write("notes/a", "x\n"), refund(5), write("db/x", "x\n")], short, "Done."],
    { rules, mode: "ask", approvals: "ask" },
    { onApproval: () => ({ decision: "allow", by: "lead" }) },
  );
  const { session } = await h.run("Go.", { principal: { tenant: "acme", user: "agent" } });
  const records = await h.store.read({ tenant: "acme", session });
  const story = (call: string) =>
    records.flatMap(({ type, actor, facts }) => {
      if (type === "undo.ended" && facts.calls.includes(call)) return "undone";
      if (facts.call !== call) return [];
      return (
        {
          "call.decided": `${facts.decision} by ${actor} under ${facts.rule}`,
          "call.started": "started",
          "call.settled": facts.outcome,
        }[type] ?? []
      );
    });
  expect(["c1", "c2", "c3", "c4"].map(story)).toEqual([
    ["allow by policy under notes", "started", "ok"],
    ["allow by lead under mode:ask", "started", "ok"],
    ["deny by policy under no-db", "denied"],
    ["allow by policy under notes", "started", "ok", "undone"],
  ]);
});

test("the command line parks, lists, approves, denies and resumes, each in a process of its own", async () => {
  const h = await cliHarness([`${write("a", "one\n")}${write("b", "two\n")}Done.`, "Only a, then."]);
  const parked = await h.legato(["run", ...h.model, "--json", "--approvals", "park", "Go."]);
  const { session } = parked.last();
  expect([parked.code, parked.last().status, h.list()]).toEqual([3, "needs-approval", []]);
  expect(parked.stderr).toContain("legato approvals");
  expect((await h.legato(["approvals"])).stdout).toMatch(
    new RegExp(`c1 write_file a\\n[\\s\\S]*\\+one[\\s\\S]*legato approve ${session} c1`),
  );
  expect((await h.legato(["sessions"])).stdout).toContain("needs-approval");

  expect((await h.legato(["approve", session, "c9"])).code).toBe(1);
  expect((await h.legato(["approve", session, "c1", "--args", "{"])).code).toBe(2);
  expect((await h.legato(["approve", session, "c1", "--as", "lead"])).stdout).toContain("c1 is approved");
  await h.legato(["deny", session, "c2", "--note", "Not b."]);
  const resumed = await h.legato(["resume", session, "--json"]);
  expect([resumed.code, resumed.outcomes(), h.list()]).toEqual([0, ["ok", "denied"], ["a"]]);
  expect(h.told(1)).toContain("Not b.");
  expect((await h.legato(["approvals", "--json"])).last()).toEqual([]);
});

test("the terminal takes an edit, and a yes for the session", async () => {
  const h = await cliHarness([write("a", "x\n"), `${write("c", "x\n")}${write("d", "x\n")}Done.`]);
  const { code } = await h.legato(["run", ...h.model, "--approvals", "ask", "Go."], { input: 'e {"path":"b"}\ns\n' });
  expect([code, h.list()]).toEqual([0, ["b", "c", "d"]]);
});

test("another tenant can neither see nor answer a question", async () => {
  const store = sqliteStore(":memory:");
  const h = await shop([refund(20)], {}, { store });
  const { session } = await h.run("Go.", { principal: { tenant: "acme" } });
  expect(await h.runtime.approvals.list()).toEqual([]);
  await expect(h.runtime.approvals.approve(session, "c1")).rejects.toMatchObject({ code: "unknown-session" });
  await store.close();
});
