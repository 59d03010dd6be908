import { expect, test } from "vitest";
import { bench } from "./support.ts";

const PACK = `export default [{ name: "lookup", description: "Look up.", risk: "read", inputSchema: {},
  execute() { throw new TypeError("orders is undefined"); } }];`;

test.each([
  [{}, [expect.stringMatching(/c1 lookup threw.*orders is undefined/)]],
  [{ mayFail: "lookup" }, []],
  [{ calls: [{ tool: "lookup", outcome: "failed" }] }, []],
])("a case fails if a tool of its own threw, unless it expects that: %j", async (more, problems) => {
  const cases = [{ name: "a", prompt: "Go.", tools: "./pack.mjs", expect: { answer: { contains: "Done" }, ...more } }];
  const calls = [
    { call: "lookup", args: {} },
    { call: "read_file", args: { path: "missing" } },
  ];
  const b = await bench([calls, "Done."], { "pack.mjs": PACK, "suite.yaml": JSON.stringify({ cases }) });
  expect((await b.evaluate()).problems).toEqual(problems);
});
