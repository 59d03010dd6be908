// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the settings file's own syntax
import { expect, test } from "vitest";
import { launch } from "../support/cli.ts";
import { freePort } from "../support/postgres.ts";
import { eventually, metric, serverHarness } from "./support.ts";

const PACK = 'export default { name: "look", description: "Look.", risk: "read", inputSchema: {}, execute: () => 1 };';

async function probe(url: string, path = "/readyz") {
  const response = await fetch(url + path);
  return [response.status, await response.json()];
}

test("broken tenants are counted but not named, fail only a strict probe, and are explained to the operator", async () => {
  const h = await serverHarness();
  await eventually(async () =>
    expect(await probe(h.url, "/readyz?strict")).toEqual([200, { ok: true, status: "ready", brokenTenants: 0 }]),
  );
  const broken = {
    "no-variable": { env: { LEGATO_API_KEY: "${ABSENT_KEY}" } },
    "no-key": { model: "anthropic/claude-sonnet-4-6", baseUrl: undefined },
    "no-pack": { tools: ["./late.mjs"] },
    "no-server": { mcpServers: { shop: { url: `http://127.0.0.1:${await freePort()}/mcp` } } },
  };
  for (const [tenant, settings] of Object.entries(broken)) await h.setTenant(tenant, settings);
  await expect((await h.clientOf("ada", ["member"], "no-server")).start({ prompt: "Go." })).rejects.toMatchObject({
    status: 409,
  });

  const degraded = { status: "degraded", brokenTenants: 4 };
  await eventually(async () => expect(await probe(h.url)).toEqual([200, { ok: true, ...degraded }]));
  expect(await probe(h.url, "/readyz?strict")).toEqual([503, { ok: false, ...degraded }]);
  expect([await probe(h.url, "/healthz"), await probe(h.url, "/livez")]).toEqual(Array(2).fill([200, { ok: true }]));
  expect(await metric(h.url, "legato_tenants_broken")).toBe(4);
  expect(await (await fetch(`${h.url}/metrics`)).text()).not.toMatch(/no-(variable|key|pack|server)/);

  const { stdout } = await launch(["tenants", "list"], { cwd: h.home.root, env: { LEGATO_HOME: h.home.root } }).exited;
  for (const [tenant, cause] of Object.entries({
    "no-variable": "ABSENT_KEY",
    "no-key": "ANTHROPIC_API_KEY",
    "no-pack": "late.mjs",
    "no-server": "shop",
  })) {
    expect(stdout).toMatch(new RegExp(`^${tenant} cannot run on \\S+: .*${cause}`, "m"));
    expect(h.logs).toContainEqual({
      level: "warn",
      message: "A tenant cannot run on this node.",
      tenant,
      cause: expect.stringContaining(cause),
    });
  }

  h.home.put("late.mjs", PACK);
  for (const tenant of ["no-variable", "no-key", "no-server"]) await h.setTenant(tenant);
  await eventually(async () => expect((await probe(h.url, "/readyz?strict"))[0]).toBe(200));
  expect([await metric(h.url, "legato_tenants_broken"), await h.control.problems.list()]).toEqual([0, []]);
});

test("a pack that never finishes loading holds up only the strict probe", async () => {
  const h = await serverHarness();
  h.home.put("stuck.mjs", "await new Promise(() => {});");
  await h.setTenant("acme", { tools: ["./stuck.mjs"] });
  const { url } = await h.startNode();
  expect(await probe(url)).toEqual([200, { ok: true, status: "checking", brokenTenants: 0 }]);
  expect((await probe(url, "/readyz?strict"))[0]).toBe(503);
});
