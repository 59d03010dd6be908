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

test("a write that a kill cut off is skipped, and leaves nothing behind, if another call comes first", async () => {
  const h = await shop();
  const first = (more?: object) => h.call("write_file", { path: "a", content: "1" }, "first", more);
  expect(await first(tripwire("SIGKILL", "before", "a"))).toBe("SIGKILL");
  expect(await h.call("write_file", { path: "b", content: "2" }, "second")).toMatchObject({ outcome: "ok" });
  expect([await first(), h.list()]).toMatchObject([{ call: "c1", outcome: "skipped" }, ["b"]]);
});
