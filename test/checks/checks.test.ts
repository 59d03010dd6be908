import { describe, expect, it } from "vitest";
import { recorder } from "../replay/support.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { edit, harness, write } from "../support/harness.ts";
import { command, lint, notices, project, steps } from "./support.ts";

const done = "Done.";
const checked = (replies, { files = {}, ...more } = {}) =>
  recorder(replies, { checks: [lint], files: { ...project, ...files }, ...more });

describeBubblewrap("a project's checks", () => {
  it("pass in silence, once for a whole response, and cost no request", async () => {
    const h = await checked([write("a.txt", "a\n") + write("b.txt", "b\n") + write("c.md", "c\n") + done, "Yes."]);
    const run = await h.run();
    expect(run).toMatchObject({ status: "done", rounds: 1, text: done });
    expect(steps(run)).toEqual(["write_file", "write_file", "write_file", "project:check"]);
    expect(run.events).toContainEqual(
      expect.objectContaining({ type: "call.received", call: "c4", origin: "hook", parent: "c2" }),
    );
    expect(steps(await h.run("Sure?", { session: run.session }))).toEqual([]);
    expect(JSON.stringify(h.provider.requests)).not.toMatch(/bash lint|project:/);
    await h.expectToReplay(run.session);
  });

  it.each(["inline", "text", "native"])("reopen a run that has failed one, in the %s flow", async (flow) => {
    const writing = (content: string) =>
      flow === "native"
        ? [
            { call: "write_file", args: { path: "a.txt", content } },
            { call: "finish", args: { message: done } },
          ]
        : write("a.txt", content) + done;
    const h = await checked([writing("BAD\n"), writing("good\n")], { flow });
    const run = await h.run();
    expect(run).toMatchObject({ status: "done", rounds: 2 });
    expect(h.told(1)).toMatch(/check `bash lint.sh` \(c\d\) fails after your changes.*\n<data \w+>\n.\/a.txt:1:BAD/);
    expect(notices(run)).toEqual([expect.stringContaining("./a.txt:1:BAD")]);
    await h.expectToReplay(run.session);
  });

  it("follow a command's changes, but not those to other files or to installed packages", async () => {
    const installs = command("mkdir node_modules && echo x > node_modules/x.txt && echo y > y.md");
    const h = await checked([[installs], [command("echo a > a.txt")], done], { policy: { mode: "auto" } });
    expect(steps(await h.run())).toEqual(["run_command", "run_command", "project:check"]);
  });

  it("wait until a change is whole", async () => {
    const h = await checked([
      write("a.txt", "BAD\n") + edit("missing.txt", "x", "y") + done,
      write("a.txt", "good\n") + done,
    ]);
    expect(steps(await h.run())).toEqual(["write_file", "edit_file failed", "write_file", "project:check"]);
  });

  it("run before the end on changes that a failed response left unchecked", async () => {
    const h = await checked([write("a.txt", "BAD\n") + edit("missing.txt", "x", "y"), done, "I cannot fix it."]);
    const run = await h.run();
    expect(h.told(1)).not.toContain("lint.sh");
    expect(h.told(2)).toContain("a.txt:1:BAD");
    expect(run).toMatchObject({ status: "failed", text: "I cannot fix it.", error: { code: "check" } });
    expect(run.error.message).toContain("bash lint.sh");
    await h.expectToReplay(run.session);
  });

  it("reopen a run three times at most, and look again when it is resumed", async () => {
    const h = await checked([...[1, 2, 3, 4].map((n) => write("a.txt", `BAD ${n}\n`) + done), done]);
    const run = await h.run();
    expect(run).toMatchObject({ status: "failed", rounds: 4, error: { code: "check" } });
    expect(steps(run).filter((step) => step === "project:baseline")).toHaveLength(1);
    h.put("a.txt", "repaired by hand\n");
    expect(await h.runtime.resume(run.session).result).toMatchObject({ status: "done" });
    await h.expectToReplay(run.session);
  });

  it("name the check, and not the limit, when no round is left", async () => {
    const h = await checked([write("a.txt", "BAD\n") + done], { limits: { maxRounds: 1 } });
    expect(await h.run()).toMatchObject({ status: "failed", error: { code: "check" } });
  });

  it("run again after a fix to a file that they do not match", async () => {
    const checks = [{ path: "*.txt", run: "test -f settings.json && cat {files}" }];
    const h = await checked([write("a.txt", "a\n") + done, write("settings.json", "{}\n") + done], { checks });
    const run = await h.run();
    expect(run.status).toBe("done");
    expect(run.calls.at(-1)).toMatchObject({ tool: "project:check", output: "a\n" });
  });

  it("do not blame the model for an old failure that has moved or shrunk", async () => {
    const files = { "a.txt": "one\nBAD old\nBAD fixed\n" };
    const h = await checked([edit("a.txt", "one", "one\ntwo") + edit("a.txt", "BAD fixed", "fixed") + done], { files });
    const run = await h.run();
    expect(run).toMatchObject({ status: "done", rounds: 1 });
    expect(notices(run)).toEqual([expect.stringContaining("failed before this run too")]);
    expect(h.read("a.txt")).toBe("one\ntwo\nBAD old\nfixed\n");
    await h.expectToReplay(run.session);
  });

  it.each([false, true])("tell the model only what is new beside an old failure (dry run: %s)", async (dryRun) => {
    const files = { "old.txt": "BAD old\n", "gone/too.txt": "BAD moved\n" };
    const move = '<act:move_file source="gone" destination="here"/>\n';
    const h = await checked([move + write("new/a.txt", "BAD new\n") + done, done], { files });
    const run = await h.run("Go.", { dryRun });
    expect(run.calls.find(({ tool }) => tool === "project:baseline").output).toMatch(
      /^.\/gone\/too.txt:1:BAD moved\n.\/old.txt:1:BAD old\nFound 2/,
    );
    expect(h.told(1)).toMatch(/are new.*\n<data \w+>\n.\/here\/too.txt:1:BAD moved\n.\/new\/a.txt:1:BAD new\n<\/data/);
    expect(h.has("new")).toBe(!dryRun);
  });

  it("leave nothing of their own in the workspace", async () => {
    const checks = [{ path: "*.txt", run: "echo cache > cache.bin; rm a.txt" }];
    const h = await checked([write("a.txt", "a\n") + done], { checks });
    const run = await h.run();
    expect([run.status, h.has("cache.bin"), h.has("a.txt")]).toEqual(["done", false, true]);
    expect(await h.runtime.rollback(run.session)).toMatchObject({ status: "done", notUndone: [] });
  });

  it.each([
    [{ run: "no-such-linter" }, "command not found"],
    [{ run: "npx --offline --no no-such-linter {files}" }, "npm error"],
    [{ run: "sleep 60", timeoutMs: 200 }, /limit of 200 ms; timeoutMs raises/],
  ])("tell only the user when they cannot run: %o", async (check, cause) => {
    const h = await checked([write("a.txt", "a\n") + done], { checks: [{ ...lint, ...check }] });
    const run = await h.run();
    expect(run).toMatchObject({ status: "done", rounds: 1 });
    expect(notices(run)).toEqual([expect.stringMatching(cause)]);
    await h.expectToReplay(run.session);
  });

  it("cannot be escaped by deleting the script", async () => {
    const h = await checked([`${write("a.txt", "BAD\n")}<act:delete_file path="lint.sh"/>\n${done}`, done]);
    expect(await h.run()).toMatchObject({ status: "failed", error: { code: "check" } });
  });

  it("cannot be called by the model or from outside", async () => {
    const args = { command: "touch made", timeout_ms: 1000 };
    const h = await checked([[{ call: "project:format", args }], done], { policy: { mode: "auto" } });
    expect((await h.runtime.run("Go.").result).rounds).toBe(2);
    expect(h.told(1)).toContain("invalid");
    expect(await h.runtime.session("s").call("project:check", args)).toMatchObject({ outcome: "invalid" });
  });
});

