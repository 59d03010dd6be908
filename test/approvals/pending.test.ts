import { join } from "node:path";
import Database from "libsql";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { systemClock } from "../../src/core/clock.ts";
import { defineTool } from "../../src/index.ts";
import { replay } from "../../src/replay/index.ts";
import { recordingOf } from "../../src/replay/recording.ts";
import { wireRuntime } from "../../src/runtime.ts";
import { cliHarness } from "../support/cli.ts";
import { finished, harness, write } from "../support/harness.ts";

const refund = (amount: number) => `<act:refund amount="${amount}"/>\n`;
const rules = [{ id: "refunds", tool: "refund", decision: "ask", expires: "1h" }];

async function shop(replies, { policy = {}, ...setup } = {}) {
  const paid = [];
  const tool = defineTool({
    name: "refund",
    description: "Refund an order.",
    risk: "write",
    feedback: "predictable",
    inputSchema: z.object({ amount: z.number() }),
    execute: ({ amount }) => void paid.push(amount),
  });
  const h = await harness(replies, {
    tools: [tool],
    policy: { mode: "edit", approvals: "park", rules, ...policy },
    ...setup,
  });
  const session = "chat";
  const replays = async () =>
    expect((await replay(await recordingOf(h.store, { tenant: "default", session }))).divergence).toBeUndefined();
  return {
    ...h,
    paid,
    replays,
    say: (prompt: string, options = {}) => h.run(prompt, { session, ...options }),
    resume: () => finished(h.runtime.resume(session)),
    approve: (call: string, options = {}) => h.runtime.approvals.approve(session, call, { by: "lead", ...options }),
    listed: async () => (await h.runtime.approvals.list()).map(({ call, status }) => `${call} ${status}`),
  };
}

describe.each([
  ["inline", `${refund(20)}Refunded!`],
  [
    "native",
    [
      { call: "refund", args: { amount: 20 } },
      { call: "finish", args: { message: "Refunded!" } },
    ],
  ],
])("in the %s flow", (flow, asks) => {
  test("an approved call runs before the model reads a new message", async () => {
    const h = await shop([asks, "It has been paid."], { flow });
    await h.say("Refund me.");
    await h.approve("c1");
    const next = await h.say("Any news?");
    expect(next).toMatchObject({ status: "done", shown: "It has been paid." });
    expect([h.paid, next.waiting, await h.listed()]).toEqual([[20], undefined, []]);
    expect(h.told(1)).toMatch(/c1 refund.*: ok[\s\S]*Any news/);
    await h.replays();
  });

  test("a question outlasts the conversation, and its call runs once when it is answered", async () => {
    const h = await shop([asks, "Not yet.", "Still waiting.", "It has been paid."], { flow });
    expect(await h.say("Refund me.")).toMatchObject({ status: "needs-approval", waiting: ["c1"] });
    expect(await h.say("Any news?")).toMatchObject({ status: "done", shown: "Not yet.", waiting: ["c1"] });
    await h.say("And now?");
    expect(h.told(2)).toContain("c1 refund: waiting for approval");
    expect(await h.resume()).toMatchObject({ status: "done", waiting: ["c1"], calls: [] });
    expect([h.paid, await h.listed(), h.provider.requests.length]).toEqual([[], ["c1 waiting"], 3]);

    await h.approve("c1");
    expect(await h.resume()).toMatchObject({ status: "done", outcomes: ["ok"], shown: "It has been paid." });
    expect(h.told(3)).toMatch(/c1 refund.*: ok/);
    await h.resume();
    expect([h.paid, await h.listed(), h.provider.requests.length]).toEqual([[20], [], 4]);
    expect(h.provider.requests.flatMap((request) => request.rejected ?? [])).toEqual([]);
    await h.replays();
  });
});

test.each([
  ["a no", (h) => h.runtime.approvals.deny("chat", "c1", { note: "Too late." }), "said no: Too late."],
  ["a withdrawal", (h) => h.runtime.approvals.withdraw("chat", "c1"), "was withdrawn"],
])("%s ends a pending call and those behind it, and the model is told", async (_name, answer, told) => {
  const h = await shop([refund(20) + refund(30), "Not yet.", "It was refused."]);
  await h.say("Refund me.");
  await h.say("Any news?");
  await h.approve("c2");
  await answer(h);
  expect(await h.resume()).toMatchObject({ outcomes: ["denied", "skipped"], text: "It was refused." });
  expect(h.told(2)).toContain(told);
  expect([h.paid, await h.listed()]).toEqual([[], []]);
  await h.replays();
});

