// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the settings file's own syntax
import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { Vault } from "../../src/server/control/vault.ts";
import { checkTenantFile } from "../../src/server/tenants/check.ts";
import { listen } from "../mcp/support.ts";
import { cliHarness } from "../support/cli.ts";
import { temporaryFolder } from "../support/harness.ts";
import { collect, dumpOf, eventually, serverHarness, untilItStops } from "./support.ts";

const call = (name: string, args = {}) => ({ call: name, args });
const definition = (name: string, execute: string, risk = "read") =>
  `{ name: "${name}", description: "A tool.", risk: "${risk}", inputSchema: {}, execute: ${execute} }`;
const pack = (...given: Parameters<typeof definition>) => `export default ${definition(...given)};`;

test("a tenant has file and shell tools only if it asks for workspaces or names some", async () => {
  const h = await serverHarness([[call("run_command", { command: "ls" })], "No shell.", "Done."]);
  h.home.put("shop.mjs", pack("stock", "() => 12"));
  h.home.put("site/index.html", "");
  await h.setTenant("acme", { workspaces: undefined, tools: ["./shop.mjs"], flow: "native" });
  const { outcomes, session } = await h.admin.run();
  expect([outcomes, h.provider.requests[0].tools.filter((name) => /file|command|grep|stock/.test(name))]).toEqual([
    ["invalid"],
    ["stock"],
  ]);
  expect([(await h.admin.session(session)).workspace, (await h.admin.me()).hasWorkspaces]).toEqual([null, false]);
  await expect(h.admin.run({ workspace: "mine" })).rejects.toThrow("workspaces: true");
  expect(h.home.has("workspaces")).toBe(false);

  await h.setTenant("acme", { workspaces: { site: "site" }, flow: "native" });
  const earlier = await h.admin.run({ workspace: "site" });
  expect(h.provider.requests[2].tools).toContain("read_file");
  await h.setTenant("acme", { workspaces: false });
  await expect(h.admin.run({ session: earlier.session })).rejects.toMatchObject({ name: "ApiError" });
});

test("a pack gets its own tenant's variables and secrets, and anyone's are masked for everyone", async () => {
  const env = { FOR_ACME: "dummy-acme-crm", FOR_RIVAL: "dummy-rival-crm", SERVER_TOKEN: "dummy-server-token" };
  const h = await serverHarness([[call("crm")], "Done."], { env });
  const stray = JSON.stringify([env.FOR_RIVAL, env.SERVER_TOKEN, "dummy-rival-literal"].join());
  const execute = `(_, { env, secrets }) => [setup.env.REGION, env.REGION, "SERVER_TOKEN" in env, secrets.crm.length, secrets.crm, ${stray}].join()`;
  h.home.put("crm.mjs", `export default (setup) => (${definition("crm", execute)});`);
  await h.setTenant("acme", { tools: ["./crm.mjs"], env: { REGION: "north" }, secrets: { crm: "${FOR_ACME}" } });
  await h.setTenant("rival", { env: { CRM_TOKEN: "${FOR_RIVAL}" }, secrets: { other: "dummy-rival-literal" } });
  await h.admin.run();
  expect(h.provider.requests[1].text).toContain(
    "north,north,false,14,[secret:crm],[secret:server],[secret:server],[secret:server]",
  );
});

