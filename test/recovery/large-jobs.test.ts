import { readdirSync } from "node:fs";
import { expect, it } from "vitest";
import { harness } from "../support/harness.ts";

const FILES = 1500;

/** How many files the folder held at each turn that other work got. */
async function countsSeenDuring(job: () => Promise<unknown>, count: () => number): Promise<number[]> {
  const counts: number[] = [];
  let turn = setImmediate(function look() {
    counts.push(count());
    turn = setImmediate(look);
  });
  await job().finally(() => clearImmediate(turn));
  return counts;
}

it("other work gets turns in the middle of a large change and of its rollback", async () => {
  const files = Object.fromEntries(Array.from({ length: FILES }, (_, index) => [`old/${index}.txt`, `${index}`]));
  const setup = { files, flow: "text", onApproval: () => true } as const;
  const h = await harness(['<act:delete_file path="old"/>\n', "Done."], setup);
  const count = () => (h.has("old") ? readdirSync(h.path("old")).length : 0);
  const isMidway = (seen: number) => seen > 0 && seen < FILES;

  const run = await countsSeenDuring(() => h.run("Do it.", { session: "large" }), count);
  expect([count(), run.some(isMidway)]).toEqual([0, true]);
  await h.runtime.rollback("large");
  expect(count()).toBe(FILES);
  const takingBack = await countsSeenDuring(() => h.runtime.rollback("large", { undo: true }), count);
  expect([count(), takingBack.some(isMidway)]).toEqual([0, true]);
});
