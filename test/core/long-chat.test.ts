import { expect, test } from "vitest";
import { replay } from "../../src/replay/index.ts";
import { recordingOf } from "../../src/replay/recording.ts";
import { harness } from "../support/harness.ts";

const isSummary = (request) => request.raw.includes("Summarise this record");
const session = "chat";

function chat(contextWindow: number) {
  return harness((request) => (isSummary(request) ? "They asked about parcels." : "Noted."), {
    workspace: undefined,
    limits: { contextWindow },
    provider: { chunkSize: 4000 },
  });
}

test.each([
  ["long", 80, (n: number) => `Message ${n}: ${"where is my parcel now? ".repeat(16)}`],
  ["short", 200, (n: number) => `Message ${n}: ok`],
])("a chat of %s messages goes on after they have filled the window", async (_kind, count, message) => {
  const h = await chat(2500);
  await h.run("Always answer in French.", { session });
  const notices = [];
  for (let n = 1; n <= count; n++) {
    const { status, error, events } = await h.run(message(n), { session });
    expect([n, status, error]).toEqual([n, "done", undefined]);
    notices.push(...events.filter((event) => event.message?.includes("only from a summary")));
  }
  const last = h.provider.requests.at(-1).raw;
  for (const kept of ["Always answer in French.", `Message ${count - 1}:`, `Message ${count}:`, "about parcels"])
    expect(last).toContain(kept);
  expect(last).not.toContain(`Message ${count / 2}:`);
  expect(notices.length).toBeGreaterThan(0);
  expect(h.provider.requests.filter(isSummary).length).toBeLessThan(count / 3);
  expect(h.provider.requests.filter(({ inputTokens }) => inputTokens > 2500)).toEqual([]);
  expect((await replay(await recordingOf(h.store, { tenant: "default", session }))).divergence).toBeUndefined();
});

test("a long document stays whole for questions about it, and gives way to the next", async () => {
  const h = await chat(8000);
  const document = (name: string) =>
    Array.from({ length: 560 }, (_, n) => `${name} clause ${n} of the lease.`).join("\n");
  await h.run(document("First"), { session });
  await h.run("What does clause 300 say?", { session });
  expect(h.provider.requests.at(-1).raw).toContain("First clause 300 ");

  expect(await h.run(document("Second"), { session })).toMatchObject({ status: "done" });
  expect(h.provider.requests.at(-1).raw).toContain("Second clause 300 ");
  expect(h.provider.requests.at(-1).raw).not.toContain("First clause 300 ");
  expect(await h.run("And clause 301?", { session })).toMatchObject({ status: "done" });
  expect(h.provider.requests.at(-1).raw).toContain("Second clause 301 ");
});
