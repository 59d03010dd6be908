import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, describe, it } from "vitest";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

/** A suite with a browser of its own. Without Chromium it is skipped and says so, or fails if CI=true. */
export function describeChromium(name: string, suite: (browser: () => Browser) => void): void {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const executablePath = NAMES.flatMap((program) => folders.map((folder) => join(folder, program))).find(existsSync);
  if (!executablePath) {
    const message = `"${name}" needs Chromium. Install it with: sudo apt-get install chromium`;
    if (process.env.CI !== "true") process.stderr.write(`Skipped: ${message}\n`);
    it.skipIf(process.env.CI !== "true")(name, () => {
      throw new Error(message);
    });
    return;
  }
  describe(name, () => {
    let browser: Browser;
    beforeAll(async () => {
      // No name resolves, so neither a page nor the browser itself reaches past loopback.
      const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
      // People's browsers keep pages for the Back button.
      const ignoreDefaultArgs = ["--disable-back-forward-cache"];
      browser = await chromium.launch({
        executablePath,
        args,
        ignoreDefaultArgs,
        env: { PATH: process.env.PATH ?? "" },
      });
    }, 60_000);
    afterAll(() => browser?.close());
    suite(() => browser);
  });
}
