import { describe, expect, test } from "vitest";
import { edit, write } from "../support/harness.ts";
import { noTmux, terminal } from "./tmux.ts";

async function afterTwoMessages(...more: string[]) {
  const replies = [write("a.md", "one\n"), "First done.", edit("a.md", "one", "two"), "Second done.", ...more];
  const t = await terminal(replies);
  await t.send(`legato ${t.model} --mode edit "Write one"`);
  await t.idle("First done");
  await t.send("Make it two");
  await t.idle("Second done");
  return t;
}

describe.skipIf(noTmux)("going back in a real terminal", () => {
  test("Esc Esc restores the conversation and the files, and /rewind takes that back", async () => {
    const t = await afterTwoMessages(write("b.md", "b") + edit("a.md", "one", "half"), "Third done.", "Fourth done.");
    await t.keys("Escape", "Escape");
    await t.see(/❯ 1\. Make it two +1 path changed since/);
    await t.keys("Enter");
    await t.see("Restore what?");
    await t.keys("1");
    await t.see(/-two\n +\+one[\s\S]*Put 1 path back/);
    await t.answer("y");
    await t.see(/Nothing is erased[\s\S]*─\n› Make it two\n/);
    expect(t.read("a.md")).toBe("one\n");
    await t.send(" and a half");
    await t.idle("Third done");
    expect(t.provider.requests.at(-1).raw).toMatch(/^(?!.*Second done).*First done.*Make it two and a half/s);

    await t.send("/rewind");
    await t.see("3. Take the last rewind back");
    await t.keys("3");
    await t.see(/To take the rewind back:[\s\S]*since the rewind, stay: b\.md\.[\s\S]*overwritten: a\.md[\s\S]*❯/);
    await t.keys("y");
    await t.idle("This is session \\w+ again");
    expect(t.read("a.md")).toBe("two\n");
    await t.send("Go on");
    await t.idle("Fourth done");
    expect(t.provider.requests.at(-1).raw).toMatch(/^(?!.*Third done).*Second done/s);
  });

  test("rewinds are taken back one by one, and the files of an abandoned branch are named", async () => {
    const t = await afterTwoMessages(write("b.md", "b"), "Third done.");
    const rewind = async (label: string, key: string) => {
      await t.send("/rewind");
      await t.see(`${key}. ${label}`);
      await t.keys(key);
    };
    await t.send("Add b");
    await t.idle("Third done");
    await rewind("Add b", "1");
    await t.see("Restore what?");
    await t.keys("2");
    await t.see(/use\s+`\/resume\s+\w+`[\s\S]*─\n› Add b\n/);
    await t.keys("C-c");
    await rewind("Make it two", "2");
    await t.see("Restore what?");
    await t.keys("1");
    await t.see(/another branch of the conversation, stay: b\.md\.\s+Put 1 path back/);
    await t.answer("y");
    await t.see(/`legato\s+rollback\s+(\w+)\s+--undo`\s+and\s+`\/resume\s+\1`[\s\S]*─\n› Make it two\n/);
    await t.keys("C-c");

    await rewind("Take the last rewind back", "1");
    await t.see("To take the rewind back:");
    await t.answer("y");
    await t.idle("again");
    await rewind("Take the last rewind back", "1");
    await t.idle("again.*Third done.*again");
    expect([t.read("a.md"), t.has("b.md")]).toEqual(["two\n", true]);
    await t.send("/resume");
    await t.see(/Make it two +fork of \w{12} · /);
  });

  test("after /fork the first message can be gone back to, and someone else's edit is asked about", async () => {
    const t = await afterTwoMessages("Afresh.");
    await t.send("/fork");
    await t.idle("This is now the fork");
    t.put("a.md", "mine\n");
    await t.send("/rewind");
    await t.see("2. Write one");
    await t.keys("2");
    await t.see("Restore what?");
    await t.keys("1");
    await t.see(/Changed by someone else since: a\.md[\s\S]*❯ 2\. No/);
    await t.keys("1");
    await t.see(/Nothing is erased[\s\S]*─\n› Write one\n/);
    expect(t.has("a.md")).toBe(false);
    await t.keys("Enter");
    await t.idle("Afresh");
    expect(t.provider.requests.at(-1).raw).not.toContain("First done");
  });
});
