import { expect, test } from "vitest";
import { defineTool } from "../../src/index.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { cliHarness } from "../support/cli.ts";
import { edit, finished, harness, write } from "../support/harness.ts";

const dryRun = { dryRun: true };
const work = `${write("new/A", "one\n")}${edit("new/A", "one", "two")}${edit("B", "old", "new")}`;
const files = { B: "old\n" };

test("reads see staged text, nothing changes until it is accepted, and the model learns what was rejected", async () => {
  const reads = [
    { call: "read_file", args: { path: "new/A" } },
    { call: "grep", args: { pattern: "two|old" } },
  ];
  const h = await harness([[work, ...reads], "Done.", "I see."], { files, policy: { mode: "ask" } });
  const { session, staged, status } = await h.run("Go.", dryRun);
  expect(h.told(1)).toMatch(/1\|two[\s\S]*new\/A:1:two/);
  expect(h.told(1)).not.toContain("B:1:old");
  expect([status, staged.files, h.list(), h.read("B")]).toEqual(["done", ["B", "new/A"], ["B"], "old\n"]);
  expect(staged.diff).toMatch(/-old\n\+new[\s\S]*\+two/);
  expect(staged.diff).not.toContain("one");
  await expect(h.runtime.run("More.", { session }).result).rejects.toThrow("has staged changes");

  expect(await h.runtime.review(session, { accept: ["new/A"] })).toMatchObject({
    accepted: ["new/A"],
    rejected: ["B"],
  });
  expect([h.read("new/A"), h.read("B")]).toEqual(["two\n", "old\n"]);
  await h.run("And now?", { session });
  expect(h.told(2)).toMatch(/Applied: new\/A\. Rejected.*: B\./);

  h.put("B", "mine\n");
  expect((await h.runtime.rollback(session)).status).toBe("done");
  expect([h.list(), h.read("B")]).toEqual([["B"], "mine\n"]);
});

test("calls that cannot be staged are reported as not run", async () => {
  let sent = false;
  const execute = () => {
    sent = true;
  };
  const tools = [defineTool({ name: "send", description: "", inputSchema: {}, risk: "write", execute })];
  const replies = [[{ call: "send", args: {} }], [{ call: "run_command", args: { command: "touch ran" } }], "Done."];
  const h = await harness(replies, { tools, policy: { mode: "auto", sandbox: "none" }, onApproval: () => true });
  expect((await h.run("Go.", dryRun)).outcomes).toEqual(["skipped", "skipped"]);
  expect([sent, h.list(), h.told(2)]).toEqual([false, [], expect.stringContaining("this is a dry run")]);
});

test("a dry run can be resumed and continued, and still changes nothing", async () => {
  const h = await harness([work, `${edit("new/A", "two", "three")}Done.`, `${edit("B", "new", "newer")}Done.`], {
    files,
    limits: { maxRounds: 2 },
  });
  const cancel = new AbortController();
  const run = h.runtime.run("Go.", { ...dryRun, abortSignal: cancel.signal });
  for await (const event of run) if (event.type === "call.settled" && event.call === "c3") cancel.abort();
  const { session } = await run.result;
  await finished(h.runtime.resume(session));
  await h.run("More.", { ...dryRun, session });
  expect(h.list()).toEqual(["B"]);
  await h.runtime.review(session);
  expect([h.read("new/A"), h.read("B")]).toEqual(["three\n", "newer\n"]);
});

test("the command line shows one diff, and accepting stops at a file that has changed since", async () => {
  const h = await cliHarness([`${work}Done.`], { files });
  const { code, stdout, stderr } = await h.legato(["run", ...h.model, "--dry-run", "Go."]);
  expect([code, h.list()]).toEqual([0, ["B"]]);
  expect(stdout).toContain("-old\n+new");
  const [, session] = /legato accept (\w+)/.exec(stderr);

  h.put("B", "mine\n");
  expect(await h.legato(["accept", session])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("changed since the dry run: B"),
  });
  expect(await h.legato(["accept", session, "absent"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("B, new/A"),
  });
  expect(h.list()).toEqual(["B"]);
  expect((await h.legato(["accept", session, "new/"])).stdout).toMatch(/Applied: new\/A.*\nRejected: B/);
  expect([h.read("new/A"), h.read("B"), (await h.legato(["reject", session])).code]).toEqual(["two\n", "mine\n", 2]);
});

describeBubblewrap("a command in a dry run", () => {
  test("sees the staged files, and its own changes are staged with them", async () => {
    const command = { call: "run_command", args: { command: "cat new/A B > both && rm B && git init -q ." } };
    const h = await harness([[work, command], "Done."], { files, policy: { mode: "auto" } });
    const { session, staged } = await h.run("Go.", dryRun);
    expect([staged.files, h.list()]).toEqual([[".git", "B", "both", "new/A"], ["B"]]);
    await h.runtime.review(session, { accept: ["both"] });
    expect([h.list(), h.read("both")]).toEqual([["B", "both"], "two\nnew\n"]);
  });
});
