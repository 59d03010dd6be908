import { expect, onTestFinished, test } from "vitest";
import { createRuntime, defineTool, type ToolContext } from "../../src/index.ts";
import { replay } from "../../src/replay/index.ts";
import { recordingOf } from "../../src/replay/recording.ts";
import { harness } from "../support/harness.ts";

const GIVEN = { principal: { user: "ada" }, context: { account: "A" }, secrets: { BANK: "key-of-ada" } };
const CHARGE = [{ call: "charge", args: {} }];
type Account = (context: ToolContext) => unknown;
const NEEDS: [string, Account][] = [
  ["context", ({ context }) => context?.account],
  ["secret BANK", ({ secrets }) => secrets.BANK],
];

/** A bank that finds a charge by its account. With `crashes`, the journal takes nothing more once one is made. */
async function charged(accountOf: Account, crashes: boolean) {
  const charges: unknown[] = [];
  const tool = defineTool({
    name: "charge",
    description: "Charges.",
    inputSchema: {},
    execute: (_input, context) => void charges.push(accountOf(context)),
    reconcile: (_input, context) => charges.includes(accountOf(context)),
    undo: (_input, context) => charges.includes(accountOf(context)) && charges.pop(),
  });
  const h = await harness([CHARGE, crashes ? CHARGE : "Done.", "Done."], { tools: [tool], onApproval: () => true });
  const append: typeof h.store.append = (...args) =>
    crashes && charges.length > 0 ? Promise.reject(new Error("Killed.")) : h.store.append(...args);
  const first = createRuntime({ ...h.options, store: { ...h.store, append } });
  onTestFinished(() => first.close());
  await first.run("Charge.", { ...GIVEN, session: "s" }).result.catch(() => {});
  expect(charges).toHaveLength(1);
  const divergence = async () =>
    (await replay(await recordingOf(h.store, { tenant: "default", session: "s" }))).divergence;
  return { ...h, charges, divergence };
}

test.each(NEEDS)("a reconcile that needs the run's %s does not answer no without it", async (_what, accountOf) => {
  const h = await charged(accountOf, true);
  expect((await h.run("Did it work?", { session: "s" })).outcomes).toEqual(["unknown", "denied"]);
  expect([h.charges.length, await h.divergence()]).toEqual([1, undefined]);
});

test.each(NEEDS)("an undo that needs the run's %s fails until it is given again", async (what, accountOf) => {
  const h = await charged(accountOf, false);
  expect(await h.runtime.rollback("s")).toMatchObject({
    status: "incomplete",
    notUndone: [{ outcome: "failed", reason: expect.stringContaining(`it needs its run's ${what}`) }],
  });
  expect(await h.runtime.rollback("s", GIVEN)).toMatchObject({ status: "done" });
  expect([h.charges, await h.divergence()]).toEqual([[], undefined]);
});

test("a tool that needs neither does without them, and reconciles for the user who made the call", async () => {
  const h = await charged(({ principal }) => principal.user, true);
  expect(await h.runtime.rollback("s")).toMatchObject({ status: "done", calls: ["c1"] });
});
