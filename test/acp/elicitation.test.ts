import { expect, test } from "vitest";
import { askingOverHttp } from "../mcp/asking.ts";
import { call } from "../mcp/support.ts";
import { editing } from "./support.ts";

test("an editor gets a server's prompts as commands, and only the kinds of question that it can show", async () => {
  const asked = [];
  const link = { mode: "url", elicitationId: "1", message: "Sign in.", url: "https://shop.example/in" };
  const h = await editing([[call("mcp__shop__book")], [call("mcp__shop__book", { question: link })], "Done."], {
    capabilities: { elicitation: { form: {} } },
    elicit: (question) => asked.push(question) && { action: "accept", content: { email: "ada@example.com" } },
  });
  const { url } = await askingOverHttp("modern");
  const session = await h.editor.open(h.root, [{ type: "http", name: "shop", url, headers: [] }]);
  expect(await session.prompt("/shop:order soup")).toBe("end_turn");

  expect(asked).toMatchObject([
    {
      sessionId: session.sessionId,
      message: "The MCP server shop asks: Who is <b>coming</b>?",
      requestedSchema: { required: ["email"], properties: { guests: { type: "integer", maximum: 8, default: 2 } } },
    },
  ]);
  expect(h.provider.requests.map(({ text }) => text)).toEqual([
    expect.stringContaining("Order soup from"),
    expect.stringContaining('{"email":"ada@example.com","guests":2}'),
    expect.stringContaining("nobody can be asked here"),
  ]);
  expect(session.updates()).toContainEqual({
    sessionUpdate: "available_commands_update",
    availableCommands: [{ name: "shop:order", description: "Order a dish", input: { hint: "<dish> [to]" } }],
  });
});
