import { describe, expect, it } from "vitest";
import { eventually, order, recoveryHarness, SHOP_SESSION, shopHarness } from "./support.ts";

describe("a tool that was running at a SIGKILL", () => {
  it("repeat: runs again with the same idempotency key", async () => {
    const app = await shopHarness([[order("tea")], [order("jam")], "Done."], { recovery: "repeat" });
    await app.shop("run", { dieAt: "after order tea" });
    expect((await app.shop("resume")).settled).toEqual(["c1 ok", "c2 ok"]);
    expect(app.happened()).toEqual(["order tea", "order tea", "order jam"]);
    const [first, repeated, other] = app.keys();
    expect(repeated).toBe(first);
    expect(other).not.toBe(first);
  });

  it.each([
    ["after", ["order tea", "reconcile tea"], "Found the order for tea."],
    ["before", ["reconcile tea", "order tea"], "Ordered tea."],
  ])("reconcile: is asked, and orders once, when killed %s its commit", async (when, happened, result) => {
    const app = await shopHarness([[order("tea")], "Done."], { recovery: "reconcile" });
    await app.shop("run", { dieAt: `${when} order tea` });
    expect((await app.shop("resume")).settled).toEqual(["c1 ok"]);
    expect(app.happened()).toEqual(happened);
    expect(app.told(1)).toContain(result);
  });

  it.each([
    ["its reconcile cannot tell", { recovery: "reconcile", cannotTell: true }, ["order tea", "reconcile tea"]],
    ["its version has changed", { recovery: "repeat", version: "2" }, ["order tea"]],
  ] as const)("becomes unknown if %s", async (_why, job, happened) => {
    const app = await shopHarness([[order("tea")], "Please check."], { recovery: job.recovery });
    await app.shop("run", { dieAt: "after order tea" });
    expect((await app.shop("resume", job)).settled).toEqual(["c1 unknown"]);
    expect(app.happened()).toEqual(happened);
  });

  it("a `never` call becomes unknown, skips the queued call, and is refused when the model asks again", async () => {
    const app = await shopHarness([[order("jam"), order("tea"), order("oil")], [order("tea")], "Please check."]);
    await app.shop("run", { dieAt: "after order tea" });
    const { settled, events } = await app.shop("resume");
    expect(settled).toEqual(["c2 unknown", "c3 skipped", "c4 denied"]);
    expect(app.happened()).toEqual(["order jam", "order tea"]);
    expect(events).toContainEqual(expect.objectContaining({ type: "notice", kind: "unknown" }));
    expect(app.told(1)).toMatch(/Ordered jam.*c2 order.*unknown.*Do not repeat it.*c3 order.*skipped/s);
    expect(app.told(2)).toContain("c2 was the same call");
  });

  it("never: is refused in a later run too, until the user resolves it as not applied", async () => {
    const app = await shopHarness([[order("tea")], [order("tea")], "Please check.", [order("tea")], "Done."]);
    await app.shop("run", { dieAt: "before order tea" });
    expect((await app.shop("run", { prompt: "Carry on." })).settled).toEqual(["c1 unknown", "c2 denied"]);
    expect(app.happened()).toEqual([]);

    expect((await app.legato(["resolve", SHOP_SESSION, "c1", "--not-applied"])).code).toBe(0);
    expect((await app.shop("run", { prompt: "Try again." })).settled).toEqual(["c3 ok"]);
    expect(app.told(3)).toContain("c1: it did not take effect");
    expect(app.happened()).toEqual(["order tea"]);
  });

  it("never: the command line names an interrupted command, and `resolve` records what became of it", async () => {
    // The shell's parent is the run itself.
    const command = { call: "run_command", args: { command: "echo ran >> log; kill -9 $PPID" } };
    const cli = await recoveryHarness([[command], "Please check.", "Good."]);
    const { child, exited } = cli.startRun(["--mode", "auto", "--sandbox", "none"]);
    const { session } = (await exited).events()[0];
    expect(child.signalCode).toBe("SIGKILL");
    await eventually(() => cli.has("log"));

    const resolve = (...flags: string[]) => cli.legato(["resolve", session, "c1", ...flags]);
    expect(await resolve("--applied")).toMatchObject({ code: 2, stderr: expect.stringContaining("Resume") });
    expect((await cli.legato(["resume", session])).stderr).toContain(`legato resolve ${session} c1 --applied`);
    expect((await resolve("--applied", "--note", "The log has it.")).code).toBe(0);
    expect((await resolve("--not-applied")).code).toBe(2);
    await cli.complete(["-c"]);
    expect(cli.told(2)).toContain("c1: it took effect. The log has it.");
    expect(cli.read("log")).toBe("ran\n");
  });
});

describe("approvals across a restart", () => {
  it("does not repeat the finished call, and gives each decision to its own call", async () => {
    const app = await shopHarness([[order("jam"), order("tea"), order("oil")], "Done."]);
    await app.shop("run", { dieAt: "approval of tea" });
    expect(app.happened()).toEqual(["order jam"]);

    const { events, settled } = await app.shop("resume", { deny: "oil" });
    expect(events.filter(({ type }) => type === "asked")).toMatchObject([
      { call: "c2", item: "tea" },
      { call: "c3", item: "oil" },
    ]);
    expect(settled).toEqual(["c2 ok", "c3 denied"]);
    expect(app.happened()).toEqual(["order jam", "order tea"]);

    const { messages } = JSON.parse(app.provider.requests[1].raw);
    const results = messages.at(-1).content.filter((block) => block.type === "tool_result");
    expect(results.map((result) => result.tool_use_id)).toEqual(messages.at(-2).content.map((call) => call.id));
    expect(results.map((result) => result.is_error ?? false)).toEqual([false, false, true]);
    expect(JSON.stringify(results[2])).toContain("no oil today");
  });
});

describe("a tool's own undo", () => {
  it("runs latest first, and never twice, even if the rollback is killed inside it", async () => {
    const app = await shopHarness([[order("jam"), order("tea"), order("oil")], "Done.", "I see."]);
    await app.shop("run");
    await app.shop("rollback", { dieAt: "after cancel tea" });
    const { last } = await app.shop("rollback");
    expect(app.happened().slice(3)).toEqual(["cancel oil", "cancel tea", "cancel jam"]);
    expect(app.keys().slice(3)).toEqual(app.keys().slice(0, 3).reverse());
    expect(last.status).toBe("incomplete");
    expect(last.notUndone).toMatchObject([{ call: "c2", tool: "order", reason: expect.stringMatching(/interrupted/) }]);

    await app.shop("run", { prompt: "And now?" });
    expect(app.told(2)).toMatch(/undone: c1(,| and) c3.*Nobody can tell whether these were undone.*c2/s);

    const { code, stdout, stderr } = await app.legato(["rollback", SHOP_SESSION]);
    expect([code, stdout]).toEqual([1, expect.stringContaining("c2 order tea is not known to be undone")]);
    expect(stderr).toContain(`legato resolve ${SHOP_SESSION} c2`);
  });

  it("is not run for a call whose outcome is unknown", async () => {
    const app = await shopHarness([[order("tea")]]);
    await app.shop("run", { dieAt: "after order tea" });
    const { last } = await app.shop("rollback");
    expect(last.notUndone).toMatchObject([{ call: "c1", reason: "nobody knows whether it took effect" }]);
    expect(app.happened()).toEqual(["order tea"]);
  });
});
