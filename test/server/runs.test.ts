import { once } from "node:events";
import { get } from "node:http";
import { describe, expect, test, vi } from "vitest";
import { LegatoError } from "../../src/index.ts";
import { wireSessions } from "../../src/runtime/sessions.ts";
import { openNode } from "../../src/server/node.ts";
import { Driver } from "../../src/server/runs/driver.ts";
import { liveAfter } from "../../src/server/runs/live.ts";
import { askingOverHttp } from "../mcp/asking.ts";
import { append, edit, untilHangUp, write } from "../support/harness.ts";
import { collect, eventually, gate, metric, serverHarness, untilItStops } from "./support.ts";

describe("a run", () => {
  test("is started, followed, read and rolled back", async () => {
    const h = await serverHarness([["I will write.\n", write("a.md", "one\n"), "Done."]]);
    const { session, events, last, text } = await h.admin.run();
    expect(events.filter(({ id }) => id).map(({ type }) => type)).toEqual(
      expect.arrayContaining(["run.started", "round.started", "call.received", "call.settled", "round.ended"]),
    );
    expect([text.replace(/\s+/g, " "), last.status, h.read("a.md")]).toEqual(["I will write. Done.", "done", "one\n"]);

    expect(await h.admin.session(session)).toMatchObject({
      status: "done",
      user: "root",
      workspace: "default",
      result: { rounds: 1 },
    });
    expect((await h.admin.call(session, "c1")).diff[0].lines).toContain("+one");
    expect((await h.admin.blame("default", "a.md", 1)).author).toMatchObject({ session, call: { call: "c1" } });
    expect((await h.admin.usage({ by: ["user"] })).rows).toMatchObject([{ user: "root", requests: 1 }]);
    await expect(h.admin.usage({ since: "1d", until: "2d" })).rejects.toThrow(/^since is not before until/);
    expect(await h.admin.verifyAudit()).toMatchObject({ ok: true, sessions: 1 });
    expect(JSON.stringify([await h.admin.trace(session), await h.admin.sessions()])).not.toContain(h.home.root);

    expect(await h.admin.rollback(session, { dryRun: true })).toMatchObject({ status: "preview", calls: ["c1"] });
    expect(h.has("a.md")).toBe(true);
    await h.admin.rollback(session);
    expect(h.has("a.md")).toBe(false);
  });

  test("is started once, however often and however concurrently its request is sent", async () => {
    const h = await serverHarness([[append("a.md", "once\n"), "Done."]]);
    const start = (prompt = "Go.") => h.admin.start({ prompt }, { idempotencyKey: "order-7" });
    const [first, ...others] = await Promise.all([start(), start(), start()]);
    await collect(h.admin.events(first));
    expect([...others, await start()]).toEqual([first, first, first]);
    expect([h.read("a.md"), (await h.admin.sessions()).sessions.length]).toEqual(["once\n", 1]);
    await expect(start("Something else.")).rejects.toMatchObject({ status: 422, code: "key-reused" });
  });

  test("is steered mid-stream: the rest is skipped, and the model gets the words once", async () => {
    const h = await serverHarness([
      [write("a.md", "one\n"), '<act:write_file path="b.md">\nhalf', untilHangUp],
      "Stopped there.",
    ]);
    const started = await h.admin.start({ prompt: "Go." });
    await eventually(() => expect(h.provider.requests[0]?.sentText).toContain("half"));
    await eventually(() => expect(h.has("a.md")).toBe(true));
    await expect(h.admin.start({ prompt: "More.", session: started.session })).rejects.toMatchObject({ status: 409 });
    await h.admin.steer(started.session, "Only the first, please.");
    const { last, events } = await untilItStops(h.admin, started);
    expect(last).toMatchObject({ status: "done", rounds: 2 });
    expect(events.filter(({ type }) => type === "run.steered")).toMatchObject([{ by: "root" }]);
    expect(h.provider.requests[1].text.match(/Only the first/g)).toHaveLength(1);
    expect(h.has("b.md")).toBe(false);
    await expect(h.admin.steer(started.session, "Late.")).rejects.toMatchObject({ status: 409 });
  });

  test("is cancelled and resumed in the name of whoever did so, and goes on for its starter", async () => {
    const h = await serverHarness([[untilHangUp], [write("a.md", "one\n"), "Done."]], { settings: { mode: "ask" } });
    const started = await (await h.clientOf("ada", ["member"])).start({ prompt: "Go." });
    await eventually(() => expect(h.provider.requests).toHaveLength(1));
    await h.admin.cancel(started.session);
    expect((await untilItStops(h.admin, started)).status).toBe("cancelled");
    expect(await h.store.lastRecord({ tenant: "acme", ...started }, ["run.ended"])).toMatchObject({ actor: "root" });
    const parked = await untilItStops(h.admin, await h.admin.resume(started.session));
    await h.admin.decide(started.session, "c1", { decision: "allow" });
    expect((await untilItStops(h.admin, { ...started, after: parked.last.id })).status).toBe("done");
    const facts = { principal: { user: "ada" } };
    expect(await h.store.scan({ tenant: "acme", sessions: [started.session], types: ["run.resumed"] })).toMatchObject([
      { actor: "root", facts },
      { actor: "legato", facts },
    ]);
    await expect(h.admin.resume(started.session)).rejects.toMatchObject({ status: 409 });
  });

  test("of quick calls does not shut out a request or a cancel", async () => {
    const calls = Array.from({ length: 90 }, (_none, at) => append("a.md", `${at}\n`));
    // With nothing to wait for, every call has arrived before the first has run.
    const h = await serverHarness([[...calls, "Done."]], { provider: { chunkSize: 100_000 } });
    const started = await h.admin.start({ prompt: "Go." });
    while (!h.has("a.md")) await new Promise(setImmediate);
    await h.admin.cancel(started.session);
    const { status, outcomes } = await untilItStops(h.admin, started);
    expect([status, outcomes.at(0), outcomes.at(-1)]).toEqual(["cancelled", "ok", "skipped"]);
  });

  test("that its budget stopped is resumed with a higher one, but none past the tenant's", async () => {
    const h = await serverHarness(["Done."], { settings: { maxTokens: 50_000 } });
    const { session, status } = await h.admin.run({ maxTokens: 10 });
    expect(status).toBe("over-budget");
    await expect(h.admin.resume(session, { maxTokens: 50_001 })).rejects.toMatchObject({ status: 403 });
    expect((await untilItStops(h.admin, await h.admin.resume(session, { maxTokens: 50_000 }))).status).toBe("done");
  });

  test("that cannot start says why, and leaves the session usable, in the mode that was chosen", async () => {
    const h = await serverHarness(["Done."], { settings: { contextWindow: 4000 } });
    const { session, last } = await h.admin.run({ prompt: "word ".repeat(10_000), mode: "read-only" });
    expect(last).toMatchObject({ type: "error", error: { code: "contextWindow" } });
    expect(await h.admin.session(session)).toMatchObject({ status: "failed", error: { code: "contextWindow" } });
    expect((await h.admin.run({ session })).status).toBe("done");
    expect(await h.admin.session(session)).toMatchObject({ status: "done", mode: "read-only" });
  });

  test("with no workspace and a schema gives a checked answer", async () => {
    const h = await serverHarness(['{"total": 3}']);
    const { last, session } = await h.admin.run({ workspace: null, output: { type: "object", required: ["total"] } });
    expect([last.output, (await h.admin.session(session)).result.output]).toEqual([{ total: 3 }, { total: 3 }]);
    expect(h.provider.requests[0].tools).toEqual([]);
  });

  test("that a shutdown interrupts is carried on by the next server, under the same follower", async () => {
    const h = await serverHarness([
      [append("a.md", "one\n"), untilHangUp],
      [append("a.md", "two\n"), "Done."],
    ]);
    const following = untilItStops(h.admin, await h.admin.start({ prompt: "Go." }));
    await eventually(() => expect(h.has("a.md")).toBe(true));
    await h.stop();
    await h.startNode(Number(new URL(h.url).port));
    const { events, outcomes } = await following;
    expect(events.filter(({ type }) => type === "run.ended")).toMatchObject([{ status: "done" }]);
    expect([outcomes, h.read("a.md")]).toEqual([["ok", "ok"], "one\ntwo\n"]);
  });
});

