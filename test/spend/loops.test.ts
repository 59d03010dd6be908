import { expect, test } from "vitest";
import { defineTool } from "../../src/index.ts";
import { append, harness } from "../support/harness.ts";
import { read } from "./support.ts";

const files = { a: "1", b: "2" };
const warnings = (h) => h.provider.requests.filter(({ text }) => text.includes("You are repeating")).length;
const reader = (name: string, execute: () => string) =>
  defineTool({ name, description: name, inputSchema: { type: "object" }, risk: "read", execute });

test.each([
  ["one call", () => read("a"), 6],
  ["A-B-A-B", (n: number) => read(n % 2 ? "a" : "b"), 7],
  ["one native call", () => [{ call: "read_file", args: { path: "a" } }], 6],
  ["one write", () => '<act:write_file path="c" overwrite="true">\nsame\n</act:write_file>', 7],
])("%s with the same result is warned about, and then stopped", async (_name, reply, mostRounds) => {
  const flow = typeof reply(0) === "string" ? "text" : "inline";
  const h = await harness((_request, n) => (n < 50 ? reply(n) : "Done."), { files, flow });
  const result = await h.run();
  expect(result).toMatchObject({ status: "stuck", error: { code: "maxRepeats" } });
  expect(result.rounds).toBeLessThanOrEqual(mostRounds);
  expect(warnings(h)).toBe(3);
});

test("polling whose output changes carries on", async () => {
  let done = 0;
  const tools = [reader("poll", () => `${done++}% done`)];
  const h = await harness((_request, n) => (n < 50 ? [{ call: "poll", args: {} }] : "Done."), { tools });
  expect(await h.run()).toMatchObject({ status: "done", rounds: 51 });
  expect(warnings(h)).toBe(0);
});

test("tests that are run again after each edit carry on, even with the same output", async () => {
  const tools = [reader("run_tests", () => "1 failed")];
  const reply = (n: number) => (n % 2 ? [{ call: "run_tests", args: {} }] : append("a", `try ${n}\n`));
  const h = await harness((_request, n) => (n < 50 ? reply(n) : "Done."), { tools, files });
  expect(await h.run()).toMatchObject({ status: "done", rounds: 51 });
  expect(warnings(h)).toBe(0);
});
