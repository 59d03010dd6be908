import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { openConsole, reads } from "../console/support.ts";
import { eventually, serverHarness } from "../server/support.ts";
import { describeChromium } from "../support/chromium.ts";
import { write } from "../support/harness.ts";
import { AUDIENCE, startIssuer } from "./issuer.ts";

const CONSOLE = { clientId: "console", scope: "openid api", params: { resource: AUDIENCE } };

describeChromium("single sign-on in a browser", (browser) => {
  async function signInPage(url: string) {
    const tab = await openConsole(browser(), url);
    const answer = async (name: string) => {
      await tab.button("Use single sign-on").click();
      await tab.page.getByLabel("Name").fill(name);
      await tab.button("Go on").click();
    };
    return { ...tab, answer, isIn: (text: string) => reads(tab.page.locator(".who"), text) };
  }

  test("an approver signs in, answers by their role, stays in as tokens are renewed, and is asked again after signing out", async () => {
    const h = await serverHarness([[write("note.md", "Private line.\n")], "Done."]);
    const accounts = { fran: { groups: ["money"] } };
    const issuer = await startIssuer({ accounts, redirectUri: `${h.url}/`, refreshes: true });
    const rules = [{ id: "notes", path: "note.md", decision: "ask", approverRole: "finance" }];
    await h.setTenant("acme", { rules, oidc: issuer.settings({ groups: { money: "finance" }, console: CONSOLE }) });
    await h.admin.run();

    const tab = await signInPage(`${h.url}/#/approvals`);
    await tab.button("Use single sign-on").waitFor();
    await tab.shot("sign-in");
    await tab.answer("fran");
    await tab.isIn("acme · member, finance");
    expect(tab.page.url()).toBe(`${h.url}/#/approvals`);
    await tab.sees("Private line.");
    await tab.button("Approve").click();
    await eventually(() => expect(h.has("note.md")).toBe(true));

    // By the page's clock, the token is about to run out.
    await tab.page.clock.setSystemTime(Date.now() + 580_000);
    await tab.page.reload();
    await tab.isIn("fran");
    expect(issuer.grants.slice(0, 2)).toEqual(["authorization_code", "refresh_token"]);
    const kept = () =>
      tab.page.evaluate(() => [sessionStorage, localStorage].map((all) => JSON.stringify(all).includes("eyJ")));
    expect(await kept()).toEqual([true, false]);
    await tab.page.clock.setSystemTime(Date.now());

    await tab.button("Sign out").click();
    expect(await kept()).toEqual([false, false]);
    await tab.answer("bo");
    await tab.isIn("bo");

    // An open page would find out by itself, and its message would not outlast the reload.
    await tab.page.goto("about:blank");
    await h.setTenant("acme");
    await tab.page.goto(h.url);
    await tab.sees("Your sign-in has ended.");
    expect(await kept()).toEqual([false, false]);
  });

  test("among several tenants a visitor names theirs, and a refusal or a forged return signs nobody in", async () => {
    const h = await serverHarness();
    const issuer = await startIssuer({ redirectUri: `${h.url}/` });
    // This tenant takes the console's ID tokens.
    const idTokens = { audience: "console", defaultRoles: "admin", console: { clientId: "console" } };
    await h.setTenant("acme", { oidc: issuer.settings(idTokens) });
    await h.setTenant("rival", { oidc: issuer.settings({ audience: "elsewhere", console: CONSOLE }) });
    expect(await (await fetch(`${h.url}/sign-in`)).json()).toEqual({ hasSso: true, tenant: null });

    const tab = await signInPage(`${h.url}/?code=planted&state=planted`);
    await tab.sees("That sign-in was not begun in this tab.");
    const tenant = tab.page.getByLabel("Tenant");
    await tenant.fill("nobody");
    await tab.button("Use single sign-on").click();
    await tab.sees("No tenant of that name");
    await tenant.fill("acme");
    await tab.button("Use single sign-on").click();
    await tab.button("Cancel").click();
    await tab.sees("The identity provider refused: <b>No.</b>");
    expect(issuer.grants).toEqual([]);
    await tenant.fill("rival");
    await tab.answer("ada");
    await tab.sees("did not accept your identity provider's token");

    await tab.page.goto(`${h.url}/?tenant=acme#/keys`);
    await tab.answer("ada");
    await tab.isIn("acme · admin");
    await tab.button("Make a key").click();
    await tab.dialog.getByLabel("User", { exact: true }).fill("shop");
    await tab.dialog.getByLabel("Other roles").fill("finance, vip");
    await tab.dialog.getByLabel("Service key").check();
    await tab.shot("service-key");
    await tab.button("Make the key").click();
    await tab.page.getByLabel("The new key").waitFor();
    expect((await h.admin.keys()).keys.at(-1)).toMatchObject({
      user: "shop",
      service: true,
      roles: ["member", "finance", "vip"],
    });
  });

  test("a page of another origin can run and follow with a token only once the tenant lists it", async () => {
    const [h, issuer] = [await serverHarness(["Hello."]), await startIssuer()];
    const site = createServer((_request, response) => response.end("A shop.")).listen(0, "127.0.0.1");
    await once(site, "listening");
    onTestFinished(() => void site.close());
    const origin = `http://127.0.0.1:${(site.address() as AddressInfo).port}`;
    const { page } = await openConsole(browser(), origin);
    const token = await issuer.signIn("ada");
    const chat = () =>
      page.evaluate(
        async ([url, token]) => {
          const headers = {
            authorization: `Bearer ${token}`,
            "content-type": "application/json",
            "legato-tenant": "acme",
          };
          const { session } = await (
            await fetch(`${url}/v1/runs`, { method: "POST", headers, body: '{"prompt":"Hi."}' })
          ).json();
          return (await fetch(`${url}/v1/sessions/${session}/events`, { headers })).text();
        },
        [h.url, token],
      );
    await h.setTenant("acme", { oidc: issuer.settings() });
    await expect(chat()).rejects.toThrow("Failed to fetch");
    expect((await h.admin.sessions()).sessions).toEqual([]);
    await h.setTenant("acme", { oidc: issuer.settings(), allowedOrigins: origin });
    expect(await chat()).toContain("Hello.");
  });
});