describe("events", () => {
  test("text streams live, and resuming from any id loses and repeats nothing", async () => {
    const hold = gate();
    const replies = [
      [
        "First 汉字 words. ",
        hold,
        "More.\n",
        write("a.md", "one\n"),
        "Then.\n",
        edit("none", "a", "b"),
        "Sent!",
        untilHangUp,
      ],
      "Sorry.",
    ];
    const h = await serverHarness(replies);
    const started = await h.admin.start({ prompt: "Go." });
    const events = [];
    for await (const event of h.admin.events(started)) {
      if (event.type === "text") hold.open();
      if (event.id) events.push(event);
    }
    const gist = (some) => [
      some
        .map(({ type, text }) => (type === "text" ? text : ""))
        .join("")
        .replace(/\s/g, ""),
      some.filter(({ type }) => type !== "text").map(({ id: _id, ...event }) => event),
    ];
    expect(gist(events)[0]).toBe("First汉字words.More.Then.Sorry.");
    for (const [index, { id }] of events.entries()) {
      const rest = await collect(h.admin.events({ session: started.session, after: id }));
      expect(gist(rest)).toEqual(gist(events.slice(index + 1)));
    }
  });

  test("a reader that reads nothing does not hold the run up, and in the end loses its connection", async () => {
    // Each of these takes six bytes in JSON, so together they are more than a socket holds.
    const pieces = Array(3).fill(`${"\u0007".repeat(450_000)}\n`);
    const h = await serverHarness([[...pieces, write("a.md", "end\n"), "Done."]], {
      provider: { chunkSize: 65_536, countTokens: () => 1 },
    });
    const { session } = await h.admin.start({ prompt: "Go." });
    const stalled = await fetch(`${h.url}/v1/sessions/${session}/events`, {
      headers: { authorization: `Bearer ${h.admin.key}` },
    });
    await eventually(async () => expect((await h.admin.sessions()).sessions[0].status).toBe("done"));
    const texts = (await stalled.text()).split("\n").filter((line) => line.startsWith('data: {"type":"text"'));
    expect(texts.join("").match(/u0007/g).length).toBeGreaterThan(1_349_000);

    const { url } = await h.startNode(0, 100);
    const headers = { authorization: `Bearer ${h.admin.key}` };
    const request = get(`${url}/v1/sessions/${session}/events`, { headers });
    const [response] = await once(request, "response");
    // The reset is reported on both.
    for (const end of [request, response]) end.on("error", () => {});
    await eventually(async () => expect(await metric(url, "legato_event_streams_open")).toBe(0));
    await expect(response.toArray()).rejects.toMatchObject({ code: "ECONNRESET" });
  });

  test("that are live show the runtime's notices, but not those about tools, which can name the host's paths", () => {
    const live = liveAfter(undefined, { type: "round.started", round: 1 }, 1);
    const statusAfter = (kind) => liveAfter(live, { type: "notice", kind, message: "Words." }, 1).status;
    expect([statusAfter("near-miss"), statusAfter("tools")]).toEqual(["Words.", undefined]);
  });

  test("end when their key is revoked", async () => {
    const h = await serverHarness([[untilHangUp]]);
    const ada = await h.clientOf("ada", ["member"]);
    const events = [];
    for await (const event of ada.events(await ada.start({ prompt: "Go." }))) {
      if (events.push(event) === 1) await h.admin.revokeKey(ada.keyId);
    }
    expect(events.at(-1)).toMatchObject({ type: "error", error: { code: "unauthorized" } });
  });
});

