import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { describeChromium } from "../support/chromium.ts";
import { write } from "../support/harness.ts";
import { read, traceHarness } from "./support.ts";

const HOSTILE = `</pre></style>"'><script>document.title="run"</script><img src=x.png onerror="document.title='run'">&amp;`;
const PATH = "<img src=x.png onerror=alert(1)>.md";

describeChromium("the page", (browser) => {
  test("keeps prompts, paths, outputs and names as text, loads nothing, and suits any screen", async () => {
    const first = [write(PATH, `${HOSTILE}\n`), read(PATH), { call: "<b>tool", args: { [HOSTILE]: 1 } }];
    const h = await traceHarness([first, HOSTILE], {
      policy: { mode: "ask" },
      onApproval: () => ({ decision: "allow", by: "<i>reviewer" }),
    });
    await h.runtime.run(`${HOSTILE}\u202e`).result;
    const url = pathToFileURL((await h.json("show", "--html", h.home.path("page.html"))).file).href;

    const page = await browser().newPage({ viewport: { width: 360, height: 700 } });
    onTestFinished(() => page.close());
    const [requests, complaints] = [[], []];
    page.on("request", (request) => requests.push(request.url()));
    page.on("console", (message) => complaints.push(message.text()));
    await page.goto(url);

    expect(await page.locator("script, img, b, i, [onerror], [style]").count()).toBe(0);
    expect(await page.locator("blockquote").textContent()).toBe(`${HOSTILE}<U+202E>`);
    expect(await page.locator("#c1 code").textContent()).toBe(PATH);
    expect(await page.locator("#c1 .added").isVisible()).toBe(false);
    await page.locator("#c1 > summary").click();
    expect(await page.locator("#c1 .added").innerText()).toBe(`+${HOSTILE}`);
    expect(await page.locator("#c2").textContent()).toContain(`1|${HOSTILE}`);
    expect(await page.locator("#c1").textContent()).toContain("approved by <i>reviewer");
    expect((await page.locator("#c1 .running").boundingBox()).width).toBeGreaterThan(0);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
    expect([requests, complaints]).toEqual([[url], []]);

    const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await background()).not.toBe(light);
    await expect(page.addScriptTag({ content: "document.title = 'run'" })).rejects.toThrow("Content Security Policy");
  });
});
