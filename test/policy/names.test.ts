import { describe, expect, test } from "vitest";
import { z } from "zod";
import { fromAiSdkModel, fromAiSdkTools } from "../../src/ai-sdk.ts";
import { createModel, createRuntime, defineTool, sqliteStore } from "../../src/index.ts";
import { harness, temporaryFolder } from "../support/harness.ts";

const tool = (name: string, inputSchema = z.object({ amount: z.number(), cc: z.string().optional() })) =>
  defineTool({ name, description: "A tool.", inputSchema, execute() {} });
const TOOLS = ["refund", "set_user", "crm_query", "export_v1", "mcp__notes__purge"].map((name) => tool(name));
const withPolicy = (policy, tools = TOOLS) => harness(["Done."], { tools, policy });
const denying = (name: string | string[], more = {}) => ({
  rules: [{ id: "r", tool: name, decision: "deny", ...more }],
});

describe("a near miss of a tool's name", () => {
  test.each([
    ["write_fil", "write_file"],
    ["Write_File", "write_file"],
    ["writeFile", "write_file"],
    ["refunds", "refund"],
    ["refnud", "refund"],
    ["crm_queries", "crm_query"],
    ["purge", "mcp__notes__purge"],
    ["CRM_*", "crm_*"],
    ["mcp__note__*", "mcp__notes__*"],
    ["{read,wrte}_file", "write_file"],
  ])("%s is an error that suggests %s", async (given, real) => {
    await expect(withPolicy(denying(given))).rejects.toThrow(`policy.rules[0]: there is no tool`);
    await expect(withPolicy(denying(given))).rejects.toThrow(`Did you mean ${real}?`);
  });

  test.each([
    { rules: [{ id: "r", tool: "refunds", redact: "amount" }] },
    { totals: { paid: { tool: "refunds", window: "1h" } } },
    { budgets: { day: { calls: { refunds: 3 } } } },
  ])("is an error in %j", async (policy) => {
    await expect(withPolicy(policy)).rejects.toThrow("Did you mean refund?");
  });

  test("is no error if it is another runtime's tool", async () => {
    const shared = denying(["send_email", "get_user", "export_v2", "billing_*", "web_search", "mcp__wiki__purge"]);
    for (const policy of [shared, denying(["refund", "refunds"]), { ...denying("refunds"), otherTools: "refunds" }]) {
      expect((await (await withPolicy(policy)).run()).status).toBe("done");
    }
  });

  test("is found before the first request when the tool comes from a source, which may also clear it", async () => {
    const source = (name: string) => [
      { list: async () => ({ tools: [tool(name)], problems: [] }), close: async () => {} },
    ];
    const wrong = await withPolicy(denying("refunds"), source("refund"));
    expect(await wrong.run()).toMatchObject({
      status: "failed",
      error: { message: expect.stringContaining("Did you mean refund?") },
    });
    expect(wrong.provider.requests).toEqual([]);
    expect((await (await withPolicy(denying("read_files"), source("read_files"))).run()).status).toBe("done");
  });
});

describe("an argument that the tool lacks", () => {
  test.each([
    [{ when: "has(args.ammount) && args.ammount > 100" }, "ammount is not an argument of refund. Did you mean amount?"],
    [{ when: 'args["total"] > 100' }, "total is not an argument of refund. Use one of: amount, cc."],
    [{ when: "has(args.total)" }, "total is not an argument of refund"],
    [{ redact: "Amount" }, "Did you mean amount?"],
  ])("is an error in %j", async (more, message) => {
    await expect(withPolicy(denying("refund", more))).rejects.toThrow(message);
  });

  test("may be tested for by a shared file, and may be made by a transform", async () => {
    const shared = temporaryFolder({ "p.yaml": JSON.stringify(denying("refund", { when: "has(args.bcc)" })) });
    expect((await (await withPolicy({ from: shared.path("p.yaml") })).run()).status).toBe("done");
    const renames = tool(
      "refund",
      z.object({ sum: z.number() }).transform(({ sum }) => ({ sums: sum })),
    );
    expect((await (await withPolicy(denying("refund", { when: "args.sums > 1" }), [renames])).run()).status).toBe(
      "done",
    );
  });
});

test("an unknown option is an error that suggests the real one", async () => {
  const { runtime, options, provider } = await withPolicy({});
  const attempts = {
    policy: () => createRuntime({ ...options, polcy: {} }),
    onApproval: () => createRuntime({ ...options, onapproval: () => false }),
    maxRounds: () => createRuntime({ ...options, limits: { maxRound: 1 } }),
    dryRun: () => runtime.run("Go.", { dryrun: true }).result,
    roles: () => runtime.run("Go.", { principal: { role: "admin" } }).result,
    context: () => runtime.resume("s", { contxt: {} }).result,
    to: () => runtime.rollback("s", { To: "c1" }),
    accept: () => runtime.review("s", { accepts: ["a"] }),
    question: () => runtime.approvals.approve("s", "c1", { questions: "x" }),
    timeoutMs: () => defineTool({ ...tool("a"), timeout: 5 }),
    recovery: () => createRuntime({ ...options, tools: [{ ...tool("a"), recovry: "repeat" }] }),
    maxChars: () => defineTool({ ...tool("a"), outputPolicy: { maxChar: 5 } }),
    baseUrl: () => createModel("compatible/x", { baseURL: provider.url }),
    leaseMs: () => sqliteStore(":memory:", { leasems: 1 }),
    risk: () => fromAiSdkTools({ a: { inputSchema: z.object({}), execute() {} } }, { a: { risks: "read" } }),
    contextWindow: () => fromAiSdkModel({ specificationVersion: "v3", doStream() {} }, { contextwindow: 1 }),
  };
  for (const [real, attempt] of Object.entries(attempts)) {
    await expect((async () => attempt())()).rejects.toThrow(`Did you mean ${real}?`);
  }
  expect(provider.requests).toEqual([]);
});
