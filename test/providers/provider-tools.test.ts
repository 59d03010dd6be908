import { describe, expect, test } from "vitest";
import type { ProviderTool } from "../../src/core/model.ts";
import { extendsRequest } from "../../src/testing/index.ts";
import { ask, FORMATS, hear, IMAGE, providerCallsIn, round, scripted, user } from "./harness.ts";

const MCP: ProviderTool = { kind: "mcp", name: "docs", url: "http://127.0.0.1:1/mcp", token: "dummy-token" };
const HOSTED: ProviderTool[] = [{ kind: "web_search" }, { kind: "code_execution" }];
const search = { providerCall: "web_search", input: { query: "tides" }, output: [{ title: "Tide table" }] };
const code = { providerCall: "code_execution", input: { code: "print(42)" }, output: { stdout: "42" } };
const reported = ({ providerCall, input, output }) => ({ type: "provider.call", tool: providerCall, input, output });

describe.each([
  ["anthropic", [{ type: "web_search_20250305" }, { type: "code_execution_20250825" }]],
  ["responses", [{ type: "web_search" }, { type: "code_interpreter" }]],
  ["gemini", [{ googleSearch: {} }, { codeExecution: {} }]],
] as const)("over %s", (format, declarations) => {
  test.each([true, false])("what ran is reported and goes back, never as a call (asked for: %s)", async (asked) => {
    const provider = await scripted([[{ reasoning: "Look." }, search, "Now sums.", code, "Done."], "Fine"]);
    const settings = asked ? { providerTools: HOSTED } : {};
    const heard = await hear(provider.model(format), ask(undefined, settings));
    expect(providerCallsIn(heard)).toEqual([search, code].map(reported));
    expect(heard.events.map(({ type }) => type)).not.toContain("call.start");
    const next = await hear(provider.model(format), ask([user("Hello"), ...round(heard.parts, "More")], settings));
    expect(next.failure).toBeUndefined();
    const [first, second] = provider.requests;
    expect(first.body.tools.slice(0, -1)).toMatchObject(asked ? declarations : []);
    expect(second.raw).toMatch(/Look\..*Tide table.*print\(42\)/);
    expect(extendsRequest(first, second)).toBe(true);
  });

  test("a response cut after any of its parts can be sent back", async () => {
    const provider = await scripted(() => [{ reasoning: "Look." }, search, code, { reasoning: "So." }, "Done."]);
    const settings = { providerTools: HOSTED };
    const { parts } = await hear(provider.model(format), ask(undefined, settings));
    expect(parts.length).toBeGreaterThan(4);
    for (let kept = 1; kept <= parts.length; kept++) {
      const messages = [user("Hello"), ...round(parts.slice(0, kept), "More")];
      expect((await hear(provider.model(format), ask(messages, settings))).failure).toBeUndefined();
    }
  });
});

test.each([
  [
    "anthropic",
    { mcp_servers: [{ name: "docs", url: MCP.url, authorization_token: MCP.token }] },
    "mine,mcp-client-2025-11-20",
  ],
  ["responses", { tools: [{ server_label: "docs", server_url: MCP.url, authorization: MCP.token }, {}] }, "mine"],
] as const)("%s is given a remote MCP server, whose token no failure repeats", async (format, body, betas) => {
  const lookup = { providerCall: "mcp__docs__find", input: { q: "a" }, output: "found" };
  const provider = await scripted([[lookup], { status: 400, body: { error: { message: `Bad ${MCP.token}` } } }]);
  const model = provider.model(format, { headers: { "anthropic-beta": "mine" } });
  const request = ask(undefined, { providerTools: [MCP] });
  expect(providerCallsIn(await hear(model, request))).toEqual([reported(lookup)]);
  expect(provider.requests[0]).toMatchObject({ body, headers: { "anthropic-beta": betas } });
  expect((await hear(model, request)).failure).toContain("Bad [key]");
});

