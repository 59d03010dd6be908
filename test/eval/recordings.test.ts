import { expect, test, vi } from "vitest";
import { sqliteStore } from "../../src/index.ts";
import type { Reply } from "../../src/testing/index.ts";
import { append, edit, harness, temporaryFolder, untilHangUp, write } from "../support/harness.ts";
import { bench } from "./support.ts";

const read = (path: string) => ({ call: "read_file", args: { path } });
const native = (path: string, content = "x\n") => ({ call: "write_file", args: { path, content } });
const NO_DB = 'rules: [{ id: no-db, path: "db/**", decision: deny }]\n';

/** Runs a real session in a workspace of its own, for `add` to turn into the case `a`. */
async function recorded(replies: Reply[], files: Record<string, string | Uint8Array> = {}, ...flags: string[]) {
  const [place, workspace] = [await bench(replies, {}), temporaryFolder(files)];
  const run = async (...more: string[]) => {
    const { stdout } = await place.legato("run", "-C", workspace.root, "--json", "--mode", "edit", ...flags, ...more);
    return JSON.parse(stdout.trim().split("\n").at(-1) as string);
  };
  const result = await run("Do it.");
  const add = (...more: string[]) => place.legato("eval", "add", result.session, "suite.yaml", "--name", "a", ...more);
  return { ...place, workspace, result, run, add };
}

test("a session becomes a case that passes with no model, from the files as they were", async () => {
  const picture = new Uint8Array([0, 255, 1]);
  const {
    add,
    evaluate,
    run,
    provider,
    workspace,
    env,
    bytes,
    read: text,
    has,
  } = await recorded(
    [
      [read("notes.md"), read("big.txt")],
      `${edit("notes.md", "draft", "final")}<act:copy_file source="img/a.bin" destination="b.bin"/>\nDone.`,
      `<act:delete_file path="old.txt"/>\n${append("log.txt", "two\r\n")}${write("new/long.md", "word ".repeat(200))}Done.`,
    ],
    {
      "notes.md": "draft\n",
      "big.txt": "x\n".repeat(200_000),
      "img/a.bin": picture,
      "old.txt": "old",
      "log.txt": "one\r\n",
      unseen: "",
    },
  );
  await run("-c", "Now tidy: up.");
  workspace.put("notes.md", "changed since");
  expect(await add()).toMatchObject({ code: 0, stderr: "" });
  expect([text("a/files/notes.md"), text("a/files/old.txt"), has("a/files/new"), has("a/files/unseen")]).toEqual([
    "draft\n",
    "old",
    false,
    false,
  ]);
  expect([...bytes("a/files/img/a.bin")]).toEqual([...picture]);

  env.LEGATO_MODEL = undefined;
  expect(await evaluate("--repeats", "3")).toMatchObject({ code: 0, problems: [], trials: [{ rounds: 3, cost: 0 }] });
  expect(provider.requests).toHaveLength(3);
  expect(workspace.read("notes.md")).toBe("changed since");
});

test("a recording is played to today's tools, so it shows a break and its fix", async () => {
  const pack = (amount: string) => `import { writeFileSync } from "node:fs";
export default { name: "bill", description: "Bills.", risk: "write", inputSchema: { type: "object" },
  effects: () => [{ kind: "write", path: "bill.txt" }],
  execute: ({ price }, { workspace }) => (writeFileSync(workspace + "/bill.txt", String(${amount})), { output: "ok" }) };`;
  const files = { "pack.mjs": pack("price + price / 10"), "fixed.mjs": pack("price + price / 5") };
  const {
    add,
    evaluate,
    put,
    read: text,
  } = await recorded([[{ call: "bill", args: { price: 10 } }], "Done."], files, "--tools", "./pack.mjs");
  await add();
  expect((await evaluate()).code).toBe(0);
  put("suite.yaml", text("suite.yaml").replace('equals: "11"', 'equals: "12"'));
  expect((await evaluate()).problems).toEqual(['bill.txt differs at line 1: "11", not "12".']);
  put("suite.yaml", text("suite.yaml").replace("pack.mjs", "fixed.mjs"));
  expect((await evaluate()).code).toBe(0);
});

test("a recording is played to today's policy, and a response that it lacks is a failure", async () => {
  const { add, evaluate, workspace } = await recorded([`${write("db/x", "x\n")}Done.`], { "legato.yaml": "rules: []" });
  await add();
  expect((await evaluate()).code).toBe(0);
  workspace.put("legato.yaml", NO_DB);
  const { code, problems } = await evaluate();
  expect(code).toBe(1);
  expect(problems[0]).toContain("the recording has no more");
  expect(problems).toContain("write_file db/x was ok 0 times, not 1 or more: c1 was denied.");
});

