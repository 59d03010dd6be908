import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { eventually, gate, serverHarness } from "../server/support.ts";
import { describeChromium } from "../support/chromium.ts";
import { untilHangUp, write } from "../support/harness.ts";
import { openConsole, reads } from "./support.ts";

describeChromium("in the console", (browser) => {
  test("a double click or a held key neither closes the only view of a new key nor confirms a revocation", async () => {
    const h = await serverHarness();
    const { page, visit, button, dialog, pointAt } = await openConsole(browser(), h.url, h.admin.key);
    await visit("keys");
    await button("Make a key").dblclick();
    await dialog.getByLabel("User", { exact: true }).fill("newcomer");
    const click = await pointAt(button("Make the key"));
    await click(1);
    await page.getByLabel("The new key").waitFor();
    await click(2);
    await click(1);
    await page.keyboard.type("gs");
    await page.keyboard.press("Enter");
    const key = await page.getByLabel("The new key").inputValue();
    await button("Close").click();

    await page.getByRole("listitem").filter({ hasText: "newcomer" }).getByRole("button").focus();
    await page.keyboard.down("Enter");
    await button("Revoke").focus();
    await page.keyboard.down("Enter");
    await page.keyboard.up("Enter");
    await button("Not now").click();
    expect(await h.control.keys.holderOf(key)).toMatchObject({ user: "newcomer" });
    expect((await h.admin.keys()).keys).toHaveLength(2);
  });

  test("a double click revokes one grant of a running session, and cancels a run without resuming it", async () => {
    const read = { call: "read_file", args: { path: "a/1.md" } };
    const h = await serverHarness(
      [
        [write("a/1.md", "x\n"), write("b/1.md", "x\n"), read],
        ["Going on.", untilHangUp],
      ],
      {
        settings: { mode: "ask" },
      },
    );
    const { session } = await h.admin.run();
    await h.admin.decide(session, "c1", { decision: "allow", scope: "always" });
    await eventually(() => h.admin.decide(session, "c2", { decision: "allow", scope: "session" }));
    await eventually(() => expect(h.provider.requests).toHaveLength(2));
    const { page, visit, button, pointAt, hasStatus, shot } = await openConsole(browser(), h.url, h.admin.key);
    await visit("approvals");
    const revoke = await pointAt(button("Revoke").first());
    await revoke(1);
    await reads(page.getByRole("listitem").first(), "Revoked");
    await revoke(2);
    await shot("grants");

    await visit(`sessions/${session}`);
    await hasStatus("Running");
    await (await pointAt(button("Cancel run")))(1);
    await (await pointAt(button("Resume")))(2);
    await button("Roll back…").click();
    await reads(page.getByRole("dialog"), "This would undo");
    expect(await h.admin.session(session)).toMatchObject({ status: "cancelled" });
    expect((await h.admin.grants()).grants).toMatchObject([{ session }]);
  });

  test("every check of the audit compares with the kept heads, until that is turned off", async () => {
    const h = await serverHarness(["Done."]);
    const { session } = await h.admin.run();
    const { page, visit, button, sees, shot } = await openConsole(browser(), h.url, h.admin.key);
    await visit("audit");
    const [download] = await Promise.all([page.waitForEvent("download"), button("Heads only").click()]);
    const buffer = readFileSync(await download.path());
    await eventually(() => h.store.deleteSession({ tenant: "acme", session }));
    await page.getByLabel("Compare with kept heads").setInputFiles({ name: "heads", mimeType: "text/plain", buffer });
    await sees("1 problem found");

    const [again] = await Promise.all([page.waitForResponse(/verify$/), button("Verify again").click()]);
    expect(await again.json()).toMatchObject({ ok: false });
    await visit("usage");
    await page.getByRole("heading", { name: "Usage", level: 1 }).waitFor();
    await visit("audit");
    await sees("1 problem found");
    await shot("audit");
    await button("Stop comparing").click();
    await sees("Every chain is intact, but none was compared with a kept head");
  });

  test("a steer or follow-up that does not fit comes back with the reason, and the session stays done", async () => {
    const hold = gate();
    const h = await serverHarness([["Working.", hold], "Short."], { settings: { contextWindow: 6000 } });
    const { session } = await h.admin.start({ prompt: "Go." });
    const { page, visit, button, hasStatus, sees, shot } = await openConsole(browser(), h.url, h.admin.key);
    const [long, box] = ["word ".repeat(9000), page.locator(".composer textarea")];
    await visit(`sessions/${session}`);
    await page.getByLabel("Steer").fill(`Steer ${long}`);
    await button("Steer").click();
    await reads(page.getByRole("alert"), "root's steer did not reach the model");
    await reads(page.getByRole("alert"), "the window leaves");
    await eventually(async () => expect(await box.inputValue()).toBe(`Steer ${long}`));

    hold.open();
    await page.getByLabel("Follow-up").fill(`Prompt ${long}`);
    await button("Send").click();
    await sees("root's prompt did not reach the model");
    await eventually(async () => expect(await box.inputValue()).toBe(`Prompt ${long}`));
    await hasStatus("Done");
    await shot("undelivered");

    await box.fill("Shorter.");
    await page.keyboard.down("Control");
    for (let repeats = 0; repeats < 3; repeats++) await page.keyboard.down("Enter");
    await sees("Short.");
    await eventually(async () => expect(await page.getByRole("alert").count()).toBe(0));
    expect(h.provider.requests).toHaveLength(2);
  });
});
