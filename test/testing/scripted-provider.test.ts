import { describe, expect, test } from "vitest";
import { extendsRequest, startScriptedProvider } from "../../src/testing/index.ts";
import { ask, call, FORMATS, hear, round, scripted, user } from "../providers/harness.ts";

describe.each(FORMATS)("speaking %s", (format) => {
  test("it records the request and what it sent", async () => {
    const provider = await scripted(
      (request, index) => [{ reasoning: "Hm." }, `${index}:${request.text}`, { call: "write", args: {} }],
      { countTokens: (text) => text.length },
    );
    await hear(provider.model(format), ask([user("Go"), ...round([call("c", "write", "{}")], "More")]));
    const [request] = provider.requests;
    await request?.done;
    const sentText = "Hm.0:result 0\n\nMore{}";
    expect(request).toMatchObject({ format, tools: ["write"], sentText, outputTokens: sentText.length, hungUp: false });
    expect(request?.bytesSent).toBeGreaterThan(sentText.length);
  });

  test("adjacent pieces form one block, across pauses", async () => {
    const provider = await scripted([
      [{ reasoning: "a" }, { waitMs: 1 }, { reasoning: "b" }, "c", { until: async () => true }, "d"],
    ]);
    const { parts } = await hear(provider.model(format));
    expect(parts.filter(({ type }) => type !== "opaque")).toMatchObject([{ text: "ab" }, { text: "cd" }]);
  });

  test("a refused request uses up no reply, and running out is a clear 400", async () => {
    const provider = await scripted(["Only"]);
    const model = provider.model(format);
    expect((await hear(model, ask([user(" ")]))).failure).toContain("blank");
    expect((await hear(model)).parts).toMatchObject([{ text: "Only" }]);
    expect((await hear(model)).failure).toMatch(/400: the script has run out of replies: there is none for request 2/);
  });

  test("a script that throws, or waits in vain, says so to the client", async () => {
    const fail = () => {
      throw new Error("boom");
    };
    const provider = await scripted(
      (_, index) => (index === 0 ? fail() : [{ until: index === 1 ? fail : () => false }]),
      { holdLimitMs: 10 },
    );
    for (const message of [/400: the script failed: boom/, /the script failed: boom/, /still false after 10 ms/]) {
      expect((await hear(provider.model(format))).failure).toMatch(message);
    }
  });

  test("it stops writing when the client hangs up, even with no delay", async () => {
    const size = 2_000_000;
    const provider = await scripted(["x".repeat(size)], { chunkSize: 16 });
    for await (const event of provider.model(format).stream(ask(), new AbortController().signal)) {
      if (event.type === "text") break;
    }
    await provider.requests[0]?.done;
    expect(provider.requests[0]?.hungUp).toBe(true);
    expect(provider.requests[0]?.sentText.length).toBeLessThan(size / 10);
  });

  test("the output limit cuts between characters, and leaves reasoning unfinished", async () => {
    const provider = await scripted([["😀".repeat(9), "later"], [{ reasoning: "abcdefgh".repeat(3) }]], {
      countTokens: (text) => text.length,
    });
    const request = ask(undefined, { maxOutputTokens: 17 });
    expect(await hear(provider.model(format), request)).toMatchObject({
      parts: [{ text: "😀".repeat(8) }],
      last: { reason: "length" },
    });
    expect(await hear(provider.model(format), request)).toMatchObject({ parts: [], last: { reason: "length" } });
  });

  test("closing ends a response that is being held", async () => {
    const provider = await startScriptedProvider({ replies: [["Hi", { until: () => new Promise(() => {}) }]] });
    const kinds: string[] = [];
    for await (const event of provider.model(format).stream(ask(), new AbortController().signal)) {
      if (event.type === "text") await provider.close();
      kinds.push(event.type);
    }
    expect(kinds.at(-1)).toBe("failure");
  });
});

test("deltas have the size asked for, and never split a surrogate pair", async () => {
  const provider = await scripted([{ pieces: ["a😀bcd"], chunkSize: 2 }]);
  const body = JSON.stringify({ model: "m", stream: true, messages: [{ role: "user", content: "Hi" }] });
  const wire = await (await fetch(`${provider.url}/chat/completions`, { method: "POST", body })).text();
  expect([...wire.matchAll(/"content":"([^"]+)"/g)].map((match) => match[1])).toEqual(["a😀", "bc", "d"]);
  expect(provider.requests[0]?.bytesSent).toBe(Buffer.byteLength(wire));
});

test("extendsRequest notices any change but to cache markers", () => {
  const request = (system: string, ...messages: object[]) => ({ raw: JSON.stringify({ system, messages }) });
  const earlier = request("s", { text: "one", cache_control: { type: "ephemeral" } });
  expect(extendsRequest(earlier, request("s", { text: "one" }, { text: "two" }))).toBe(true);
  expect(extendsRequest(earlier, request("S", { text: "one" }, { text: "two" }))).toBe(false);
  expect(extendsRequest(earlier, request("s", { text: "one!" }, { text: "two" }))).toBe(false);
  expect(extendsRequest(earlier, request("s"))).toBe(false);
});
