import { describe, expect, onTestFinished, test, vi } from "vitest";
import { replay } from "../../src/replay/index.ts";
import { recordingOf } from "../../src/replay/recording.ts";
import { wireSessions } from "../../src/runtime/sessions.ts";
import { RunQueueTable } from "../../src/server/control/run-queue.ts";
import { listen } from "../mcp/support.ts";
import { write } from "../support/harness.ts";
import { dumpOf, eventually, gate, serverHarness, untilItStops } from "./support.ts";

const PACK = `export default {
  name: "refund", description: "Refund an order.", risk: "write", inputSchema: {},
  execute: (_input, { principal, secrets }) => "Paid for " + principal.user + ", token of " + secrets.shop?.length,
};`;
const refund = [{ call: "refund", args: {} }];
const yes = { decision: "allow" } as const;
const LONG = "word ".repeat(9000);

/** Ada's run is parked on the refund c1. The session is hers or Bo's, and the other may write to it. */
async function shop(replies, { settings = {}, rule = {}, secrets = undefined, owner = "ada" } = {}) {
  // The server never looks for answers that went straight into the journal, so a test can act before it knows of one.
  vi.spyOn(RunQueueTable.prototype, "parkedWithNewRecords").mockResolvedValue([]);
  onTestFinished(() => void vi.restoreAllMocks());
  const h = await serverHarness([...(owner === "bo" ? ["Hello."] : []), refund, ...replies]);
  h.home.put("shop.mjs", PACK);
  const rules = [{ id: "refunds", tool: "refund", decision: "ask", ...rule }];
  await h.setTenant("acme", { tools: ["./shop.mjs"], rules, ...settings });
  const [ada, bo] = [await h.clientOf("ada", ["member"]), await h.clientOf("bo", ["member"])];
  const isParked = () =>
    eventually(async () => expect(await h.control.runQueue.states()).toMatchObject([{ state: "parked" }]));

  const bos = owner === "bo" ? (await bo.run()).session : undefined;
  if (bos) await bo.share(bos, "ada", "write");
  const { session, last } = await ada.run({ session: bos, secrets });
  await isParked();
  if (!bos) await ada.share(session, "bo", "write");
  let after = last.id;
  /** Follows the session from where it was last left. */
  async function next() {
    const seen = await untilItStops(h.admin, { session, after });
    after = seen.last?.id ?? after;
    return seen;
  }
  return {
    ...{ ...h, ada, bo, session, isParked, next },
    async say(who, prompt: string, request = {}) {
      await who.start({ session, prompt, ...request });
      return next();
    },
    told: () => h.provider.requests.at(-1).text,
    listed: async () => (await h.admin.approvals()).approvals.map(({ call, user }) => `${call} ${user}`),
    /** Nothing is left waiting, and the journal can be made again. */
    async isOver() {
      await eventually(async () => expect(await h.control.runQueue.states()).toEqual([]));
      expect((await h.admin.approvals()).approvals).toEqual([]);
      expect((await replay(await recordingOf(h.store, { tenant: "acme", session }))).divergence).toBeUndefined();
    },
  };
}

describe("an approved call runs before the model reads", () => {
  const approveUnnoticed = (h) =>
    wireSessions({ store: h.store }).approvals.approve(h.session, "c1", { principal: { tenant: "acme" } });

  test("a prompt that comes before the run is resumed", async () => {
    const h = await shop(["It is paid."]);
    await approveUnnoticed(h);
    expect(await h.say(h.ada, "Any news?")).toMatchObject({ status: "done", outcomes: ["ok"] });
    expect(h.told()).toMatch(/Paid for ada[\s\S]*Any news/);
    await h.isOver();
  });

  test("a steer that comes before the run is resumed", async () => {
    const h = await shop(["It is paid."]);
    await approveUnnoticed(h);
    await h.ada.steer(h.session, "Any news?");
    expect(await h.next()).toMatchObject({ status: "done", outcomes: ["ok"] });
    expect(h.told()).toMatch(/Paid for ada[\s\S]*Any news/);
    await h.isOver();
  });
});

