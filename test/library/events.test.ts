import { expect, it } from "vitest";
import { defineTool } from "../../src/index.ts";
import { finished, harness, write } from "../support/harness.ts";

const tool = (name: string, execute: (input: never) => unknown) =>
  defineTool({ name, description: "A tool.", risk: "read", inputSchema: { type: "object" }, execute });
const ofCall = (events, call: string) =>
  events.filter((event) => event.call === call && !["call.opened", "call.progress"].includes(event.type));

it("gives a call's arguments, and the paths that it changed", async () => {
  const h = await harness([`${write("a.md", "One.\n")}Done.`]);
  expect(ofCall((await h.run()).events, "c1")).toMatchObject([
    { type: "call.received", tool: "write_file", args: { path: "a.md", content: "One.\n" }, origin: "model" },
    { type: "call.settled", outcome: "ok", changed: ["a.md"] },
  ]);
});

it("gives more of an output than the model read, up to 64 KiB and a whole character", async () => {
  const rows = { rows: Array.from({ length: 3000 }, (_, n) => `row ${n}`) };
  const tools = [tool("rows", () => rows), tool("huge", () => "续".repeat(30_000))];
  const calls = ["rows", "huge"].map((call) => ({ call, args: {} }));
  const h = await harness([calls, "Done."], { tools });
  const [whole, cut] = (await h.run()).calls;
  expect(h.told(1)).not.toContain("row 1500");
  expect([whole.output, whole.truncated]).toEqual([rows, undefined]);
  expect([cut.output, cut.truncated]).toEqual(["续".repeat(21_845), true]);
});

it("keeps redacted arguments and secrets out of events", async () => {
  const pay = defineTool({
    ...{ name: "pay", description: "Pays.", risk: "write", inputSchema: { type: "object" } },
    execute: ({ card }, { secrets }) => `${"-".repeat(15_000)} ${card} ${secrets.shop} ${"-".repeat(15_000)}`,
  });
  const policy = { mode: "edit", rules: [{ id: "cards", tool: "pay", decision: "allow", redact: ["card"] }] } as const;
  const h = await harness([[{ call: "pay", args: { card: "4242424242424242" } }], "Done."], { tools: [pay], policy });
  const { events, calls } = await h.run("Pay.", { secrets: { shop: "dummy-token-123456" } });
  expect(ofCall(events, "c1")[0].args.card).toMatch(/^\[redacted:/);
  expect(calls[0].output.length).toBeGreaterThan(30_000);
  expect(JSON.stringify(events)).not.toMatch(/4242|dummy-token/);
});

it("runs and stores the arguments as written, whatever a reader does to the event", async () => {
  let isChanged = false;
  const hold = { until: () => isChanged };
  const h = await harness([[write("a.md", "One.\n"), hold, "Done."]], { flow: "inline" });
  const run = h.runtime.run("Write.");
  for await (const event of run) if (event.type === "call.received") [event.args.content, isChanged] = ["Other.", true];
  const records = await h.store.read({ tenant: "default", session: (await run.result).session });
  expect(h.read("a.md")).toBe("One.\n");
  expect(JSON.stringify(records)).not.toContain("Other.");
});

it("tells of a question and its answer, or that the run has parked", async () => {
  const onApproval = () => ({ decision: "allow", by: "bo", args: { path: "b.md" } }) as const;
  const asked = await harness([write("a.md", "One.\n"), "Done."], { policy: { mode: "ask" }, onApproval });
  const seen = ofCall((await asked.run()).events, "c1");
  expect(seen.slice(1, 3)).toMatchObject([
    { type: "approval.requested", tool: "write_file", risk: "write", approvers: 1 },
    { type: "approval.answered", decision: "allow", by: "bo", args: { path: "b.md" } },
  ]);
  expect(seen.at(-1)).toMatchObject({ type: "call.settled", changed: ["b.md"] });

  const h = await harness([write("a.md", "One.\n"), "Done."], { policy: { mode: "ask", approvals: "park" } });
  const { events, session } = await h.run();
  expect(events.slice(-2)).toMatchObject([
    { type: "run.parked", run: 1 },
    { type: "run.ended", status: "needs-approval" },
  ]);
  const { question } = events.find(({ type }) => type === "approval.requested");
  await h.runtime.approvals.approve(session, "c1", { question });
  expect((await finished(h.runtime.resume(session))).outcomes).toEqual(["ok"]);
});
