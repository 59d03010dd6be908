import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/harness.ts";
import { legato } from "./support.ts";

// The first release exported this, from a scripted model. Its six runs hold a conflict, a fenced tag, a call in other
// markup, an empty reply, a number in quotes and a cut closing tag, all of which are now worded or ended differently.
const exported = readFileSync(new URL("fixtures/first-release.jsonl", import.meta.url), "utf8");

async function replay(text: string) {
  return (await legato(["replay", temporaryFolder({ "old.jsonl": text }).path("old.jsonl"), "--json"])).json();
}

test("a session of the first release replays, and the runs that would now go on are counted", async () => {
  const { divergence, ...result } = await replay(exported);
  expect(divergence).toBeUndefined();
  expect(result).toMatchObject({ status: "same", given: 2, replayed: { rounds: 11, calls: 4 } });
});

test("what such a session decided is still checked", async () => {
  const { divergence } = await replay(exported.replace('"arrival":"whole"', '"arrival":"partial"'));
  expect(divergence).toMatchObject({ recorded: "call.received c2", differences: [{ field: "arrival" }] });
});
