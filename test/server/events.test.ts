import { expect, it, onTestFinished, vi } from "vitest";
import { createRuntime, defineTool } from "../../src/index.ts";
import { SessionHolder } from "../../src/runtime/holder.ts";
import { harness, temporaryFolder, write } from "../support/harness.ts";
import { collect, eventually, gate, serverHarness } from "./support.ts";

const ada = { tenant: "acme", user: "ada" };
const withoutIds = (events) => events.map(({ id: _id, ...event }) => event);

it("sends a stored run as the events that the library gave while it ran", async () => {
  const server = await serverHarness();
  const long = "A line of the log.\n".repeat(2000);
  const log = defineTool({ name: "log", description: "A log.", risk: "read", inputSchema: {}, execute: () => long });
  const failing = `${write("a.md", "One.\n")}Saved.\n${write("../b.md", "Two.\n")}Saved that too.`;
  const h = await harness([failing, [{ call: "log", args: {} }], "Done."], { store: server.store, tools: [log] });
  const { events, session, shown, calls } = await h.run("Work.", { principal: ada });
  const sent = withoutIds(await collect(server.admin.events(session)));

  const recorded = (all) => all.filter(({ type }) => !["text", "call.opened", "call.progress"].includes(type));
  expect(recorded(sent)).toEqual(recorded(events));
  expect(calls.at(-1).output).toBe(long);
  const bare = (text: string) => text.replace(/\s/g, "");
  const prose = sent.map(({ type, text }) => (type === "text" ? text : "")).join("");
  expect([bare(prose), bare(shown)]).toEqual(["Saved.Done.", "Saved.Done."]);
});

/** Ada's own agent makes calls on the server's database. Refunds need approval. */
async function outsideAgent() {
  const server = await serverHarness();
  const [paid, slow] = [[] as unknown[], gate()];
  const common = { description: "A tool.", inputSchema: { type: "object" } };
  const runtime = createRuntime({
    store: server.connect().store,
    workspace: temporaryFolder().root,
    env: { LEGATO_HOME: temporaryFolder().root },
    tools: [
      defineTool({ ...common, name: "refund", risk: "write", execute: (input) => ({ number: paid.push(input) }) }),
      defineTool({
        ...common,
        name: "slow",
        risk: "read",
        execute: () => eventually(() => expect(slow.until()).toBe(true)),
      }),
    ],
    policy: { mode: "edit", rules: [{ id: "refunds", tool: "refund", decision: "ask" }] },
  });
  onTestFinished(() => runtime.close());
  const agent = runtime.session("ticket-7", { principal: ada });
  const refund = (key: string) => agent.call("refund", { amount: 250 }, { key });
  const [owner, approver] = [await server.clientOf("ada", ["member"]), await server.clientOf("bo", ["approver"])];
  return { ...server, agent, refund, paid, slow, owner, approver };
}

it("takes answers to an outside agent's questions, and sends its events to those who may read them", async () => {
  const { refund, paid, owner, approver, control } = await outsideAgent();
  for (const key of ["a", "b", "c"]) expect((await refund(key)).outcome).toBe("pending");
  const before = await collect(owner.events("ticket-7"));
  expect(before.slice(0, 2)).toMatchObject([
    { type: "call.received", call: "c1", tool: "refund", args: { amount: 250 }, origin: "agent" },
    { type: "approval.requested", call: "c1", rule: "refunds" },
  ]);
  await expect(collect(approver.events("ticket-7"))).rejects.toMatchObject({ code: "not-found" });

  const answers = [
    await approver.decide("ticket-7", "c1", { decision: "allow", question: before[1].question }),
    await approver.decide("ticket-7", "c2", { decision: "deny", note: "Too much." }),
    await owner.withdraw("ticket-7", "c3"),
  ];
  expect(answers.map(({ queued, approval }) => `${queued} ${approval.status}`)).toEqual([
    "false approved",
    "false denied",
    "false withdrawn",
  ]);
  expect([paid, await control.runQueue.states(), (await approver.approvals()).approvals]).toEqual([[], [], []]);
  for (const key of ["a", "b", "c", "a"]) await refund(key);
  expect(paid).toEqual([{ amount: 250 }]);
  expect(await collect(owner.events({ session: "ticket-7", after: before.at(-1).id }))).toMatchObject([
    { type: "approval.answered", call: "c1", decision: "allow", by: "bo" },
    { type: "approval.answered", call: "c2", decision: "deny", note: "Too much." },
    { type: "approval.answered", call: "c3", withdrawn: true, by: "ada" },
    { type: "call.settled", call: "c1", outcome: "ok", output: { number: 1 } },
    { type: "call.settled", call: "c2", outcome: "denied" },
    { type: "call.settled", call: "c3", outcome: "denied" },
  ]);
});

it("holds an answer back until the agent's other call has let go of the session", async () => {
  const { agent, refund, slow, approver, store } = await outsideAgent();
  await refund("a");
  const running = agent.call("slow");
  const key = { tenant: "acme", session: "ticket-7" };
  await eventually(async () =>
    expect(await store.lastRecord(key, ["call.submitted"])).toMatchObject({ facts: { call: "c2" } }),
  );
  const holding = vi.spyOn(SessionHolder.prototype, "hold");
  onTestFinished(() => holding.mockRestore());
  const deciding = approver.decide("ticket-7", "c1", { decision: "allow" });
  await eventually(() => expect(holding.mock.settledResults[0]?.type).toBe("rejected"));
  slow.open();
  await Promise.all([running, deciding]);
  expect((await refund("a")).outcome).toBe("ok");
});

it("sends the same events of outside calls from any cursor, in a long session with calls side by side", async () => {
  const { agent, owner } = await outsideAgent();
  const writeFile = (n: number) => agent.call("write_file", { path: `${n}.md`, content: "Text.\n" });
  await Promise.all(Array.from({ length: 150 }, (_, n) => writeFile(n)));
  const all = await collect(owner.events("ticket-7"));
  const changed = all.flatMap((event) => (event.type === "call.settled" ? event.changed : []));
  expect(changed).toEqual(Array.from({ length: 150 }, (_, n) => `${n}.md`));
  const [later, rest] = [all[200], all.slice(201)];
  expect(await collect(owner.events({ session: "ticket-7", after: later.id }))).toEqual(rest);
});
