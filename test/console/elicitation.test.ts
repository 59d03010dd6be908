import { expect, test } from "vitest";
import { call, installed } from "../mcp/support.ts";
import { serverHarness } from "../server/support.ts";
import { describeChromium } from "../support/chromium.ts";
import { openConsole } from "./support.ts";

describeChromium("an MCP server's questions in the console", (browser) => {
  test("server-everything's form is checked and sent, and its link is shown and declined", async () => {
    const settings = {
      mcpServers: { all: { command: process.execPath, args: [installed("server-everything"), "stdio"] } },
      rules: [{ id: "all", tool: "mcp__all__*", decision: "allow" }],
    };
    const link = { url: "https://shop.example/in", message: "<b>Sign in</b>" };
    const h = await serverHarness(
      [[call("mcp__all__trigger-elicitation-request")], [call("mcp__all__trigger-url-elicitation", link)], "Done."],
      { settings },
    );
    const { session } = await h.admin.start({ prompt: "Ask me." });
    const { page, visit, sees, button, shot, hasStatus } = await openConsole(browser(), h.url, h.admin.key);
    await visit(`sessions/${session}`);
    await sees("Your full, legal name");
    await page.getByLabel("Your full, legal name").fill("Ada");
    await page.getByLabel("String with email format").fill("ada");
    await page.getByLabel("Favorite number").fill("1.5");
    await page.getByLabel("Agree to the terms").selectOption("Yes");
    await page.getByLabel("Piano").check();
    const card = page.getByRole("article", { name: "Question from all" });
    await card.getByRole("button", { name: "Send" }).click();
    await sees("email must be an email address");
    await shot("elicitation");
    await page.getByLabel("String with email format").fill("ada@example.com");
    await card.getByRole("button", { name: "Send" }).click();

    await visit("approvals");
    await card.getByText("<b>Sign in</b>").waitFor();
    expect(await card.getByRole("link", { name: link.url }).getAttribute("href")).toBe(link.url);
    await shot("elicitation-link");
    await button("Decline").click();
    await visit(`sessions/${session}`);
    await hasStatus("Done");
    expect((await h.admin.call(session, "c1")).elicitations[0].values).toMatchObject({
      ...{ name: "Ada", check: true, number: 1.5, integer: 42, untitledMultipleSelectEnum: ["Guitar", "Piano"] },
    });
    expect(h.provider.requests[2].text).toContain("the user declined it");
  });
});
