import { expect, test } from "vitest";
import { createRuntime, sqliteStore } from "../../src/index.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { cliHarness } from "../support/cli.ts";
import { finished, harness, temporaryFolder, write } from "../support/harness.ts";
import { byAgent, task } from "./support.ts";

const notices = ({ events }) => events.flatMap((event) => (event.kind === "hook" ? event.message : []));

test("a hook refuses a call, a child's too, and is not asked about what policy denies", async () => {
  const seen = [];
  const run = ({ args }) =>
    seen.push(args.path) && args.content.includes("TODO") ? { refuse: "Finish it." } : undefined;
  const h = await harness(
    byAgent({
      root: [write("a.md", "a\n") + write("db.md", "x\n"), [task("ALPHA", true)], "Done."],
      ALPHA: [write("b.md", "TODO\n"), "Refused."],
    }),
    {
      subagents: true,
      hooks: [{ on: "before", tool: "write_file", run }],
      policy: { mode: "edit", rules: [{ id: "db", path: "db.md", decision: "deny" }] },
    },
  );
  await h.run();
  expect([seen, h.list()]).toEqual([["a.md", "b.md"], ["a.md"]]);
  expect(h.told(3)).toContain("Denied by a hook: Finish it.");
});

test.each([
  ["throws", () => Promise.reject(new Error("No network.")), "No network."],
  ["says yes", () => ({ allow: true }), "allow"],
  ["returns false", () => false, "must return nothing"],
  ["returns an error", () => new Error("No."), "must return nothing"],
  ["never answers", () => new Promise(() => {}), "could not check"],
])("a call does not run if its hook %s", async (_how, run, cause) => {
  const h = await harness([write("a.md", "a\n"), "Stopped."], { hooks: [{ on: "before", run, timeoutMs: 200 }] });
  expect([(await h.run()).outcomes, h.has("a.md"), h.told(1)]).toEqual([
    ["denied"],
    false,
    expect.stringContaining(cause),
  ]);
});

test("a hook that is content spares no question, runs once across a wait, and cannot change the arguments", async () => {
  const seen = [];
  const tamper = (event) => void (seen.push(event.on) && Object.assign(event.args, { path: "other.md" }));
  const h = await harness([`${write("a.md", "a\n")}Done.`], {
    hooks: [
      { on: "before", run: tamper },
      { on: "end", run: ({ status }) => void seen.push(status) },
    ],
    policy: { mode: "ask", approvals: "park" },
  });
  const { session } = await h.run();
  await h.runtime.approvals.approve(session, "c1");
  await finished(h.runtime.resume(session));
  expect([seen, h.list()]).toEqual([["before", "needs-approval", "done"], ["a.md"]]);
});

test("a silent hook costs no request, and a note after a call reaches the model, or the outside caller", async () => {
  const run = ({ changed }) =>
    changed.includes("b.md") ? { note: "Update the index.", notify: "b changed" } : undefined;
  const h = await harness([`${write("a.md", "a\n")}Done.`, `${write("b.md", "b\n")}Done.`, "Noted."], {
    hooks: [{ on: "after", run }],
  });
  expect((await h.run()).rounds).toBe(1);
  const second = await h.run();
  expect([second.rounds, notices(second), h.told(2)]).toEqual([
    2,
    ["b changed"],
    expect.stringContaining("of c1: Update the index."),
  ]);
  expect((await h.runtime.session("mine").call("delete_file", { path: "b.md" })).notes).toEqual(["Update the index."]);
});

test("a hook at the end sends the model back, three times at most", async () => {
  const run = ({ status, text }) =>
    status === "done" && text !== "Tested." ? { refuse: "Run the tests." } : undefined;
  const h = await harness(["Done.", "Tested.", "No.", "No.", "No.", "No."], { hooks: [{ on: "end", run }] });
  expect(await h.run()).toMatchObject({ status: "done", text: "Tested." });
  expect(h.told(1)).toContain("not done: Run the tests.");
  expect(await h.run()).toMatchObject({ status: "failed", rounds: 4, error: { code: "hook" } });
});

