import { expect, test } from "vitest";
import { eventually, gate, serverHarness } from "../server/support.ts";
import { describeChromium } from "../support/chromium.ts";
import { append, edit, untilHangUp, write } from "../support/harness.ts";
import { FILES, PRICES, PROMPT, REPLIES } from "./scene.ts";
import { openConsole, reads } from "./support.ts";

describeChromium("runs in the console", (browser) => {
  test("a run is started, its write approved, its diff seen, and it is rolled back", async () => {
    const h = await serverHarness([["I will change it.\n", edit("a.md", "old", "new"), "Changed."]]);
    h.put("a.md", "title\nold\n");
    const { page, button, dialog, sees, hasStatus } = await openConsole(browser(), h.url, h.admin.key);
    await sees("No sessions yet");
    await page.getByRole("link", { name: "Start a run" }).click();
    await page.getByLabel("Prompt").fill("Change the line.");
    await page.getByLabel("Mode").first().selectOption("ask");
    await button("Start run").click();

    const question = page.getByRole("article", { name: "Approval of c1" });
    await reads(question.locator(".added"), "new");
    await hasStatus("Needs approval");
    expect(h.read("a.md")).toBe("title\nold\n");
    await button("Approve").click();
    await hasStatus("Done");
    expect(h.read("a.md")).toBe("title\nnew\n");
    await reads(page.locator(".stat").first(), "unpriced");
    expect(await page.locator("main").innerText()).not.toContain("$");
    expect(await page.getByLabel("Mode").inputValue()).toBe("ask");
    expect(await page.evaluate(() => Object.keys(sessionStorage))).toEqual(["legato.key"]);

    await page.getByRole("link", { name: /c1 edit_file a.md/ }).click();
    await reads(dialog.locator(".removed"), "old");
    await reads(dialog, "root approved it");
    await button("Roll back to before it…").click();
    await reads(dialog, "This would undo c1");
    expect(h.read("a.md")).toBe("title\nnew\n");
    await button("Roll back").click();
    await button("Done").click();
    await hasStatus("Rolled back");
    expect(h.read("a.md")).toBe("title\nold\n");
  });

  test("a rollback keeps the chosen call, overwrites only what it listed, and is taken back", async () => {
    const h = await serverHarness([[write("a.md", "a\n"), write("b.md", "b\n"), write("c.md", "c\n"), "Done."]]);
    const { session } = await h.admin.run();
    h.put("b.md", "mine\n");
    const { page, visit, button, dialog } = await openConsole(browser(), h.url, h.admin.key);
    await visit(`sessions/${session}/c1`);
    await button("Roll back to c1…").click();
    await reads(dialog, "has changed 1 file since");
    expect(await button("Roll back").isDisabled()).toBe(true);

    h.put("c.md", "mine too\n");
    await page.getByLabel("Overwrite").check();
    await button("Roll back").click();
    await reads(dialog, "has changed 2 files since");
    expect(h.read("c.md")).toBe("mine too\n");
    await page.getByLabel("Overwrite").check();
    await button("Roll back").click();
    await button("Done").click();
    expect(["a.md", "b.md", "c.md"].map((name) => h.has(name))).toEqual([true, false, false]);

    await button("Take the rollback back…").click();
    await button("Take it back").click();
    await button("Done").click();
    expect(h.read("b.md")).toBe("mine\n");
  });

  test("a live run is watched, steered, cancelled, resumed and followed up", async () => {
    const h = await serverHarness([
      ["First words.\n", write("a.md", "one\n"), untilHangUp],
      ["As you say.\n", untilHangUp],
      "Carried on.",
      "<b>Followed</b> up.",
    ]);
    const { session } = await h.admin.start({ prompt: "Go." });
    const { page, visit, button, sees, hasStatus } = await openConsole(browser(), h.url, h.admin.key);
    await visit(`sessions/${session}`);
    await sees("First words.");
    await reads(page.getByRole("link", { name: /c1/ }), "ok");
    await hasStatus("Running");
    await page.getByLabel("Steer").fill("Be brief.");
    await page.keyboard.press("Control+Enter");
    await sees("As you say.");
    expect(h.provider.requests[1].text).toContain("Be brief.");
    await reads(page.locator(".prompt", { hasText: "root steered" }), "Be brief.");

    await button("Cancel run").click();
    await reads(page.locator(".note", { hasText: "First cause" }), "user");
    await button("Resume").click();
    await sees("Carried on.");
    await sees("root resumed the run");
    await page.getByLabel("Follow-up").fill("And then?");
    await button("Send").click();
    await reads(page.getByRole("region", { name: "Run 2" }).locator(".stream"), "<b>Followed</b> up.");
  });

  test("a page that is open loses what is erased", async () => {
    const h = await serverHarness([["Private words.\n", write("a.md", "one\n")]], { settings: { mode: "ask" } });
    const { session } = await h.admin.run({ prompt: "Private prompt." });
    const { page, visit, sees, hasStatus } = await openConsole(browser(), h.url, h.admin.key);
    await visit(`sessions/${session}`);
    await hasStatus("Needs approval");
    await sees("Private words.");
    await h.store.erase({ tenant: "acme", time: Date.now(), actor: "dpo", sessions: [{ session, facts: {} }] });
    await sees("Content of this session has been erased");
    // The note comes with the next trace, which may be read before the stream hears of the erasure.
    await eventually(async () => expect(await page.locator("main").innerText()).not.toContain("Private"));
  });

  test("the page outlives its server, and shows each word once", async () => {
    const h = await serverHarness([["Before.\n", append("a.md", "one\n"), untilHangUp], "After."]);
    const { session } = await h.admin.start({ prompt: "Go." });
    const { page, visit, sees, hasStatus } = await openConsole(browser(), h.url, h.admin.key);
    await visit(`sessions/${session}`);
    await reads(page.getByRole("link", { name: /c1/ }), "ok");
    await h.stop();
    await sees("Reconnecting");
    await h.startNode(Number(new URL(h.url).port));
    await hasStatus("Done");
    await sees("After.");
    expect(await page.locator(".stream").allInnerTexts()).toEqual(["Before.", "After."]);
    expect(await page.getByText("Reconnecting").count()).toBe(0);
  });

  test("a session of many calls is read a few times, and drawn a page at a time", async () => {
    const held = gate();
    const calls = Array.from({ length: 150 }, (_, number) => `<act:make_dir path="d${number + 1}"/>\n`);
    const h = await serverHarness([["Starting.\n", held, ...calls, "Made."]]);
    const { session } = await h.admin.start({ prompt: "Go." });
    const { page, visit, sees, hasStatus } = await openConsole(browser(), h.url, h.admin.key);
    await visit(`sessions/${session}`);
    await sees("Starting.");
    held.open();
    await hasStatus("Done");
    await sees("126–150 of 150");
    expect(await page.locator("a.lane").count()).toBe(25);
    expect(h.logs.filter(({ path }) => path?.endsWith("/trace")).length).toBeLessThan(50);
    await page.getByLabel("Find calls").fill("d117");
    await eventually(async () => expect(await page.locator("a.lane .id").allInnerTexts()).toEqual(["c117"]));
  });

  // LEGATO_SCREENSHOT=docs/console.png retakes the manual's picture.
  test("the timeline shows calls inside the stream, and the cut, at any width", async () => {
    const path = process.env.LEGATO_SCREENSHOT;
    const provider = { chunkSize: 12, delayMs: path ? 45 : 3 };
    const h = await serverHarness(REPLIES, { provider, settings: { prices: PRICES } });
    for (const [name, content] of Object.entries(FILES)) h.put(name, content);
    const { session, outcomes } = await h.admin.run({ prompt: PROMPT });
    expect(outcomes.slice(0, 4)).toEqual(["ok", "ok", "ok", "failed"]);
    const viewport = { width: 1280, height: 720 };
    const { page, visit, sees } = await openConsole(browser(), h.url, h.admin.key, { viewport });
    await visit(`sessions/${session}`);
    await sees("the docs are in place");
    await sees("Cut at c4");
    if (path) await page.screenshot({ path });

    for (const width of [1280, 360]) {
      await page.setViewportSize({ width, height: 720 });
      const [stream, first, cut] = await Promise.all(
        [".bar.model", ".bar.ran", ".marks .cut"].map((mark) => page.locator(mark).first().boundingBox()),
      );
      expect(first.x).toBeGreaterThan(stream.x);
      expect(first.x).toBeLessThan(Math.min(cut.x, stream.x + stream.width));
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
    }
  });
});
