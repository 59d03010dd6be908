import { describe, expect, test } from "vitest";
import { openWorkspace } from "../../src/workspace/index.ts";
import { openStagedWorkspace } from "../../src/workspace/layer/index.ts";
import { harness, write } from "../support/harness.ts";
import { tempFolder } from "../workspace/folders.ts";
import { ToolDriver } from "./driver.ts";

const composed = (text: string) => text.normalize("NFC");
const decomposed = (text: string) => text.normalize("NFD");
const mixed = (text: string) => composed(text).replace("é", decomposed("é"));

describe.each([
  ["on disk", openWorkspace],
  ["in a dry run", openStagedWorkspace],
])("a name in another Unicode form, %s", (_where, open) => {
  test.each([
    ["decomposed", decomposed, composed],
    ["composed", composed, decomposed],
    ["mixed", mixed, composed],
  ])("is found by every tool when it is stored %s, and gets no twin", async (_form, stored, typed) => {
    const [folder, file] = ["résumé", "résumé/한글.md"];
    const tools = new ToolDriver(open(tempFolder({ [stored(file)]: "one\n" })));
    const path = typed(file);
    expect(await tools.outcome("write_file", { path, content: "x" })).toMatch(/already exists/);
    expect(await tools.output("read_file", { path })).toBe("1|one");
    expect(await tools.output("grep", { pattern: "one", path: typed(folder) })).toBe(`${stored(file)}:1:one`);
    expect(await tools.output("grep", { pattern: "one", glob: typed("한*") })).toBe(`${stored(file)}:1:one`);
    for (const pattern of [file, "résumé/*", "**/한글.*", "r?sum?/*"])
      expect(await tools.output("glob", { pattern: typed(pattern) })).toBe(stored(file));

    await tools.call("write_file", { path, content: "two\n" });
    await tools.call("append_file", { path, content: "three\n" });
    await tools.call("edit_file", { path, old_text: "two", new_text: "2" });
    await tools.call("touch_file", { path });
    await tools.call("make_dir", { path: typed(folder) });
    await tools.call("copy_file", { source: path, destination: typed("résumé/copy") });
    expect(tools.workspace.list(".")).toEqual([stored(folder)]);
    expect(await tools.output("list_dir", { path: typed(folder) })).toBe(`copy (8 B)\n${stored("한글.md")} (8 B)`);
    await tools.call("delete_file", { path });
    expect(tools.workspace.list(stored(folder))).toEqual(["copy"]);
  });

  test("can be changed by a move, and twins that already exist stay apart", async () => {
    const files = { [decomposed("é")]: "", [decomposed("ü")]: "decomposed", [composed("ü")]: "composed" };
    const tools = new ToolDriver(open(tempFolder(files)));
    expect(await tools.output("read_file", { path: decomposed("ü") })).toBe("1|decomposed");
    expect(await tools.output("read_file", { path: composed("ü") })).toBe("1|composed");
    await tools.call("move_file", { source: decomposed("é"), destination: composed("é") });
    expect(tools.workspace.list(".")).toEqual([decomposed("ü"), composed("é"), composed("ü")]);
  });
});

test("policy judges the name on disk, and rollback restores it", async () => {
  const [secret, notes] = [decomposed("privé.txt"), decomposed("café.md")];
  const authorize = ({ effects }) => !effects.some(({ path }) => path === secret);
  const replies = [
    [{ call: "read_file", args: { path: composed(secret) } }],
    `${write(composed(notes), "new\n", ' overwrite="true"')}Done.`,
  ];
  const files = { [secret]: "token", [notes]: "old\n" };
  const { run, runtime, list, read } = await harness(replies, { files, policy: { mode: "edit", authorize } });
  const { outcomes, session } = await run();
  expect([outcomes, list(), read(notes)]).toEqual([["denied", "ok"], [notes, secret], "new\n"]);
  await runtime.rollback(session);
  expect(read(notes)).toBe("old\n");
});