test("a pending question expires", async () => {
  const h = await shop([refund(20), "Not yet.", "It expired."]);
  await h.say("Refund me.");
  await h.say("Any news?");
  const later = wireRuntime(h.options, { clock: { ...systemClock, now: () => Date.now() + 7_200_000 } });
  onTestFinished(() => later.close());
  expect(await finished(later.resume("chat"))).toMatchObject({ outcomes: ["denied"], text: "It expired." });
  expect(h.paid).toEqual([]);
});

test("the model withdraws a call that the user no longer wants, with no further request", async () => {
  const h = await shop([refund(20), '<act:withdraw_call call="c1"/>\nCancelled.']);
  await h.say("Refund me.");
  const next = await h.say("Never mind.");
  expect(next).toMatchObject({ status: "done", text: "Cancelled.", outcomes: ["denied", "ok"], rounds: 1 });
  await expect(h.approve("c1")).rejects.toThrow("no longer waiting");
  expect([h.paid, next.waiting, await h.listed()]).toEqual([[], undefined, []]);
  await h.replays();
});

test.each([refund(20), '<act:redo call="c1"/>\n'])("a pending call cannot be sent again as %j", async (again) => {
  const h = await shop([refund(20), again, "It is waiting."]);
  await h.say("Refund me.");
  await h.say("Refund me, I said.");
  expect(h.told(2)).toContain("c1 is the same call, and it still waits");
  expect(await h.listed()).toEqual(["c1 waiting"]);
  await h.replays();
});

test("calls between two questions keep their order, and those behind the last are skipped", async () => {
  const calls = refund(20) + write("a.txt", "a\n") + refund(30) + write("b.txt", "b\n");
  const h = await shop([calls, "Not yet.", "One is paid.", "Both are paid."]);
  await h.say("Refund me twice.");
  expect(await h.say("Any news?")).toMatchObject({ outcomes: ["skipped"], waiting: ["c1", "c3"] });
  await h.approve("c1");
  expect(await h.resume()).toMatchObject({ status: "needs-approval", outcomes: ["ok", "ok"], waiting: ["c3"] });
  await h.approve("c3");
  expect(await h.resume()).toMatchObject({ status: "done", text: "Both are paid." });
  expect([h.paid, h.list()]).toEqual([[20, 30], ["a.txt"]]);
  await h.replays();
});

test("an earlier call is answered while a later one is parked", async () => {
  const h = await shop([refund(20), refund(30), "Both are paid."]);
  await h.say("Refund me.");
  expect(await h.say("And the other.")).toMatchObject({ status: "needs-approval", waiting: ["c1", "c2"] });
  await h.approve("c1");
  expect(await h.resume()).toMatchObject({ status: "needs-approval", outcomes: ["ok"], waiting: ["c2"] });
  await h.approve("c2");
  expect(await h.resume()).toMatchObject({ status: "done", text: "Both are paid." });
  expect(h.paid).toEqual([20, 30]);
  await h.replays();
});

test("an approved replacement lands, unless its file has changed since the preview", async () => {
  const reads = [{ call: "read_file", args: { path: "a.txt" } }];
  for (const meanwhile of [undefined, "edited by hand\n"]) {
    const setup = { files: { "a.txt": "old\n" }, policy: { mode: "ask" } };
    const h = await shop([reads, write("a.txt", "new\n"), "Not yet.", "Noted."], setup);
    await h.say("Replace it.");
    await h.say("Any news?");
    if (meanwhile) h.put("a.txt", meanwhile);
    await h.approve("c2");
    await h.resume();
    expect(h.read("a.txt")).toBe(meanwhile ?? "new\n");
    await h.replays();
  }
});

describe("words said while an approver is being asked", () => {
  async function steered(options, replies) {
    const asked = [];
    const onApproval = ({ call }) => {
      if (asked.push(call) > 1) return true;
      void run.steer("Any news?", options);
      return new Promise(() => {});
    };
    const h = await shop(replies, { onApproval, policy: { approvals: "ask" } });
    const run = h.runtime.run("Refund me.", { session: "chat" });
    const result = await finished(run);
    await h.replays();
    return { ...result, asked, paid: h.paid };
  }

  test("are answered first, and the question is then put again", async () => {
    expect(await steered({}, [`${refund(20)}Refunded!`, "Not yet. ", "Paid."])).toMatchObject({
      status: "done",
      shown: "Not yet. Paid.",
      asked: ["c1", "c1"],
      paid: [20],
    });
  });

  test("can take the place of an answer", async () => {
    expect(await steered({ withdraws: true }, [refund(20), "Understood."])).toMatchObject({
      status: "done",
      outcomes: ["skipped"],
      paid: [],
    });
  });
});

