import { describe, expect, test } from "vitest";
import { estimateTokens } from "../../src/core/tokens.ts";
import { replay } from "../../src/replay/index.ts";
import { recordingOf } from "../../src/replay/recording.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { edit, untilHangUp, write } from "../support/harness.ts";
import { command, expecting, repository } from "./support.ts";

const COMMIT = "git commit -qam fixed";
const CLAIM = "The tests pass, and it is committed.";
const asTags = (sum: string) => `${edit("sum.txt", "3", sum)}${expecting("sh test.sh")}${expecting(COMMIT)}${CLAIM}`;
const editArgs = (sum: string) => ({ path: "sum.txt", old_text: "3", new_text: sum });
const ending = [
  { call: "run_command", args: { expect: "success", command: COMMIT } },
  { call: "finish", args: { message: CLAIM } },
];
const REPLIES = {
  inline: ["inline", asTags],
  text: ["text", asTags],
  native: [
    "native",
    (sum) => [
      { call: "edit_file", args: editArgs(sum) },
      { call: "run_command", args: { expect: "success", command: "sh test.sh" } },
      ...ending,
    ],
  ],
  "native, with then_run": [
    "native",
    (sum) => [{ call: "edit_file", args: { ...editArgs(sum), then_run: "sh test.sh", expect: "success" } }, ...ending],
  ],
};

async function replays({ store }, session: string) {
  expect((await replay(await recordingOf(store, { tenant: "default", session }))).divergence).toBeUndefined();
}

describeBubblewrap("edit, test, commit and report", () => {
  describe.each(Object.entries(REPLIES))("in %s", (_name, [flow, reply]) => {
    test("take one request if the test passes", async () => {
      const h = await repository([reply("4")], { flow });
      const { status, rounds, text, session, saved } = await h.run();
      expect([status, rounds, text, h.lastCommit()]).toEqual(["done", 1, CLAIM, "fixed"]);
      expect(saved.batched.requests).toBe(1);
      await replays(h, session);
    });

    test("take two if it fails, with no commit and no claim", async () => {
      const h = await repository([reply("5")], { flow });
      const { rounds, shown, session, events } = await h.run();
      expect([rounds, shown.trim(), h.lastCommit()]).toEqual([2, "Seen.", "first"]);
      expect(h.told(1)).toContain("expected 4, got 5");
      expect(events).toContainEqual(expect.objectContaining({ type: "round.cut", cause: "surprise" }));
      await replays(h, session);
    });
  });

  test("a held prediction gets one line, and its output stays readable", async () => {
    const h = await repository(
      [write("sum.txt", "4\n", ' overwrite="true"') + expecting("sh test.sh"), '<act:read_artifact id="c2"/>\n'],
      { flow: "text" },
    );
    await h.run();
    expect(h.told(1)).toContain("c2 run_command sh test.sh: ok, as expected\n");
    expect(h.told(1)).not.toContain("1 passing");
    expect(h.told(2)).toContain("1 passing");
  });

  test("what was written behind a surprise can be redone, and the rest counts as waste", async () => {
    const notes = write("notes.md", "Notes.\n".repeat(50));
    const prose = "All of this is wasted. ".repeat(50);
    const h = await repository([expecting("sleep 1; sh test.sh") + notes + prose, '<act:redo call="c2"/>\nRedone.'], {
      prices: { "compatible/scripted": { input: 0, output: 1_000_000 } },
    });
    const { outcomes, saved } = await h.run();
    expect([outcomes, h.has("notes.md")]).toEqual([["ok", "skipped", "ok"], true]);
    // At a dollar for each token written, the loss is the prose alone.
    expect(-saved.batched.cost / estimateTokens(prose)).toBeCloseTo(1, 1);
  });

  test("a response that runs far ahead of a slow command is paused, and its draft is kept", async () => {
    const body = "A long chapter.\n".repeat(200);
    const h = await repository(
      [
        [`${expecting("sleep 2")}<act:write_file path="book.md">\n${body}`, untilHangUp],
        '<act:continue_call call="c2">\nThe end.\n</act:continue_call>\nWritten.',
      ],
      { limits: { maxTokensAhead: 100 } },
    );
    const { status, events, session } = await h.run();
    expect(events.find(({ type }) => type === "round.ended").stop).toBe("ahead");
    expect(h.told(1)).toContain("paused until a slow call had ended");
    expect([status, h.read("book.md")]).toEqual(["done", `${body}The end.\n`]);
    await replays(h, session);
  });

  test("a command that waits for approval holds the lane, and the run goes on with no new request", async () => {
    const rules = [{ id: "tests", command: "sh test.sh", decision: "ask" }];
    const h = await repository([asTags("4")], {
      policy: { mode: "auto", approvals: "park", rules },
      onApproval: undefined,
    });
    const parked = await h.run();
    expect([parked.status, parked.shown.trim(), h.lastCommit()]).toEqual(["needs-approval", "", "first"]);
    await h.runtime.approvals.approve(parked.session, "c2");
    expect(await h.runtime.resume(parked.session).result).toMatchObject({ status: "done", text: CLAIM });
    expect([h.provider.requests.length, h.lastCommit()]).toEqual([1, "fixed"]);
  });

  test("that the sandbox got in a command's way is news only the first time", async () => {
    const reply = `${expecting("sh -c 'sleep 30 &'")}Started.`;
    const h = await repository([reply, reply]);
    expect((await h.run()).calls.map(({ prediction }) => prediction)).toEqual(["missed", "held"]);
    expect(h.told(1)).toContain("left running were ended");
  });
});