test("a run's secrets reach its tool after a wait and a restart, and are never stored in the clear", async () => {
  const h = await serverHarness([[call("pay")], "Paid.", [call("pay")]]);
  h.home.put("pay.mjs", pack("pay", "(_, { secrets }) => `${secrets.card.length} ${secrets.card}`", "critical"));
  await h.setTenant("acme", { tools: ["./pay.mjs"] });
  const request = { prompt: "Pay.", secrets: { card: "dummy-card-number" } };
  const started = await h.admin.start(request, { idempotencyKey: "one" });
  const parked = await untilItStops(h.admin, started);
  expect(await h.admin.start({ ...request, secrets: { card: "dummy-fresher" } }, { idempotencyKey: "one" })).toEqual(
    started,
  );
  const whileParked = await dumpOf(h.database);
  await h.stop();

  const node = await h.startNode();
  const admin = createClient({ url: node.url, key: h.admin.key });
  await admin.decide(started.session, "c1", { decision: "allow" });
  const events = await collect(admin.events(started));
  expect(h.provider.requests[1].text).toContain("17 [secret:run.card]");
  expect(JSON.stringify([whileParked, await dumpOf(node.database), h.logs, parked, events])).not.toContain(
    "dummy-card",
  );
  expect(await node.control.runQueue.states()).toEqual([]);

  const second = await admin.start(request);
  await untilItStops(admin, second);
  await admin.cancel(second.session);
  await collect(admin.events(second));
  await expect(admin.resume(second.session)).rejects.toMatchObject({
    status: 400,
    message: expect.stringContaining("secrets card"),
  });
  await expect(admin.start({ prompt: "Go.", secrets: { pin: "123" } })).rejects.toMatchObject({ status: 400 });
});

test("a run's secrets open only with the same key and for the same session, and a cluster needs one key", () => {
  const vaultOf = (key?: string) =>
    new Vault({
      env: { LEGATO_SECRETS_KEY: key },
      isCluster: true,
      workspaces: "",
      stateFolder: temporaryFolder().root,
    });
  const [session, secrets] = [{ tenant: "acme", session: "s" }, { crm: "dummy-crm" }];
  const sealed = vaultOf("a".repeat(32)).seal(session, { secrets });
  expect(vaultOf("a".repeat(32)).open(session, sealed)).toEqual({ secrets });
  expect(() => vaultOf("b".repeat(32)).open(session, sealed)).toThrow("another key");
  expect(() => vaultOf("a".repeat(32)).open({ ...session, tenant: "rival" }, sealed)).toThrow();
  expect(() => vaultOf().seal(session, { secrets })).toThrow("LEGATO_SECRETS_KEY");
  expect(() => vaultOf("short")).toThrow("at least 32");
});

const BROKEN: [string, object, string][] = [
  ["a missing pack", { tools: ["./absent.mjs"] }, "there is no file"],
  ["a pack that throws", { tools: ["./throws.mjs"], secrets: { db: "dummy-db-password" } }, "refused [secret:db]"],
  ["a pack with one unusable tool", { tools: ["./half.mjs"] }, "Left out bad"],
  [
    "a pack that members could change",
    { tools: ["./good.mjs"], workspaces: { all: "." } },
    "lies in the workspace all",
  ],
  ["two packs with one tool", { tools: ["./good.mjs", "./same.mjs"] }, "Two tools are named stock"],
  [
    "an MCP server that does not start",
    { mcpServers: { crm: { command: "./no-such-program" } } },
    "MCP server crm is unavailable",
  ],
];
const PACKS = {
  "good.mjs": pack("stock", "() => 1"),
  "same.mjs": pack("stock", "() => 2"),
  "throws.mjs": "export default ({ secrets }) => { throw new Error(`refused ${secrets.db}`); };",
  "half.mjs": `export default [${definition("stock", "() => 1")}, { name: "bad" }];`,
};

test.each(BROKEN)("%s is an error when the tenant is set", async (_name, settings, cause) => {
  const file = { text: JSON.stringify(settings), file: temporaryFolder(PACKS).path("acme.yaml") };
  await expect(checkTenantFile(file, { PATH: process.env.PATH })).rejects.toThrow(cause);
});

