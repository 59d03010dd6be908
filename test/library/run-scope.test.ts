import { describe, expect, it } from "vitest";
import { z } from "zod";
import { createRuntime, defineTool } from "../../src/index.ts";
import { finished, harness } from "../support/harness.ts";

function shop() {
  const done: string[] = [];
  const toolOf = (name: string, risk: "read" | "critical") =>
    defineTool({
      ...{ name, risk, description: `Does ${name}.`, inputSchema: z.object({ order: z.number() }) },
      execute: ({ order }) => void done.push(`${name} ${order}`),
      undo: ({ order }) => void done.push(`undo ${name} ${order}`),
    });
  return { done, toolOf, tools: [toolOf("find_order", "read"), toolOf("refund", "critical")] };
}
const call = (name: string, order = 7) => [{ call: name, args: { order } }];
const ALLOW = { id: "shop", tool: ["refund", "close_ticket"], decision: "allow" } as const;
const noFiles = { workspace: undefined };

describe("a run's own tools and instructions", () => {
  it("offers only the tools that the run names, and denies another on the record", async () => {
    const { done, tools } = shop();
    const h = await harness([call("refund"), call("refun"), "I cannot.", "Hello."], {
      ...{ ...noFiles, tools },
      policy: { rules: [ALLOW] },
    });
    const { session, outcomes, calls } = await h.run("Refund order 7.", { tools: ["find_*"] });
    expect(h.provider.requests[0].raw).not.toContain("Does refund");
    expect(h.provider.requests[0].tools).toContain("find_order");
    expect([outcomes, done]).toEqual([["denied", "invalid"], []]);
    expect(calls[1].output).not.toContain("refund");

    await h.run("Hello.", { session });
    expect(h.provider.requests[3].tools).toContain("refund");
  });

  it("leaves out the file tools, and the command behind an edit, unless they are named", async () => {
    const h = await harness(["Done.", "Done."], { flow: "native" });
    await h.run("Write.", { tools: ["write_file"] });
    expect(h.provider.requests[0].tools).toContain("write_file");
    expect(h.provider.requests[0].raw).not.toMatch(/"run_command"|then_run|"read_file"/);
    await h.run("Talk.", { tools: [] });
    expect(h.provider.requests[1].tools).toEqual([]);
  });

  it("denies the tag of a tool that an earlier run had, and does not show it as prose", async () => {
    const h = await harness(['<act:write_file path="a.txt">\nA\n</act:write_file>\n', "I cannot."]);
    const { outcomes, shown } = await h.run("Write.", { tools: [] });
    expect([outcomes, shown, h.has("a.txt")]).toEqual([["denied"], "I cannot.", false]);
  });

  it("holds a sub-agent to its parent's tools", async () => {
    const { done, tools } = shop();
    const task = [{ call: "task", args: { prompt: "Refund 7.", write: true } }];
    const h = await harness([task, call("refund"), "No.", "No."], {
      tools,
      subagents: true,
      policy: { mode: "auto", rules: [ALLOW] },
    });
    await h.run("Go.", { tools: ["task", "find_order"] });
    expect(h.provider.requests[1].tools).not.toContain("refund");
    expect([h.provider.requests.length, done]).toEqual([4, []]);
  });

  it("adds its instructions to the runtime's, for that run alone", async () => {
    const h = await harness(["Hi.", "Hi."], { ...noFiles, instructions: "You work for the shop." });
    const { session } = await h.run("Hello.", { instructions: "The customer has a gold plan." });
    await h.run("Again.", { session });
    expect(h.provider.requests[0].raw).toMatch(/You work for the shop.*gold plan/);
    expect(h.provider.requests[1].raw).not.toContain("gold plan");
  });

  it("runs a definition of its own, asks for it again at a resume, and undoes it", async () => {
    const { done, toolOf, tools } = shop();
    const own = [toolOf("close_ticket", "critical")];
    const h = await harness([call("close_ticket"), "Closed."], { ...noFiles, tools, policy: { approvals: "park" } });
    const { session } = await h.run("Close it.", { tools: ["find_order", ...own], instructions: "Be brief." });

    const later = createRuntime(h.options);
    await later.approvals.approve(session, "c1");
    await expect(later.resume(session).result).rejects.toThrow(/close_ticket, whose code cannot be stored/);
    expect((await finished(later.resume(session, { tools: own }))).status).toBe("done");
    expect(h.provider.requests[1].raw).toContain("Be brief.");
    expect(h.provider.requests[1].tools).toEqual(h.provider.requests[0].tools);
    await later.close();

    const third = createRuntime({ ...h.options, policy: { rules: [ALLOW] } });
    await third.rollback(session, { tools: own });
    await third.close();
    expect(done).toEqual(["close_ticket 7", "undo close_ticket 7"]);
  });

  it("keeps an approved call waiting through a run that lacks its tool, and follows up with the tools it had", async () => {
    const { done, tools } = shop();
    const h = await harness([call("refund"), "It waits.", "Hello.", "Refunded."], {
      ...noFiles,
      tools,
      policy: { approvals: "park" },
    });
    const { session } = await h.run("Refund 7.", { tools: ["refund"], instructions: "First run." });
    await h.run("Any news?", { session, tools: [] });
    await h.runtime.approvals.approve(session, "c1");
    await h.run("Hello.", { session, tools: ["find_order"] });
    expect(done).toEqual([]);

    await finished(h.runtime.resume(session));
    expect(done).toEqual(["refund 7"]);
    expect(h.provider.requests[3].raw).toContain("First run.");
    expect(h.provider.requests[3].tools).not.toContain("find_order");
  });

  it.each([
    [{ tools: ["refnud"] }, /no tool "refnud"\. Did you mean refund\?/],
    [{ tools: ["billing_*"] }, /no tool "billing_\*"/],
    [{ tools: "refund" }, /must be a list/],
    [{ tools: [shop().toolOf("refund", "read")] }, /Two tools are named refund/],
    [{ tools: [{ list() {}, close() {} }] }, /goes to createRuntime/],
    [{ instructions: ["Be brief."] }, /must be text/],
  ])("refuses %j before anything is stored", async (options, message) => {
    const h = await harness([], { ...noFiles, tools: shop().tools });
    await expect(h.run("Go.", { session: "s", ...options })).rejects.toThrow(message);
    expect(await h.store.findSession({ tenant: "default", session: "s" })).toBeUndefined();
  });
});

