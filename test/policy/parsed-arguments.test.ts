import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { type ApprovalRequest, createRuntime, defineTool } from "../../src/index.ts";
import { replay } from "../../src/replay/index.ts";
import { compareWithPolicy } from "../../src/replay/other-policy.ts";
import { recordingOf } from "../../src/replay/recording.ts";
import { policyLayers } from "../../src/settings/index.ts";
import { cliHarness } from "../support/cli.ts";
import { finished, harness } from "../support/harness.ts";

const ALLOW = { id: "routine", tool: "pay", decision: "allow" };
const BIG = { id: "big", tool: "pay", when: "args.amount > 100", decision: "ask" };

async function shop(inputSchema, calls: object[], policy, more = {}) {
  const [ran, undone] = [[], []];
  const tool = defineTool({
    name: "pay",
    description: "Pay.",
    inputSchema,
    execute: (input) => void ran.push(input),
    undo: (input) => void undone.push(input),
  });
  const replies = [...calls.map((args) => [{ call: "pay", args }]), "Done."];
  const h = await harness(replies, { tools: [tool], policy: { ...policy, rules: [ALLOW, ...policy.rules] }, ...more });
  const recording = (session: string) => recordingOf(h.store, { tenant: "default", session });
  return {
    ...h,
    ran,
    undone,
    recording,
    journal: async (session: string) => JSON.stringify(await h.store.read({ tenant: "default", session })),
    resume: (session: string) => finished(createRuntime(h.options).resume(session)),
    expectToReplay: async (session: string) => expect((await replay(await recording(session))).divergence).toBeFalsy(),
  };
}

describe("policy and the approver see what the tool will get", () => {
  test.each([
    ["a zod default", z.object({ amount: z.number().default(500) }), {}],
    ["a valibot default", v.object({ amount: v.optional(v.number(), 500) }), {}],
    ["a JSON Schema default", { type: "object", properties: { amount: { type: "number", default: 500 } } }, {}],
    ["a transform", z.object({ amount: z.number().transform((dollars) => dollars * 100) }), { amount: 5 }],
    ["a bigint", z.object({ amount: z.string().transform(BigInt) }), { amount: "500" }],
    ["a dropped key", z.object({ amount: z.number() }), { amount: 500, approved: true }],
    ["a renamed key", z.object({ sum: z.number() }).transform(({ sum }) => ({ amount: sum })), { sum: 500 }],
  ])("%s", async (_what, schema, args) => {
    const asked: ApprovalRequest[] = [];
    const h = await shop(schema, [args], { rules: [BIG] }, { onApproval: (request) => asked.push(request) > 1 });
    const { session, outcomes } = await h.run();
    expect([outcomes, h.ran]).toEqual([["denied"], []]);
    expect(asked.map(({ args, rule, preview }) => [args, rule, JSON.parse(preview)])).toEqual([
      [{ amount: 500 }, "big", { amount: 500 }],
    ]);
    await h.expectToReplay(session);
  });

  test.each([
    [z.object({ to: z.string().toLowerCase() }), { to: "ceo@Rival.example" }, 'args.to.endsWith("@rival.example")'],
    [z.object({ on: z.coerce.date() }), { on: "1 Jan 2020 UTC" }, 'args.on.startsWith("2020-01-01")'],
    [z.object({ id: z.string().transform(BigInt) }), { id: "9007199254740993" }, "args.id == 9007199254740993"],
  ])("a deny holds on a converted value (%#)", async (schema, args, when) => {
    const h = await shop(schema, [args], {
      rules: [{ id: "no", tool: "pay", when, decision: "deny", reason: "Never." }],
    });
    await h.run();
    expect([h.ran, h.told(1)]).toEqual([[], expect.stringContaining("Never.")]);
  });

  test("a total adds up defaults, and a replay under another policy reads them too", async () => {
    const totals = { paid: { tool: "pay", amount: "args.amount", window: "1h" } };
    const limit = { id: "limit", tool: "pay", when: "totals.paid > 800", decision: "deny" };
    const h = await shop(z.object({ amount: z.number().default(500) }), [{}, {}], { totals, rules: [limit] });
    const { session, outcomes } = await h.run();
    expect(outcomes).toEqual(["ok", "denied"]);
    const { different } = await compareWithPolicy(await h.recording(session), policyLayers({ rules: [ALLOW, BIG] }));
    expect(different.map(({ now }) => now.rule)).toEqual(["big", "big"]);
  });

  test("a null that a built-in tool ignores is absent to policy too", async () => {
    const rules = [{ id: "page", tool: "read_file", when: "!has(args.limit)", decision: "deny" }];
    const replies = [[{ call: "read_file", args: { path: "a", limit: null } }], "Done."];
    const h = await harness(replies, { files: { a: "x" }, policy: { rules } });
    expect((await h.run()).outcomes).toEqual(["denied"]);
  });

  test("legato policy check parses the arguments of a pack's tool", async () => {
    const schema = '{ type: "object", properties: { amount: { type: "number", default: 500 } } }';
    const files = {
      "pack.mjs": `export default [{ name: "pay", description: "Pay.", risk: "write", inputSchema: ${schema}, execute() {} }];`,
      "p.yaml": JSON.stringify({ rules: [ALLOW, BIG] }),
    };
    const h = await cliHarness([], { files });
    const { stdout } = await h.legato([
      "policy",
      "check",
      "pay",
      "{}",
      "--tools",
      "./pack.mjs",
      "--policy",
      "p.yaml",
      "--json",
    ]);
    expect(JSON.parse(stdout)).toMatchObject({ risk: "write", args: { amount: 500 }, verdict: { rule: "big" } });
  });
});

