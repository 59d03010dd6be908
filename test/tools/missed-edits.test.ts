import { expect, test } from "vitest";
import { edit, harness, write } from "../support/harness.ts";
import { toolsOn } from "./driver.ts";

const CART = `import { tax } from "./tax.ts";

export function subtotal(items) {
  return items.reduce((sum, item) => sum + item.price, 0);
}

export function total(items, region) {
  const net = subtotal(items);
  return net + tax(net, region);
}
`;
const miss = (text: string, old_text: string) =>
  toolsOn({ a: text }).outcome("edit_file", { path: "a", old_text, new_text: "new" });
const quoted = async (text: string, oldText: string) => (await miss(text, oldText)).split("\n").slice(1);

test.each([
  ["a wrong name", "  const net = subTotal(things);", ["8|  const net = subtotal(items);"]],
  [
    "a line from memory",
    "export function total(items) {\n  const net = subtotal(items);\n  return net + tax(net);",
    [
      "7|export function total(items, region) {",
      "8|  const net = subtotal(items);",
      "9|  return net + tax(net, region);",
    ],
  ],
  ["a copied line number", "9|  return net + tax(net, region);", ["9|  return net + tax(net, region);"]],
])("a missed edit with %s quotes the nearest lines by number", async (_what, oldText, lines) => {
  expect(await quoted(CART, oldText)).toEqual(lines);
  expect(await quoted(CART.replaceAll("\n", "\r\n"), oldText)).toEqual(lines);
});

test("text that is like nothing in the file gets no quotation", async () => {
  expect(await miss(CART, "SELECT * FROM orders WHERE paid")).toMatch(/Read the file and copy the text exactly.$/);
});

test("the nearest text is found without spaces between words", async () => {
  const text = "第一章介绍安装方法。\n第二章说明如何配置代理服务器。\n第三章列出常见问题。\n";
  expect(await quoted(text, "第二章说明如何设置代理服务器。")).toEqual(["2|第二章说明如何配置代理服务器。"]);
});

test("of a long line or a long passage, the part that differs is quoted", async () => {
  const minified = `${"var a=1;".repeat(50_000)}function retry(limit){return limit*3}${"var b=2;".repeat(50_000)}`;
  const [line = ""] = await quoted(minified, "function retry(limit){return limit*2}");
  expect(line).toMatch(/^1\|….*return limit\*3.*…$/);
  expect(line.length).toBeLessThan(1100);

  const rows = Array.from({ length: 2000 }, (_none, index) => `row ${index + 1} holds ${index * 7919}`);
  const lines = await quoted(rows.join("\n"), rows.slice(1000, 1600).with(500, "row 1501 is wrong").join("\n"));
  expect(lines[1]).toBe(`1501|${rows[1500]}`);
  expect(lines.length).toBeLessThan(150);
});

test("a large miss in a large file of alike lines is answered", async () => {
  const message = await miss("const a = 1;\n".repeat(300_000), `${"const a = 1;\n".repeat(50_000)}const b = 2;`);
  expect(message).toMatch(/nearest text.*\n1\|const a = 1;/);
});

const noReading = { id: "blind", path: "cart.ts", risk: "read" };
test.each([
  ["may read the file", {}, true],
  ["is denied reading", { rules: [{ ...noReading, decision: "deny" }] }, false],
  ["must ask to read", { rules: [{ ...noReading, decision: "ask" }] }, false],
  ["is denied reading by the host", { authorize: ({ tool }) => tool !== "read_file" }, false],
])("a failure quotes a file only if policy allows, when the model %s", async (_who, policy, isQuoted) => {
  const replies = [
    edit("cart.ts", "return net + tax(net);", "x"),
    edit("cart.ts", "const net=subtotal(items);", "x"),
    `${write("cart.ts", "first\n", ' overwrite="true"')}Written.`,
    write("cart.ts", "second\n"),
    "Done.",
  ];
  const setup = { files: { "cart.ts": CART }, policy: { mode: "edit", ...policy }, limits: { maxFailedRounds: 9 } };
  const { run, told, put } = await harness(replies, setup);
  const { session, outcomes } = await run();
  put("cart.ts", "someone else's line\n");
  expect([...outcomes, ...(await run("Again.", { session })).outcomes]).toEqual(["failed", "failed", "ok", "failed"]);
  const seen = [/region/.test(told(1)), /subtotal/.test(told(2)), /someone else's line/.test(told(4))];
  expect(seen).toEqual([isQuoted, isQuoted, isQuoted]);
});
