import { expect, test } from "vitest";
import { z } from "zod";
import type { ApprovalAnswer, ApprovalRequest } from "../../src/core/policy.ts";
import { defineTool } from "../../src/index.ts";
import { analyseCommand, widerPattern } from "../../src/policy/commands/index.ts";
import { cliHarness } from "../support/cli.ts";
import { harness } from "../support/harness.ts";

const prefixOf = (command: string) => widerPattern(analyseCommand(command, {}).parts[0]);

test.each([
  ["npx ava test/a.js --match x", "npx ava"],
  ["timeout 60 pnpm exec vitest run a.test.ts", "pnpm exec vitest"],
  ["npx tape test/a.js", "npx tape"],
  ["tape test/a.js", "tape"],
  ["bash -c 'ava a.js'", "ava"],
  ["uv run pytest -k slow", "uv run pytest"],
  ["python3 -m pytest tests/a.py", "python3 -m pytest"],
  ["node_modules/.bin/tsc -p .", "node_modules/.bin/tsc"],
  ["node scripts/build.mjs --watch", "node scripts/build.mjs"],
  ["./scripts/test.sh -v", "./scripts/test.sh"],
])("%j offers the prefix %j", (command, prefix) => {
  expect(prefixOf(command)).toBe(prefix);
});

test.each([
  ...["npx -c 'ava a.js'", "npx tsx -e 1", "npx nodemon a.js", "npx some-package a", "npm exec ava a.js"],
  ...["node -e 1", "node --import=a.js b", "node ../a.js x", "node node_modules/npm/bin/npx-cli.js a", "python -c 1"],
  ...["python -m pip install a", "bash -c 'look a'", "sudo ava a.js", "git -c a=b log", "make -j4 all", "tar -xf a"],
  ...["PATH=. ava a.js", "find . -exec ava {} +", "ssh host ava a.js"],
])("%j offers no prefix", (command) => {
  expect(prefixOf(command)).toBeUndefined();
});

/** Its commands are judged, and never run. */
const shell = defineTool({
  name: "shell",
  description: "Run a command.",
  inputSchema: z.object({ command: z.string() }),
  risk: "execute",
  effects: ({ command }) => [{ kind: "command", command }],
  execute: () => "ran",
});

async function scene(answer: ApprovalAnswer) {
  const asked: ApprovalRequest[] = [];
  const onApproval = (request: ApprovalRequest) => asked.push(request) > 0 && answer;
  const { runtime } = await harness([], { tools: [shell], policy: { mode: "ask", sandbox: "none" }, onApproval });
  const run = (command: string) => runtime.session("s1").call("shell", { command });
  return { runtime, asked, run };
}

test.each(["session", "always"] as const)("a prefix chosen for %s covers that program only", async (scope) => {
  const { asked, run } = await scene({ decision: "allow", scope, prefix: "npx ava" });
  for (const command of ["npx ava test/a.js --match x", "npx ava test/b.js", "npx avalanche"]) await run(command);
  expect(asked.map(({ args }) => args.command)).toEqual(["npx ava test/a.js --match x", "npx avalanche"]);
  expect(asked[0]).toMatchObject({
    scope: "commands that start with `npx ava test/a.js --match x`",
    prefixes: [{ prefix: "npx ava", scope: "commands that start with `npx ava`" }],
  });
});

test("a prefix that was not offered grants nothing", async () => {
  const { runtime, run } = await scene({ decision: "allow", scope: "always", prefix: "npx" });
  expect((await run("npx ava test/a.js")).outcome).toBe("ok");
  expect(await runtime.approvals.grants()).toEqual([]);
});

test("each prefix of a compound command says all that it would cover, and a glob is offered its prefix", async () => {
  const { asked, run } = await scene(true);
  await run("npx tsc -p . && npx ava a.js");
  await run("npx ava test/*.js");
  expect(asked[0].prefixes.map(({ scope }) => scope)).toEqual([
    "commands that start with `npx tsc` or `npx ava a.js`",
    "commands that start with `npx tsc -p .` or `npx ava`",
  ]);
  expect(asked[1]).toMatchObject({ scope: "commands that start with `npx ava`", prefixes: undefined });
});

test("a later answer may choose an offered prefix, and is refused any other", async () => {
  const { runtime, run } = await scene({ decision: "park" });
  await run("npx ava test/a.js");
  const approve = (options: object) => runtime.approvals.approve("s1", "c1", options);
  await expect(approve({ scope: "always", prefix: "npx" })).rejects.toThrow("Choose `npx ava`.");
  await expect(approve({ prefix: "npx ava" })).rejects.toThrow("needs the scope");
  await approve({ scope: "always", prefix: "npx ava" });
  expect(await runtime.approvals.grants()).toMatchObject([{ scope: "commands that start with `npx ava`" }]);
});

test("`legato run` takes a prefix by its number, and asks again after one that it did not offer", async () => {
  const calls = ["a", "b"].map((word) => [{ call: "run_command", args: { command: `sh t.sh ${word}` } }]);
  const h = await cliHarness([...calls, "Done."], { files: { "t.sh": "touch $1" } });
  const flags = ["--approvals", "ask", "--sandbox", "none"];
  const { stderr, code } = await h.legato(["run", ...h.model, ...flags, "Go."], { input: "s sh\ns2\ns1\n" });
  expect(stderr).toContain("s1 for this session or a1 always (commands that start with `sh t.sh`");
  expect([code, stderr.match(/Allow\?/g).length, h.has("a"), h.has("b")]).toEqual([0, 3, true, true]);
});

test("`legato approvals` names a prefix, and `approve` takes it", async () => {
  const h = await cliHarness([[{ call: "run_command", args: { command: "npx ava a.js" } }]]);
  const { session } = (await h.run(["--approvals", "park"])).last();
  expect((await h.legato(["approvals"])).stdout).toContain("--prefix 'npx ava'");
  const { stdout } = await h.legato(["approve", session, "c1", "--scope", "always", "--prefix", "npx ava"]);
  expect(stdout).toContain("start with `npx ava`");
  expect((await h.legato(["approvals", "--grants"])).stdout).not.toContain("a.js");
});
