import { expect, test } from "vitest";
import { eventually, metric, serverHarness } from "../server/support.ts";
import { describeChromium } from "../support/chromium.ts";
import { write } from "../support/harness.ts";
import { openConsole, openTab } from "./support.ts";

describeChromium("signing out of the console", (browser) => {
  test("signs out every tab, also one that was frozen or left behind, and nobody else", async () => {
    const h = await serverHarness([[write("a.md", "Private line.\n"), "Done."]], { settings: { mode: "ask" } });
    const { session } = await h.admin.run({ prompt: "Private prompt." });
    const colleague = await openConsole(browser(), h.url, (await h.clientOf("bo", ["approver"])).key);
    const first = await openConsole(browser(), h.url, h.admin.key);
    const context = first.page.context();
    const [open, frozen, cached, discarded] = await Promise.all(
      [1, 2, 3, 4].map(() => openTab(context, h.url, h.admin.key)),
    );
    await open.visit(`sessions/${session}`);
    for (const tab of [frozen, cached]) await tab.visit("approvals");
    for (const tab of [open, frozen, cached]) await tab.sees("Private line.");
    const streams = () => metric(h.url, "legato_event_streams_open");
    await eventually(async () => expect(await streams()).toBe(1));

    const lifecycle = await context.newCDPSession(frozen.page);
    await lifecycle.send("Page.setWebLifecycleState", { state: "frozen" });
    await cached.page.evaluate(() =>
      addEventListener("pageshow", ({ persisted }) => {
        Object.assign(window, { cameBack: { persisted, shown: document.body.checkVisibility() } });
      }),
    );
    for (const tab of [cached, discarded]) await tab.page.goto(`${h.url}/healthz`);

    await first.button("Sign out").click();
    await open.sees("Stay signed in");
    await eventually(async () => expect(await streams()).toBe(0));
    await lifecycle.send("Page.setWebLifecycleState", { state: "active" });
    await discarded.page.goto(h.url);
    // Playwright cannot follow a page out of the back-forward cache, so the browser is asked directly.
    const direct = await context.newCDPSession(cached.page);
    const evaluate = async (expression: string) =>
      (await direct.send("Runtime.evaluate", { expression, returnByValue: true })).result.value;
    await evaluate("history.back()");
    await eventually(async () => expect(await evaluate("window.cameBack")).toEqual({ persisted: true, shown: false }));

    const left = "[document.documentElement.textContent, document.body.hidden, sessionStorage.getItem('legato.key')]";
    for (const read of [
      evaluate,
      ...[first, open, frozen, discarded].map(
        ({ page }) =>
          (code) =>
            page.evaluate(code),
      ),
    ])
      await eventually(async () =>
        expect(await read(left)).toEqual([expect.stringMatching(/^(?!.*Private).*Stay signed in/s), false, null]),
      );

    await colleague.visit("approvals");
    await colleague.sees("Private line.");
    await open.page.getByLabel("Key").fill(h.admin.key);
    await open.button("Sign in").click();
    await open.sees("Private line.");
    await open.page.reload();
    await open.sees("Private line.");
  });
});