describe("a default that is another each time", () => {
  class Money {
    constructor(readonly cents: number) {}
  }
  let ticks = 0;
  const stamped = z.object({
    amount: z.number(),
    fee: z
      .number()
      .default(2)
      .transform((cents) => new Money(cents)),
    at: z.date().default(() => new Date(++ticks)),
    serial: z.bigint().default(() => 2n ** 60n + BigInt(++ticks)),
  });

  test("runs after a resume, and is undone, with the values that were approved", async () => {
    const h = await shop(stamped, [{ amount: 500 }], { approvals: "park", rules: [BIG] });
    const { session } = await h.run();
    const [{ args }] = await h.runtime.approvals.list();
    await h.runtime.approvals.approve(session, "c1");
    expect((await h.resume(session)).status).toBe("done");
    await h.runtime.rollback(session);
    const approved = { amount: 500, fee: new Money(2), at: new Date(args.at), serial: BigInt(args.serial) };
    expect([h.ran, h.undone]).toStrictEqual([[approved], [approved]]);
    await h.expectToReplay(session);
  });

  test("is refused, and not asked about again, if it cannot be made as it was", async () => {
    const schema = z.object({ amount: z.number(), fee: z.any().default(() => new Money(++ticks)) });
    const h = await shop(schema, [{ amount: 500 }], { approvals: "park", rules: [BIG] });
    const { session } = await h.run();
    await h.runtime.approvals.approve(session, "c1");
    expect([(await h.resume(session)).outcomes, h.ran]).toEqual([["failed"], []]);
  });

  test("does not make an approver who always edits answer for ever", async () => {
    const shown = [];
    const onApproval = ({ args }) => shown.push(args) && { decision: "allow", args: { amount: 200 } };
    const h = await shop(stamped, [{ amount: 500 }], { rules: [BIG] }, { onApproval });
    await h.run();
    expect(shown).toHaveLength(2);
    expect(h.ran).toMatchObject([{ amount: 200, at: new Date(shown[1].at) }]);
  });
});

test("an edit that the schema turns into something else is shown before it runs", async () => {
  const shown = [];
  const onApproval = ({ args }) => shown.push(args.amount) === 1 && { decision: "allow", args: { amount: 150 } };
  const schema = z.object({ amount: z.number().transform((dollars) => dollars * 100) });
  const h = await shop(schema, [{ amount: 2 }], { rules: [BIG] }, { onApproval });
  const { session } = await h.run();
  expect([shown, h.ran]).toEqual([[200, 15_000], []]);
  await h.expectToReplay(session);
});

test("the journal holds no parsed form of a redacted argument, nor a secret that a default supplies", async () => {
  const schema = z
    .object({
      amount: z.number(),
      card: z.string().transform((card) => card.replaceAll(" ", "")),
      pin: z
        .string()
        .optional()
        .transform((pin) => pin ?? "pin-8642"),
      token: z
        .string()
        .optional()
        .transform((token) => token ?? "token-of-the-host"),
    })
    .transform((input) => ({ ...input, reversed: [...input.card].reverse().join("") }));
  const rules = [BIG, { id: "mask", tool: "pay", redact: ["card", "pin"] }];
  const asked = [];
  const more = { secrets: { TOKEN: "token-of-the-host" }, onApproval: ({ args }) => asked.push(args) > 0 };
  const h = await shop(schema, [{ amount: 500, card: "1234 5678" }], { rules }, more);
  const { session } = await h.run();
  expect(asked).toMatchObject([{ card: "12345678", pin: "pin-8642" }]);
  expect(h.ran).toMatchObject([{ card: "12345678", token: "token-of-the-host" }]);
  expect(await h.journal(session)).not.toMatch(/1234 ?5678|87654321|pin-8642|token-of-the-host/);
  await h.expectToReplay(session);
});

test.each([
  ["converts back", z.number().transform((dollars) => dollars * 100), { amount: 5 }, 5],
  ["fills in again", z.number().default(500), {}, null],
])(
  "an edit that the schema %s is no yes to the value that it was meant to change",
  async (_how, amount, args, edit) => {
    const shown = [];
    const onApproval = ({ args }) => shown.push(args.amount) === 1 && { decision: "allow", args: { amount: edit } };
    const h = await shop(z.object({ amount }), [args], { rules: [BIG] }, { onApproval });
    const { session } = await h.run();
    expect([shown, h.ran]).toEqual([[500, 500], []]);
    await h.expectToReplay(session);
  },
);

test("an edit that comes out as typed runs at once, whatever became of an earlier one", async () => {
  const edits = [{ amount: 150 }, { note: "Agreed." }];
  const onApproval = () => edits.length > 0 && { decision: "allow", args: edits.shift() };
  const schema = z.object({ amount: z.number().transform((dollars) => dollars * 100), note: z.string().optional() });
  const h = await shop(schema, [{ amount: 2 }], { rules: [BIG] }, { onApproval });
  const { session } = await h.run();
  expect(h.ran).toEqual([{ amount: 15_000, note: "Agreed." }]);
  await h.expectToReplay(session);
});
