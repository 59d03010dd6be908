import { describe, expect, test } from "vitest";
import { append, untilHangUp, write } from "../support/harness.ts";
import { collect, dumpOf, eventually, gate, serverHarness, untilItStops } from "./support.ts";

const LONG = "word ".repeat(9000);
const refused = (code: string, words: string) => ({ code, message: expect.stringContaining(words) });

describe("an answer", () => {
  test("that names no question, or an earlier one, is refused once the call has asked again", async () => {
    const h = await serverHarness([[write("a.md", "one\n"), "Done."]], { settings: { mode: "ask" } });
    const { session } = await h.admin.run();
    const [first] = (await h.admin.approvals()).approvals;
    expect(first.workspace).toBe("default");
    const rules = [{ id: "pair", risk: "write", decision: "ask", approvers: 2 }];
    await h.setTenant("acme", { mode: "ask", rules });
    await h.admin.decide(session, "c1", { decision: "allow" });
    await eventually(async () => expect((await h.admin.approvals()).approvals).toMatchObject([{ rule: "pair" }]));

    const [second] = (await h.admin.approvals()).approvals;
    for (const question of [undefined, first.id])
      await expect(h.admin.decide(session, "c1", { decision: "allow", question })).rejects.toMatchObject(
        refused("not-waiting", "another question"),
      );
    expect(await h.admin.question(session, "c1", first.id)).toMatchObject({ status: "approved", isReplaced: true });
    await h.admin.decide(session, "c1", { decision: "allow", question: second.id });
    expect(await h.admin.question(session, "c1", second.id)).toMatchObject({
      status: "waiting",
      answers: [{ by: "root" }],
    });
  });

  test("of no is refused, with the approver's name, if the run already has their yes", async () => {
    const hold = gate();
    const h = await serverHarness([[write("a.md", "one\n"), hold, "Done."]], { settings: { mode: "ask" } });
    const [ada, bo] = [await h.clientOf("ada", ["approver"]), await h.clientOf("bo", ["approver"])];
    const started = await h.admin.start({ prompt: "Go." });
    await eventually(async () => expect((await ada.approvals()).approvals).toHaveLength(1));
    const deny = () => bo.decide(started.session, "c1", { decision: "deny" });

    expect(await ada.decide(started.session, "c1", { decision: "allow" })).toMatchObject({ queued: true });
    await expect(deny()).rejects.toMatchObject(refused("not-waiting", "ada"));
    hold.open();
    await collect(h.admin.events(started));
    await expect(deny()).rejects.toMatchObject(refused("not-waiting", "ada"));
  });
});

test("lifting a stop leaves a colleague's on the same tool, whether or not it is named", async () => {
  const h = await serverHarness();
  const bo = await h.clientOf("bo", ["admin"]);
  const [seen] = (await h.admin.stop({ tool: "fetch_*" })).stops;
  await bo.stop({ tool: "fetch_*", reason: "Another incident." });
  expect((await h.admin.liftStop(seen)).stops).toMatchObject([{ by: "bo" }]);
  for (const stop of [seen, "fetch_*"])
    await expect(h.admin.liftStop(stop)).rejects.toMatchObject(refused("conflict", "bo's"));
  expect(await h.admin.liftStop((await h.admin.stops()).stops[0])).toEqual({ stops: [] });
});

