import { chmodSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { edit, temporaryFolder, write } from "../support/harness.ts";
import { legato, recorder } from "./support.ts";

const start = { "old.txt": "x\n", "gone.txt": "bye\n" };
const contents = (folder) =>
  folder.list().map((name) => [name, statSync(folder.path(name)).isFile() && folder.read(name)]);

async function edited() {
  const calls = [
    write("new/a.txt", "1\n"),
    edit("old.txt", "x", "y"),
    '<act:delete_file path="gone.txt"/>\n',
    write("undone.txt", "2\n"),
  ];
  const h = await recorder([`${calls.join("")}Done.`], { files: start });
  const { session } = await h.run();
  await h.runtime.rollback(session, { to: "c3" });
  return { h, file: await h.exported(session) };
}

test("a copy of the starting folder ends as the workspace did, less what was undone, and keeps its own modes", async () => {
  const { h, file } = await edited();
  const copy = temporaryFolder(start);
  chmodSync(copy.path("old.txt"), 0o600);
  expect(await legato(["replay", file, "--into", copy.root])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Changed 4 paths"),
  });
  expect([contents(copy), copy.list()]).toEqual([contents(h), ["new", "new/a.txt", "old.txt"]]);
  expect(statSync(copy.path("old.txt")).mode & 0o777).toBe(0o600);
  expect((await legato(["replay", file, "--into", copy.root])).stdout).toContain("nothing to change");
});

test("files that are not as the session found them are named, and nothing is changed", async () => {
  const { file } = await edited();
  const copy = temporaryFolder({ "gone.txt": "mine\n", "new/a.txt": "mine\n" });
  const before = contents(copy);
  const result = await legato(["replay", file, "--into", copy.root, "--json"]);
  expect([result.code, result.json().conflicts, contents(copy)]).toEqual([
    1,
    ["gone.txt", "new/a.txt", "old.txt"],
    before,
  ]);
});

test("of a dry run, only what was accepted is applied", async () => {
  const h = await recorder([`${write("a", "1\n") + write("b", "2\n")}Done.`]);
  const { session } = await h.run("Try.", { dryRun: true });
  const parent = temporaryFolder();
  await legato(["replay", session, "--into", parent.path("copy")], h.home.root);
  expect(parent.list()).toEqual(["copy"]);
  await h.runtime.review(session, { accept: ["b"] });
  await legato(["replay", session, "--into", parent.path("copy")], h.home.root);
  expect(parent.list()).toEqual(["copy", "copy/b"]);
});

test("nothing is written outside the folder, whatever an export says", async () => {
  const h = await recorder([`${write("a", "1\n")}Done.`]);
  const records = readFileSync(await h.exported((await h.run()).session), "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const { plan } = records.find(({ type }) => type === "call.started").facts;
  const [{ after: file }] = plan.changes;
  const world = temporaryFolder({ "outside/victim": "1\n", "copy/.git/config": "" });
  symlinkSync(world.path("outside"), world.path("copy/exit"));
  const [link, folder] = [
    { kind: "symlink", target: world.path("outside") },
    { kind: "folder", mode: 0o755 },
  ];
  const made = (path: unknown, after: unknown = file) => ({ path, before: null, after });
  const before = world.list();

  for (const [changes, code] of [
    [[made("../outside/x")], 2],
    [[made("a/../../outside/x")], 2],
    [[made(world.path("outside/x"))], 2],
    [[made(["..", "x"])], 2],
    [[made("link", link), made("link/x")], 2],
    [[made("LINK", link), made("link", folder), made("link/x")], 2],
    [[made("x", { kind: "device" })], 2],
    [[made("exit/x")], 1],
    [[made("exit/deep", folder), made("exit/deep/x")], 1],
    [[made("exit", folder), made("exit/x")], 1],
    [[{ path: "exit/victim", before: file, after: null }], 0],
    [[made(".git/hook")], 0],
    [[made("x", { ...file, hash: "0".repeat(64) })], 1],
  ] as const) {
    plan.changes = changes;
    const forged = temporaryFolder().path("forged.jsonl");
    writeFileSync(forged, records.map((record) => JSON.stringify(record)).join("\n"));
    const result = await legato(["replay", forged, "--into", world.path("copy")]);
    expect([changes, result.code, world.list()]).toEqual([changes, code, before]);
  }
});
