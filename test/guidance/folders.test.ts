import { symlinkSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { createRuntime } from "../../src/index.ts";
import { recorder } from "../replay/support.ts";
import { finished, temporaryFolder, write } from "../support/harness.ts";

const files = {
  "AGENTS.md": "Root rules.",
  "packages/AGENTS.md": "Packages rules.",
  "packages/api/AGENTS.md": `Api rules.\n${write("from-the-file.txt", "x")}`,
  "packages/api/src/a.ts": "a\n",
  "packages/web/.claude/CLAUDE.md": "Web rules.",
  "packages/web/b.ts": "b\n",
};
const read = (path: string) => [{ call: "read_file", args: { path } }];
const rulesIn = (text: string) => text.match(/[A-Z]\w+(?= rules\.)/g) ?? [];
const guided = (replies, setup = {}) => recorder(replies, { files, guidance: true, format: "anthropic", ...setup });

test("a folder's instructions follow the first call under it, once, and leave earlier requests as they were", async () => {
  const paths = ["packages/api/src/a.ts", "packages/api/src/a.ts", "packages/web/b.ts"];
  const { run, told, provider, has, expectToReplay } = await guided([...paths.map(read), "Done."]);
  const { status, events, session, outcomes } = await run();
  expect([1, 2, 3].map((index) => rulesIn(told(index)))).toEqual([["Packages", "Api"], [], ["Web"]]);
  expect([status, outcomes, has("from-the-file.txt")]).toEqual(["done", ["ok", "ok", "ok"], false]);
  expect(events).toContainEqual({
    type: "notice",
    kind: "instructions",
    message: "Added the instructions in packages/api/AGENTS.md.",
  });

  const withoutMarks = (key: string, value: unknown) => (key === "cache_control" ? undefined : value);
  const requests = provider.requests.map(({ raw }) => JSON.parse(raw, withoutMarks));
  expect(rulesIn(JSON.stringify(requests[0]))).toEqual(["Root"]);
  for (const [index, next] of requests.slice(1).entries()) {
    const { system, messages } = requests[index];
    expect([next.system, next.messages.slice(0, messages.length)]).toEqual([system, messages]);
  }
  await expectToReplay(session);
});

test("a reply that writes there and ends is given them before the run is done", async () => {
  const replies = [`${write("packages/web/c.ts", "first\n")}Done.`, `${write("packages/web/c.ts", "second\n")}Fixed.`];
  const { run, told, read, expectToReplay } = await guided(replies);
  const result = await run();
  expect(result).toMatchObject({ status: "done", rounds: 2, text: "Fixed." });
  expect([rulesIn(told(1)), read("packages/web/c.ts")]).toEqual([["Packages", "Web"], "second\n"]);
  await expectToReplay(result.session);
});

test("a run with no round left ends as it would have, and the next run is given them", async () => {
  const { run, told } = await guided([`${write("packages/c.ts", "c\n")}Done.`, "Done."], { limits: { maxRounds: 1 } });
  const { status, session } = await run();
  await run("Go on.", { session });
  expect([status, rulesIn(told(1))]).toEqual(["done", ["Packages"]]);
});

test("an attached file brings its folders' instructions with the first request", async () => {
  const { run, told, path, expectToReplay } = await guided(["Done."]);
  const { session, rounds } = await run("Explain.", { attachments: [path("packages/web/b.ts")] });
  expect([rounds, rulesIn(told(0))]).toEqual([1, ["Packages", "Web"]]);
  await expectToReplay(session);
});

test("they outlast a summary and a new process, and are not given again", async () => {
  const api = read("packages/api/src/a.ts");
  const replies = [api, read("long.txt"), read("AGENTS.none"), "Done.", "A summary.", api, "Done."];
  const { run, runtime, options, provider } = await guided(replies, {
    files: { ...files, "long.txt": "filler line\n".repeat(2000) },
  });
  const { session } = await run();
  expect(await runtime.compact(session)).toBeDefined();
  const other = createRuntime(options);
  onTestFinished(() => other.close());
  expect((await finished(other.run("Again.", { session }))).outcomes).toEqual(["ok"]);
  const { raw } = provider.requests.at(-1);
  expect(raw).toContain("A summary.");
  expect(rulesIn(raw).sort()).toEqual(["Api", "Packages", "Root"]);
});

test("started inside one package, the model has the files above it from the start, and those below when it gets there", async () => {
  const repo = temporaryFolder({ ...files, ".git/HEAD": "", "packages/api/src/AGENTS.md": "Source rules." });
  const { run, provider, told } = await guided([read("src/a.ts"), "Done."], { workspace: repo.path("packages/api") });
  await run();
  expect(rulesIn(provider.requests[0].raw)).toEqual(["Root", "Packages", "Api"]);
  expect(rulesIn(told(1))).toEqual(["Source"]);
});

test("none comes from a dependency, a hidden file, outside the project, or the model itself", async () => {
  const folders = ["node_modules/x", "hidden", "alias", "outside", "root"];
  const reads = folders.map((path) => ({ call: "list_dir", args: { path } }));
  const { run, told, path, provider } = await guided([reads, reads, `${write("new/AGENTS.md", "Mine.\n")}Done.`], {
    files: {
      ...Object.fromEntries(folders.map((folder) => [`${folder}/a`, ""])),
      "AGENTS.md": "Root rules.",
      "node_modules/x/AGENTS.md": "Foreign rules.",
      "hidden/AGENTS.md": "Hidden rules.",
    },
    policy: { mode: "edit", files: { hide: ["hidden/AGENTS.md"] } },
  });
  symlinkSync(path("hidden/AGENTS.md"), path("alias/AGENTS.md"));
  symlinkSync(path("AGENTS.md"), path("root/AGENTS.md"));
  symlinkSync(temporaryFolder({ a: "Outside rules." }).path("a"), path("outside/AGENTS.md"));
  const { events, status } = await run();
  expect([status, provider.requests.length, rulesIn(told(1) + told(2))]).toEqual(["done", 3, []]);
  const notices = events.flatMap((event) => (event.type === "notice" ? event.message : []));
  expect(notices).toEqual([expect.stringMatching(/outside.AGENTS.md is left out: .* outside the project/)]);
});

test("a file that would crowd the window is named instead", async () => {
  const { run, told } = await guided([read("packages/web/b.ts"), "Done."], {
    files: { ...files, "packages/AGENTS.md": "Long rules. ".repeat(3000) },
    limits: { contextWindow: 8000 },
  });
  expect((await run()).status).toBe("done");
  expect(told(1)).toContain("are in packages/AGENTS.md, which is too long");
  expect(rulesIn(told(1))).toEqual(["Web"]);
});