describe("a message that never reaches the model", () => {
  test("is kept with the reason, leaves a finished session done, and goes with an erasure", async () => {
    const hold = gate();
    const h = await serverHarness([["Working.", hold]], { settings: { contextWindow: 6000 } });
    const started = await h.admin.start({ prompt: "Go." });
    const { session } = started;
    const events = [];
    for await (const event of h.admin.events(started)) {
      events.push(event);
      if (event.type === "round.started") await h.admin.steer(session, `Steer ${LONG}`);
      if (event.type === "undelivered") hold.open();
    }
    const error = { code: "contextWindow" };
    expect(events.filter(({ type }) => type === "undelivered")).toMatchObject([{ kind: "steer", by: "root", error }]);

    expect((await h.admin.run({ session, prompt: `Prompt ${LONG}` })).last).toMatchObject({ type: "error", error });
    const state = await h.admin.session(session);
    expect(state).toMatchObject({ status: "done", prompt: "Go.", result: { text: "Working." }, error });
    expect(state.undelivered).toMatchObject([
      { kind: "steer", text: `Steer ${LONG}`, error },
      { kind: "prompt", text: `Prompt ${LONG}`, error },
    ]);
    expect((await h.admin.sessions()).sessions).toMatchObject([{ status: "done" }]);

    await h.admin.discardUndelivered(session, state.undelivered[0].id);
    expect((await h.admin.session(session)).undelivered).toHaveLength(1);
    await h.store.erase({ tenant: "acme", time: Date.now(), actor: "dpo", sessions: [{ session, facts: {} }] });
    expect(await dumpOf(h.database)).not.toContain("word word");
  });

  test("is kept if a cancel came with it", async () => {
    const h = await serverHarness([["Working.", untilHangUp]]);
    const started = await h.admin.start({ prompt: "Go." });
    await eventually(() => expect(h.provider.requests).toHaveLength(1));
    const key = { tenant: "acme", session: started.session };
    await h.stop();
    const { control } = h.connect();
    await control.runQueue.post(key, { kind: "cancel", by: "root" });
    await control.runQueue.post(key, { kind: "steer", by: "root", roles: ["admin"], text: "Be brief." });
    await h.startNode(Number(new URL(h.url).port));
    await eventually(async () =>
      expect(await h.admin.session(key.session)).toMatchObject({
        status: "cancelled",
        undelivered: [{ text: "Be brief.", error: { code: "cancelled" } }],
      }),
    );
  });

  test("can be sent again and discarded under the id that a chat's client gave it", async () => {
    const h = await serverHarness([["Working.", untilHangUp]], { settings: { contextWindow: 6000 } });
    const { session } = await h.admin.start({ prompt: "Go." });
    await eventually(() => expect(h.provider.requests).toHaveLength(1));
    const key = { tenant: "acme", session };
    const steer = { kind: "steer", messageId: "msg-1.a", by: "root", roles: ["admin"], text: LONG } as const;
    await h.control.runQueue.post(key, steer);
    await eventually(async () => expect((await h.admin.session(session)).undelivered).toHaveLength(1));
    await h.control.runQueue.post(key, steer);
    await h.admin.cancel(session);
    await eventually(async () =>
      expect(await h.admin.session(session)).toMatchObject({ status: "cancelled", undelivered: [{ id: "msg-1.a" }] }),
    );
    await h.admin.discardUndelivered(session, "msg-1.a");
    expect((await h.admin.session(session)).undelivered).toEqual([]);
  });

  test("leaves the run that was parked before it to go on when it is approved", async () => {
    const h = await serverHarness([[append("a.md", "one\n"), "Done."]], {
      settings: { mode: "ask", contextWindow: 6000 },
    });
    const parked = await h.admin.run();
    const isParked = async () => expect(await h.control.runQueue.states()).toMatchObject([{ state: "parked" }]);
    await eventually(isParked);
    const followUp = await h.admin.start({ session: parked.session, prompt: LONG });
    expect((await untilItStops(h.admin, followUp)).last).toMatchObject({ type: "error" });
    await eventually(isParked);
    expect(await h.admin.session(parked.session)).toMatchObject({
      status: "needs-approval",
      undelivered: [{ text: LONG }],
    });

    await h.admin.decide(parked.session, "c1", { decision: "allow" });
    const { status } = await untilItStops(h.admin, { ...parked, after: parked.last.id });
    expect([status, h.read("a.md")]).toEqual(["done", "one\n"]);
  });
});
