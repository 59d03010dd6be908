import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { TagScanner } from "../../src/inline/scanner.ts";

const text = { type: "string" };
const form = (name, properties, body = [], required = []) => [
  name,
  { name, body, schema: { type: "object", properties, required } },
];
const tools = new Map([
  form("write", { path: text, overwrite: { type: "boolean" }, content: text }, ["content"], ["path"]),
  form("edit", { path: text, old_text: text, new_text: text }, ["old_text", "new_text"]),
  form("mkdir", { path: text }),
  form("order", {
    count: { type: "integer" },
    items: { type: "array" },
    address: { type: "object" },
    code: { anyOf: [text, { type: "null" }] },
    rush: { enum: [1, 2] },
  }),
]);

function scan(chunks, { channel = "answer", normally = true, ...options } = {}) {
  const scanner = new TagScanner(channel, { tools, reasoningCalls: false, maxBodyBytes: 1e9, ...options });
  const events = [...[chunks].flat().flatMap((chunk) => scanner.push(chunk)), ...scanner.end(normally)];
  const joined = (type) => events.map((event) => (event.type === type ? event.text : "")).join("");
  // Each marker, with how much prose came before it and, for a call's end, how much of the input.
  const marks = [];
  const seen = { prose: 0, thought: 0, raw: 0 };
  for (const event of events) {
    if (event.type in seen) seen[event.type] += event.text.length;
    else marks.push({ ...event, prose: seen.prose, ...(event.type === "close" && { raw: seen.raw }) });
  }
  const of = (type) => marks.filter((mark) => mark.type === type);
  const [prose, thought, raw] = ["prose", "thought", "raw"].map(joined);
  return {
    prose,
    thought,
    raw,
    marks,
    calls: of("close"),
    misses: of("near-miss").map((miss) => miss.place),
    strays: of("stray-closer"),
  };
}

const argsOf = (input, options?) =>
  scan(input, options).calls.map((call) => (call.arrival === "whole" ? call.args : call.arrival));

function split(input: string, cuts: number[]) {
  const points = [0, ...cuts.map((cut) => cut % (input.length + 1)).sort((a, b) => a - b), input.length];
  return points.slice(1).map((end, index) => input.slice(points[index], end));
}

const FRAGMENTS = [
  ...[
    '<act:write path="a">',
    '<act:write path="b" act:end="X7">',
    "</act:write>",
    "</act:write X7>",
    '<act:mkdir path="d"/>',
  ],
  ...['<act:edit path="e">', "<old_text>", "</old_text>", "<new_text>", "</new_text>", "</act:edit>", "<act:nope/>"],
  ...[
    "<think>",
    "</think>",
    "```",
    "~~~",
    "`",
    "> ",
    "  ",
    "\n",
    "\n",
    "\n",
    "\r\n",
    "<",
    "<ac",
    "</act:",
    '"',
    ">",
    "a < b",
    "汉字",
    "🙂",
  ],
];
const soup = fc.array(fc.constantFrom(...FRAGMENTS), { maxLength: 30 }).map((pieces) => pieces.join(""));
const anyText = fc.oneof(soup, fc.string({ unit: "binary" }));
const cuts = fc.array(fc.nat(), { maxLength: 40 });

describe("properties", () => {
  const settings = fc.record({
    channel: fc.constantFrom("answer", "reasoning", "presumed-reasoning"),
    reasoningCalls: fc.boolean(),
    normally: fc.boolean(),
  });

  test("no chunking changes the parse", () => {
    fc.assert(
      fc.property(soup, cuts, settings, (input, points, options) => {
        const whole = scan(input, options);
        expect(scan(split(input, points), options)).toEqual(whole);
        expect(scan(input.split(""), options)).toEqual(whole);
      }),
      { seed: 1, numRuns: 4000 },
    );
  });

  test("the input comes back verbatim, up to where the scanner stops", () => {
    fc.assert(
      fc.property(soup, cuts, (input, points) => {
        const { raw, calls, strays } = scan(split(input, points));
        const stopped = strays.length > 0 || calls.at(-1)?.arrival === "malformed";
        expect(raw).toBe(stopped ? input.slice(0, raw.length) : input);
      }),
      { seed: 2, numRuns: 2000 },
    );
  });

  test("any body survives a round trip under a mark", () => {
    fc.assert(
      fc.property(anyText, anyText, cuts, (first, second, points) => {
        const reply =
          `<act:write path="a" act:end="Q9">\n${first}</act:write Q9>\n` +
          `<act:edit act:end="Q9">\n<old_text>\n${first}\n</old_text Q9>\n<new_text>\n${second}\n</new_text Q9>\n</act:edit Q9>`;
        expect(argsOf(split(reply, points))).toEqual([
          { path: "a", content: first },
          { old_text: first, new_text: second },
        ]);
      }),
      { seed: 3, numRuns: 2000 },
    );
  });

  test("any body without tags survives with no mark, and any attribute survives escaped", () => {
    const escaped = (value) => value.replaceAll("&", "&amp;").replaceAll('"', "&quot;").replaceAll("<", "&lt;");
    fc.assert(
      fc.property(anyText, anyText, cuts, (path, given, points) => {
        const content = given.replaceAll("act:", "art:");
        const reply = `<act:write path="${escaped(path)}">\n${content}</act:write>\n`;
        expect(argsOf(split(reply, points))).toEqual([{ path, content }]);
      }),
      { seed: 4, numRuns: 2000 },
    );
  });

  test("the body limit falls at the same byte for every chunking", () => {
    const reply = '<act:write path="a">🙂🙂</act:write>';
    for (const chunks of [reply, reply.split("")]) {
      expect(argsOf(chunks, { maxBodyBytes: 8 })).toEqual([{ path: "a", content: "🙂🙂" }]);
      expect(argsOf(chunks, { maxBodyBytes: 7 })).toEqual(["malformed"]);
    }
  });
});