describeBubblewrap("policy over checks", () => {
  const reply = write("a.txt", "BAD\n") + done;

  it("does not ask about them in ask mode", async () => {
    const asked: string[] = [];
    const onApproval = ({ tool }) => asked.push(tool) > 0;
    const h = await checked([write("a.txt", "a\n") + done], { policy: { mode: "ask" }, onApproval });
    expect(steps(await h.run())).toEqual(["write_file", "project:check"]);
    expect(asked).toEqual(["write_file"]);
  });

  it.each([{ command: "bash *" }, { tool: "run_command" }, { tool: "project:check" }, { risk: "execute" }])(
    "holds a rule that denies %o",
    async (matcher) => {
      const rules = [{ id: "no", decision: "deny", reason: "Not today.", ...matcher }];
      const h = await checked([reply], { policy: { mode: "edit", rules } });
      const run = await h.run();
      expect(steps(run)).toEqual(["write_file", "project:check denied"]);
      expect([run.status, notices(run)]).toEqual(["done", [expect.stringContaining("Not today.")]]);
      await h.expectToReplay(run.session);
    },
  );

  it.each([
    [true, "project:check"],
    [false, "project:check denied"],
    [{ decision: "park" }, "project:check denied"],
  ])("holds a rule that asks, when the answer is %o", async (answer, step) => {
    const rules = [{ id: "ask", decision: "ask", tool: "project:check" }];
    const h = await checked([write("a.txt", "a\n") + done], {
      policy: { mode: "edit", rules },
      onApproval: () => answer,
    });
    const run = await h.run();
    expect([run.status, steps(run).at(-1)]).toEqual(["done", step]);
    expect(await h.runtime.approvals.list()).toEqual([]);
    await h.expectToReplay(run.session);
  });

  it("does not check a response while one of its calls waits for approval", async () => {
    const rules = [{ id: "ask", decision: "ask", path: "b.txt" }];
    const h = await checked([write("a.txt", "a\n") + write("b.txt", "b\n") + done], {
      policy: { mode: "edit", rules, approvals: "park" },
    });
    const run = await h.run();
    expect([run.status, steps(run)]).toEqual(["needs-approval", ["write_file"]]);
    await h.runtime.approvals.approve(run.session, "c2");
    expect((await h.runtime.resume(run.session).result).status).toBe("done");
    expect((await h.expectToReplay(run.session)).filter((type) => type === "call.submitted")).toHaveLength(1);
  });
});

describe("checks with no overlay", () => {
  const policy = { mode: "auto", sandbox: "none" };

  it("take their baseline before the first request", async () => {
    const files = { "old.txt": "BAD old\n" };
    const h = await checked([write("a.txt", "BAD new\n") + done, write("a.txt", "a\n") + done], { files, policy });
    const run = await h.run();
    expect(steps(run)).toEqual([
      "project:baseline 1",
      "write_file",
      "project:check 1",
      "write_file",
      "project:check 1",
    ]);
    expect(run.status).toBe("done");
    expect(h.told(1)).toContain("BAD new");
    expect(h.told(1)).not.toContain("BAD old");
    await h.expectToReplay(run.session);
  });

  it("run at the end after a command, whose changes are not known", async () => {
    const h = await checked([[command("echo BAD > a.txt")], done, [command("rm a.txt")], done], { policy });
    const run = await h.run();
    expect(steps(run)).toEqual(["project:baseline", "run_command", "project:check 1", "run_command", "project:check"]);
    expect(run.status).toBe("done");
  });

  it("do not run in read-only mode", async () => {
    const h = await harness([done], { checks: [lint], policy: { ...policy, mode: "read-only" } });
    expect(steps(await h.run())).toEqual([]);
  });
});