test("a tool that the provider lacks is refused before anything is sent", async () => {
  const provider = await scripted([]);
  expect(FORMATS.map((format) => provider.model(format).providerTools?.length)).toEqual([0, 3, 3, 2]);
  for (const format of ["chat", "gemini"] as const) {
    const { failure } = await hear(provider.model(format), ask(undefined, { providerTools: [MCP] }));
    expect(failure).toMatch(/cannot run mcp for it\. Turn that tool off/);
  }
  expect(provider.requests).toEqual([]);
});

describe("Claude's code calling our tools", () => {
  const settings = { providerTools: [{ kind: "code_execution", callsTools: true }] };
  const fromCode = (path: string) => ({ call: "write", args: { path }, fromCode: true as const });

  async function start(replies) {
    const provider = await scripted([[{ reasoning: "Loop." }, fromCode("a")], ...replies]);
    const model = provider.model("anthropic");
    const messages = [user("Go")];
    const next = async (...more) => {
      messages.push(...more);
      const heard = await hear(model, ask(messages, settings));
      expect(heard.failure).toBeUndefined();
      return heard;
    };
    return { requests: provider.requests, next, first: await next() };
  }

  test("each call is a native call, and the code runs on in its container until it ends", async () => {
    const { requests, next, first } = await start([[fromCode("b")], [{ reasoning: "Good." }, "Done."], "Fine"]);
    expect(requests[0].body.tools[1].allowed_callers).toEqual(["direct", "code_execution_20260120"]);
    expect(first.parts).toContainEqual(expect.objectContaining({ type: "call", data: { caller: expect.any(Object) } }));
    expect(providerCallsIn(first)).toEqual([
      reported({ providerCall: "code_execution", input: { code: "await main()" } }),
    ]);
    const third = await next(...round((await next(...round(first.parts))).parts));
    expect(providerCallsIn(third)).toMatchObject([{ tool: "code_execution", output: { return_code: 0 } }]);
    await next(...round(third.parts, "More"));
    expect(requests.map(({ body }) => body.container)).toEqual([undefined, ...Array(3).fill("container_scripted")]);
    expect(requests[3].raw.match(/"caller"/g)).toHaveLength(2);
    expect(requests.slice(1).map((later, at) => extendsRequest(requests[at], later))).toEqual([true, true, true]);
  });

  test.each([
    ["text", (parts) => round(parts, "Also this")],
    [
      "an image",
      (parts) => round(parts).map((one, at) => (at ? { ...one, parts: [{ ...one.parts[0], images: [IMAGE] }] } : one)),
    ],
    ["a cut before the container is named", (parts) => round(parts.slice(0, -1))],
  ])("after %s the code is given up, and the model gets the result itself", async (_name, answer) => {
    const { requests, next, first } = await start([[{ reasoning: "Oh." }, "Done."], "Fine"]);
    await next(...round((await next(...answer(first.parts))).parts, "More"));
    expect(requests[1].raw).not.toContain('"caller"');
    expect(requests[1].raw).toContain('"error_code":"unavailable"');
    expect(requests[1].text).toContain("result 0");
    expect(extendsRequest(requests[1], requests[2])).toBe(true);
  });

  test("code can be given up at a later call too", async () => {
    const { requests, next, first } = await start([[fromCode("b")], "Done."]);
    await next(...round((await next(...round(first.parts))).parts, "Stop there"));
    expect(requests[2].text).toContain("Stop there");
    expect(extendsRequest(requests[1], requests[2])).toBe(true);
  });

  test("an expired container costs one refused request", async () => {
    const expired = { status: 400, body: { error: { message: "The container has expired" } } };
    const { requests, next, first } = await start([expired, [{ reasoning: "Oh." }, "Done."], "Fine"]);
    await next(...round((await next(...round(first.parts))).parts, "More"));
    expect(requests.map(({ body }) => body.container)).toEqual([undefined, "container_scripted", undefined, undefined]);
  });
});