describe("approvals", () => {
  const settings = { mode: "ask" };

  test("a parked run survives a restart, and two answers at once run the call once", async () => {
    const h = await serverHarness([[append("a.md", "once\n"), "Done."]], { settings });
    const parked = await h.admin.run();
    expect(parked.status).toBe("parked");
    await h.stop();
    await h.startNode(Number(new URL(h.url).port));
    const { approvals } = await vi.waitFor(() => h.admin.approvals());
    expect(approvals).toMatchObject([{ call: "c1", user: "root", preview: expect.stringContaining("+once") }]);
    const decide = () => h.admin.decide(parked.session, "c1", { decision: "allow", question: approvals[0].id });
    await Promise.all([decide(), decide()]);
    expect((await untilItStops(h.admin, { ...parked, after: parked.last.id })).last).toMatchObject({
      status: "done",
      rounds: 1,
    });
    expect(h.read("a.md")).toBe("once\n");
  });

  test("an answer that comes while the model is still writing waits in the inbox", async () => {
    const hold = gate();
    const h = await serverHarness([[write("a.md", "one\n"), hold, "Done."]], { settings });
    const started = await h.admin.start({ prompt: "Go." });
    await eventually(async () => expect((await h.admin.approvals()).approvals).toHaveLength(1));
    expect(await h.admin.decide(started.session, "c1", { decision: "allow" })).toMatchObject({ queued: true });
    expect((await h.admin.approvals()).approvals).toEqual([]);
    hold.open();
    expect((await collect(h.admin.events(started))).at(-1)).toMatchObject({ status: "done" });
    expect(h.has("a.md")).toBe(true);
  });

  test("a rule keeps whoever started or steered a run from approving its calls", async () => {
    const rules = [{ id: "four-eyes", risk: "write", decision: "ask", selfApproval: false }];
    const h = await serverHarness(
      [
        [write("a.md", "one\n"), "Done."],
        [write("b.md", "two\n"), "Done."],
      ],
      { settings: { rules } },
    );
    const [ada, bo] = [await h.clientOf("Ada", ["member", "approver"]), await h.clientOf("bo", ["approver"])];
    const parked = await ada.run();
    await h.admin.steer(parked.session, "Write b.md too.");
    const again = await untilItStops(ada, { ...parked, after: parked.last.id });
    expect([again.outcomes, again.status]).toEqual([[], "parked"]);
    for (const own of [ada, h.admin, await h.clientOf("ada", ["approver"])])
      await expect(own.decide(parked.session, "c2", { decision: "allow" })).rejects.toMatchObject({ status: 403 });
    await bo.decide(parked.session, "c2", { decision: "allow" });
    await collect(ada.events(parked));
    expect([h.has("a.md"), h.has("b.md")]).toEqual([false, true]);
  });

  test("a question that expires wakes its run, and the model is told", async () => {
    const rules = [{ id: "brief", risk: "write", decision: "ask", expires: "0.5s" }];
    const h = await serverHarness([[write("a.md", "one\n"), "Done."], "I gave up."], { settings: { rules } });
    const events = await collect(h.admin.events(await h.admin.start({ prompt: "Go." })));
    expect(events.at(-1)).toMatchObject({ status: "done", text: "I gave up." });
    expect(h.provider.requests[1].text).toContain("expired");
  });

  test.each([
    ["cancel", (h, session) => h.admin.cancel(session)],
    ["rollback", (h, session) => h.admin.rollback(session)],
  ])("a %s ends a parked run, and withdraws its question", async (_name, stop) => {
    const h = await serverHarness([[write("a.md", "one\n"), "Done."]], { settings });
    const parked = await h.admin.run();
    await eventually(async () => expect((await h.admin.session(parked.session)).status).toBe("needs-approval"));
    await stop(h, parked.session);
    expect((await untilItStops(h.admin, { ...parked, after: parked.last.id })).outcomes).toEqual(["skipped"]);
    expect([(await h.admin.approvals()).approvals, h.has("a.md"), await h.control.runQueue.states()]).toEqual([
      [],
      false,
      [],
    ]);
  });
});

