import { describe, expect, test } from "vitest";
import { recorder } from "../replay/support.ts";
import { harness, scripted, write } from "../support/harness.ts";
import { ROUTES } from "./ai-sdk-models.ts";
import { hear, sse } from "./harness.ts";

describe.each(ROUTES)("%s", (_, modelOf) => {
  test.each(["something_new", "schema_enforcement_failed", "ESCALATION"])("%s fails the run", async (rawStop) => {
    const provider = await scripted({ replies: [{ pieces: ["All done."], rawStop }] });
    const h = await recorder([], { model: modelOf(provider) });
    const run = await h.run();
    expect(run).toMatchObject({ status: "failed", error: { message: expect.stringContaining(rawStop) } });
    expect(provider.requests).toHaveLength(1);
    await h.expectToReplay(run.session);
  });

  test.each(["pause_turn", "max_tokens"])("%s with nothing written is not asked again for ever", async (rawStop) => {
    const provider = await scripted({ replies: () => ({ pieces: [], rawStop }) });
    const h = await harness([], { model: modelOf(provider), limits: { maxReconnects: 1, maxFailedRounds: 2 } });
    expect(["failed", "stuck"]).toContain((await h.run()).status);
    expect(provider.requests).toHaveLength(2);
  });
});

test("a gateway's stop does not hide an unknown reason of the provider behind it", async () => {
  const choice = { delta: { content: "Done." }, finish_reason: "stop", native_finish_reason: "NEW_FILTER" };
  const provider = await scripted({ replies: [sse({ choices: [choice] }, "[DONE]")] });
  expect((await hear(provider.model())).failure).toContain("NEW_FILTER");
});

test("a Responses stream that completes with another status has failed", async () => {
  const provider = await scripted({
    replies: [sse({ type: "response.completed", response: { status: "cancelled" } })],
  });
  expect((await hear(provider.model("responses"))).failure).toContain("cancelled");
});

describe("Gemini's continuation", () => {
  test("is asked for with its token, goes on inside a tag, and is counted whole", async () => {
    const tag = write("a.md", "one two\n");
    const replies = [
      { pieces: [tag.slice(0, 10)], continuationToken: "dDE=" },
      { pieces: [tag.slice(10, 35)], continuationToken: "dDI=" },
      `${tag.slice(35)}Done.`,
    ];
    const h = await recorder(replies, { format: "gemini" });
    const run = await h.run();
    const { requests } = h.provider;
    expect(run).toMatchObject({ status: "done", rounds: 1 });
    expect(h.read("a.md")).toBe("one two\n");
    expect(requests.slice(1).map(({ body }) => body)).toEqual(
      ["dDE=", "dDI="].map((continuationToken) => ({ ...requests[0].body, continuationToken })),
    );
    const total = (field: string) => requests.reduce((sum, request) => sum + request[field], 0);
    expect(run.usage).toMatchObject({ inputTokens: total("inputTokens"), outputTokens: total("outputTokens") });
    await h.expectToReplay(run.session);
  });

  test.each([
    ["the same token", () => "dDE=", 2],
    ["ever new tokens", (index: number) => btoa(`t${index}`), 17],
  ])("that never ends, with %s, fails the run", async (_, tokenOf, requests) => {
    const h = await harness((_, index) => ({ pieces: [], continuationToken: tokenOf(index) }), { format: "gemini" });
    expect((await h.run()).error?.message).toContain("keeps asking to continue");
    expect(h.provider.requests).toHaveLength(requests);
  });

  test("that is refused is carried on from what had arrived", async () => {
    const replies = [{ pieces: ["One, "], continuationToken: "dDE=" }, { status: 400 }, "two."];
    const h = await harness(replies, { format: "gemini" });
    expect((await h.run()).status).toBe("done");
    expect(h.provider.requests[2].raw).toContain("One, ");
  });
});
