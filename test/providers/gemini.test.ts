import { expect, test } from "vitest";
import { createModel } from "../../src/providers/index.ts";
import { ask, call, hear, instantClock, providerCallsIn, round, scripted, serve, sse, user } from "./harness.ts";

const chunk = (parts: object[], more = {}) => ({ candidates: [{ content: { parts }, ...more }] });
const STOP = { finishReason: "STOP" };

async function decode(...events: object[]) {
  return hear((await scripted([sse(...events)])).model("gemini"));
}

test.each([
  ["gemini-3.5-flash", "skip_thought_signature_validator"],
  ["models/gemini-2.5-pro", undefined],
])(
  "for %s, the first call from elsewhere is signed %s, and text follows results in its own turn",
  async (name, signature) => {
    const provider = await scripted(["Fine"]);
    const model = createModel(`google/${name}`, { baseUrl: provider.url, apiKey: "dummy", env: {} });
    await hear(model, ask([user("Go"), ...round([call("a", "write", "{}"), call("b", "write", "{}")], "More")]));
    const [, calls, results, text] = provider.requests[0].body.contents;
    expect(calls.parts.map((part) => part.thoughtSignature)).toEqual([signature, undefined]);
    expect(results.parts).toHaveLength(2);
    expect(text).toEqual({ role: "user", parts: [{ text: "More" }] });
  },
);

test("its own ids and signatures go back where they came", async () => {
  const provider = await scripted([[{ call: "write", args: {}, id: "g1" }], [{ reasoning: "Hm." }, "Done."], "Fine"]);
  const messages = [user("Go")];
  for (let turn = 0; turn < 3; turn++) {
    messages.push(...round((await hear(provider.model("gemini"), ask(messages))).parts, "More"));
  }
  const { body, raw, rejected } = provider.requests[2];
  expect(rejected).toBeUndefined();
  expect(raw).not.toContain("skip_");
  expect(body.contents[2].parts[0].functionResponse.id).toBe("g1");
  expect(body.contents[4].parts[1]).toEqual({ text: "Done.", thoughtSignature: expect.any(String) });
});

test("a signature in the middle of text does not split it", async () => {
  const { parts } = await decode(chunk([{ text: "<act:", thoughtSignature: "s" }]), chunk([{ text: "x/>" }], STOP));
  expect(parts).toMatchObject([{ text: "<act:x/>" }, { data: { thoughtSignature: "s" } }]);
});

test("a finish reason proves nothing if more follows it, or the connection then breaks", async () => {
  const interrupted = { failure: { kind: "interrupted" } };
  expect((await decode(chunk([{ text: "a" }], STOP), chunk([{ text: "b" }]))).last).toMatchObject(interrupted);
  const { url } = await serve((request, response) => {
    request.resume().on("end", () => {
      response.write(`data: ${JSON.stringify(chunk([{ text: "a" }], STOP))}\n\n`, () => response.socket?.end());
    });
  });
  expect((await hear(createModel("google/m", { baseUrl: url, apiKey: "dummy", env: {} }))).last).toMatchObject(
    interrupted,
  );
});

test("a malformed call interrupts the response, and a blocked prompt is a refusal", async () => {
  const provider = await scripted([[{ call: "write", args: "{broken" }]]);
  expect((await hear(provider.model("gemini"))).failure).toContain("MALFORMED_FUNCTION_CALL");
  expect((await decode({ promptFeedback: { blockReason: "OTHER" } })).last).toMatchObject({ reason: "refusal" });
});

const partial = (...partialArgs: object[]) =>
  chunk([{ functionCall: { name: "write", partialArgs, willContinue: true } }]);

test("partial arguments build nested values, and a call left open is unfinished", async () => {
  const opened = partial(
    { jsonPath: "$.a[0].b", stringValue: "x" },
    { jsonPath: "$.a[0].b", stringValue: "y" },
    { jsonPath: "$.a[1]", boolValue: false },
    { jsonPath: "$.__proto__['c d']", numberValue: 0 },
  );
  const { parts } = await decode(opened, chunk([{ functionCall: {} }], STOP));
  expect(parts).toEqual([call("", "write", '{"a":[{"b":"xy"},false],"__proto__":{"c d":0}}')]);
  expect(await decode(opened, chunk([], { finishReason: "MAX_TOKENS" }))).toMatchObject({
    parts: [],
    unfinished: [{}],
  });
  expect((await decode(partial({ jsonPath: "$.a[999999999]", numberValue: 1 }))).failure).toContain("does not fit");
});

test("a search that shows only in the grounding notes is reported", async () => {
  const heard = await decode(chunk([{ text: "a" }], { ...STOP, groundingMetadata: { webSearchQueries: ["tides"] } }));
  expect(providerCallsIn(heard)).toMatchObject([{ tool: "web_search", input: { queries: ["tides"] } }]);
});

test("the wait and a wrong key are read from the error's body", async () => {
  const busy = (retryDelay) => ({ status: 429, body: { error: { message: "Quota", details: [{}, { retryDelay }] } } });
  const wrongKey = { status: 400, body: { error: { message: "API key not valid. Please pass a valid API key." } } };
  const clock = instantClock();
  const model = (await scripted([busy("41.5s"), busy("7200s"), wrongKey])).model("gemini", { clock });
  expect((await hear(model)).failure).toContain("wait of 2 h");
  expect(clock.waits).toEqual([41_500]);
  expect((await hear(model)).failure).toContain("Check the key");
});
