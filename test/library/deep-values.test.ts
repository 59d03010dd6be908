import { expect, test } from "vitest";
import { z } from "zod";
import { createRuntime, defineTool } from "../../src/index.ts";
import { serverHarness } from "../server/support.ts";
import { harness, temporaryFolder, write } from "../support/harness.ts";

const nested = (wrap, inner, depth = 20_000) => Array.from({ length: depth }).reduce((value) => wrap(value), inner);
const inObject = (a) => ({ type: "object", properties: { a } });
const cyclic = inObject({});
cyclic.properties.a = cyclic;
const chain = Array.from({ length: 20_000 }, (_, index) => [`d${index}`, { $ref: `#/$defs/d${index + 1}` }]);

test.each(
  [
    ["is 20,000 deep", nested(inObject, {}), "more than 128 levels"],
    ["is 20,000 deep in zod", nested((a) => z.object({ a }), z.string(), 5000), "more than 128 levels"],
    ["holds itself", cyclic, "more than 128 levels"],
    ["doubles at each level", nested((a) => ({ allOf: [a, a] }), {}, 40), "more than 100000 values"],
    ["refers straight to itself", { allOf: [{ $ref: "#" }] }, "leads back to itself"],
    ["is a long chain of references", { $defs: Object.fromEntries(chain), $ref: "#/$defs/d0" }, "more than 128 others"],
  ].map(([name, schema, message]) => [name, () => schema, message]),
)("a schema that %s is refused at a stated limit", async (_name, schemaOf, message) => {
  const h = await harness([]);
  await expect(h.runtime.run("Go.", { output: schemaOf() }).result).rejects.toThrow(message);
  const tool = defineTool({ name: "t", description: "", inputSchema: schemaOf(), execute() {} });
  expect(() => createRuntime({ ...h.options, tools: [tool] })).toThrow(message);
});

test("a recursive schema works, and an answer that is too deep for it goes back to the model", async () => {
  const h = await harness([`${'{"a":'.repeat(20_000)}{}${"}".repeat(20_000)}`, '{"a":{"a":{}}}']);
  expect((await h.run("Go.", { output: inObject({ $ref: "#" }) })).output).toEqual({ a: { a: {} } });
  expect(h.told(1)).toContain("more than 64 levels");
});

test("so are deep settings, conditions and edits", async () => {
  const h = await harness([write("a", "x\n")], { policy: { approvals: "park" } });
  const withPolicy = (policy) => () => createRuntime({ ...h.options, policy });
  const rule = { id: "r", tool: "t", decision: "deny" };
  const file = temporaryFolder({ "p.yaml": `rules: ${"[".repeat(20_000)}${"]".repeat(20_000)}` }).path("p.yaml");
  expect(withPolicy({ from: file })).toThrow("more than 32 deep");
  expect(withPolicy({ rules: [{ ...rule, when: `${"(".repeat(900)}true${")".repeat(900)}` }] })).toThrow(
    "more than 12 deep",
  );
  const examples = [{ args: nested((a) => ({ a }), {}) }];
  expect(withPolicy({ rules: [{ ...rule, when: "has(args.a)", examples }] })).toThrow("more than 32 deep");
  const { session } = await h.run();
  await expect(h.runtime.approvals.approve(session, "c1", { args: cyclic })).rejects.toThrow("more than 64 levels");
});

test("the server refuses a deep output schema as a bad request", async () => {
  const h = await serverHarness();
  const { key } = await h.clientOf("ada", ["member"]);
  const output = `${'{"properties":{"a":'.repeat(20_000)}{}${"}}".repeat(20_000)}`;
  const response = await fetch(`${h.url}/v1/runs`, {
    method: "POST",
    headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
    body: `{"prompt":"Go.","output":${output}}`,
  });
  expect([response.status, await response.text()]).toEqual([400, expect.stringMatching(/more than \d+/)]);
});