const cutOff = { call: "write_file", args: '{"path":"a.md","content":"first half, ', unfinished: true as const };

test.each<[string, Reply[], string[]]>([
  ["a tag cut at its path", [[write("a", "x\n"), '<act:write_file path="db/x">\nhalf', untilHangUp], "No."], []],
  [
    "a native call cut at its path",
    [[{ call: "write_file", args: '{"path":"db/x","content":"h', unfinished: true }, untilHangUp], "No."],
    ["--flow", "native"],
  ],
  [
    "a body cut off and continued",
    [
      { pieces: ['<act:write_file path="a">\none\n'], stop: "length" },
      '<act:continue_call call="c1">\ntwo\n</act:continue_call>\nDone.',
    ],
    [],
  ],
  [
    "a native body cut off and continued",
    [[cutOff], [{ call: "continue_call", args: { call: "c1", content: "second" } }], "Done."],
    ["--flow", "native"],
  ],
  [
    "malformed arguments and a redo",
    [
      [{ call: "write_file", args: "{oops" }],
      [native("db/x")],
      [{ call: "redo", args: { call: "c2", path: "b" } }],
      "Done.",
    ],
    ["--flow", "classic"],
  ],
  ["a near miss", [`\`\`\`\n${write("a", "x\n")}\`\`\``, `${write("a", "x\n")}Done.`], []],
  ["an outage", [write("a", "x\n"), { status: 401 }], []],
  ["a limit on rounds", [write("a", "x\n")], ["--max-rounds", "1"]],
  ["a question that nobody could answer", [write("a", "x\n"), "No."], ["--mode", "ask"]],
  ["a dry run", [`${write("a", "x\n")}Done.`], ["--mode", "ask", "--dry-run"]],
])("a session with %s passes as it is", async (_name, replies, flags) => {
  const { add, evaluate, read: text } = await recorded(replies, { "legato.yaml": NO_DB }, ...flags);
  expect(await add()).toMatchObject({ code: 0, stderr: "" });
  expect(text("suite.yaml")).toMatch(/calls:/);
  expect(await evaluate()).toMatchObject({ problems: [], code: 0 });
});

test("a session that was refused, and resumed in a looser mode, is played in the same modes", async () => {
  const replies = [write("a", "x\n"), "I may not.", `<act:redo call="c1"/>\n${write("b", "y\n")}Done.`];
  const { add, evaluate, legato, result, read: text } = await recorded(replies, {}, "--mode", "ask");
  expect((await legato("resume", result.session, "--mode", "edit")).code).toBe(0);
  await add();
  expect(text("suite.yaml")).toMatch(/resume: true\s+mode: edit/);
  expect(await evaluate()).toMatchObject({ problems: [], code: 0, trials: [{ rounds: 3 }] });
});

test("calls behind a failure keep their numbers, so that a redo names the same call", async () => {
  const { home, legato, evaluate } = await bench([], {});
  const store = sqliteStore(home.path("legato.db"));
  const many = Array.from({ length: 20 }, (_none, index) => native(`n${index}`));
  const { run, provider } = await harness(
    [[native("no"), ...many], [{ call: "redo", args: { call: "c21" } }], "Done."],
    {
      store,
      flow: "native",
      policy: { mode: "ask" },
      // The answer comes only once the whole response has, as a person's would.
      onApproval: async ({ args }) => {
        await provider.requests[0].done;
        await vi.waitUntil(
          async () =>
            (await store.lastRecord((await store.listSessions({ tenant: "default" }))[0], ["round.ended"])) !==
            undefined,
        );
        return args.path !== "no";
      },
    },
  );
  const { session, calls } = await run();
  await store.close();
  expect(calls.at(-1)).toMatchObject({ call: "c22", target: "n19", outcome: "ok" });
  await legato("eval", "add", session, "suite.yaml");
  expect(await evaluate()).toMatchObject({ problems: [], code: 0 });
});

test("a library session's approvals, yes and no, are given again", async () => {
  const { home, legato, evaluate } = await bench([], {});
  const store = sqliteStore(home.path("legato.db"));
  const { run } = await harness([write("yes", "x\n") + write("no", "x\n"), "Done."], {
    store,
    policy: { mode: "ask" },
    onApproval: ({ args }) => args.path === "yes",
  });
  const { session, outcomes } = await run();
  await store.close();
  expect(outcomes).toEqual(["ok", "denied"]);
  await legato("eval", "add", session, "suite.yaml");
  expect(await evaluate()).toMatchObject({ problems: [], code: 0 });
});

