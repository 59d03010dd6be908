import { expect, test } from "vitest";
import { legato, read, recorder } from "../replay/support.ts";
import { untilHangUp, write } from "../support/harness.ts";

const LONG = "A sentence that takes up room. ".repeat(300);

/** Two runs, the second of which ends with a native call whose result is still owed. */
async function session(more: unknown[], setup = {}) {
  const replies = [
    [read("long.txt")],
    `${write("a.md", LONG)}First.`,
    [{ call: "finish", args: { message: "Second." } }],
  ];
  const h = await recorder([...replies, ...more], { files: { "long.txt": LONG }, ...setup });
  const { session: id } = await h.run("The first task.");
  await h.run("The second task.", { session: id });
  return { ...h, id };
}

test.for(["chat", "anthropic"])(
  "compacting on request shrinks the next %s request, and the session replays",
  async (format) => {
    const h = await session(["They read a file.", "Third."], { format, limits: { contextWindow: 100_000 } });
    const sizes = await h.runtime.compact(h.id);
    expect(sizes?.after).toBeLessThan((sizes?.before ?? 0) / 2);
    expect(await h.runtime.compact(h.id)).toBeUndefined();

    expect((await h.run("The third task.", { session: h.id })).status).toBe("done");
    const [, , before, , after] = h.provider.requests;
    expect(after.inputTokens).toBeLessThan(before.inputTokens / 2);
    expect(after.raw).toMatch(/The first task.*They read a file.*a\.md.*The second task.*The third task/);
    expect(await h.expectToReplay(h.id)).toContain("context.compacted");
    expect((await legato(["show", h.id, "--json"], h.home.root)).code).toBe(0);
    expect((await legato(["audit", "verify"], h.home.root)).code).toBe(0);
  },
);

test("a request for compaction that fails or is cancelled drops nothing, and still replays", async () => {
  const h = await session([{ status: 401 }, { status: 401 }, ["They", untilHangUp], "Third."]);
  await expect(h.runtime.compact(h.id)).rejects.toThrow("The history is as it was.");
  const cancel = new AbortController();
  const cancelled = h.runtime.compact(h.id, { abortSignal: cancel.signal });
  await expect.poll(() => h.provider.requests.length).toBe(6);
  cancel.abort();
  expect(await cancelled).toBeUndefined();

  await h.run("The third task.", { session: h.id });
  expect(h.provider.requests[6].raw).toContain(LONG);
  expect(await h.expectToReplay(h.id)).not.toContain("context.compacted");
});