describe("a tool that policy always denies", () => {
  async function offered(rule: object, options: object = {}) {
    const policy = { rules: [{ id: "no", tool: "refund", decision: "deny", ...rule }] };
    const h = await harness(["Hi."], { ...noFiles, tools: shop().tools, policy });
    await h.run("Hello.", options);
    return h.provider.requests[0].raw.includes("Does refund");
  }

  it("is offered only to those who could use it", async () => {
    const [guest, staff] = ["guest", "staff"].map((role) => ({ principal: { user: "ada", roles: [role] } }));
    for (const rule of [{ role: "guest" }, { when: '!("staff" in principal.roles)' }])
      expect([await offered(rule, guest), await offered(rule, staff)]).toEqual([false, true]);
    const byPlan = { when: 'context.plan == "free"' };
    expect(await offered(byPlan, { context: { plan: "free" } })).toBe(false);
    expect(await offered(byPlan, { context: { plan: "gold" } })).toBe(true);
  });

  it("is still offered if the rule depends on the arguments, or only asks", async () => {
    expect(await offered({ when: "args.order > 5" })).toBe(true);
    expect(await offered({ decision: "ask" })).toBe(true);
  });

  it("is denied by its rule if the model calls it all the same", async () => {
    const policy = { rules: [{ id: "no", tool: "refund", decision: "deny", reason: "Ask the finance team." }] };
    const h = await harness([call("refund"), "Sorry."], { ...noFiles, tools: shop().tools, policy });
    expect((await h.run()).outcomes).toEqual(["denied"]);
    expect(h.told(1)).toContain("Ask the finance team.");
  });

  it("covers the writing tools of a read-only runtime, but not of one run that plans", async () => {
    const readOnly = await harness(["Hi."], { flow: "native", policy: { mode: "read-only" } });
    await readOnly.run();
    expect(readOnly.provider.requests[0].tools).toEqual(expect.arrayContaining(["read_file", "run_command"]));
    expect(readOnly.provider.requests[0].tools).not.toContain("write_file");
    const planning = await harness(["A plan."], { flow: "native" });
    await planning.run("Plan.", { plan: true });
    expect(planning.provider.requests[0].tools).toContain("write_file");
  });
});
