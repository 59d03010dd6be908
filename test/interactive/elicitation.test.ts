import { describe, expect, test } from "vitest";
import { askingOverHttp } from "../mcp/asking.ts";
import { call } from "../mcp/support.ts";
import { noTmux, terminal } from "./tmux.ts";

const book = [call("mcp__shop__book")];
const filesFor = async () => ({
  "servers.json": JSON.stringify({ mcpServers: { shop: await askingOverHttp("modern") } }),
  "notes.md": "My private notes.",
});

describe.skipIf(noTmux)("in a real terminal", () => {
  test("a server's prompt is completed and sent, and its form is checked, reviewed and sent", async () => {
    const t = await terminal([book, "Booked."], { files: await filesFor() });
    await t.send(`legato ${t.model} --mcp-config servers.json`);
    await t.idle();
    await t.send("/shop:order");
    await t.idle("The argument dish is missing");
    await t.type("/sho");
    await t.see(/\/shop:order +<dish> \[to\] · Order a dish/);
    await t.keys("Tab");
    await t.send('"onion soup"');
    await t.see("Allow this?");
    await t.answer("y");
    await t.see(/The MCP server shop asks.*\n.*│ Who is <b>coming<\/b>\?\n.*❯ 1\. Fill in/s);
    await t.keys("Enter");
    await t.see("Email, an email address");
    await t.send("ada");
    await t.see("Email must be an email address");
    await t.send("ada@example.com");
    await t.see("Guests (optional)");
    await t.keys("Enter");
    await t.see("Terrace");
    await t.keys("2");
    await t.see(/Guests: 2\n.*Room: Terrace.*Send these to shop/s);
    await t.keys("Enter");
    await t.idle("Booked");
    expect(t.provider.requests[0].text).toContain("Order onion soup from");
    expect(t.provider.requests[0].text).not.toContain("private notes");
    expect(t.provider.requests[1].text).toContain('{"email":"ada@example.com","guests":2,"room":"out"}');
  });

  test("`run` asks line by line, and a crash during a question leaves the call unknown", async () => {
    const link = { mode: "url", elicitationId: "1", message: "Sign in.", url: "https://shop.example/in" };
    const t = await terminal([book, [call("mcp__shop__book", { question: link })], "Sorry."], {
      files: await filesFor(),
    });
    const reply = async (after: RegExp, words: string) => {
      await t.see(after);
      await t.send(words);
    };
    await t.send(`ulimit -c 0; legato run Book ${t.model} --mcp-config servers.json`);
    await reply(/Allow\? \[y\/N\]$/, "y");
    await reply(/Answer it\? 1-3:$/, "1");
    await reply(/an email address:$/, "ada@example.com");
    await reply(/\[2\]:$/, "3");
    await reply(/Room \(optional\) 1-3 \[3\]:$/, "");
    await reply(/Send these to shop\? 1-4:$/, "1");
    await reply(/Allow\? \[y\/N\]$/, "y");
    await t.see(/a page at shop\.example.*https:\/\/shop\.example\/in.*Did you open it\? 1-3:$/s);
    expect(t.provider.requests[1].text).toContain('{"email":"ada@example.com","guests":3}');

    await t.keys("C-\\");
    const id = `id=$(legato sessions --json | grep -o '"session":"[^"]*' | head -1 | cut -d'"' -f4)`;
    await reply(/exit 131\n\$$/, `${id}; legato resume $id --mcp-config servers.json`);
    await t.see(/c2 mcp__shop__book is unknown.*exit 0/s);
    await t.send("legato show $id --call c2; legato replay $id");
    await t.see(/Asked +link: Sign in\. · not answered.*exit 0.*exit 0\n\$$/s);
  });
});
