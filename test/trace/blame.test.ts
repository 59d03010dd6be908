import { rmSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { blameOf } from "../../src/blame/index.ts";
import { defineTool, postgresStore } from "../../src/index.ts";
import { traceOf } from "../../src/trace/index.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { append, edit, harness, write } from "../support/harness.ts";
import { describePostgres } from "../support/postgres.ts";
import { read, traceHarness } from "./support.ts";

type Harness = Awaited<ReturnType<typeof traceHarness>>;

/** For each target: the call, `rollback`, or `outside`. */
async function authors(h: Harness, ...targets: string[]) {
  const found = [];
  for (const target of targets) {
    const { origin, author } = await h.json("blame", target);
    found.push(origin === "legato" ? (author.call?.call ?? author.kind) : origin);
  }
  return found;
}

test("names the call with its session, prompt, model, version, approver and what the model had read", async () => {
  const replies = [
    `${write("src/a", "one\ntwo\n")}Done.`,
    [read("spec"), read("src/a")],
    [edit("src/a", "two", "2"), read("late")],
    "Done.",
  ];
  const h = await traceHarness(replies, {
    files: { spec: "x", late: "y" },
    policy: { mode: "ask" },
    onApproval: () => ({ decision: "allow", by: "reviewer" }),
  });
  const first = await h.run("Write it.");
  const second = await h.run("Use digits.", { principal: { user: "writer" } });
  expect((await h.json("blame", "src/a")).author).toMatchObject({
    ...{ session: second.session, prompt: "Use digits.", user: "writer", model: "compatible/scripted" },
    call: { call: "c3", tool: "edit_file", version: expect.any(String) },
    read: [{ target: "spec" }, { target: "src/a" }],
    hadReadFile: true,
  });
  expect(await h.text("blame", "src/a:2")).toMatch(
    /│ 2\nWritten by c3 edit_file[\s\S]*approved by reviewer[\s\S]*c1 read_file spec/,
  );
  const { stdout } = await h.legato(["blame", "a:1", "--json"], { cwd: h.path("src") });
  expect(JSON.parse(stdout)).toMatchObject({ path: "src/a", author: { session: first.session, read: [] } });
});

test("says when a file or a line was changed outside Legato", async () => {
  const h = await traceHarness([`${append("a", "first\n")}Done.`, `${append("a", "second\n")}Done.`], {
    files: { a: "original\n", untouched: "x\n" },
  });
  const { session } = await h.run();
  h.put("a", "original\nbetween\nfirst\n");
  await h.run("More.", { session });
  expect(await authors(h, "a", "untouched")).toEqual(["c2", "outside"]);
  h.put("a", "\ufeffsince\r\noriginal\r\nbetween\r\nfirst\r\nsecond\r\n");
  const found = await authors(h, "a", "a:1", "a:2", "a:3", "a:4", "a:5");
  expect(found).toEqual(["outside", "outside", "outside", "outside", "c1", "c2"]);
  expect(await h.text("blame", "a:3")).toContain("changed outside Legato, after c1 append_file");
  expect(await h.text("blame", "a:4")).toContain("The file has since been changed outside Legato");
  rmSync(h.path("a"));
  expect(await h.json("blame", "a")).toMatchObject({ origin: "outside", changedOutside: true });
});

test("follows a line through a move and a rollback", async () => {
  const move = '<act:move_file source="old" destination="new"/>\n';
  const h = await traceHarness([`${write("old/a", "one\ntwo\n")}${move}${edit("new/a", "two", "2")}Done.`]);
  const { session } = await h.run();
  expect(await authors(h, "new/a:1", "new/a:2", "old/a")).toEqual(["c1", "c3", "c2"]);
  await h.runtime.rollback(session, { to: "c2" });
  expect(await authors(h, "new/a", "new/a:1", "new/a:2")).toEqual(["rollback", "c1", "rollback"]);
  expect(await h.text("blame", "new/a")).toMatch(/Undid +c3/);
});

test("a rollback that is taken back leaves each line with the author that it had", async () => {
  const h = await traceHarness([`${write("a", "one\n")}${append("a", "two\n")}${write("b", "x\n")}Done.`]);
  const { session } = await h.run();
  writeFileSync(h.path("a"), "one\ntwo\nmine\n");
  for (const _twice of [1, 2]) {
    await h.runtime.rollback(session, { force: true });
    await h.runtime.rollback(session, { undo: true });
    expect(await authors(h, "a:1", "a:2", "a:3", "b", "b:1")).toEqual(["c1", "c2", "outside", "c3", "c3"]);
  }
  expect(await h.text("show", session)).not.toMatch(/write_file.*undone/);
  expect((await h.json("sessions", session)).calls.map(({ undone }) => undone)).toEqual([false, false, false]);
});

test("a dry run's calls count once they are accepted, and never if they are rejected", async () => {
  const h = await traceHarness([`${write("a", "one\n")}${append("a", "two\n")}${append("b", "x\n")}Done.`], {
    files: { b: "mine\n" },
  });
  const { session } = await h.run("Go.", { dryRun: true });
  expect((await h.legato(["blame", "a"])).code).toBe(2);
  await h.runtime.review(session, { accept: ["a"], principal: { user: "reviewer", roles: ["admin"] } });
  h.put("b", "mine\nx\n");
  expect(await authors(h, "a", "a:1", "a:2", "b", "b:2")).toEqual(["c2", "c1", "c2", "outside", "outside"]);
  expect(await h.text("blame", "a:1")).toContain("accepted by reviewer");
});

test("a custom tool is blamed for what it changed, even if it then failed", async () => {
  const stamp = defineTool({
    ...{ name: "stamp", version: "2.1", description: "Stamps.", risk: "write" },
    inputSchema: { type: "object", properties: {} },
    effects: () => [{ kind: "write", path: "stamp" }],
    execute() {
      writeFileSync(h.path("stamp"), "stamped\n");
      throw new Error("Out of ink.");
    },
  });
  const h = await traceHarness([[{ call: "stamp", args: {} }], "Sorry."], { tools: [stamp] });
  await h.run();
  expect((await h.json("blame", "stamp:1")).author.call).toMatchObject({ version: "2.1", outcome: "failed" });
});

describeBubblewrap("commands", () => {
  test("are blamed for the lines that they wrote", async () => {
    const command = { call: "run_command", args: { command: "echo two >> a && mv a b && echo x > c" } };
    const h = await traceHarness([[write("a", "one\n"), write("c", "c\n"), command], "Done."], {
      policy: { mode: "auto" },
    });
    expect((await h.run()).outcomes).toEqual(["ok", "ok", "ok"]);
    expect(await authors(h, "a", "b:2", "c:1")).toEqual(["c3", "c3", "c3"]);
    expect(await h.text("show", "--call", "c3")).toMatch(/-c\n +\+x/);
  });
});

test("every line is traced to the edit that wrote it", async () => {
  const steps = fc.sample(fc.tuple(fc.nat(), fc.constantFrom("insert", "replace", "remove")), { seed: 6, numRuns: 30 });
  const lines = ["<c1 a>", "<c1 b>", "<c1 c>", "<c1 d>"];
  const tags = [write("a", `${lines.join("\n")}\n`)];
  for (const [place, action] of steps) {
    const at = place % (lines.length - 1);
    const fresh = `<c${tags.length + 1} new>`;
    const kept = { insert: [lines[at], fresh], replace: [fresh], remove: lines.length > 3 ? [] : [fresh] }[action];
    tags.push(edit("a", lines.slice(at, at + 2).join("\n"), [...kept, lines[at + 1]].join("\n")));
    lines.splice(at, 1, ...kept);
  }
  const h = await traceHarness([`${tags.join("")}Done.`]);
  await h.run();
  const found = await authors(h, ...lines.map((_line, index) => `a:${index + 1}`));
  expect(found).toEqual(lines.map((line) => /c\d+/.exec(line)[0]));
});

test("orders changes by their time, however many sessions there are and whichever was used last", async () => {
  const h = await traceHarness((_request, index) => (index < 20 ? `${append("a", `${index}\n`)}Done.` : "Hello."));
  const sessions = [];
  while (sessions.length < 20) sessions.push((await h.run()).session);
  for (const session of sessions.slice(0, 17)) await h.run("Hello?", { session });
  const found = [];
  for (const target of ["a", "a:1", "a:19"]) found.push((await h.json("blame", target)).author.session);
  expect(found).toEqual([sessions[19], sessions[0], sessions[18]]);
});

test("without the stored versions it still gives the facts", async () => {
  const h = await traceHarness([`${write("a", "one\n")}${append("a", "two\n")}Done.`]);
  await h.run();
  await h.sql("DELETE FROM legato_contents WHERE hash IN (SELECT hash FROM legato_blob_uses)");
  expect(await authors(h, "a")).toEqual(["c2"]);
  expect(await h.json("blame", "a:1")).toMatchObject({ origin: "untraceable", obstacle: "gone" });
  expect(await h.text("show")).toContain("its contents were erased or lost");
});

test("wrong usage names the cause", async () => {
  const h = await traceHarness([`${write("a:1", "x\n")}Done.`], {
    files: { two: "1\n2\n", image: new Uint8Array(64) },
  });
  await h.run();
  expect(await authors(h, "a:1", "a:1:1")).toEqual(["c1", "c1"]);
  for (const [message, ...args] of [
    ["Give either a path"],
    ["Give either a path", "two", "--session", "x"],
    ["has 2 lines, so there is no line 3", "two:3"],
    ["counted from 1", "two:0"],
    ["is not text", "image:1"],
    ["does not exist, and no session", "none"],
    ["No session has run in a folder that holds", h.home.path("x")],
    ["outside the workspace", "../x", "-C", h.root],
    ["There is no session x", "--session", "x"],
  ])
    expect(await h.legato(["blame", ...args])).toEqual({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(message),
    });
});

describePostgres("on PostgreSQL", (server) => {
  test("a tenant is told only of its own sessions, and needs no workspace at hand", async () => {
    const store = postgresStore(await server().createDatabase());
    onTestFinished(() => store.close());
    const h = await harness([`${write("a", "one\n")}${append("a", "two\n")}Done.`], { store });
    const { session } = await h.run("Go.", { principal: { tenant: "north" } });
    const info = await store.findSession({ tenant: "north", session });
    const question = { workspace: info.workspace.id, path: "a", line: 1 };
    expect(await blameOf(store, { ...question, tenant: "north" })).toMatchObject({
      text: "one",
      author: { call: { call: "c1" } },
    });
    await expect(blameOf(store, { ...question, tenant: "south" })).rejects.toThrow("no session of this workspace");
    expect((await traceOf(store, info)).totals.calls).toBe(2);
  });
});
