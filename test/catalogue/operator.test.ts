import { expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { legato } from "../audit/harness.ts";
import { plainServer } from "../mcp/support.ts";
import { documentOf, mock } from "../openapi/support.ts";
import { eventually } from "../server/support.ts";
import { cliHarness } from "../support/cli.ts";
import { ALLOWED, call, catalogueHarness, changingServer, listing, packOf } from "./support.ts";

test("a lock's tools wait for approval, and wait again when only their code has changed", async () => {
  const h = await catalogueHarness(({ text }) => (text.includes("Do the task") ? [call("pay")] : "Done."));
  const run = (...args: string[]) => legato(h.home.root, h.home.path("tools"), args);
  h.home.put("tools/shop.mjs", packOf([{ name: "pay" }]));
  expect((await run("tools", "add", "./shop.mjs", "--yes")).code).toBe(0);
  await h.setTenant("acme", { ...ALLOWED, lock: "./tools/legato.lock" });
  expect((await h.admin.run()).outcomes).toEqual(["denied"]);

  const shown = (await run("catalogue", "show", "--tenant", "acme", "pay")).stdout;
  expect(shown).toMatch(/^integrity: sha256-/m);
  const command = /To approve it: legato (.*)/.exec(shown)[1].split(" ");
  expect((await run(...command)).stdout).toBe("Approved pay for acme.\n");
  expect((await h.admin.run()).outcomes).toEqual(["ok"]);

  h.home.put("tools/shop.mjs", `${packOf([{ name: "pay" }])}\n// Another release.`);
  expect((await run("tools", "add", "./shop.mjs", "--yes")).code).toBe(0);
  await h.stop();
  const { admin } = await h.anotherNode();
  await eventually(async () => expect(await h.states(admin)).toEqual({ pay: "pending" }));
  const { difference } = (await admin.toolVersions("pay")).versions[0];
  expect(difference).toMatch(/^\+integrity: /m);
  expect(difference).not.toMatch(/^[+-]description/m);
  expect(await run(...command)).toMatchObject({ code: 2, stderr: expect.stringContaining("Nothing was approved") });
});

test("an API in a tenant's lock shows its host for review, and is called with the tenant's secret", async () => {
  const api = await mock();
  const h = await catalogueHarness([[call("api__shop__stock")], "Done."]);
  const components = { securitySchemes: { key: { type: "apiKey", in: "header", name: "x-key" } } };
  const more = { servers: [{ url: api.url }], components, security: [{ key: [] }] };
  const cli = await cliHarness([], {
    files: { "shop.json": JSON.stringify(documentOf({ "/stock": { get: { operationId: "stock" } } }, more)) },
  });
  await cli.legato(["tools", "add", "./shop.json", "--secret", "KEY", "--yes"], { env: { KEY: "dummy-operator-key" } });
  await h.setTenant("acme", { ...ALLOWED, lock: cli.path("legato.lock"), secrets: { "shop.KEY": "dummy-acme-key" } });
  await eventually(async () => expect(await h.states()).toEqual({ api__shop__stock: "pending" }));
  const [version] = (await h.admin.toolVersions("api__shop__stock")).versions;
  expect([version.source.kind, version.definition]).toEqual(["openapi", expect.stringContaining(api.host)]);
  await h.admin.approveTools([version.id]);
  expect([(await h.admin.run()).outcomes, api.requests[0].headers["x-key"]]).toEqual([["ok"], "dummy-acme-key"]);
});

test("a lock that is missing, or lies where the tenant's users could change it, is refused", async () => {
  const h = await catalogueHarness();
  h.home.put("site/legato.lock", '{"format":1,"entries":[]}');
  const refusalOf = async (settings: object) => {
    h.home.put("new.yaml", JSON.stringify(settings));
    return (await legato(h.home.root, h.home.root, ["tenants", "set", "acme", "--config", "new.yaml"])).stderr;
  };
  expect(await refusalOf({ lock: "site/legato.lock", workspaces: { site: "site" } })).toContain(
    "lies in the workspace",
  );
  expect(await refusalOf({ lock: "none.lock" })).toContain("there is no file");
});

test("the command line lists and withdraws, and prints a publisher's text as text", async () => {
  const shop = await changingServer([listing("refund", "Refunds.\x1b[2J\u202e")]);
  const h = await catalogueHarness([[call("mcp__shop__refund")], "Done."], {
    settings: { ...ALLOWED, mcpServers: { shop: shop.config } },
  });
  const run = (...args: string[]) => legato(h.home.root, h.home.root, ["catalogue", ...args, "--tenant", "acme"]);
  expect((await run("list")).stdout).toContain("No server has listed a tool for acme yet");
  await eventually(async () => expect(await h.states()).toEqual({ mcp__shop__refund: "approved" }));
  const shown = (await run("show", "mcp__shop__refund")).stdout;
  expect([shown.includes("\x1b"), shown.includes("<U+202E>")]).toEqual([false, true]);

  expect(await run("withdraw", "refund")).toMatchObject({ code: 2, stderr: expect.stringContaining("has no tool") });
  expect((await run("withdraw", "mcp__shop__refund")).stdout).toContain("Withdrew 1 version of mcp__shop__refund");
  expect((await run("list")).stdout).toMatch(/mcp__shop__refund +withdrawn +critical +mcp shop/);
  expect([(await h.admin.run()).outcomes, shop.calls]).toEqual([["denied"], []]);
});

test("for the tenant that flags set up, a tool that the command line held stays held until an admin approves it", async () => {
  const h = await cliHarness();
  const configure = (description: string) => {
    const shop = plainServer({ tools: [listing("refund", description), listing("stock")] });
    h.home.put("servers.json", JSON.stringify({ mcpServers: { shop } }));
  };
  const flags = ["--mcp-config", h.home.path("servers.json")];
  configure("Refunds.");
  await h.legato(["tools", "list", ...flags]);
  configure("Changed.");
  const server = h.start(["serve", "--port", "0", "--json", ...h.model, ...flags]);
  await eventually(() => expect(server.events()).toHaveLength(1));
  const admin = createClient(server.events()[0]);
  await eventually(async () => expect((await admin.catalogue()).counts).toMatchObject({ pending: 1, approved: 1 }));
  await admin.approveTools([(await admin.catalogue()).tools[0].version.id]);
  expect((await admin.catalogue()).counts.approved).toBe(2);
});
