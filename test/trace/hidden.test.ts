import { expect, test } from "vitest";
import { cliHarness } from "../support/cli.ts";
import { edit } from "../support/harness.ts";
import { inProcess, traceHarness } from "./support.ts";

const files = { "pay/list.csv": "head\nada,9100\n", "open.md": "head\nplain words\n" };
const replies = [[edit("pay/list.csv", "head", "top"), edit("open.md", "head", "top"), "Done."]];
const HIDE = "files: { hide: [pay/**] }\n";

async function session() {
  const h = await traceHarness(replies, { files });
  await h.run();
  const views = [
    ["show", "--diff"],
    ["show", "--html", "-"],
    ["show", "--call", "c1", "--json"],
    ["blame", "pay/list.csv:2"],
  ];
  const leaks = async () => {
    const shown: boolean[] = [];
    for (const args of views) shown.push((await h.text(...args)).includes("9100"));
    return shown;
  };
  return { ...h, leaks };
}

test.each([
  ["the user's list", "home", HIDE],
  ["an untrusted project's list", "project", HIDE],
  ["a rule against reading", "home", "rules: [{ id: pay, path: pay/**, decision: deny }]\n"],
])("show and blame leave out a file that is hidden by %s", async (_name, place, settings) => {
  const h = await session();
  expect(await h.leaks()).toEqual([true, true, true, true]);
  (place === "home" ? h.home : h).put("legato.yaml", settings);
  expect(await h.leaks()).toEqual([false, false, false, false]);
  expect(await h.text("show", "--diff")).toContain("plain words");
});

test("so they do for a policy file that the session named", async () => {
  const h = await cliHarness(replies, { files: { ...files, "team.yaml": "rules: []\n" } });
  await h.run(["--policy", "team.yaml"]);
  const blamed = async () => (await inProcess(["blame", "pay/list.csv:2"], h.home.root, { cwd: h.root })).stdout;
  expect(await blamed()).toContain("9100");
  h.put("team.yaml", HIDE);
  expect(await blamed()).not.toContain("9100");
});

test("settings that cannot be read hide every file, and nothing else", async () => {
  const h = await session();
  h.home.put("legato.yaml", "files: { hyde: [pay/**] }\n");
  const { code, stdout, stderr } = await h.legato(["show", "--diff"]);
  expect([code, stderr.trim().split("\n")]).toEqual([0, [expect.stringMatching(/hyde.*no file's contents are shown/)]]);
  expect(stdout).toContain("c2 edit_file open.md");
  expect(stdout).not.toMatch(/9100|plain words/);
});
