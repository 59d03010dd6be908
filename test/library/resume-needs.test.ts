import { describe, expect, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/index.ts";
import { finished, harness } from "../support/harness.ts";

const CALL = [{ call: "refund", args: {} }];

async function shop(replies) {
  const contexts: unknown[] = [];
  const execute = (_input, { context }) => void contexts.push(context);
  const tools = [defineTool({ name: "refund", description: "Refund.", inputSchema: z.object({}), execute })];
  const h = await harness(replies, { tools, policy: { approvals: "park" } });
  const length = async (session: string) => (await h.store.read({ tenant: "default", session })).length;
  return { ...h, contexts, length };
}

describe("a run that had a context", () => {
  const context = { account: "A" };

  test("is not resumed without one, and nothing is lost", async () => {
    const h = await shop([CALL, "Done."]);
    const { session } = await h.run("Go.", { context });
    await h.runtime.approvals.approve(session, "c1");
    const before = await h.length(session);
    await expect(h.runtime.resume(session).result).rejects.toThrow("resume(session, { context })");
    expect(await h.length(session)).toBe(before);
    expect((await finished(h.runtime.resume(session, { context }))).status).toBe("done");
    expect(h.contexts).toEqual([context]);
  });

  test("keeps its approved call waiting through a later run that has none", async () => {
    const h = await shop([CALL, "Not yet.", "Done."]);
    const { session } = await h.run("Go.", { context });
    await h.runtime.approvals.approve(session, "c1");
    await h.run("Any news?", { session });
    await expect(h.runtime.resume(session).result).rejects.toThrow("was run with a context");
    expect(h.contexts).toEqual([]);
    await finished(h.runtime.resume(session, { context }));
    expect(h.contexts).toEqual([context]);
  });
});

describe("a run that had an output schema", () => {
  async function approved(output) {
    const h = await shop([CALL, '{"pair":["a",1]}']);
    const { session } = await h.run("Go.", { output });
    await h.runtime.approvals.approve(session, "c1");
    return { ...h, resume: (options?) => h.runtime.resume(session, options).result };
  }

  test("needs it again if it is code, even once the run is done", async () => {
    const output = z.object({ pair: z.array(z.any()).transform((pair) => pair.join("+")) });
    const h = await approved(output);
    await expect(h.resume()).rejects.toThrow("resume(session, { output })");
    expect(h.contexts).toEqual([]);
    expect((await h.resume({ output })).output).toEqual({ pair: "a+1" });
    await expect(h.resume()).rejects.toThrow("resume(session, { output })");
  });

  test("remembers a JSON Schema, in its own draft", async () => {
    const pair = { type: "array", items: [{ type: "string" }, { type: "number" }] };
    const h = await approved({ $schema: "http://json-schema.org/draft-07/schema#", properties: { pair } });
    expect((await h.resume()).output).toEqual({ pair: ["a", 1] });
  });
});

test.each([
  ["2.0.0", "2.0.0-beta.1"],
  ["2.0.0-beta.10", "2.0.0-beta.9"],
  ["2", "2.0.0-rc.1"],
  ["1.10", "1.9"],
  ["2026-10-01", "2026-09-30"],
])("a new session takes version %s of a tool over %s", async (higher, lower) => {
  for (const versions of [
    [higher, lower],
    [lower, higher],
  ]) {
    const tools = versions.map((version) =>
      defineTool({
        name: "which",
        version,
        description: "",
        risk: "read",
        inputSchema: {},
        execute: () => `ran ${version}.`,
      }),
    );
    const h = await harness([[{ call: "which", args: {} }], "Done."], { tools });
    await h.run();
    expect(h.told(1)).toContain(`ran ${higher}.`);
  }
});
