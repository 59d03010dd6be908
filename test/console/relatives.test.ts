import { expect, test } from "vitest";
import { ask, serverHarness } from "../server/support.ts";
import { describeChromium } from "../support/chromium.ts";
import { harness } from "../support/harness.ts";
import { byAgent, task } from "../tasks/support.ts";
import { openConsole } from "./support.ts";

/** A server whose store holds ada's session, with one sub-agent and a fork. */
async function family() {
  const h = await serverHarness();
  const scripts = { root: [[task("Find the NEEDLE")], "It is in a.md."], NEEDLE: ["In a.md."] };
  const agent = await harness(byAgent(scripts), { subagents: true, store: h.connect().store });
  const principal = { tenant: "acme", user: "ada" };
  const { session } = await agent.run("Search the book.", { principal });
  const { session: fork } = await agent.runtime.fork(session, { principal });
  return { ...h, session, fork, child: `${session}~c1` };
}

test("a sub-agent's session is read by whoever may read its parent, is not listed, and takes no change", async () => {
  const { url, clientOf, session, fork, child } = await family();
  const [ada, bob] = [await clientOf("ada", ["member"]), await clientOf("bob", ["member"])];
  const reads = ["", "/trace", "/events"]
    .map((route) => `/sessions/${child}${route}`)
    .concat(`/usage?session=${child}`);
  const statuses = () => Promise.all(reads.map(async (path) => (await ask(url, bob.key, "GET", path)).status));
  expect(await statuses()).toEqual([404, 404, 404, 404]);
  await ask(url, ada.key, "POST", `/sessions/${session}/shares`, { user: "bob" });
  expect(await statuses()).toEqual([200, 200, 200, 200]);
  expect((await ada.sessions()).sessions.map((one) => one.session).sort()).toEqual([session, fork].sort());

  for (const [path, body] of [
    ["/runs", { session: child, prompt: "Go on." }],
    [`/sessions/${child}/rollback`, {}],
    [`/sessions/${child}/shares`, { user: "eve" }],
  ] as const) {
    const { status, text } = await ask(url, ada.key, "POST", path, body);
    expect([status, text], path).toEqual([400, expect.stringContaining(`Use session ${session}`)]);
  }
});

describeChromium("related sessions in the console", (browser) => {
  test("a fork leads to its source, that to its sub-agent, and that back to its call", async () => {
    const { url, admin, session, fork, child } = await family();
    const { page, visit, sees, dialog, shot } = await openConsole(browser(), url, admin.key);
    await visit(`sessions/${fork}`);
    await sees("This session was forked from");
    await shot("fork");
    await page.getByRole("link", { name: session, exact: true }).click();
    await page.getByText("This session was forked from").waitFor({ state: "detached" });
    await page.getByRole("region", { name: "Sub-agents" }).getByRole("link", { name: "Find the NEEDLE" }).click();
    await sees("This is a sub-agent");
    expect(await page.locator("main").innerText()).not.toMatch(/Share…|Roll back|Send/);
    expect(await page.getByRole("heading", { level: 1 }).innerText()).toBe("Find the NEEDLE");
    await shot("sub-agent");
    await page.getByRole("link", { name: `c1 of ${session}` }).click();
    await dialog.getByRole("link", { name: child }).waitFor();
  });
});
