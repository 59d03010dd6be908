import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { tripwire } from "../recovery/support.ts";
import { cliHarness } from "../support/cli.ts";

const command = [process.execPath, fileURLToPath(new URL("shop.mjs", import.meta.url))];

async function shop(env = {}) {
  const h = await cliHarness([], { files: {} });
  const ledger = h.home.path("ledger");
  /** Gives the call's result, or the signal that ended its process. */
  async function call(tool: string, args: object, key: string, more = {}) {
    const { child, exited } = h.start([tool, JSON.stringify(args), key], {
      command,
      env: { LEDGER: ledger, ...env, ...more },
    });
    const { last, stderr } = await exited;
    return child.signalCode ?? last() ?? stderr;
  }
  const payments = () => (h.home.list().includes("ledger") ? h.home.read("ledger").trim().split("\n").length : 0);
  return { ...h, call, payments, refund: (more?: object) => call("refund", { amount: 250 }, "toolu_1", more) };
}

const paid = { call: "c1", outcome: "ok", output: { refunded: 250 } };

test("a call that was approved just before a kill runs once, when it is made again", async () => {
  const h = await shop();
  expect([await h.refund({ DIE: "after the approval" }), h.payments()]).toEqual(["SIGKILL", 0]);
  expect([await h.refund(), await h.refund(), h.payments()]).toEqual([paid, paid, 1]);
});

test.each([
  ["before the effect", "can", paid, 1],
  ["after the effect", "can", paid, 1],
  ["before the effect", "cannot", { call: "c1", outcome: "unknown" }, 0],
  ["after the effect", "cannot", { call: "c1", outcome: "unknown" }, 1],
])("a kill %s of a tool that %s reconcile never pays twice", async (DIE, reconciles, result, payments) => {
  const h = await shop(reconciles === "can" ? { RECONCILES: "1" } : {});
  expect(await h.refund()).toMatchObject({ outcome: "pending" });
  expect((await h.legato(["approve", "ticket-7", "c1"])).code).toBe(0);
  expect(await h.refund({ DIE })).toBe("SIGKILL");
  expect(await h.refund()).toMatchObject(result);
  expect(h.payments()).toBe(payments);
});

test.each(["before", "after"])("a kill just %s an append lands leaves it there once", async (when) => {
  const h = await shop();
  await h.call("write_file", { path: "log", content: "a" }, "first");
  const append = (more?: object) => h.call("append_file", { path: "log", content: "b" }, "second", more);
  expect(await append(tripwire("SIGKILL", when, "log"))).toBe("SIGKILL");
  expect(await append()).toMatchObject({ call: "c2", outcome: "ok" });
  expect([h.read("log"), h.list()]).toEqual(["ab", ["log"]]);
});

test("a write that landed is not made again after a later call has moved its file", async () => {
  const h = await shop();
  const write = (more?: object) => h.call("write_file", { path: "job", content: "1" }, "A", more);
  const move = { source: "job", destination: "done" };
  const ALSO = JSON.stringify([["move_file", move, { key: "B" }]]);
  expect(await write({ ALSO, ...tripwire("SIGKILL", "after", "job") })).toBe("SIGKILL");
  expect(await h.call("move_file", move, "B")).toMatchObject({ call: "c2", outcome: "ok" });
  expect([await write(), h.list()]).toMatchObject([{ call: "c1", outcome: "ok" }, ["done"]]);
});

test("an append that a kill cut off still lands when it is retried after a call that made the same change", async () => {
  const h = await shop();
  const append = (key: string, more?: object) => h.call("append_file", { path: "log", content: "x" }, key, more);
  expect(await append("first", tripwire("SIGKILL", "before", "log"))).toBe("SIGKILL");
  expect([await append("second"), h.read("log")]).toMatchObject([{ call: "c2", outcome: "ok" }, "x"]);
  expect(await append("first")).toMatchObject({ call: "c1", outcome: "ok" });
  expect([h.read("log"), h.list()]).toEqual(["xx", ["log"]]);
  for (const command of ["show", "replay"]) expect((await h.legato([command, "ticket-7"])).code).toBe(0);
});
