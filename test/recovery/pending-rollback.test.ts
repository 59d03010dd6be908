import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { createRuntime, defineTool } from "../../src/index.ts";
import { replay } from "../../src/replay/index.ts";
import { recordingOf } from "../../src/replay/recording.ts";
import { append, finished, harness } from "../support/harness.ts";

const pay = (amount: number) => `<act:pay amount="${amount}"/>\n`;

/** Payments above 100 wait for approval. Each reply answers one message. */
async function chat(replies: string[]) {
  const log: string[] = [];
  const tool = defineTool({
    name: "pay",
    description: "Pay.",
    risk: "write",
    feedback: "predictable",
    inputSchema: z.object({ amount: z.number() }),
    execute: ({ amount }) => void log.push(`paid ${amount}`),
    undo: ({ amount }) => void log.push(`refunded ${amount}`),
  });
  const rules = [
    { id: "routine", tool: "pay", decision: "allow" },
    { id: "large", tool: "pay", when: "args.amount > 100", decision: "ask" },
  ];
  const h = await harness([...replies, "Noted."], {
    tools: [tool],
    policy: { mode: "edit", approvals: "park", rules },
  });
  for (const _reply of replies) await h.run("Go on.", { session: "chat" });
  return {
    ...h,
    log,
    waiting: async () => (await h.runtime.approvals.list()).map(({ call }) => call),
    async approve(call: string) {
      await h.runtime.approvals.approve("chat", call);
      await finished(h.runtime.resume("chat"));
    },
    divergence: async () =>
      (await replay(await recordingOf(h.store, { tenant: "default", session: "chat" }))).divergence,
  };
}

test("a rollback drops the pending calls that it reaches back over, approved or not, and keeps the others", async () => {
  const h = await chat([pay(200), pay(300), pay(400), `${pay(5)}Paid.`]);
  await h.runtime.approvals.approve("chat", "c3");
  expect(await h.runtime.rollback("chat", { to: "c1" })).toMatchObject({ calls: ["c4"], dropped: ["c2", "c3"] });
  expect(await h.waiting()).toEqual(["c1"]);
  await expect(h.approve("c2")).rejects.toThrow("no longer waiting");
  await h.approve("c1");
  expect(h.log).toEqual(["paid 5", "refunded 5", "paid 200"]);
  expect(await h.divergence()).toBeUndefined();
});

test("a rollback undoes calls in the reverse of the order in which they started", async () => {
  const h = await chat([pay(200), `${pay(5)}Paid.`]);
  await h.approve("c1");
  expect(await h.runtime.rollback("chat")).toMatchObject({ status: "done" });
  expect(h.log).toEqual(["paid 5", "paid 200", "refunded 200", "refunded 5"]);
  expect(await h.divergence()).toBeUndefined();
});

test("so it restores a file that a pending call changed last, and never overwrites a kept call's change unasked", async () => {
  const h = await chat([`${pay(200)}${append("a", "late\n")}${pay(300)}`, `${append("a", "early\n")}Written.`]);
  await h.runtime.approvals.approve("chat", "c3");
  await h.approve("c1");
  expect(h.read("a")).toBe("early\nlate\n");
  expect(await h.runtime.rollback("chat", { to: "c3" })).toMatchObject({ status: "conflict", conflicts: ["a"] });
  expect(await h.runtime.rollback("chat")).toMatchObject({ status: "done", conflicts: [] });
  expect(h.has("a")).toBe(false);
  expect(await h.divergence()).toBeUndefined();
});

test.each([
  ["is known not to have happened", { reconcile: () => false }, "done"],
  ["may have happened", { recovery: "repeat" }, "incomplete"],
])(
  "a pending call that a crash interrupted, and that %s, is neither undone nor run later",
  async (_how, own, status) => {
    const log: string[] = [];
    const execute = () => void log.push("started");
    const tool = defineTool({
      name: "pay",
      description: "Pay.",
      inputSchema: {},
      execute,
      undo: () => log.push("undone"),
      ...own,
    });
    const h = await harness([[{ call: "pay", args: {} }], "Not yet.", "Noted."], {
      tools: [tool],
      policy: { approvals: "park" },
    });
    await h.run("Pay.", { session: "chat" });
    await h.run("Any news?", { session: "chat" });
    await h.runtime.approvals.approve("chat", "c1");
    const append: typeof h.store.append = (...args) =>
      log.length > 0 ? Promise.reject(new Error("Killed.")) : h.store.append(...args);
    const dying = createRuntime({ ...h.options, store: { ...h.store, append } });
    onTestFinished(() => dying.close());
    await dying.resume("chat").result.catch(() => {});

    expect(await h.runtime.rollback("chat")).toMatchObject({ status, calls: [], dropped: ["c1"] });
    expect(await h.runtime.approvals.list()).toEqual([]);
    await h.runtime.resume("chat").result;
    expect(log).toEqual(["started"]);
    expect(
      (await replay(await recordingOf(h.store, { tenant: "default", session: "chat" }))).divergence,
    ).toBeUndefined();
  },
);
