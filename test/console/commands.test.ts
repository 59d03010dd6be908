import { expect, test } from "vitest";
import { serverHarness } from "../server/support.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { describeChromium } from "../support/chromium.ts";
import { openConsole, reads } from "./support.ts";

const command = (text: string) => `<act:run_command>\n${text}\n</act:run_command>\n`;

describeBubblewrap("commands", () => {
  describeChromium("in the console", (browser) => {
    test("a failed install is shown as failed, with its packages summed up, and an empty search as neither", async () => {
      const install = "mkdir node_modules; seq 9 > node_modules/a.js; echo locked > lock; exit 2";
      const h = await serverHarness([command(install), command("grep absent lock"), "Done."], {
        settings: { mode: "auto" },
      });
      const { session } = await h.admin.run({ mode: "auto", flow: "text" });
      const { page, visit, dialog } = await openConsole(browser(), h.url, h.admin.key);
      await visit(`sessions/${session}`);
      await reads(page.locator(".outcome.bad"), "failed");
      await reads(page.locator(".outcome.plain"), "exit 1");
      await page.getByRole("link", { name: /c1 run_command/ }).click();
      await reads(dialog, "Summed up: 2 paths that git ignores (node_modules/).");
      expect(await dialog.locator(".added").allInnerTexts()).toEqual([expect.stringContaining("locked")]);
    });
  });
});