describe("syntax", () => {
  test.each([
    ['<act:write path="a">\nx\n</act:write>', "x\n"],
    ['<act:write path="a">x</act:write>', "x"],
    ['<act:write path="a">\r\n\r\nx\r\n</act:write>\r\n', "\r\nx\r\n"],
    ["<act:write\n  path='a'\n>\n &amp; <b>\n</act:write>  \n", " &amp; <b>\n"],
    ['<act:write path="a" content="x"/>', "x"],
    ['<act:write path="a"> \n#!x</act:write>', "#!x"],
    ['<act:write path="a"> x</act:write>', " x"],
    ['<act:write path="a"></act:write>', ""],
    ['<act:write path="a">\n  <act:mkdir/>\n</act:write>', "  <act:mkdir/>\n"],
  ])("the body of %j is %j", (reply, content) => {
    expect(argsOf(reply)).toEqual([{ path: "a", content }]);
  });

  test("attributes are converted by the schema", () => {
    const reply = `<act:order count="3" items='["a>b", 2]' address='{"city":"&#x5317;京"}' code="42" rush="2"/>`;
    expect(argsOf(reply)).toEqual([{ count: 3, items: ["a>b", 2], address: { city: "北京" }, code: "42", rush: 2 }]);
  });

  test("a call may directly follow another, and children may share a line", () => {
    const reply =
      '<act:mkdir path="a"/><act:edit><old_text>x</old_text><new_text></new_text></act:edit><act:mkdir path="b"></act:mkdir>';
    expect(argsOf(reply)).toEqual([{ path: "a" }, { old_text: "x", new_text: "" }, { path: "b" }]);
  });

  test.each([
    ["<act:nope/>", "no tool nope"],
    ["<act:write path=a>\n", "malformed near"],
    ['<act:write path="a" path="b">\n', "path was given twice"],
    ['<act:write file="a">\n', "no argument file"],
    ["<act:write>\n", "path is required"],
    ['<act:write path="a" overwrite="yes">\n', "overwrite must be a boolean"],
    ['<act:order count="1.5"/>', "count must be an integer"],
    [`<act:order items="${"[".repeat(100)}${"]".repeat(100)}"/>`, "items must be an array"],
    ['<act:write path="a>\nx\n</act:write>', "never ended"],
    ['<act:mkdir path="a">\nNext', "takes no body"],
    ["<act:edit>\n<old_text>\nx\n</act:edit>", "closed before </old_text>"],
    ["<act:edit>\nx", "Only <old_text> and <new_text>"],
    ['<act:write path="a" act:await="maybe">', "act:await takes"],
    ['<act:write path="a" act:end="a b">', "act:end takes"],
  ])("%j is malformed, and nothing behind it is read", (reply, problem) => {
    const { calls } = scan(`${reply}\n<act:mkdir path="z"/>\n`);
    expect(calls).toMatchObject([{ arrival: "malformed", problem: expect.stringContaining(problem) }]);
  });

  test("a closing tag at the very end counts only if the response ended normally", () => {
    const { calls } = scan('<act:write path="a">\nx\n</act:write>', { normally: false });
    expect(calls).toMatchObject([{ arrival: "partial", args: { content: "x\n" } }]);
  });

  test.each([
    ['```\n<act:mkdir path="a"/>\n```', ["fence"]],
    ['- ```xml\n  <act:mkdir path="a"/>\n  ```', ["fence"]],
    ['> <act:write path="a">\n> x\n> </act:write>', ["quote"]],
    ['  <act:write path="a">\n  x\n  </act:write>', ["indented"]],
    ['Now <act:write path="a">x</act:write>', ["mid-line"]],
    ['<write path="a">\nx\n</write>\n<Act:mkdir path="a"/>\n<div>', ["misspelt", "misspelt"]],
    ["R1 ends its reasoning with </think>\nHope that helps.", []],
    ['A stray ` then <act:mkdir path="a"/>', ["mid-line"]],
    ['Use `<act:mkdir path="a"/>` or ``<act:write>`` and `</act:write>`', []],
  ])("%j is prose, with near misses %j", (reply, misses) => {
    expect(scan(reply)).toMatchObject({ calls: [], strays: [], misses, prose: reply });
  });

  test("a mention in inline code does not excuse a later stray closer", () => {
    const reply = '<act:write path="a">\nx\n</act:write>\nUse `<act:write>` so.\n</act:write>\n';
    expect(scan(reply).strays).toHaveLength(1);
  });

  test("text that was presumed to be reasoning is the answer if it never closes </think>", () => {
    const call = '<act:mkdir path="a"/>\n';
    expect(scan(`${call}Hi`, { channel: "presumed-reasoning" })).toMatchObject({
      prose: "Hi",
      calls: [{ arrival: "whole" }],
    });
    expect(scan(`${call}</think>\nHi`, { channel: "presumed-reasoning" })).toMatchObject({ prose: "Hi", calls: [] });
  });
});
