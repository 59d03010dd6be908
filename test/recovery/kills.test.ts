import { expect, it } from "vitest";
import { CLI } from "../support/cli.ts";
import { temporaryFolder } from "../support/harness.ts";
import { audit } from "./kills/task.mjs";
import { killRepeatedly } from "./kills/trials.mjs";

it("applies every append exactly once across six SIGKILLs at seeded random points", async () => {
  const report = await killRepeatedly({ cli: CLI, kills: 6, seed: 1 });
  expect(report.failures).toEqual([]);
  expect(report.kills).toHaveLength(6);
  expect(report.kills.some((kill) => kill.midRun)).toBe(true);
}, 120_000);

it.each([
  ["a repeated write", { "log.txt": "one\none\ntwo\n" }, { repeated: 1, wrongFiles: 1 }],
  ["a lost write", { "log.txt": "two\n" }, { lost: 1, wrongFiles: 1 }],
  ["a torn write", { "log.txt": "one\ntw" }, { torn: 1, wrongFiles: 1 }],
  ["writes out of order", { "log.txt": "two\none\n" }, { wrongFiles: 1 }],
  ["a stray file", { "log.txt": "one\ntwo\n", "notes/.tmp": "" }, { stray: 1, wrongFiles: 0 }],
])("the check after those kills notices %s", (_fault, files, found) => {
  const entries = ["one\n", "two\n"].map((content) => ({ path: "log.txt", content }));
  expect(audit(temporaryFolder(files).root, entries)).toMatchObject(found);
});
