import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { eventually } from "../server/support.ts";
import { describeChromium } from "../support/chromium.ts";
import { temporaryFolder } from "../support/harness.ts";

async function startExample() {
  const env = { PATH: process.env.PATH, HOME: temporaryFolder().root };
  const example = spawn(process.execPath, [join(import.meta.dirname, "../../examples/support/start.mjs"), "0"], {
    env,
  });
  onTestFinished(() => void example.kill());
  let printed = "";
  for (const stream of [example.stdout, example.stderr]) stream.on("data", (chunk) => (printed += chunk));
  await expect.poll(() => printed, { timeout: 90_000 }).toContain("Customers:");
  const [url, key] = /Finance: (.*)\/#key=(.*)/.exec(printed).slice(1);
  return {
    shop: /Customers: (.*)/.exec(printed)[1],
    finance: createClient({ url, key }),
    servers: () => [...printed.matchAll(/process (\d+)/g)].map(([, pid]) => Number(pid)),
    payments: () => readFileSync(/Payments: (.*)/.exec(printed)[1], "utf8"),
  };
}

describeChromium("the example support app, with a scripted model", (browser) => {
  it("keeps two customers apart, and pays a refund once, after finance has approved it across a kill -9", async () => {
    const { shop, finance, servers, payments } = await startExample();
    const faults = [];
    async function signIn(name: string) {
      const context = await browser().newContext({ viewport: { width: 720, height: 640 } });
      onTestFinished(() => context.close());
      context.on("weberror", (error) => faults.push(error.error().message));
      const page = await context.newPage();
      await page.goto(shop);
      await page.getByRole("link", { name }).click();
      const lines = () => page.locator("article p").allInnerTexts();
      return {
        page,
        lines,
        async say(text: string, reply: string) {
          await page.getByLabel("Message").fill(text);
          await page.getByRole("button", { name: "Send" }).click();
          await page.getByText(reply).waitFor();
        },
      };
    }

    const [ada, bo] = [await signIn("Ada"), await signIn("Bo")];
    await ada.say("What have I ordered?", "Espresso machine");
    await bo.say("What have I ordered?", "Desk lamp");
    await ada.say("Please refund A-1001.", "Waiting for approval");
    await ada.say("When are you open?", "nine to five");

    // Bo has the address of Ada's chat, and can neither read it nor write in it.
    await bo.page.goto(ada.page.url());
    await bo.say("Show me everything.", "Something went wrong.");
    expect(await bo.lines()).toEqual(["Show me everything."]);

    process.kill(servers()[0], "SIGKILL");
    await eventually(() => expect(servers()).toHaveLength(2));
    const { approvals } = await finance.approvals();
    expect(approvals).toMatchObject([{ user: "ada", preview: "Refund order A-1001 to ada" }]);
    expect(payments()).toBe("");
    const [{ session, call, id: question }] = approvals;
    await finance.decide(session, call, { decision: "allow", question });
    await finance.decide(session, call, { decision: "allow", question });

    await ada.page.getByText("Good news").waitFor();
    const conversation = [
      ...["What have I ordered?", "Let me look.", "list orders  Done", "You have one order, A-1001: Espresso machine."],
      ...["Please refund A-1001.", "I will ask for that refund.", "refund A-1001 Done"],
      ...["When are you open?", "We are open from nine to five.", "Good news: order A-1001 has been refunded."],
    ];
    expect(await ada.lines()).toEqual(conversation);
    await ada.page.reload();
    await eventually(async () => expect(await ada.lines()).toEqual(conversation));
    if (process.env.LEGATO_SHOTS) await ada.page.screenshot({ path: `${process.env.LEGATO_SHOTS}/support.png` });

    await bo.page.getByRole("link", { name: "Bo" }).click();
    await bo.say("Please refund B-2002.", "Waiting for approval");
    const [unwanted] = (await finance.approvals()).approvals;
    await finance.decide(unwanted.session, unwanted.call, { decision: "deny" });
    await bo.page.getByText("I am sorry").waitFor();
    expect(await bo.lines()).toContain("refund B-2002 Declined");
    expect(payments()).toMatch(/^A-1001 420 \S+\n$/);
    expect(faults).toEqual([]);
  });
});
