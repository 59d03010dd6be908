import { expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { createRuntime, defineTool, type ToolDefinition } from "../../src/index.ts";
import { replay } from "../../src/replay/index.ts";
import { recordingOf } from "../../src/replay/recording.ts";
import { finished, harness } from "../support/harness.ts";

const CARD = "4242424242424242";
const inputSchema = z.object({
  card: z.object({ number: z.string().length(16), name: z.string() }),
  order: z.string(),
  currency: z.string().default("eur"),
  email: z.string().toLowerCase(),
});
type Input = z.infer<typeof inputSchema>;
const charge = {
  call: "charge",
  args: { card: { number: CARD, name: "Ada" }, order: "o-1", email: "Ada@Example.org" },
};

/** With `crashes`, the journal takes nothing more once the card is charged, as if the process had died there. */
async function shop(own: Partial<ToolDefinition<Input>>, crashes = false, rules = []) {
  const charged: string[] = [];
  const tool = defineTool<Input>({
    name: "charge",
    description: "Charges a card.",
    inputSchema,
    execute: ({ card }) => void charged.push(card.number),
    ...own,
  });
  const policy = { mode: "edit" as const, rules: [{ id: "card", tool: "charge", redact: ["card.number"] }, ...rules] };
  const h = await harness([[charge], crashes ? [charge] : "Done.", "Done."], {
    tools: [tool],
    policy,
    onApproval: () => true,
  });
  const append: typeof h.store.append = (...args) =>
    crashes && charged.length > 0 ? Promise.reject(new Error("Killed.")) : h.store.append(...args);
  const first = createRuntime({ ...h.options, store: { ...h.store, append } });
  onTestFinished(() => first.close());
  await first.run("Charge.", { session: "s" }).result.catch(() => {});
  expect(charged).toEqual([CARD]);
  const key = { tenant: "default", session: "s" };
  async function checkJournal() {
    expect(JSON.stringify(await h.store.read(key))).not.toContain(CARD);
    expect((await replay(await recordingOf(h.store, key))).divergence).toBeUndefined();
  }
  return { ...h, first, charged, checkJournal };
}

const swallowing = (input: Input) => {
  try {
    return input.card.number === CARD;
  } catch {
    return false;
  }
};

it.each<[string, Partial<ToolDefinition<Input>>]>([
  ["reconciles by the card", { reconcile: ({ card }) => card.number === CARD }],
  ["reconciles by the card, and takes any error for a no", { reconcile: swallowing }],
  ["sends its whole input to reconcile", { reconcile: (input) => JSON.stringify(input).includes(CARD) }],
  ["would be repeated", { recovery: "repeat" }],
])("after a crash, a redacted call is unknown and is not charged again if its tool %s", async (_how, own) => {
  const h = await shop(own, true);
  expect((await finished(h.runtime.resume("s"))).outcomes).toEqual(["unknown", "denied"]);
  expect(h.told(1)).toContain("its redacted arguments are gone");
  expect(h.charged).toEqual([CARD]);
  await h.checkJournal();
});

it("after a crash, a tool can reconcile by its key and by the arguments that were stored", async () => {
  const reconcile = ({ order, currency, card, email }: Input, { idempotencyKey }) =>
    idempotencyKey.endsWith("c1") && `Found ${order} of ${card.name} (${email}) in ${currency}.`;
  const h = await shop({ reconcile }, true);
  expect((await finished(h.runtime.resume("s"))).outcomes[0]).toBe("ok");
  expect(h.told(1)).toContain("Found o-1 of Ada (ada@example.org) in eur.");
  await h.checkJournal();
});

it("a read is not run again with a placeholder", async () => {
  const h = await shop({ risk: "read", inputSchema: { type: "object" } }, true);
  expect((await finished(h.runtime.resume("s"))).outcomes).toEqual(["invalid", "ok"]);
  expect(h.charged).toEqual([CARD, CARD]);
});

it("an undo that needs a redacted value fails elsewhere, and works in the runtime that still holds it", async () => {
  const refunded: string[] = [];
  const h = await shop({ undo: ({ card }) => refunded.push(card.number) });
  expect(await h.runtime.rollback("s")).toMatchObject({
    status: "incomplete",
    notUndone: [{ outcome: "failed", reason: expect.stringContaining("it needs card.number") }],
  });
  expect(await h.first.rollback("s")).toMatchObject({ status: "done", calls: ["c1"] });
  expect(refunded).toEqual([CARD]);
  await h.checkJournal();
});

it("a runtime forgets the values when the session is ended, and an undo that hides its error is unknown", async () => {
  const h = await shop({ undo: swallowing });
  await h.first.endSession("s");
  expect(await h.first.rollback("s")).toMatchObject({ status: "incomplete", notUndone: [{ outcome: "unknown" }] });
});

it.each([
  ["another argument", 'args.order == "o-2"', "done"],
  ["the redacted one", 'args.card.number.startsWith("5")', "refused"],
])("an undo by the order's number, under a rule that reads %s", async (_what, when, status) => {
  const cancelled: string[] = [];
  const h = await shop({ undo: ({ order }) => cancelled.push(order) }, false, [{ id: "no", when, decision: "deny" }]);
  expect(await h.runtime.rollback("s")).toMatchObject({ status });
  expect(cancelled).toEqual(status === "done" ? ["o-1"] : []);
});
