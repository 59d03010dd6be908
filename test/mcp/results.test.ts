import { expect, test } from "vitest";
import { call, plainServer, tool, withServers } from "./support.ts";

const LONG = "word ".repeat(60).trim();

test("structured content reaches the model beside any text, and only once", async () => {
  const cases: [texts: string[], structured: unknown, added: string[]][] = [
    [["Found 2 orders."], { ids: [7, 9] }, ['{"ids":[7,9]}']],
    [["Found 2 orders."], { count: 2 }, ['{"count":2}']],
    [["None."], { ids: [] }, ['{"ids":[]}']],
    [['{"a":1}'], { a: 1, b: 2 }, ['{"a":1,"b":2}']],
    [[LONG], { body: LONG, page: 1 }, ['{"body":"[given above]","page":1}']],
    [["Here:", '{\n  "b": "\\u00e9",\n  "a": 1.0\n}'], { a: 1, b: "é" }, []],
    [[`${"[".repeat(9000)}${"]".repeat(9000)}`], { a: 1 }, ['{"a":1}']],
    [["Plain text."], { result: "Plain text." }, []],
    [['{"id": 1}', '{"id": 2}'], { result: [{ id: 1 }, { id: 2 }] }, []],
  ];
  const results = cases.map(([texts, structuredContent]) => ({
    result: { content: texts.map((text) => ({ type: "text", text })), structuredContent },
  }));
  const servers = { s: plainServer({ tools: Object.keys(results).map((name) => tool(name)), results }) };
  const h = await withServers({ servers }, [Object.keys(results).map((name) => call(`mcp__s__${name}`)), "Done."]);
  await h.run();
  const outputs = [...h.told(1).matchAll(/<data (\w{8})>\n(.*?)\n<\/data \1>/gs)].map((match) => match[2]);
  expect(outputs).toEqual(cases.map(([texts, , added]) => [...texts, ...added].join("\n")));
});
