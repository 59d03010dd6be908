import { expect, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/index.ts";
import { cliHarness } from "../support/cli.ts";
import { append, finished, harness, write } from "../support/harness.ts";

test("a fork knows what came before its point and nothing after, and neither its source nor a file changes", async () => {
  const h = await harness([`${write("a.md", "a\n")}First.`, `${write("b.md", "b\n")}Second.`, "Third.", "Fourth."]);
  const { session } = await h.run("One.");
  await h.run("Two.", { session });
  const fork = await h.runtime.fork(session, { beforeRun: 2 });
  await h.run("Another way.", fork);
  expect(h.provider.requests[2].raw).toMatch(/One\..*First\..*Files may have changed.*Another way\./);
  expect(h.provider.requests[2].raw).not.toMatch(/Two\.|Second\./);
  await h.run("Three.", { session });
  expect(h.provider.requests[3].raw).toMatch(/Second\..*Three\./);
  expect(h.list()).toEqual(["a.md", "b.md"]);

  await h.runtime.rollback(fork.session);
  expect(h.list()).toEqual(["b.md"]);
});

test("a call that waited at the fork point, and a tool's undo, belong to the source alone", async () => {
  const done = [];
  const pay = defineTool({
    name: "pay",
    description: "Pay.",
    inputSchema: z.object({ amount: z.number() }),
    execute: ({ amount }) => done.push(amount),
    undo: ({ amount }) => void done.push(-amount),
  });
  const rules = [
    { id: "pay", tool: "pay", decision: "allow" },
    { id: "large", tool: "pay", when: "args.amount > 100.0", decision: "ask" },
  ];
  const pays = [5, 500].map((amount) => [{ call: "pay", args: { amount } }]);
  const h = await harness([...pays, "In the fork."], { tools: [pay], policy: { rules, approvals: "park" } });
  const { session } = await h.run();
  const fork = await h.runtime.fork(session);
  expect((await finished(h.runtime.resume(fork.session))).status).toBe("done");
  expect(await h.runtime.approvals.list()).toMatchObject([{ session, call: "c2" }]);
  expect((await h.runtime.rollback(fork.session)).notUndone).toMatchObject([
    { reason: expect.stringContaining(session) },
  ]);
  expect(done).toEqual([5]);
});

test("a wrong point or id is refused, and leaves no session", async () => {
  const h = await harness(["Hello."]);
  const { session } = await h.run();
  const wrong = [
    [{ at: "c9" }, "no call c9"],
    [{ beforeRun: 4 }, "no run 4"],
    [{ as: session }, "is taken"],
    [{ as: "a~c1" }, "is taken"],
  ];
  for (const [options, message] of wrong) await expect(h.runtime.fork(session, options)).rejects.toThrow(message);
  await expect(h.runtime.fork(session, { principal: { user: "stranger" } })).rejects.toThrow();
  expect(await h.store.listSessions({ tenant: "default" })).toHaveLength(1);
});

test("`legato fork --at` branches after a call, verifies, replays, and is neither billed nor blamed for its past", async () => {
  const look = { call: "list_dir", args: {} };
  const h = await cliHarness([[append("a.md", "a\n"), look], `${append("a.md", "b\n")}Done.`, "Other."]);
  const { session } = (await h.legato(["run", ...h.model, "--mode", "edit", "--json", "Go."])).last();
  const usage = async () => (await h.legato(["usage", "--json"])).last().total;
  const before = await usage();
  expect((await h.legato(["fork", session, "--at", "c2", "--as", "branch"])).stdout).toBe("branch\n");
  expect(await usage()).toEqual(before);
  expect((await h.legato(["blame", "a.md:1"])).stdout).toContain(session);

  expect((await h.legato(["resume", "branch"])).stdout).toContain("Other.");
  expect((await h.legato(["sessions", "branch", "--json"])).last().calls).toHaveLength(2);
  for (const command of [
    ["audit", "verify"],
    ["replay", "branch"],
  ])
    expect(await h.legato(command), command[0]).toMatchObject({ code: 0 });
});