describeBubblewrap("a command", () => {
  describe.each(["auto", "none"])("with the sandbox %s", (sandbox) => {
    const outcomeOf = async (tag: string) => {
      const h = await repository([`${tag}${write("next.md", "next\n")}Done.`], { policy: { mode: "auto", sandbox } });
      const { rounds, shown, session, calls } = await h.run();
      await replays(h, session);
      return { rounds, shown: shown.trim(), wentOn: h.has("next.md"), told: h.provider.requests[1]?.text, calls };
    };

    test.each([
      expecting("sh test.sh", "failure"),
      expecting("sh test.sh | tail -1", "failure"),
      command("sh test.sh", ' expect="failure" expect_output="got 3"'),
      command("printf '\\033[32m12\\033[0m passing\\r\\n'", ' expect_output="12 passing"'),
      command("cat > a.txt <<'EOF'\nnew\nEOF"),
      command("sed -i 's/3/4/' sum.txt"),
      command("sed -i sum.txt -e 's/3/4/'"),
      expecting("echo 4 > sum.txt\ncd . && sh test.sh"),
      command("echo 4 > sum.txt; sh test.sh || true", ' expect="success" expect_output="1 passing"'),
      command("mkdir -p a/b && touch a/b/c && mv sum.txt a/ && rm test.sh"),
    ])("is no news: %j", async (tag) => {
      expect(await outcomeOf(tag)).toMatchObject({ rounds: 1, shown: "Done.", wentOn: true });
    });

    test.each([
      [expecting("sh test.sh | tail -1"), "expected 4"],
      [expecting("sh test.sh; echo finished"), "stops at its first failing step"],
      [expecting("sh test.sh && true\necho finished"), "expected 4"],
      [expecting("sh test.sh || echo oops"), "expected 4"],
      [expecting("if sh test.sh; then echo fine; fi"), "expected 4"],
      [expecting("set +e; sh test.sh; echo finished"), "expected 4"],
      [expecting("no-such-program | grep x", "failure"), "could not run"],
      [command("sed -i 's/3/4/' test.sh sum.txt"), "left test.sh as it was"],
      [expecting("true", "failure"), "but it succeeded"],
      [expecting("no-such-program", "failure"), "could not run"],
      [command("echo 11 passing", ' expect="success" expect_output="12 passing"'), 'lacks "12 passing"'],
      [expecting("git reset --hard"), "HEAD is now at"],
      [command("sed -i 's/absent/4/' sum.txt"), "changed no file"],
      [command("sed -i 's/3/4/' sum.txt && sed -i.bak 's/absent/x/' test.sh"), "left test.sh as it was"],
      [command("cp -v sum.txt copy.txt"), "copy.txt'"],
      [command("rm absent.txt"), "No such file"],
      [command("touch a.txt; cat sum.txt"), "3"],
      [command("sh -c true"), "No output"],
      [command("true", ' expect="maybe"'), "expect must be one of"],
      [command("sleep 9", ' expect="success" background="true"'), "no result to expect"],
    ])("is news: %j", async (tag, told) => {
      expect(await outcomeOf(tag)).toMatchObject({
        rounds: 2,
        shown: "Seen.",
        wentOn: false,
        told: expect.stringContaining(told),
      });
    });
  });

  test("that is not predicted has the response cut before it ends", async () => {
    const h = await repository([
      [`${command("sh -c 'until [ -e /nowhere ]; do sleep 0.1; done'")}It ended.`, untilHangUp],
    ]);
    const stop = new AbortController();
    const run = h.runtime.run("Go.", { abortSignal: stop.signal });
    for await (const event of run) if (event.type === "round.cut" && event.cause === "blind") stop.abort();
    expect((await run.result).status).toBe("cancelled");
  });
});