test("tools that do not load keep that tenant's runs from starting, and no other's, until they are mended", async () => {
  const h = await serverHarness(() => "Done.");
  for (const [name, code] of Object.entries(PACKS)) h.home.put(name, code);
  await h.setTenant("rival");
  const rival = await h.clientOf("bo", ["member"], "rival");
  const unset = { mcpServers: { crm: { command: "${UNSET}" } } };
  for (const [, settings, cause] of [["", unset, "UNSET"], ...BROKEN.toReversed()] as typeof BROKEN) {
    await h.setTenant("acme", settings);
    const told = await h.admin.run().then(
      ({ last }) => last.error.message,
      ({ message }) => message,
    );
    expect([told.includes(cause), told.includes(h.home.root)], told).toEqual([true, false]);
  }
  expect(h.provider.requests).toEqual([]);
  expect((await rival.run()).status).toBe("done");
  h.home.put("absent.mjs", PACKS["good.mjs"]);
  expect((await h.admin.run()).status).toBe("done");
});

test("a waiting run does not go on without its pack", async () => {
  const h = await serverHarness([[call("pay")], "Paid."]);
  h.home.put("pay.mjs", pack("pay", "() => 1", "critical"));
  await h.setTenant("acme", { tools: ["./pay.mjs"] });
  const parked = await h.admin.run();
  rmSync(h.home.path("pay.mjs"));
  await h.setTenant("acme", { tools: ["./pay.mjs"], instructions: "New settings load the pack again." });
  await h.admin.decide(parked.session, "c1", { decision: "allow" });
  await eventually(async () => expect((await h.admin.session(parked.session)).error?.message).toContain("pay.mjs"));
  expect(h.provider.requests).toHaveLength(1);
});

test("the default tenant gets no more of the server's environment than its keys, and a stray rejection ends nothing", async () => {
  const execute = `(_, { env }) => { Promise.reject(new Error("dropped")); return ["INTERNAL_HOST" in env, "OPENAI_API_KEY" in env].join(); }`;
  const h = await cliHarness([[call("look")], "Done."], { files: { "look.mjs": pack("look", execute) } });
  const broken = await h.legato(["serve", "--port", "0", ...h.model, "--tools", "./absent.mjs"]);
  expect([broken.code, broken.stderr]).toEqual([2, expect.stringContaining("absent.mjs cannot be loaded")]);

  const flags = ["serve", "--port", "0", "--json", ...h.model, "--tools", "./look.mjs"];
  const server = h.start(flags, { env: { INTERNAL_HOST: "db.internal" } });
  await eventually(() => expect(server.events()).toHaveLength(1));
  const admin = createClient(server.events()[0]);
  expect((await untilItStops(admin, await admin.start({ prompt: "Go." }))).status).toBe("done");
  expect([h.told(1).includes("false,true"), (await admin.me()).hasWorkspaces]).toEqual([true, false]);
  expect(server.output.stderr).toContain("dropped");
});

test("the built server sends a webhook through the proxy, and loads a pack when the tenant is set", async () => {
  const h = await cliHarness([[call("pay")]], { files: { "pay.mjs": pack("pay", "() => 1", "critical") } });
  const asked = [];
  // The webhook's host exists only for this proxy.
  const proxy = await listen((incoming, outgoing) => outgoing.end(String(asked.push(incoming.url))));
  const webhook = { url: "http://hooks.invalid/legato", secret: "dummy-webhook-secret" };
  const settings = { model: "compatible/scripted", baseUrl: h.provider.url, webhook };
  const setWith = (tools: string[]) => {
    h.put("default.yaml", JSON.stringify({ ...settings, tools }));
    return h.legato(["tenants", "set", "default", "--config", "default.yaml"]);
  };
  expect(await setWith(["./absent.mjs"])).toMatchObject({ code: 2, stderr: expect.stringContaining("absent.mjs") });
  await setWith(["./pay.mjs"]);
  const server = h.start(["serve", "--port", "0", "--json"], { env: { HTTP_PROXY: new URL(proxy.url).origin } });
  await eventually(() => expect(server.events()).toHaveLength(1));
  await createClient(server.events()[0]).start({ prompt: "Pay." });
  await eventually(() => expect(asked).toEqual([webhook.url]));
});