describe("a question that has outlasted its run", () => {
  test("keeps the session waiting through a restart, is announced once, and runs when it is approved", async () => {
    const announced = [];
    const { url } = await listen(async (incoming, outgoing) => {
      announced.push(JSON.parse(Buffer.concat(await incoming.toArray()).toString()).data);
      outgoing.end();
    });
    const webhook = { url, secret: "dummy-webhook-secret" };
    const h = await shop(["Not yet.", "Still not.", "It is paid."], { settings: { webhook } });
    expect((await h.say(h.ada, "Any news?")).last).toMatchObject({ status: "done", waiting: ["c1"] });
    await h.say(h.bo, "And now?");
    expect((await h.ada.sessions()).sessions).toMatchObject([{ status: "needs-approval" }]);
    expect(await h.ada.session(h.session)).toMatchObject({ result: { text: "Still not.", waiting: ["c1"] } });
    expect([await h.listed(), (await h.admin.quota()).activeRuns]).toEqual([["c1 ada"], 0]);
    await expect(h.ada.cancel(h.session)).rejects.toThrow("withdraw it");
    await expect(h.ada.resume(h.session)).rejects.toThrow("nothing to resume");
    await eventually(() => expect(announced).toMatchObject([{ call: "c1", run: 1, user: "ada" }]));
    expect(await h.database.all("SELECT id FROM legato_outbox")).toHaveLength(1);

    await h.stop();
    await h.startNode(Number(new URL(h.url).port));
    await eventually(() => h.admin.decide(h.session, "c1", yes));
    const { events, ...followUp } = await h.next();
    expect(followUp).toMatchObject({ status: "done", outcomes: ["ok"], text: "It is paid." });
    expect(events.find(({ type }) => type === "run.started")).toMatchObject({ run: 4, user: "ada" });
    expect((await h.ada.session(h.session)).status).toBe("done");
  });

  test("runs as its own user, with its own run's secrets, and never inside a colleague's run", async () => {
    const hold = gate();
    const h = await shop(["Not yet.", "Nor now.", ["Hello Bo.", hold], "It is paid."], {
      secrets: { shop: "dummy-ada" },
    });
    await h.say(h.ada, "Any news?", { secrets: { other: "dummy-other-token" } });
    await h.say(h.bo, "And now?", { secrets: { shop: "dummy-token-of-bo" } });
    expect((await dumpOf(h.database)).match(/sealedSecrets/g)).toHaveLength(1);

    await wireSessions({ store: h.store }).approvals.approve(h.session, "c1", { principal: { tenant: "acme" } });
    await h.bo.start({ session: h.session, prompt: "Hello.", secrets: { shop: "dummy-token-of-bo" } });
    await eventually(() => expect(h.provider.requests).toHaveLength(4));
    expect(h.told()).not.toContain("Paid for");
    hold.open();
    expect(await h.next()).toMatchObject({ status: "done", outcomes: ["ok"] });
    expect(h.told()).toContain("Paid for ada, token of 9");
    await h.isOver();
  });

  test("takes an answer that comes while a later run is streaming", async () => {
    const hold = gate();
    const h = await shop([["Not yet.", hold], "It is paid."]);
    await h.ada.start({ session: h.session, prompt: "Any news?" });
    await eventually(() => expect(h.provider.requests).toHaveLength(2));
    expect(await h.admin.decide(h.session, "c1", yes)).toMatchObject({ queued: true });
    hold.open();
    expect(await h.next()).toMatchObject({ outcomes: ["ok"], last: { status: "done", text: "It is paid." } });
    await h.isOver();
  });

  test("is answered while a later run is parked on another", async () => {
    const h = await shop([[write("a.md", "one\n"), "Written."], "Both are done."], { settings: { mode: "ask" } });
    expect((await h.say(h.ada, "Write a.md too.")).status).toBe("parked");
    await h.isParked();
    await h.admin.decide(h.session, "c1", yes);
    expect(await h.next()).toMatchObject({ status: "parked", outcomes: ["ok"] });
    await h.isParked();
    await h.admin.decide(h.session, "c2", yes);
    expect(await h.next()).toMatchObject({ status: "done", outcomes: ["ok"] });
    await h.isOver();
  });

  test("expires, and the model is told", async () => {
    const h = await shop(["Not yet.", "It expired."], { rule: { expires: "1h" } });
    await h.say(h.ada, "Any news?");
    const { now } = Date;
    vi.spyOn(Date, "now").mockImplementation(() => now() + 3_600_000);
    await h.isOver();
    expect((await h.ada.session(h.session)).result).toMatchObject({ status: "done", text: "It expired." });
    expect(h.told()).toMatch(/c1 refund.*expired/s);
  });

  test("is withdrawn by someone who may change the session, and cannot be approved afterwards", async () => {
    const h = await shop(["Not yet.", "It is off."]);
    await h.say(h.ada, "Any news?");
    const [{ id: question, access }] = (await h.bo.approvals()).approvals;
    expect(access).toBe("write");
    await expect(h.bo.withdraw(h.session, "c1", { question: "another" })).rejects.toThrow("another question");
    await h.bo.withdraw(h.session, "c1", { question, note: "Sent by post." });
    expect(await h.next()).toMatchObject({ status: "done", outcomes: ["denied"], text: "It is off." });
    expect(h.told()).toContain("withdrawn");
    await expect(h.admin.decide(h.session, "c1", yes)).rejects.toThrow("withdrawn by bo");
    await h.isOver();
  });

  test.each([
    ["prompt", (h) => h.ada.start({ session: h.session, prompt: LONG })],
    ["steer", (h) => h.ada.steer(h.session, LONG)],
  ])("still runs after a %s that does not fit", async (_kind, send) => {
    const h = await shop(["Not yet.", "It is paid."], {
      settings: { contextWindow: 6000 },
      secrets: { shop: "dummy-ada" },
    });
    await h.say(h.ada, "Any news?");
    await send(h);
    await eventually(async () =>
      expect(await h.ada.session(h.session)).toMatchObject({ status: "needs-approval", undelivered: [{ text: LONG }] }),
    );
    await h.admin.decide(h.session, "c1", yes);
    expect(await h.next()).toMatchObject({ status: "done", outcomes: ["ok"] });
    await h.isOver();
  });

  test("stays approved if its run cannot start, and a resume then runs it", async () => {
    const h = await shop([[write("a.md", "one\n"), "Staged."], "It is paid."]);
    await h.say(h.ada, "Try writing a.md.", { dryRun: true });
    await h.admin.decide(h.session, "c1", yes);
    expect((await h.next()).last).toMatchObject({
      type: "error",
      error: { message: expect.stringContaining("staged") },
    });
    await h.ada.review(h.session);
    await h.ada.resume(h.session);
    expect(await h.next()).toMatchObject({ status: "done", outcomes: ["ok"] });
  });

  test.each([
    ["its key is revoked", (h) => h.admin.revokeKey(h.ada.keyId)],
    ["its user loses the session", (h) => h.bo.share(h.session, "ada", "read")],
    ["the tenant is stopped", (h) => h.admin.stop({ tenant: true })],
  ])("is skipped, with no further run, when %s", async (_cause, end) => {
    const h = await shop(["Not yet."], { owner: "bo" });
    await h.say(h.bo, "Any news?");
    await end(h);
    await h.isOver();
    await expect(h.admin.decide(h.session, "c1", yes)).rejects.toThrow("skipped");
    expect([(await h.bo.session(h.session)).status, h.provider.requests.length]).toEqual(["done", 3]);
  });
});
