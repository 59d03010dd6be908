import { expect, test, vi } from "vitest";
import { project } from "./support.ts";

const TOOL = "api__shop__items";
const document = (method: string, port: number) =>
  JSON.stringify({
    ...{ openapi: "3.0.3", info: { title: "Shop", version: "1" }, servers: [{ url: `http://127.0.0.1:${port}` }] },
    paths: { "/items": { [method]: { operationId: "items", responses: {} } } },
  });

test("an update of a document shows its new risk and host, and a second document may not take its name", async () => {
  const cli = await project({ "api.json": document("get", 8001), "other.json": document("get", 8001) });
  await cli.tools("add", "api.json", "--yes");
  await cli.refuses(["add", "other.json", "--yes"], "The API shop, from ./api.json, has that name");
  cli.put("api.json", document("delete", 8002));
  const { stdout } = await cli.tools("update", "--yes");
  expect(stdout).toMatch(
    /\+ Reaches +127\.0\.0\.1:8002\n- Reaches +127\.0\.0\.1:8001.*-risk: network.*\+risk: critical/s,
  );
  await cli.refuses(["rollback", "shop", "--yes"], "restore it first");
});

test("the gateway and policy commands have the lock's tools", async () => {
  const cli = await project({ "api.json": document("get", 8001) });
  await cli.tools("add", "api.json", "--yes");
  const { child, output } = cli.start(["mcp"], { input: null });
  const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1" } };
  const messages = [
    { id: 1, method: "initialize", params },
    { method: "notifications/initialized" },
    { id: 2, method: "tools/list" },
  ];
  for (const message of messages) child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const checked = await cli.legato(["policy", "check", TOOL, "{}"]);
  expect(checked.stdout).toContain("127.0.0.1");
  await vi.waitFor(() => expect(output.stdout).toContain(`"name":"${TOOL}"`), 20_000);
});
