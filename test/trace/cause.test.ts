import { expect, test } from "vitest";
import { defineTool } from "../../src/index.ts";
import { append, edit, finished, untilHangUp, write } from "../support/harness.ts";
import { read, traceHarness } from "./support.ts";

const ship = defineTool({
  name: "ship",
  description: "Ships it.",
  inputSchema: { type: "object", properties: {} },
  risk: "write",
  execute() {
    throw new Error("The warehouse is offline.");
  },
});
const shipping = [{ call: "ship", args: {} }];
const shipper = { tools: [ship], onApproval: () => true };
const files = { a: "one\n" };
const [miss, repair] = [edit("a", "two", "2"), edit("a", "one", "1")];
const down = { status: 400 };
const rules = [{ id: "no-db", path: "db/**", decision: "deny", reason: "Not there." }];
const policy = { mode: "edit", rules };

test.each([
  ["a tool that keeps failing", () => shipping, shipper, "stuck", { whose: "tool", call: "c1" }],
  ["an edit that never matches", () => miss, {}, "stuck", { whose: "model", call: "c1" }],
  ["a loop of reads", () => [read("a")], {}, "stuck", { whose: "model" }],
  ["a refused request, after a repaired miss", [miss, repair, down], {}, "failed", { whose: "provider", round: 3 }],
  ["a refused request, after an unrepaired miss", [miss, down], {}, "failed", { whose: "provider", round: 2 }],
  [
    "a failing tool, after a repaired miss",
    (_request, round) => [miss, repair][round] ?? shipping,
    shipper,
    "stuck",
    { whose: "tool", call: "c3" },
  ],
  ["the round limit", () => append("a", "x"), { limits: { maxRounds: 2 } }, "over-budget", { whose: "budget" }],
  [
    "a failing tool that uses the rounds up",
    () => shipping,
    { ...shipper, limits: { maxRounds: 2 } },
    "over-budget",
    { whose: "tool", call: "c1" },
  ],
  ["a rule", [write("db/x", "x"), `${write("b", "x")}Sorry.`], { policy }, "done", { whose: "policy", call: "c1" }],
  ["nobody to ask", [write("b", "x"), "Sorry."], { policy: { mode: "ask" } }, "needs-approval", { whose: "policy" }],
  [
    "a person's no",
    [write("b", "x"), "Sorry."],
    { policy: { mode: "ask" }, onApproval: () => false },
    "done",
    { whose: "user", call: "c1" },
  ],
  ["a repaired miss", [miss, `${repair}Done.`], {}, "done", null],
  ["a conflict that is written elsewhere", [write("a", "x"), `${write("b", "x")}Done.`], {}, "done", null],
  ["a read of a file that is not there", [[read("none")], "It is not there."], {}, "done", null],
])("the first cause of %s", async (_name, replies, setup, status, cause) => {
  const h = await traceHarness(replies, { files, ...setup });
  const { session } = await finished(h.runtime.run("Go."));
  expect((await h.json("blame", "--session", session)).runs).toMatchObject([{ status, cause }]);
  for (const text of [await h.text("show"), await h.text("blame", "--session", session)])
    expect(/First cause: (\w+)/.exec(text)?.[1]).toBe(cause?.whose);
});

test("a cancel is the user's, and a run that is resumed to a good end has no cause", async () => {
  const h = await traceHarness([[write("b", "x"), untilHangUp], "Done."]);
  const stop = new AbortController();
  const run = finished(h.runtime.run("Go.", { abortSignal: stop.signal }));
  await expect.poll(() => h.has("b")).toBe(true);
  stop.abort();
  const { session } = await run;
  expect((await h.json("show")).runs[0].cause.whose).toBe("user");
  await h.runtime.resume(session).result;
  const [resumed] = (await h.json("show")).runs;
  expect([resumed.cause, resumed.events.map(({ kind }) => kind)]).toEqual([undefined, ["stop", "resume"]]);
});
