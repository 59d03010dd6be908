import { expect, test } from "vitest";
import { cliHarness } from "../support/cli.ts";
import { write } from "../support/harness.ts";

const previewIn = ({ stdout, stderr }) => /--preview [\w.]*\w/.exec(stdout + stderr)[0].split(" ");
const STALE = { code: 1, stderr: expect.stringContaining("changed since that preview") };

test("trust --preview trusts only the settings that were shown", async () => {
  const cli = await cliHarness([], { files: { "legato.yaml": "mode: edit" } });
  const look = async () => previewIn(await cli.legato(["trust", "--dry-run"]));
  const seen = await look();
  cli.put("legato.yaml", "mode: auto");
  expect(await cli.legato(["trust", ...seen])).toMatchObject(STALE);
  expect((await cli.legato(["trust", "--dry-run", "--json"])).last().trusted).toBe(false);
  expect((await cli.legato(["trust", ...(await look()), "--json"])).last().trusted).toBe(true);
});

test("erase --preview erases nothing that came after it", async () => {
  const cli = await cliHarness(["One.", "Two."]);
  const { session } = (await cli.run()).last();
  const erase = (...flags: string[]) => cli.legato(["audit", "erase", "--session", session, "--reason", "r", ...flags]);
  const seen = previewIn(await erase("--dry-run"));
  await cli.run(["--session", session]);
  expect(await erase("--yes", ...seen)).toMatchObject(STALE);
  expect((await cli.legato(["show", session])).stdout).toContain("Two.");
  expect((await erase("--yes", ...previewIn(await erase("--dry-run")))).code).toBe(0);
  expect((await cli.legato(["show", session])).stdout).not.toContain("Two.");
});

test("accept --preview applies nothing that was staged after it", async () => {
  const cli = await cliHarness([`${write("a", "1\n")}Done.`, `${write("b", "2\n")}Done.`]);
  const { session, staged } = (await cli.run(["--dry-run"])).last();
  const latest = previewIn(await cli.legato(["run", ...cli.model, "--dry-run", "--session", session, "More."]));
  expect(await cli.legato(["accept", session, "--preview", staged.previewId])).toMatchObject(STALE);
  expect(cli.list()).toEqual([]);
  await cli.legato(["accept", session, ...latest]);
  expect(cli.list()).toEqual(["a", "b"]);
});