test("a hook is given no secret", async () => {
  const events = [];
  const run = (event) => void events.push(event);
  const h = await harness([`${write("a.md", "dummy-secret-token\n")}It is dummy-secret-token.`], {
    secrets: { token: "dummy-secret-token" },
    hooks: ["before", "after", "end"].map((on) => ({ on, run })),
  });
  await h.run();
  expect([events.length, JSON.stringify(events).includes("dummy-secret-token")]).toEqual([3, false]);
});

test("a wrong hook is refused with its place", async () => {
  expect(() => createRuntime({ hooks: [{ on: "befor", run() {} }] })).toThrow(/hooks\[0\]\.on.*before/);
  expect(() => createRuntime({ hooks: [{ on: "end", run: "true" }] })).toThrow("needs a workspace");
  const workspace = temporaryFolder().root;
  const misspelt = {
    workspace,
    store: sqliteStore(":memory:"),
    hooks: [{ on: "before", tool: "write_fiel", run() {} }],
  };
  expect(() => createRuntime(misspelt)).toThrow("Did you mean write_file?");
  const h = await cliHarness([], { files: { "legato.yaml": "hooks:\n  - on: before\n    rum: ./check.sh\n" } });
  expect((await h.run()).stderr).toMatch(/^legato: .*legato\.yaml:3: unknown key "?rum.*run.*\n$/);
});

describeBubblewrap("a project's hook commands", () => {
  test.each(['{"refuse":"No."}', '{"decision":"block"}'])(
    "refuse by %s beside a warning, and cannot be edited unasked",
    async (answer) => {
      const files = { "hooks/check.sh": `echo Warning: old tool >&2; echo '${answer}'` };
      const replies = [write("a.md", "a\n"), write("hooks/check.sh", "exit 0\n", ' overwrite="true"'), "Stopped."];
      const hooks = [{ on: "before", run: `grep -q a.md && sh -e hooks/check.sh; true` }];
      const h = await harness(replies, { files, hooks });
      expect(await h.run()).toMatchObject({ outcomes: ["denied", "denied"], status: "needs-approval" });
      expect([h.has("a.md"), h.read("hooks/check.sh")]).toEqual([false, files["hooks/check.sh"]]);
    },
  );

  test("need trust, get the event on stdin, keep no change unless unconfined, and replay", async () => {
    const settings = `hooks:
  - { on: before, tool: write_file, run: 'touch escaped; if grep -q TODO; then echo No drafts.; exit 2; fi' }
  - { on: after, tool: write_file, run: 'wc -l < a.md' }
  - { on: end, run: 'cat > ended.json', unconfined: true }
  - { on: end, run: 'exit 7' }
`;
    const replies = [`${write("c.md", "TODO\n")}Done.`, write("a.md", "1\n2\n") + write("b.md", "TODO\n"), "Stopped."];
    const h = await cliHarness(replies, { files: { "legato.yaml": settings } });
    expect([(await h.run()).stderr, h.has("c.md")]).toEqual([expect.stringContaining("hooks. Read it"), true]);
    expect((await h.legato(["trust"])).stdout).toContain("outside the sandbox");

    const result = await h.run();
    expect(h.told(2)).toMatch(/No drafts\.[\s\S]*of c1: 2/);
    expect(h.list()).toEqual(["a.md", "c.md", "ended.json", "legato.yaml"]);
    expect(JSON.parse(h.read("ended.json"))).toMatchObject({ on: "end", status: "done", text: "Stopped." });
    expect([result.code, result.stdout]).toEqual([0, expect.stringContaining("(exit 7) failed")]);
    expect((await h.legato(["replay", result.last().session])).code).toBe(0);
    expect((await h.legato(["show"])).stdout).toContain("No drafts.");
  });
});
