import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { createRuntime, defineTool } from "../../src/index.ts";
import { serverHarness } from "../server/support.ts";
import { describeChromium } from "../support/chromium.ts";
import { launch } from "../support/cli.ts";
import { temporaryFolder } from "../support/harness.ts";
import { openConsole, reads } from "./support.ts";

const refund = defineTool({
  name: "refund",
  description: "Refund an order.",
  inputSchema: z.object({ amount: z.number() }),
  risk: "write",
  execute: ({ amount }) => ({ refunded: amount }),
});

describeChromium("outside calls in the console", (browser) => {
  test("a session with no run lists its calls, and its question is answered there", async () => {
    const h = await serverHarness();
    const rules = [
      { id: "small", tool: "refund", when: "args.amount <= 100", decision: "allow" as const },
      { id: "large", tool: "refund", when: "args.amount > 100", decision: "ask" as const },
    ];
    const runtime = createRuntime({
      tools: [refund],
      policy: { mode: "edit", rules },
      store: h.connect().store,
      env: {},
    });
    onTestFinished(() => runtime.close());
    const session = runtime.session("t7", { principal: { tenant: "acme", user: "ada" } });
    await session.call("refund", { amount: 20 }, { key: "toolu_1" });
    const askRefund = () => session.call("refund", { amount: 250 }, { key: "toolu_2", origin: "hook", parent: "c1" });
    await askRefund();
    expect((await h.admin.sessions()).sessions).toMatchObject([
      { session: "t7", owner: "ada", status: "needs-approval", origin: "hook" },
    ]);

    const { page, visit, button, sees, hasStatus, dialog, shot } = await openConsole(browser(), h.url, h.admin.key);
    await visit("approvals");
    await reads(page.getByRole("article"), "from a hook for ada, on behalf of c1");
    await visit("sessions");
    await page.getByRole("link", { name: "Calls from a hook" }).click();
    const calls = page.getByRole("region", { name: "Outside calls" });
    await reads(calls, "From a hook for ada, on behalf of c1");
    expect(await page.locator("main").innerText()).not.toMatch(/Run 1|Round|Cancel run|Resume|No run/);
    await button("Approve").click();
    await sees("root approved it. It runs when the hook makes the call again.");
    await shot("outside-calls");

    expect(await askRefund()).toMatchObject({ outcome: "ok" });
    await sees("root approved it. The call ran.");
    await hasStatus("Done");
    await calls.getByRole("link", { name: "c2" }).click();
    await reads(dialog, "toolu_2");
    await reads(dialog, '"refunded"');
    await shot("outside-call");
  });

  test("another agent's session is named for it, and says what was only observed and what was not confined", async () => {
    const h = await serverHarness();
    const project = temporaryFolder({ "legato.yaml": "rules: [{ id: no-push, command: git push, decision: deny }]" });
    const event = { session_id: "s", cwd: project.root, hook_event_name: "PreToolUse", tool_name: "Bash" };
    const input = JSON.stringify({ ...event, tool_input: { command: "git push" } });
    await launch(["hook", "codex", "--observe"], { cwd: project.root, env: { LEGATO_HOME: h.home.root }, input })
      .exited;

    const { key } = await h.clientOf("root", ["admin"], "default");
    const { page, visit, sees, dialog, shot } = await openConsole(browser(), h.url, key);
    await visit("sessions");
    await page.getByRole("link", { name: "Calls from codex (observed only)" }).click();
    await sees("Observed only. Policy's verdicts were recorded here, and none was enforced.");
    const calls = page.getByRole("region", { name: "Outside calls" });
    await reads(calls, "observed only: no-push would deny");
    await shot("hooked-session");
    await calls.getByRole("link", { name: "c1" }).click();
    await reads(dialog, "The agent itself. Legato did not confine it.");
    await shot("hooked-call");
  });
});
