import { expect, test } from "vitest";
import { write } from "../support/harness.ts";
import { traceHarness } from "./support.ts";

test("usage and audit export read a period the same way", async () => {
  const h = await traceHarness(["Done."]);
  await h.run();
  for (const [command, sign] of [
    [["usage"], "total"],
    [["audit", "export"], "round.ended"],
  ] as const) {
    expect(await h.text(...command, "--since", "1h")).toContain(sign);
    expect(await h.text(...command, "--until", "1h")).not.toContain(sign);
    const backwards = await h.legato([...command, "--since", "1h", "--until", "2h"]);
    expect(backwards).toMatchObject({ code: 2, stderr: expect.stringContaining("Swap them") });
  }
});

test("show and usage agree that a request which was turned away is not an unpriced one", async () => {
  const h = await traceHarness(["Done.", { status: 400 }]);
  const { session } = await h.run();
  await h.runtime.run("Again.", { session }).result;
  expect((await h.json("usage")).total.unpriced).toBe(1);
  expect((await h.json("show")).totals).toMatchObject({ cost: null, unpricedRequests: 1 });
});

test("blame of the workspace's own folder does not deny that sessions ran there", async () => {
  const h = await traceHarness([`${write("a.md", "A\n")}Done.`]);
  await h.run();
  expect(await h.legato(["blame", "."])).toMatchObject({ code: 0, stdout: expect.stringContaining("outside Legato") });
});
