import { readFileSync } from "node:fs";
import Database from "libsql";
import { expect, test } from "vitest";
import { eventually, serverHarness } from "../server/support.ts";
import { describeChromium } from "../support/chromium.ts";
import { write } from "../support/harness.ts";
import { PRICES } from "./scene.ts";
import { openConsole, reads } from "./support.ts";

describeChromium("people in the console", (browser) => {
  test("a key leaves the address, is kept for as long as was asked, and signs out when revoked", async () => {
    const h = await serverHarness();
    const member = await h.clientOf("member", ["member"]);
    const { page, visit, button, sees } = await openConsole(browser(), h.url, member.key);
    const stored = () => page.evaluate(() => [sessionStorage, localStorage].map((one) => one.getItem("legato.key")));
    const pages = () => page.getByRole("navigation", { name: "Pages" }).getByRole("link").allInnerTexts();
    expect([page.url(), await stored()]).toEqual([`${h.url}/#/`, [member.key, null]]);
    expect(await pages()).toEqual(["New run", "Sessions", "Approvals", "Blame", "Usage", "Connections"]);
    await visit("keys");
    await sees("This needs the admin role");

    await h.admin.revokeKey(member.keyId);
    await visit("usage");
    await sees("has been revoked");
    expect(await stored()).toEqual([null, null]);
    await page.getByLabel("Key").fill("密钥");
    await button("Sign in").click();
    await sees("That is not a key");

    const auditor = await h.clientOf("auditor", ["auditor"]);
    await page.getByLabel("Key").fill(` ${auditor.key} `);
    await page.getByLabel("Stay signed in").check();
    await button("Sign in").click();
    await sees("No usage in this period");
    expect(await stored()).toEqual([null, auditor.key]);
    expect(await pages()).toEqual(["Sessions", "Approvals", "Blame", "Usage", "Audit", "Catalogue"]);
  });

  test("an approver sees what is hidden, who has agreed, and why they are barred, and denies with a note", async () => {
    const body = "| 名称，值 |\n| 12345678 |\n<img src=x> \u202e \u200b\n";
    const rules = [{ id: "pair", risk: "write", decision: "ask", approvers: 2, selfApproval: false }];
    const h = await serverHarness([[write("a.md", body)], "Understood."], { settings: { rules } });
    const { session } = await h.admin.run();
    await (await h.clientOf("reviewer", ["approver"])).decide(session, "c1", { decision: "allow" });
    const [{ id }] = (await h.admin.approvals()).approvals;

    const { page, button, sees } = await openConsole(browser(), h.url, h.admin.key);
    await sees("Do the task.");
    await page.keyboard.type("ga");
    const card = page.getByRole("article");
    for (const text of [`question ${id}`, "So far: reviewer", "This call is your own", "<img src=x>"])
      await reads(card, text);
    expect(await card.locator(".diff mark").allInnerTexts()).toEqual(["\\u202e", "\\u200b"]);
    expect(await button("Approve").isDisabled()).toBe(true);
    const [chinese, latin] = await Promise.all(
      [0, 1].map((at) => card.locator(".added .literal").nth(at).boundingBox()),
    );
    expect(Math.abs(chinese.width - latin.width)).toBeLessThan(1.5);

    await button("Deny…").click();
    await page.getByLabel("Tell the model why").fill("Not that file.");
    const sent = page.waitForRequest(/decision$/);
    await page.keyboard.press("Enter");
    expect((await sent).postDataJSON()).toMatchObject({ decision: "deny", question: id });
    await sees("Nothing is waiting");
    await eventually(() => expect(h.provider.requests[1]?.text).toContain("Not that file."));
    expect(h.has("a.md")).toBe(false);
  });

  test("a member only watches another's run, and an approver's grant can be revoked", async () => {
    const h = await serverHarness([[write("a.md", "one\n"), "Done."]]);
    const { session } = await h.admin.run({ mode: "ask" });
    await h.admin.share(session, "member");
    const { page, visit, button, sees } = await openConsole(
      browser(),
      h.url,
      (await h.clientOf("member", ["member"])).key,
    );
    await visit(`sessions/${session}`);
    await sees("Your key does not have that role");
    expect(await page.locator("main button").allInnerTexts()).toEqual(["Go to 1 question"]);

    await page.goto(`${h.url}/#key=${(await h.clientOf("reviewer", ["approver"])).key}`);
    await sees("acme · approver");
    await visit("approvals");
    await page.getByRole("combobox", { name: "Allow" }).selectOption("always");
    await button("Approve").click();
    await button("Revoke").click();
    await eventually(async () => expect([h.has("a.md"), await h.admin.grants()]).toEqual([true, { grants: [] }]));
  });

  test("an admin reads blame, spend and the audit, and manages stops and keys", async () => {
    const settings = { prices: PRICES, budgets: { day: { cost: 5 } } };
    const h = await serverHarness([[write("a.md", "one\ntwo\n"), "Done."]], { settings });
    const { last } = await h.admin.run({ prompt: "Count to two." });
    const { page, visit, button, dialog, sees } = await openConsole(browser(), h.url, h.admin.key);

    await visit("blame");
    await page.getByLabel("Path").fill("a.md");
    await page.getByLabel("Line").fill("2");
    await button("Look up").click();
    await reads(page.getByRole("region", { name: "Finding" }), "Count to two.");
    await visit("usage");
    await sees("Daily budget $5.00");
    const spent = await page.locator(".stat strong").first().innerText();
    expect(Number(spent.slice(1))).toBeCloseTo(last.cost, 3);

    await visit("audit");
    await sees("Every chain is intact");
    const [download] = await Promise.all([page.waitForEvent("download"), button("Heads only").click()]);
    const buffer = readFileSync(await download.path());
    await page.getByLabel("Compare with kept heads").setInputFiles({ name: "heads", mimeType: "text/plain", buffer });
    // The session's chain, and the admin log's.
    await reads(page.locator(".stat", { hasText: "kept head" }), "2");

    await visit("stops");
    await page.getByLabel("Tool or pattern").fill("run_command");
    await button("Stop the tool").click();
    await button("Lift").click();
    await sees("Nothing is stopped");
    await button("Stop the tenant…").click();
    await button("Stop the tenant").click();
    await sees("root has stopped this tenant");
    await expect(h.admin.start({ prompt: "Go." })).rejects.toMatchObject({ code: "tenant-stopped" });

    await visit("keys");
    await button("Make a key").click();
    await dialog.getByLabel("User", { exact: true }).fill("newcomer");
    await button("Make the key").click();
    const key = await page.getByLabel("The new key").inputValue();
    expect(await h.control.keys.holderOf(key)).toMatchObject({ user: "newcomer", roles: ["member"] });
    await page.keyboard.press("Escape");
    await page.getByRole("listitem").filter({ hasText: "newcomer" }).getByRole("button").click();
    await button("Revoke").click();
    await sees("Revoked");
    expect(await h.control.keys.holderOf(key)).toBeUndefined();
  });

  test("a missing record is shown in the audit and in its session, and a missing session says so", async () => {
    const h = await serverHarness([[write("a.md", "one\n"), "Done."]]);
    const { session } = await h.admin.run();
    const database = new Database(h.home.path("legato.db"));
    database.exec("delete from legato_records where seq = 5");
    database.close();
    const { page, visit, sees } = await openConsole(browser(), h.url, h.admin.key);
    await visit("audit");
    await sees(/problems? found/);
    await page.getByRole("link", { name: session }).first().click();
    await sees("This session is damaged");
    await visit("sessions/none");
    await sees("There is no such session.");
  });
});