test("files that only a command read come with --with-workspace, and without it there is a warning", async () => {
  const command = [{ call: "run_command", args: { command: "cp in.txt out.txt" } }];
  const files = {
    "in.txt": "in",
    "notes.md": "draft\n",
    "allow.yaml": "rules: [{ id: cp, command: cp, decision: allow }]",
  };
  const session = await recorded(
    [command, `${edit("notes.md", "draft", "final")}${write("new/a", "")}Done.`],
    files,
    "--mode",
    "auto",
    "--sandbox",
    "none",
  );
  expect((await session.add("--name", "bare")).stderr).toContain("--with-workspace");
  expect((await session.add("--with-workspace")).stderr).toBe("");
  expect([session.read("a/files/notes.md"), session.has("a/files/new")]).toEqual(["draft\n", false]);
  expect(await session.evaluate("--case", "a")).toMatchObject({ problems: [], code: 0 });
});

test("adding keeps the suite's comments, layout and line endings, and a refusal changes nothing", async () => {
  const { add, put, read: text, evaluate, legato, list } = await recorded([`${write("a", " x\n\n")}Done.`, "Hi."]);
  const top = "\ufeff# Mine\r\ncases:\r\n- {name: first,   prompt: Hi., expect: {status: done}} # why\r\n";
  const bottom = "\r\n# After\r\nmode:   read-only\r\n";
  put("suite.yaml", top + bottom);
  await add();
  const [edited, files] = [text("suite.yaml"), list()];
  expect([edited.startsWith(top), edited.endsWith(bottom), /[^\r]\n/.test(edited)]).toEqual([true, true, false]);
  expect(await evaluate()).toMatchObject({ code: 0, trials: [{ case: "first" }, { case: "a" }] });

  expect(await add()).toMatchObject({ code: 2, stderr: expect.stringContaining("already a case") });
  expect((await add("--name", "../up")).code).toBe(2);
  expect((await legato("eval", "add", "nothing", "suite.yaml")).stderr).toContain("There is no session nothing");
  expect([text("suite.yaml"), list()]).toEqual([edited, files]);

  put("suite.yaml", "# Only a comment\ncases: []\n");
  expect(JSON.parse((await add("--name", "b", "--json")).stdout)).toMatchObject({ case: "b" });
  expect(text("suite.yaml")).toMatch(/^# Only a comment\ncases:\n {2}- name: b/);
});

test.each(["inline", "text"])("absolute paths in %s reach the trial's folder, and never the original", async (flow) => {
  const workspace = temporaryFolder();
  const command = `cd ${workspace.root} && echo more >> ${workspace.path("log")}`;
  const ran =
    flow === "text"
      ? `<act:run_command>\n${command}\n</act:run_command>\n`
      : { call: "run_command", args: { command } };
  const { legato, evaluate } = await bench([[write(workspace.path("log"), `${workspace.root}\n`), ran], "Done."], {});
  const flags = ["--mode", "auto", "--sandbox", "none", "--flow", flow, "--json"];
  const { stdout } = await legato("run", "-C", workspace.root, ...flags, "Go.");
  await legato("eval", "add", JSON.parse(stdout.split("\n")[0]).session, "suite.yaml");
  const { problems, trials } = await evaluate();
  expect([problems, trials[0].words]).toEqual([[], 2]);
  expect(workspace.read("log")).toBe(`${workspace.root}\nmore\n`);
});

test("whatever a session wrote survives being quoted in the suite", async () => {
  const texts = ["", " ", "\n\n", "a\u2028b\nc\n", "\ta\n  b  \n\n", "```\n# x: y\n---\n", "a\rb", "\u001b[0m", "1.0"];
  for (const more of [[], ["x\n\u00a0y\n"]]) {
    const calls = [...texts, ...more].map((text, index) => native(String(index), text));
    const { add, evaluate, put } = await recorded([calls, "Done."]);
    put("suite.yaml", "cases:\n  - { name: first, prompt: Hi., expect: { status: done } }");
    expect((await add()).stderr).toBe("");
    expect(await evaluate("--case", "a")).toMatchObject({ problems: [], code: 0 });
  }
});

test("--live gives a recorded case's prompt to the model", async () => {
  const { add, evaluate, provider } = await recorded([`${write("a", "x\n")}Done.`, "No."]);
  await add();
  expect(await evaluate("--live")).toMatchObject({ code: 1, trials: [{ model: "compatible/scripted" }] });
  expect(provider.requests[1].text).toMatch(/\nDo it\.$/);
});
