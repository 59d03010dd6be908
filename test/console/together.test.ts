import { expect, test } from "vitest";
import { eventually, serverHarness } from "../server/support.ts";
import { describeChromium } from "../support/chromium.ts";
import { write } from "../support/harness.ts";
import { openConsole, reads } from "./support.ts";

describeChromium("two people at once in the console", (browser) => {
  async function consolesOf(h, route: string, roles = ["admin"]) {
    const open = async (user: string) => {
      const client = await h.clientOf(user, roles);
      const tab = await openConsole(browser(), h.url, client.key, { viewport: { width: 1280, height: 1100 } });
      await tab.visit(route);
      return tab;
    };
    return Promise.all([open("ada"), open("bo")]);
  }

  test("a card that a colleague answers keeps its place and its focus, and a late denial says who decided", async () => {
    const names = ["a.md", "b.md", "c.md"];
    const h = await serverHarness(
      names.map((name) => [write(name, "one\n"), "Done."]),
      { settings: { mode: "ask" } },
    );
    for (const _ of names) await h.admin.run({ workspace: "books" });
    const [ada, bo] = await consolesOf(h, "approvals", ["approver"]);
    const card = ({ page }, name: string) => page.getByRole("article").filter({ hasText: name });
    const approve = (person, name: string) => card(person, name).getByRole("button", { name: "Approve" });
    await reads(card(ada, "a.md"), "Workspace books");
    expect(await card(ada, "a.md").getByRole("link").count()).toBe(0);

    const click = await ada.pointAt(approve(ada, "a.md"));
    await approve(ada, "a.md").focus();
    const place = await card(ada, "b.md").boundingBox();
    await card(bo, "c.md").getByRole("button", { name: "Deny…" }).click();
    const catchUp = await bo.stall(/\/v1\/approvals$/);
    await approve(bo, "a.md").click();
    await reads(card(ada, "a.md"), "bo approved it. The call ran.");
    expect(await card(ada, "b.md").boundingBox()).toEqual(place);
    expect(await card(ada, "a.md").evaluate((element) => element === document.activeElement)).toBe(true);
    await click();
    await ada.page.keyboard.press("Enter");

    await approve(ada, "c.md").click();
    await eventually(() => expect(h.has("c.md", "books")).toBe(true));
    await bo.button("Deny").click();
    await reads(card(bo, "c.md").getByRole("alert"), "approved by ada");
    catchUp();
    await reads(card(bo, "c.md").getByRole("alert"), "Your denial did not count. ada approved it. The call ran.");
    await bo.shot("late-denial");
    expect((await h.admin.approvals()).approvals).toMatchObject([{ args: { path: "b.md" } }]);

    await bo.button("Clear 2 answered").click();
    await eventually(async () => expect(await bo.page.getByRole("article").count()).toBe(1));
  });

  test("a button that has just moved under the pointer takes no click", async () => {
    const h = await serverHarness([[write("a.md", "one\n"), "Done."]], { settings: { mode: "ask" } });
    await h.admin.run();
    const { page, visit, button } = await openConsole(browser(), h.url, h.admin.key);
    await visit("approvals");
    await button("Approve").click({ trial: true });
    const sent = [];
    page.on("request", (request) => request.method() === "POST" && sent.push(request.url()));
    await button("Approve").evaluate((element: HTMLElement) => {
      document.querySelector(".banners").append("A banner.");
      element.click();
    });
    await button("Approve").click({ trial: true });
    expect(sent).toEqual([]);
  });

  test("a double click or a held Enter lifts one stop, and never a colleague's newer one", async () => {
    const h = await serverHarness();
    for (const tool of ["a_*", "b_*", "c_*", "d_*"]) await h.admin.stop({ tool });
    const [ada, bo] = await consolesOf(h, "stops");
    const row = ({ page }, tool: string) => page.getByRole("listitem").filter({ hasText: tool }).first();
    const stopped = async () => (await h.admin.stops()).stops.map(({ tool, by }) => `${tool} ${by}`);

    const click = await ada.pointAt(row(ada, "a_*").getByRole("button"));
    await click(1);
    await reads(row(ada, "a_*"), "Lifted");
    await click(2);
    await click(1);
    await row(ada, "b_*").getByRole("button").focus();
    await ada.page.keyboard.down("Enter");
    await reads(row(ada, "b_*"), "Lifted");
    await ada.page.keyboard.down("Enter");
    await ada.page.keyboard.up("Enter");

    const catchUp = await ada.stall(/\/v1\/stops$/);
    await row(bo, "c_*").getByRole("button").click();
    await reads(row(bo, "c_*"), "Lifted");
    await bo.page.getByLabel("Tool or pattern").fill("c_*");
    await bo.button("Stop the tool").click();
    await eventually(async () => expect(await stopped()).toContain("c_* bo"));
    await row(ada, "c_*").getByRole("button").click();
    await reads(row(ada, "c_*"), "Nothing was lifted");
    catchUp();
    await reads(row(ada, "c_*"), "bo's stop stands");
    await ada.shot("stops");
    expect(await stopped()).toEqual(["c_* bo", "d_* root"]);
  });

  test("a rollback that a colleague's run or a hand edit has overtaken is previewed again", async () => {
    const h = await serverHarness([
      [write("a.md", "a\n"), "Done."],
      [write("b.md", "b\n"), "Done."],
    ]);
    h.put("README.md", "Shared.\n");
    const { session } = await h.admin.run();
    const [ada, bo] = await consolesOf(h, `sessions/${session}`);
    await ada.button("Roll back…").click();
    await reads(ada.dialog, "This would undo c1,");
    await bo.page.getByLabel("Follow-up").fill("And b.");
    await bo.button("Send").click();
    await reads(bo.page.getByRole("region", { name: "Run 2" }), "Done.");
    await bo.hasStatus("Done");

    const click = await ada.pointAt(ada.button("Roll back"));
    await click(1);
    await reads(ada.dialog, "This would undo c1, c2");
    await reads(ada.dialog, "changed after the preview, so nothing was rolled back");
    await ada.button("Roll back").click({ trial: true });
    await click(2);
    h.put("b.md", "mine\n");
    await ada.button("Roll back").click();
    await reads(ada.dialog, "has changed 1 file since");
    await ada.shot("stale-rollback");
    await ada.dialog.getByLabel("Overwrite those changes").check();
    await h.admin.stop({ tool: "write_file" });
    await ada.button("Roll back").click();
    await reads(ada.dialog, "root has stopped write_file");
    expect([h.read("a.md"), h.read("b.md")]).toEqual(["a\n", "mine\n"]);
  });

  test("a question outlasts the conversation, until a colleague approves it or its owner withdraws it", async () => {
    const h = await serverHarness(
      [[write("a.md", "a\n")], [write("b.md", "b\n")], "Not yet.", "a.md is written.", "b.md is off."],
      { settings: { mode: "ask" } },
    );
    const member = await h.clientOf("ada", ["member"]);
    const { session } = await member.run();
    await eventually(async () => expect((await member.session(session)).status).toBe("needs-approval"));
    await member.run({ session, prompt: "And b.md." });
    await eventually(() => member.run({ session, prompt: "Any news?" }));
    const ada = await openConsole(browser(), h.url, member.key);
    const bo = await openConsole(browser(), h.url, (await h.clientOf("bo", ["approver"])).key);
    const card = ({ page }, call: string) => page.getByRole("article", { name: `Approval of ${call}` });
    await ada.visit(`sessions/${session}`);
    await bo.visit("approvals");
    await ada.hasStatus("Needs approval");
    await ada.page.getByLabel("Follow-up").waitFor();
    await card(bo, "c2").waitFor();
    expect([await ada.button("Cancel run").count(), await bo.button("Withdraw").count()]).toEqual([0, 0]);
    await ada.shot("pending");

    await card(bo, "c1").getByRole("button", { name: "Approve" }).click();
    await ada.sees("a.md is written.");
    await reads(ada.page.getByRole("region", { name: "Run 4" }), "c1 write_file a.md had waited since an earlier run");
    await ada.page.getByRole("button", { name: /earlier run/ }).click();
    const first = ada.page.getByRole("region", { name: "Run 1" });
    await first.locator(".gap").last().waitFor({ state: "attached" });
    expect(await first.innerText()).not.toContain("Needs approval");
    await ada.shot("taken-up");
    await ada.button("Roll back…").click();
    await reads(ada.dialog, "What waits for approval will be skipped: c2.");
    await ada.button("Not now").click();
    await reads(card(ada, "c1"), "bo approved it. The call ran.");
    await card(ada, "c2").getByRole("button", { name: "Withdraw" }).click();
    await reads(card(bo, "c2"), "ada withdrew it.");
    await ada.sees("b.md is off.");
    await ada.hasStatus("Done");
    await ada.shot("withdrawn");
    expect([h.read("a.md"), h.has("b.md")]).toEqual(["a\n", false]);
  });

  test("a damaged waiting session is named to each approver, and keeps nobody from answering the others", async () => {
    const h = await serverHarness(() => [write("a.md", "one\n"), "Done."], { settings: { mode: "ask" } });
    const [damaged] = [await h.admin.run(), await h.admin.run()];
    const garble = "UPDATE legato_records SET envelope = '{' WHERE type = 'round.ended' AND session = ?";
    await h.database.run(garble, damaged.session);
    const [ada, bo] = await consolesOf(h, "approvals", ["approver"]);
    for (const person of [ada, bo]) {
      await person.sees(`Session ${damaged.session} waits for an answer. Its journal cannot be read`);
      await person.button("Approve").waitFor();
    }
    await ada.button("Approve").click();
    await bo.sees("ada approved it. The call ran.");
    await bo.shot("damaged");
    expect(await bo.page.getByText("Nothing is waiting").count()).toBe(0);
  });

  test("an owner shares a session, and takes that back", async () => {
    const h = await serverHarness(["Private words."]);
    const [ada, bo] = await consolesOf(h, "new", ["member"]);
    await ada.page.getByLabel("Prompt").fill("Private prompt.");
    await ada.button("Start run").click();
    await ada.hasStatus("Done");
    await ada.button("Share…").click();
    await ada.dialog.getByLabel("User").fill("bo");
    await ada.dialog.getByLabel("Access").selectOption("write");
    await reads(ada.dialog, "every file of the workspace");
    await ada.dialog.getByLabel("Access").selectOption("read");
    await ada.button("Share").click();
    await reads(ada.dialog.getByRole("listitem"), "can read");
    await ada.shot("share");

    await bo.visit("sessions");
    await bo.page.getByRole("link", { name: /Private prompt.*ada/ }).click();
    await bo.sees("Private words.");
    expect(await bo.page.locator("main button, main textarea").count()).toBe(0);
    await ada.button("Remove").click();
    await bo.sees("There is no such session.");
    expect(await bo.page.locator("main").innerText()).not.toContain("Private");
  });
});