test("a dry run leaves an approved call for a real one", async () => {
  const h = await shop([refund(20), "Only looking.", "It has been paid."]);
  await h.say("Refund me.");
  await h.approve("c1");
  await h.say("What would you do?", { dryRun: true });
  expect([h.paid, await h.listed()]).toEqual([[], ["c1 approved"]]);
  expect(await h.resume()).toMatchObject({ status: "done", outcomes: ["ok"] });
  expect(h.paid).toEqual([20]);
});

test("another user's run in a shared session leaves an approved call to the user who made it", async () => {
  const h = await shop([refund(20), "Nothing yet.", "It has been paid."]);
  const [maker, colleague] = [{ user: "maker" }, { user: "colleague" }];
  await h.say("Refund me.", { principal: maker });
  await h.runtime.share("chat", "colleague", { access: "write", principal: maker });
  await h.approve("c1");
  expect(await h.say("Any news?", { principal: colleague })).toMatchObject({ status: "done", waiting: ["c1"] });
  expect(h.paid).toEqual([]);
  expect(await h.say("And now?", { principal: maker })).toMatchObject({ status: "done", outcomes: ["ok"] });
  expect(h.paid).toEqual([20]);
  await h.replays();
});

describe("on the command line", () => {
  async function afterSmallTalk() {
    const h = await cliHarness([`${write("a", "one\n")}Done.`, "Not yet.", "That is settled."]);
    const { session } = (await h.legato(["run", ...h.model, "--json", "--approvals", "park", "Go."])).last();
    const chat = await h.legato(["run", ...h.model, "-c", "--approvals", "park", "Any news?"]);
    expect([chat.code, chat.stdout.trim()]).toEqual([0, "Not yet."]);
    expect(chat.stderr).toContain("still waiting to run: c1");
    return { ...h, session };
  }

  test("a call that waited through a chat runs once it is approved, and the reports show it", async () => {
    const h = await afterSmallTalk();
    expect((await h.legato(["sessions"])).stdout).toContain("needs-approval");
    await h.legato(["approve", h.session, "c1"]);
    const resumed = await h.legato(["resume", h.session, "--json"]);
    expect([resumed.code, resumed.outcomes(), h.list()]).toEqual([0, ["ok"], ["a"]]);
    expect((await h.legato(["show", h.session])).stdout).toContain("✓ c1 write_file a");
    expect((await h.legato(["blame", "a"])).stdout).toContain("c1");
    expect((await h.legato(["rollback", h.session])).code).toBe(0);
    expect(h.list()).toEqual([]);
  });

  test("a damaged waiting session is named, and hides no other session's question", async () => {
    const h = await cliHarness([write("a", "one\n"), write("b", "two\n")]);
    const park = async () => (await h.run(["--mode", "ask", "--approvals", "park"])).last().session;
    const [damaged, sound] = [await park(), await park()];
    const database = new Database(join(h.home.root, "legato.db"));
    database.exec(
      `UPDATE legato_records SET envelope = '{' WHERE session = '${damaged}' AND type = 'approval.requested'`,
    );
    database.close();
    const { code, last, stderr } = await h.legato(["approvals", "--json"]);
    expect([code, last().map(({ session }) => session)]).toEqual([0, [sound]]);
    expect(stderr).toContain(`Session ${damaged} waits, but cannot be read.`);
  });

  test("a withdrawn call never runs, and the model hears why", async () => {
    const h = await afterSmallTalk();
    expect((await h.legato(["withdraw", h.session, "c1", "--note", "Not needed."])).stdout).toContain(
      "c1 is withdrawn",
    );
    expect((await h.legato(["approve", h.session, "c1"])).code).not.toBe(0);
    expect((await h.legato(["resume", h.session])).code).toBe(0);
    expect([h.list(), h.told(2)]).toEqual([[], expect.stringContaining("withdrawn: Not needed.")]);
  });
});
