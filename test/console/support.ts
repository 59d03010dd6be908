import type { Browser, BrowserContextOptions, Locator } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { eventually } from "../server/support.ts";

/** A browser of its own, signed in by the address. The test fails if the page throws or breaks its content policy. */
export async function openConsole(browser: Browser, url: string, key?: string, options: BrowserContextOptions = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, locale: "en-GB", ...options });
  context.setDefaultTimeout(20_000);
  const page = await context.newPage();
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(key ? `${url}/#key=${key}` : url);
  if (key) await page.getByRole("navigation", { name: "Pages" }).waitFor();
  return {
    page,
    visit: (route: string) => page.goto(`${url}/#/${route}`),
    button: (name: string) => page.getByRole("button", { name, exact: true }),
    sees: (text: string | RegExp) => page.getByText(text).first().waitFor(),
    hasStatus: (text: string) => reads(page.locator(".about [role=status]"), text),
    dialog: page.getByRole("dialog"),
  };
}

export function reads(locator: Locator, text: string) {
  return eventually(async () => expect(await locator.innerText()).toContain(text));
}
