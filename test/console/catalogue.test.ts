import { expect, test } from "vitest";
import { ALLOWED, call, catalogueHarness, changingServer, listing } from "../catalogue/support.ts";
import { eventually } from "../server/support.ts";
import { describeChromium } from "../support/chromium.ts";
import { openConsole, reads } from "./support.ts";

/** A button is disabled for a moment after a dialog has scrolled. */
const TALL = { viewport: { width: 1280, height: 1400 } };

describeChromium("the catalogue in the console", (browser) => {
  test("an admin reads a change as text, cannot approve one that has changed again, and withdraws the tool", async () => {
    const order = { order: { type: "string" } };
    const shop = await changingServer([listing("refund", "Refunds an order.", order), listing("stock")]);
    const prices = { "compatible/scripted": { input: 3, output: 15 } };
    const h = await catalogueHarness([[call("mcp__shop__refund"), call("mcp__shop__refund", { order: 7 })], "Done."], {
      settings: { ...ALLOWED, prices, mcpServers: { shop: shop.config } },
    });
    await h.admin.run();
    const change = (description: string) => {
      shop.tools = [listing("refund", description, { ...order, notes: { type: "string" } }), listing("stock")];
    };
    change('Refunds an order. <img src=x onerror="throw 1">\u200b');
    const { page, visit, sees, button, dialog, shot } = await openConsole(browser(), h.url, h.admin.key, TALL);
    await visit("catalogue");
    await sees("1 tool awaits review");
    const row = page.getByRole("row", { name: /refund/ });
    await eventually(async () =>
      expect(await row.innerText()).toMatch(/MCP server shop.*\+1\s+critical\s+2\s+1\s+\$0\.\d+/s),
    );
    await shot("catalogue");

    await button("mcp__shop__refund").click();
    await reads(dialog.locator(".diff-line.added").first(), '<img src=x onerror="throw 1"><U+200B>');
    await shot("catalogue-change");
    change("Refunds anything.");
    await button("Approve").click();
    await sees("Nothing was approved");
    await reads(dialog.locator(".diff-line.added").first(), "Refunds anything.");
    await button("Approve").click();
    await sees("by root");
    expect(await h.states()).toMatchObject({ mcp__shop__refund: "approved" });

    await button("Withdraw the tool").click();
    await button("Reinstate").waitFor();
    await button("Close").click();
    await reads(row, "Withdrawn");

    const auditor = await openConsole(browser(), h.url, (await h.clientOf("al", ["auditor"])).key);
    await auditor.visit("catalogue");
    await auditor.button("mcp__shop__stock").click();
    await auditor.sees("Whole definition");
    expect(await auditor.dialog.getByRole("button").allInnerTexts()).toEqual([""]);
  });

  test("thousands of tools come a page at a time, and those that a search finds are approved together", async () => {
    const { config } = await changingServer(Array.from({ length: 1000 }, (_, at) => listing(`tool_${at}`)));
    const h = await catalogueHarness([], {
      settings: { mcpServers: { billing: config, people: config }, toolReview: "all" },
    });
    await eventually(async () => expect((await h.admin.catalogue()).total).toBe(2000));
    const { page, visit, sees, button, shot } = await openConsole(browser(), h.url, h.admin.key);
    await visit("catalogue");
    await button("Next").click();
    await sees("51 to 100 of 2,000");
    expect(await page.getByRole("row").count()).toBe(51);

    await page.getByRole("searchbox").fill("people__tool_1");
    await sees("1 to 50 of 111");
    await button("Approve several…").click();
    await button("Approve 111 tools").waitFor();
    await shot("catalogue-several");
    await button("Approve 111 tools").click();
    await sees("1,889 tools await review");
  });
});
