import { expect, test } from "vitest";
import { gate, serverHarness } from "../server/support.ts";
import { describeChromium } from "../support/chromium.ts";
import { write } from "../support/harness.ts";
import { openConsole } from "./support.ts";

const todo = (...items: string[]) => `<act:todo>\n${items.join("\n")}\n</act:todo>\n`;

describeChromium("the to-do list in the console", (browser) => {
  test("the latest list is shown, and follows a run that is going", async () => {
    const held = gate();
    const first = todo("[>] Write the outline", "[ ] Write <b>chapter</b> one", "[ ] 校对前两章");
    const second = todo("[x] Write the outline", "[>] Write <b>chapter</b> one", "[ ] 校对前两章");
    const h = await serverHarness([
      [first, held, write("outline.md", "One\n"), second, "The outline is there."],
      "Done.",
    ]);
    const { session } = await h.admin.start({ prompt: "Write a book." });
    const { page, visit, sees, shot } = await openConsole(browser(), h.url, h.admin.key);
    await visit(`sessions/${session}`);
    await sees("To-do list: 0 of 3 done");
    held.open();
    await sees("To-do list: 1 of 3 done");
    const list = page.getByRole("list", { name: "To-do list" });
    expect(await list.getByRole("listitem").allInnerTexts()).toEqual([
      "Write the outline",
      "Write <b>chapter</b> one",
      "校对前两章",
    ]);
    expect(await list.getByRole("img").evaluateAll((marks) => marks.map(({ ariaLabel }) => ariaLabel))).toEqual([
      "Done",
      "In progress",
      "To do",
    ]);
    await shot("todos");
  });
});
