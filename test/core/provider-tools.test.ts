import { describe, expect, test } from "vitest";
import { harness } from "../support/harness.ts";

const search = { providerCall: "web_search", input: { query: "ferry times" }, output: [] };

describe.each(["anthropic", "responses", "gemini"] as const)("over %s", (format) => {
  test("a provider's tool is declared only if policy enables it, and is journalled but never dispatched", async () => {
    const declares = ({ raw }) => /web_search|google_?[sS]earch/.test(raw);
    const off = await harness(["Hi."], { format });
    await off.run();
    const on = await harness([[search, "At dawn."]], { format, policy: { providerTools: ["web_search"] } });
    const { session, ...result } = await on.run();
    expect([declares(off.provider.requests[0]), declares(on.provider.requests[0])]).toEqual([false, true]);
    expect(result).toMatchObject({ status: "done", rounds: 1, text: "At dawn.", calls: [] });
    expect(await on.store.read({ tenant: "default", session })).toContainEqual(
      expect.objectContaining({ type: "provider.called", actor: "provider", facts: { round: 1, tool: "web_search" } }),
    );
  });
});

test("a call that the provider's code makes to one of our tools goes through the gate", async () => {
  const call = (path: string) => ({ call: "read_file", args: { path }, fromCode: true });
  const code = { providerCall: "code_execution", input: { code: "read()" } };
  const h = await harness([[code, call("a"), call(".env")], "Done."], {
    format: "anthropic",
    files: { a: "open", ".env": "MARKER" },
    policy: { providerTools: [{ kind: "code_execution", callsTools: true }] },
  });
  expect((await h.run()).outcomes).toEqual(["ok", "denied"]);
  expect(h.provider.requests[1].raw).not.toContain("MARKER");
});

test("a provider without the tool is told nothing of it, and the user is", async () => {
  const h = await harness(["Hi."], { policy: { providerTools: ["web_search"] }, reasoningEffort: "low" });
  const { status, events } = await h.run();
  expect([status, h.provider.requests[0].body.reasoning_effort]).toEqual(["done", "low"]);
  expect(events).toContainEqual(expect.objectContaining({ message: expect.stringContaining("has no web_search") }));
});