describe("a job", () => {
  const key = { tenant: "acme", session: "one" };
  const job = {
    ...key,
    run: 1,
    afterSeq: 0,
    spec: { principal: { tenant: "acme", user: "root" }, choices: {}, input: { prompt: "Go." } },
  };

  /** A job that the server has not heard of, and another process that freezes at its first call of a store method. */
  async function frozenAt(h, method: string, onWaking = () => {}) {
    await h.store.createSession(key, null, Date.now());
    await h.control.runQueue.admit(job, 10);
    const [frozen, thawed] = [gate(), gate()];
    const freezing = async (...args) => {
      if (!frozen.until()) {
        frozen.open();
        await eventually(() => expect(thawed.until()).toBe(true));
        onWaking();
      }
      return h.store[method](...args);
    };
    const premises = {
      env: {},
      organisation: [],
      stateFolder: h.home.path("other"),
      workspaces: h.home.path("workspaces"),
    };
    const node = openNode({ store: { ...h.store, [method]: freezing }, database: h.database, premises, log() {} });
    const driving = new Driver(node, "worker").drive(key, new AbortController().signal).catch(({ code }) => code);
    await eventually(() => expect(frozen.until()).toBe(true));
    await h.control.runQueue.makeAllDue();
    return () => {
      thawed.open();
      return driving;
    };
  }

  test("is not started again by a driver that froze before it had the lease", async () => {
    const h = await serverHarness(["Done.", "Done again."]);
    const thaw = await frozenAt(h, "acquire");
    await collect(h.admin.events(key));
    expect([await thaw(), h.provider.requests.length]).toEqual(["ended", 1]);
  });

  test("is not failed by a driver that has lost it to another", async () => {
    const hold = gate();
    const h = await serverHarness([[hold, "Done."]]);
    const thaw = await frozenAt(h, "lastRecord", () => {
      throw new LegatoError("usage", "Something is wrong on this machine.");
    });
    await eventually(() => expect(h.provider.requests).toHaveLength(1));
    expect(await thaw()).toBe("session-busy");
    hold.open();
    expect((await untilItStops(h.admin, key)).status).toBe("done");
  });

  test("is not admitted under the number of a run that has ended since the caller looked", async () => {
    const h = await serverHarness(["Done."]);
    const { session } = await h.admin.run();
    expect(await h.control.runQueue.admit({ ...job, session }, 10)).toBe("busy");
  });

  test("that is parked wakes for an answer that went straight into the journal", async () => {
    const h = await serverHarness([[write("a.md", "one\n"), "Done."]], { settings: { mode: "ask" } });
    const parked = await h.admin.run();
    await eventually(async () => expect(await h.control.runQueue.states()).toMatchObject([{ state: "parked" }]));
    await wireSessions({ store: h.store }).approvals.approve(parked.session, "c1", { principal: { tenant: "acme" } });
    expect((await untilItStops(h.admin, { ...parked, after: parked.last.id })).status).toBe("done");
  });

  test("parks again after a steer that is too long for the model", async () => {
    const h = await serverHarness([[write("a.md", "one\n"), "Done."]], {
      settings: { mode: "ask", contextWindow: 4000 },
    });
    const { session } = await h.admin.run();
    await h.admin.steer(session, "word ".repeat(5000));
    await eventually(async () => expect(await h.control.runQueue.states()).toMatchObject([{ state: "parked" }]));
    expect(await h.control.undelivered.latest({ tenant: "acme", session })).toMatchObject([{ kind: "steer" }]);
  });

  async function steerTooLate(h, request = {}) {
    const { session } = await (await h.clientOf("ada", ["member"])).run(request);
    // As if the server had not yet seen that the run has ended.
    const { seq } = await h.store.findSession({ ...key, session });
    const spec = { principal: { tenant: "acme", user: "ada" }, choices: {} };
    await h.control.runQueue.admit({ ...job, session, afterSeq: seq, spec }, 10);
    await h.database.run("UPDATE legato_jobs SET after_seq = 0");
    await h.admin.steer(session, "Also write a.md.");
    return { session, ...(await untilItStops(h.admin, { session, after: String(seq) })) };
  }

  test("takes words that came too late as their author's next run, whose calls they cannot approve", async () => {
    const rules = [{ id: "four-eyes", risk: "write", decision: "ask", selfApproval: false }];
    const h = await serverHarness(["Done.", [write("a.md", "one\n"), "Done."]], { settings: { rules } });
    const { session, events, status } = await steerTooLate(h);
    expect([events[0], status]).toMatchObject([{ type: "run.started", run: 2, user: "root" }, "parked"]);
    expect(h.provider.requests.map(({ text }) => text.includes("Also write"))).toEqual([false, true]);
    await expect(h.admin.decide(session, "c1", { decision: "allow" })).rejects.toMatchObject({ status: 403 });
  });

  test("lets an MCP server ask the author of words that came too late, who is in no chat", async () => {
    const rules = [{ id: "shop", tool: "mcp__shop__*", decision: "allow" }];
    const settings = { mcpServers: { shop: await askingOverHttp("legacy") }, rules };
    const h = await serverHarness(["Done.", [{ call: "mcp__shop__book", args: {} }], "Done."], { settings });
    const ended = steerTooLate(h);
    await eventually(async () => expect((await h.admin.elicitations()).elicitations).toHaveLength(1));
    const [{ session }] = (await h.admin.elicitations()).elicitations;
    await h.admin.answerElicitation(session, "c1", 1, { action: "decline" });
    expect((await ended).status).toBe("done");
  });

  test("changes nothing for words that came too late for a dry run", async () => {
    const h = await serverHarness(["Done.", [write("a.md", "one\n"), "Done."]]);
    const { outcomes } = await steerTooLate(h, { dryRun: true });
    expect([outcomes, h.has("a.md")]).toEqual([["ok"], false]);
  });
});
