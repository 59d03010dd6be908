import type { Browser, BrowserContext, BrowserContextOptions, Locator } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { eventually } from "../server/support.ts";

/** A browser of its own, signed in by the address. The test fails if a page throws or breaks its content policy. */
export async function openConsole(browser: Browser, url: string, key?: string, options: BrowserContextOptions = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, locale: "en-GB", ...options });
  context.setDefaultTimeout(20_000);
  const faults: string[] = [];
  context.on("weberror", (error) => faults.push(error.error().message));
  context.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  return openTab(context, url, key);
}

export async function openTab(context: BrowserContext, url: string, key?: string) {
  const page = await context.newPage();
  await page.goto(key ? `${url}/#key=${key}` : url);
  if (key) await page.getByRole("navigation", { name: "Pages" }).waitFor();
  return {
    page,
    visit: (route: string) => page.goto(`${url}/#/${route}`),
    button: (name: string) => page.getByRole("button", { name, exact: true }),
    sees: (text: string | RegExp) => page.getByText(text).first().waitFor(),
    hasStatus: (text: string) => reads(page.locator(".about [role=status]"), text),
    dialog: page.getByRole("dialog"),
    /** The page learns nothing new from this route until the returned function is called. */
    async stall(route: RegExp) {
      let release = () => {};
      const released = new Promise<void>((resolve) => (release = resolve));
      await page.route(route, async (request) => {
        if (request.request().method() === "GET") await released;
        await request.continue().catch(() => {});
      });
      return release;
    },
    /** Rests the pointer on a button. The returned function clicks whatever is under it by then, as the nth of a series. */
    async pointAt(button: Locator) {
      await button.click({ trial: true });
      await button.hover();
      return async (clickCount = 1) => {
        await page.mouse.down({ clickCount });
        await page.mouse.up({ clickCount });
      };
    },
    /** LEGATO_SHOTS names a folder for pictures to look at, light and dark, wide and narrow. */
    async shot(name: string) {
      const folder = process.env.LEGATO_SHOTS;
      if (!folder) return;
      const size = page.viewportSize();
      for (const [width, colorScheme] of [
        [390, "light"],
        [390, "dark"],
        [1280, "dark"],
        [1280, "light"],
      ] as const) {
        await page.setViewportSize({ width, height: 800 });
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: `${folder}/${name}-${width}-${colorScheme}.png`, fullPage: true });
      }
      if (size) await page.setViewportSize(size);
    },
  };
}

export function reads(locator: Locator, text: string) {
  return eventually(async () => expect(await locator.innerText()).toContain(text));
}
