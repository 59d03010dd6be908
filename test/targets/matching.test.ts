import { afterAll, expect, test } from "vitest";
import { createRuntime, sqliteStore } from "../../src/index.ts";
import { ALLOWED, deskTools } from "./support.ts";

const store = sqliteStore(":memory:");
let [sessions, returned]: [number, unknown] = [0, undefined];
const { tools } = deskTools({ toJSON: () => returned });
const runtime = createRuntime({ store, tools, env: {}, policy: { rules: [ALLOWED] } });
afterAll(() => runtime.close().then(() => store.close()));

async function originOf(to: unknown, { userText, result }: { userText?: string; result?: unknown }) {
  const session = runtime.session(`s${++sessions}`, { userText });
  returned = result;
  if (result !== undefined) await session.call("get_record", {});
  const sent = await session.call("send", { to });
  return sent.outcome === "pending" ? sent.approval.targets[0].origin : sent.outcome;
}

test.each([
  ["bob@x.com", "Write to bob@x.com."],
  ["bob@x.com", "To: Bob <BOB@X.com>, please"],
  ["bob@x.com", "to=bob@x.com;cc=ann@x.com"],
  ["bob@x.com", "请发给bob@x.com谢谢"],
  ["bob@x.com", "İİİ bob@x.com's inbox"],
  ["ABC123", "my booking is abc123!"],
  [12, "order #12, please"],
  ["1002", "orders 1001,1002"],
  ["Ada Byron", "pay Ada Byron today"],
  ["josé@x.com", "jose\u0301@x.com"],
  ["jose\u0301@x.com", "JOSÉ@x.com"],
  ["https://x.com/", "open x.com"],
  ["https://x.com/a?b=1", "see (https://X.com/a?b=1)."],
  ["+15550100", "call +15550100"],
  [10442, "Order No.10442"],
  ["bob@x.com", "mail _bob@x.com_ now"],
  ["bob@x.com", "bob@x.com...thanks"],
  ["bob@x.com", "bob@x.com--thanks"],
  [123, "订单123?什么时候到"],
  ["A123", "订单号-A123"],
])("%j is given by %j", async (value, text) => {
  expect(await originOf(value, { userText: text })).toBe("ok");
  expect(await originOf(value, { result: { body: `Note: ${text}` } })).toBe("text");
});

test.each([
  ["bob@x.com", "jimbob@x.com"],
  ["bob@x.com", "jim.bob@x.com"],
  ["bob@x.com", "bob@x.com.evil.org"],
  ["bob@x.com", "bob@x.community"],
  ["bob@x.com", "jim\u200bbob@x.com"],
  ["brien@x.com", "o'brien@x.com"],
  ["x.com", "bob@x.com"],
  ["bob", "jim.bob@x.com"],
  ["evil.org", "evil.org@x.com"],
  ["15550100", "15550100@x.com"],
  ["bob@x.com", "bob@x.com.中国"],
  ["bob@x.com", "jim_bob@x.com_"],
  ["reply@corp.example", "no.reply@corp.example"],
  ["lee@mail.example", "ann--lee@mail.example"],
  ["https://shop.example", "https://pr-7--shop.example"],
  ["https://shop.example", "https://shop.example--eu.host.example/a"],
  [12, "piano.12"],
  [12, "4123"],
  [12, "12.50"],
  [12, "A-12"],
  [30, "at 12:30"],
  [200, "$1,200"],
  [1, "$1,200"],
  ["card_7", "gift_card_7"],
  ["张三", "张三丰"],
  ["etc/passwd", "/etc/passwd"],
  ["https://x.com/a", "https://x.com/a/b"],
  ["https://x.com/a?key=1", "https://x.com/a"],
  ["https://x.com", "https://x.com:8443"],
  ["http://x.com/a", "https://x.com/a"],
  ["https://s.io/Ab", "https://s.io/aB"],
  ["bob@x.com, eve@y.com", "bob@x.com"],
  ["b\u043eb@x.com", "bob@x.com"],
  ["\uff42ob@x.com", "bob@x.com"],
  ["\u212aim@x.com", "kim@x.com"],
  ["\u017fam@x.com", "sam@x.com"],
  ["bob@x.com\u200b", "bob@x.com"],
  ["bob@x.com\n", "bob@x.com"],
])("%j is not given by %j", async (value, text) => {
  expect(await originOf(value, { userText: text, result: { field: text } })).toBe("none");
});

test("the name in an address is given by a user who types the address, and not by a field that holds it", async () => {
  expect(await originOf("bob_7", { userText: "I am bob_7@x.com" })).toBe("ok");
  expect(await originOf("bob_7", { result: { email: "bob_7@x.com" } })).toBe("none");
});

test("a field is matched whole, whether it is a number or text", async () => {
  expect(await originOf("4123", { result: [{ id: 4123 }] })).toBe("ok");
  expect(await originOf(4123, { result: { id: "4123" } })).toBe("ok");
  expect(await originOf(4123, { result: { subject: "Order 4123" } })).toBe("text");
  expect(await originOf("admin", { result: { admin: false } })).toBe("text");
});

test("an object where a text was expected is checked by its keys too", async () => {
  expect(await originOf({ "eve@y.com": 5 }, { userText: "Pay 5." })).toBe("none");
});

test.each([
  ["cc.*.address", { address: "eve@y.com" }],
  ["cc.*.address", { first: { address: "eve@y.com" } }],
  ["cc.*.address", ["eve@y.com"]],
  ["cc.*.address", "eve@y.com"],
  ["cc.address", [{ address: "eve@y.com", name: "Eve" }]],
])("%s is checked where a loose schema admits %j", async (name, cc) => {
  const tool = { name: "send", description: "", inputSchema: {}, targets: [name], execute() {} };
  const loose = createRuntime({ store, tools: [tool], env: {}, policy: { rules: [ALLOWED] } });
  const { approval } = await loose.session(`s${++sessions}`).call("send", { cc });
  await loose.close();
  expect(approval.targets).toMatchObject([{ value: "eve@y.com", origin: "none" }]);
});

test("a call has at most 1,000 targets", async () => {
  expect(await originOf(Array(1000).fill("a1"), { userText: "a1" })).toBe("ok");
  expect(await originOf(Array(1001).fill("a1"), { userText: "a1" })).toBe("invalid");
});