describeBubblewrap("then_run", () => {
  const thenRun = (args: object) => [{ call: "edit_file", args: { ...editArgs("4"), ...args } }];

  test("is offered on native edits, and is a call of its own that policy judges", async () => {
    const policy = { mode: "auto", rules: [{ id: "tests", command: "sh test.sh", decision: "deny" }] };
    const h = await repository([thenRun({ then_run: "sh test.sh", expect: "success" })], { flow: "native", policy });
    const { outcomes, session } = await h.run();
    const offering = h.provider.requests[0].body.tools.filter((tool) => tool.function.parameters.properties.then_run);
    expect(offering.map((tool) => tool.function.name)).toEqual(["write_file", "edit_file"]);
    expect([outcomes, h.read("sum.txt")]).toEqual([["ok", "denied"], "4\n"]);
    const records = await h.store.read({ tenant: "default", session });
    expect(records.findLast(({ type }) => type === "call.received").facts).toMatchObject({ call: "c2", parent: "c1" });
  });

  test.each(["chat", "anthropic", "responses", "gemini"])("without expect shows its output, in %s", async (format) => {
    const h = await repository([thenRun({ then_run: "sh test.sh" })], { flow: "native", format });
    await h.run();
    expect(h.told(1)).toContain("1 passing");
  });

  test("does not run after an edit that failed", async () => {
    const h = await repository([thenRun({ old_text: "absent", then_run: "touch ran" })], { flow: "native" });
    expect([(await h.run()).outcomes, h.has("ran")]).toEqual([["failed", "skipped"], false]);
  });

  test.each([null, ""])("that is %j is left out", async (empty) => {
    const h = await repository([thenRun({ then_run: empty, expect: "success" })], { flow: "native" });
    expect((await h.run()).outcomes).toEqual(["ok"]);
  });

  test("is kept out of the journal where policy redacts commands", async () => {
    const policy = { mode: "auto", rules: [{ id: "private", tool: "run_command", redact: ["command"] }] };
    const h = await repository([thenRun({ then_run: "test -n hunter2-password" })], { flow: "native", policy });
    const { outcomes, session } = await h.run();
    expect(outcomes).toEqual(["ok", "ok"]);
    expect(JSON.stringify(await h.store.read({ tenant: "default", session }))).not.toContain("hunter2");
  });
});
