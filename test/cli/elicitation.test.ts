import { expect, test } from "vitest";
import { askingOverHttp } from "../mcp/asking.ts";
import { call } from "../mcp/support.ts";
import { cliHarness } from "../support/cli.ts";

test("answers on a pipe can approve a call, and fill in no form", async () => {
  const files = { "servers.json": JSON.stringify({ mcpServers: { shop: await askingOverHttp("modern") } }) };
  const h = await cliHarness([[call("mcp__shop__book")], "Done."], { files });
  const flags = [...h.model, "--mcp-config", "servers.json", "--approvals", "ask"];
  const { code } = await h.legato(["run", "Book.", ...flags], { input: "y\n1\nada@example.com\n\n\n1\n" });
  expect(code).toBe(0);
  expect(h.provider.requests[1].text).toMatch(/"decline".*nobody can be asked here/s);
});
